"""The doctor reports an error, or ends with status 2, exactly when the real client fails.

DIFFERENTIAL=all runs every case. Otherwise it is a seed, which picks some.
"""

import os
import random
import re

import pytest
from lab import eventually, run_kafgate

from . import java_files, librdkafka_files, shared_files, tls_files
from .broker import OAUTH_MODULE
from .case import case
from .certificates import BEYOND_KAFGATE, PASSWORD
from .java_files import STRIMZIS_HANDLER, sasl
from .ordinary_files import ORDINARY
from .trial import Trial

SAMPLE = 160
ALL = [each for files in (java_files, librdkafka_files, shared_files, tls_files) for each in files.cases()]
CHOICE = os.environ.get("DIFFERENTIAL", "1")
CASES = ALL if CHOICE == "all" else random.Random(int(CHOICE)).sample(ALL, SAMPLE)

RUST_TEXT = re.compile(r"\b[A-Z]\w+\((?:[A-Z\"]|\d+\))|\b[A-Z]\w+ \{ \w+:|\\\\u\{|panicked")

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture(scope="module")
def trial():
    with Trial() as trial:
        yield trial


@pytest.fixture(scope="module")
def outcomes(trial):
    return trial.outcomes(CASES)


@pytest.fixture(scope="module")
def tally():
    """Printed with -s."""
    rows = []
    yield rows
    names = "cases", "agree", "work", "needed --client", "not checked in part"
    print(
        "\n" + ", ".join(f"{sum(column)} {name}" for name, column in zip(names, zip(*rows, strict=True), strict=False))
    )


def test_there_are_many_cases_and_no_two_are_one():
    assert len({each.id for each in ALL}) == len(ALL) >= 300


@pytest.mark.parametrize("case", CASES, ids=lambda each: each.id)
def test_the_doctor_agrees(trial, outcomes, tally, case):
    failure, diagnosis = outcomes[case], trial.diagnose(case)
    agree = (diagnosis.status != 0) == bool(failure)
    tally.append((1, agree, not failure, bool(diagnosis.guessed), bool(case.unchecked)))
    said = [each["message"] for each in diagnosis.report.get("findings", []) if each["severity"] != "info"]
    assert agree, f"the client: {failure or 'works'}\nthe doctor: {said if diagnosis.report else diagnosis.output}"
    assert diagnosis.status in (0, 1, 2)
    assert "s3cret" not in diagnosis.output and not RUST_TEXT.search(diagnosis.output)
    assert "[cluster." not in diagnosis.output
    if failure and diagnosis.guessed and diagnosis.guessed.is_clean:
        # Only a setting that this client does not have may mislead the doctor, and the report must name it.
        assert case.client != "kcat" and diagnosis.guessed.report["client"]["because"].startswith("it sets ")
    if not failure:
        # Agreeing by not looking does not count, and neither does passing what was not seen.
        skipped = {code for skip in diagnosis.report["skipped"] for code in skip["codes"]}
        assert case.unchecked in skipped if case.unchecked else not skipped & {"login-failed", "certificate"}


def test_a_file_that_may_work_elsewhere_is_not_clean(trial):
    """Each fails here. It would work with a JAAS file, with Strimzi's variables or on a newer JDK."""
    strimzi = sasl(f"{OAUTH_MODULE} required oauth.client.id=app;", "OAUTHBEARER", "oauth")
    locked = f"keystore.type=PEM keystore.location=aes.pem key.password={PASSWORD}"
    for each in [
        case("java", "no JAAS entry", *sasl("")[:3]),
        case("java", "no endpoint", *strimzi, f"sasl.login.callback.handler.class={STRIMZIS_HANDLER}"),
        tls_files.file("java", "a key under AES", "mutual", f"{tls_files.trusting('java', 'root.crt')} {locked}"),
    ]:
        assert trial.java.attempt([trial.file(each)], seconds=12, at_once=1) != [""]
        findings = trial.diagnose(each).report["findings"]
        assert [found["code"] for found in findings if found["severity"] != "info"] == ["missing-setting"]


@pytest.mark.parametrize("listener", BEYOND_KAFGATE)
def test_an_algorithm_that_kafgate_lacks_is_no_error(trial, listener):
    each = tls_files.file("java", listener, listener, tls_files.trusting("java", "root.crt"))
    assert trial.java.attempt([trial.file(each)], seconds=60, at_once=1) == [""]
    diagnosis = trial.diagnose(each)
    assert diagnosis.status == 0 and "certificate" not in diagnosis.report["passed"], diagnosis.output
    assert "kafgate's" in diagnosis.output and "[cluster." not in diagnosis.output


@pytest.mark.parametrize(("each", "status", "words"), ORDINARY, ids=[row[0].id for row in ORDINARY])
def test_what_a_person_reads_with_no_flag_for_the_client(trial, each, status, words):
    if b"@TOKEN_ID@" in each.contents:
        trial.issue_delegation_token()
        # The broker learns of a new token a moment after its owner does.
        eventually(lambda: trial.java.attempt([trial.file(each)], seconds=12, at_once=1) == [""], "the token to work")
    flags = ["--command-config", trial.file(each), "--timeout", "30s", "--watch", "0s"]
    done = run_kafgate("doctor", *flags, cwd=trial.folder)
    text = " ".join((done.stdout + done.stderr).split())
    print(done.stdout + done.stderr)
    assert done.returncode == status and words in text, text
    assert ("[certificate]" in text, "[login-failed]" in text) == ("[certificate]" in words, "[login-failed]" in words)
