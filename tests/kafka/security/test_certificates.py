"""Real brokers and clients with X.509 v1, names only in the CN, P-521 and JKS."""

import pytest

from .border import BOOTSTRAP, HOST, await_words, tls
from .kinds import STORE_PASSWORD


@pytest.fixture(scope="module")
def store(border, tmp_path_factory):
    password = tmp_path_factory.mktemp("store") / "password"
    password.write_text(STORE_PASSWORD)
    return {"cert": border.kinds.in_jks(border.kinds.issue(HOST)), "key_password_file": password}


@pytest.mark.parametrize("listener", ["OLD", "OLD_12"])
def test_they_work_on_both_legs(border, kafgate, each, store, listener):
    properties = tls(each.library, border.kinds.ca, border.kinds.issue("app"))
    outer, inner = store | {"client_ca": store["cert"]}, store | {"ca": store["cert"]}
    kafgate(config=border.gate(listener, tls=outer, upstream={"tls": inner}))
    border.assert_round_trip(each, BOOTSTRAP, properties)


def test_a_broker_with_no_algorithm_in_common_is_told_what_kafgate_needs(border, kafgate):
    upstream = {"tls": {"ca": border.kinds.ca.file}}
    gate = kafgate(config=border.gate("DSA", upstream=upstream, plaintext_clients=True))
    await_words(gate, "lacks what kafgate needs", "P-521 or Ed25519")
