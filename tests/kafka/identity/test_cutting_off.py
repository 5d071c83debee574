"""One team is cut off as the guide says, and the others go on. `-s` prints how long that took."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key
from lab import eventually, manual, tools
from lab.pki import split

from . import guide
from .teams import BILLING, SENSORS, SERVICES, TEAMS, certificate
from .traffic import Traffic, await_writes

PROMISED_SECONDS = 2
TOKEN_SECONDS = 12
# The default of `drain.spread`.
DRAIN_SECONDS = 5


@pytest.fixture
def start(brokers, gate, clients, cleanup):
    def start(teams=TEAMS, **options):
        traffic = {team: cleanup(Traffic(brokers, clients, team, **options)) for team in teams}
        await_writes(*traffic.values())
        return traffic

    return start


def cut_off(brokers, gate, traffic, team, command, reason):
    """The time counts from the end of the command to the last record that a broker appends."""
    victim, others = traffic[team], [each for each in traffic.values() if each.team != team]
    await_writes(*traffic.values())
    mark, started = gate.mark(), time.time()
    guide.run(command, gate.home)
    ended = time.time()
    gate.await_log("session closed", mark, entry=team.name, reason=reason)
    # Long enough for the team to connect again, if it could.
    await_writes(*others, seconds=PROMISED_SECONDS + 1)
    took = brokers.last_write(victim.topic) - ended
    print(f"the command took {ended - started:.2f} s, and {team.name} wrote for {took:.2f} s more")
    assert took < PROMISED_SECONDS

    of_others = [line for each in others for line in gate.log("session closed", mark, entry=each.team.name)]
    assert {line["reason"] for line in of_others} <= {"client_closed", "client_reset", "drained"}
    victim.assert_stored_until_cut_off()
    for each in others:
        each.assert_all_stored()


def test_a_reload_cuts_off_the_entry_that_now_denies(brokers, gate, start):
    cut_off(brokers, gate, start(), SENSORS, manual.block("docs/teams.md", "deny = true"), "client_denied")


def test_a_deleted_user_writes_until_it_is_disconnected(brokers, gate, start, clients, operator):
    traffic = start()
    assert BILLING.address in guide.run(manual.block("docs/teams.md", "kafgate status"), gate.home)
    delete = manual.block("docs/teams.md", "--delete-config")
    disconnect = manual.block("docs/teams.md", "kafgate disconnect")
    try:
        guide.run(delete, gate.home, operator)
        await_writes(traffic[BILLING], seconds=1)
        cut_off(brokers, gate, traffic, BILLING, disconnect, "disconnected")
        gate.await_audit("login_failed", BILLING, claimed_user="billing")
        failed = guide.run(manual.block("docs/monitoring.md", "audit.jsonl"), gate.home)
        _, client, user = json.loads(failed.splitlines()[0])
        assert (client.partition(":")[0], user) == (BILLING.address, "billing")
    finally:
        traffic[BILLING].close()
        brokers.set_password("billing", clients.password("billing"))


def expiring(folder, end):
    """A file like the service's own, but for the end of its validity, which OpenSSL takes only in days."""
    key, issued = split(folder / "tls/svc-orders.pem")
    old = x509.load_pem_x509_certificate(issued.encode())
    new = x509.CertificateBuilder(
        old.issuer, old.subject, old.public_key(), x509.random_serial_number(), old.not_valid_before_utc, end
    ).sign(load_pem_private_key((folder / "tls/ca.key").read_bytes(), None), SHA256())
    file = tools.scratch("expiring") / "svc-orders.pem"
    file.write_bytes(key.encode() + new.public_bytes(Encoding.PEM))
    return file


@pytest.mark.parametrize("version", ["4.4.0"])
def test_a_certificate_stops_writing_when_it_expires(brokers, gate, start, folder):
    # The time that the clients take to start must not count against the certificate.
    start([SERVICES])[SERVICES].assert_all_stored()
    end = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=6)
    file = expiring(folder, end)
    traffic = start([SERVICES], more=lambda library: certificate(library, file))[SERVICES]
    gate.await_log("session closed", entry=SERVICES.name, reason="certificate_expired")
    # A certificate is valid through the second that it names.
    expired = end.timestamp() + 1
    eventually(lambda: time.time() > expired + PROMISED_SECONDS + 1, "the promised time to pass")
    took = brokers.last_write(traffic.topic) - expired
    print(f"it wrote for {took:.2f} s more")
    assert abs(took) < PROMISED_SECONDS
    traffic.assert_stored_until_cut_off()


def test_teams_last_through_new_tokens_a_restart_and_an_upgrade_until_a_certificate_is_revoked(brokers, gate, start):
    brokers.set_token_life(TOKEN_SECONDS)
    traffic = start()

    # The third comes as the first expires, and a broker then closes a session that still uses the first.
    eventually(lambda: len(gate.log("token created")) >= 3, "two new tokens")
    await_writes(*traffic.values(), seconds=2)
    assert {line["reason"] for line in gate.log("session closed")} <= {"client_closed", "client_reset"}

    brokers.stop(1)
    await_writes(*traffic.values())
    brokers.start(1)
    await_writes(*traffic.values())

    gate.upgrade()
    # The old server stays until `drain.deadline` if an idle client does not close its end.
    await_writes(*traffic.values(), seconds=DRAIN_SECONDS + 1)
    cut_off(brokers, gate, traffic, SERVICES, manual.block("docs/teams.md", "-revoke "), "certificate_revoked")
    for team, each in traffic.items():
        assert {(who, host) for who, _, _, host in brokers.decisions(each.topic)} == {(team.principal, team.source)}
