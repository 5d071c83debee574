"""Delegation tokens: those that kafgate creates for `act_as`, and those that clients ask for."""

import asyncio
import resource
import ssl

import pytest
from lab import INGRESS, eventually, wire
from lab.clients import ClientError
from security.border import SCRAM_MODULE

from .gate import Gate
from .teams import BILLING, BOOTSTRAP, SENSORS, SERVICES, failure_to_write

METADATA = 3


def create_token(java, team):
    """Returns the id and the HMAC."""
    to_kafgate = ["--bootstrap-server", BOOTSTRAP, "--command-config", f"{team.name}.properties"]
    printed = java.tool("DelegationTokenCommand", *to_kafgate, "--create", "--max-life-time-period", "-1")
    return printed.strip().splitlines()[-1].split()[:2]


def assert_creates_no_token(clients, team):
    java = clients.of(team, "java")
    before = len(java.process.output)
    with pytest.raises(ClientError):
        create_token(java, team)
    assert "does not support CREATE_DELEGATION_TOKEN" in java.process.output[before:]


def test_a_client_that_an_entry_logs_in_creates_no_token(brokers, gate, clients):
    assert_creates_no_token(clients, SERVICES)
    assert_creates_no_token(clients, SENSORS)
    assert brokers.tokens_of(SENSORS.principal) == set()


def test_a_client_with_kafgates_own_login_creates_no_token(brokers, kafgate, clients, folder):
    own = {"mechanism": "SCRAM-SHA-512", "username": "kafgate", "password_file": folder / "secrets/kafgate"}
    cluster = {
        "bootstrap": brokers.seeds("TEAMS"),
        "listen": f"{INGRESS}:9092",
        "advertise": BOOTSTRAP,
        "allow": [SENSORS.address],
        "tls": {"cert": folder / "tls/server.pem"},
        "upstream": {"tls": {"ca": folder / "tls/brokers.pem"}, "sasl": own | {"log_in_clients": True}},
    }
    kafgate(config={"cluster": [cluster]})
    assert_creates_no_token(clients, SENSORS)
    assert brokers.tokens_of("User:kafgate") == set()


def test_a_client_with_its_own_login_creates_a_token_whose_user_is_unreadable(brokers, gate, clients):
    java, topic = clients.of(BILLING, "java"), brokers.topic_of(BILLING)
    token, hmac = create_token(java, BILLING)
    eventually(lambda: token in brokers.tokens_of(BILLING.principal), "the brokers to list the token")

    jaas = f'{SCRAM_MODULE} username="{token}" password="{hmac}" tokenauth="true";'
    properties = clients.properties(BILLING, "java") | {"sasl.jaas.config": jaas}
    eventually(lambda: "cannot read the name in this login" in failure_to_write(java, topic, properties), "the refusal")
    gate.await_audit("refused", BILLING, entry="billing", reason="client_denied")
    assert token not in gate.written() and hmac not in gate.written()


async def ask_at_once(context, count):
    """No broker is dialled before a session's first request, so all of them arrive once the handshakes are done."""
    endpoints = [("kafka.example.com", 30001 + number % 2) for number in range(count)]
    sessions = [await asyncio.open_connection(*endpoint, ssl=context) for endpoint in endpoints]
    try:
        for _, writer in sessions:
            writer.write(wire.request(METADATA, 1, "crowd", body=bytes(4)))
        return [await reader.readexactly(8) for reader, _ in sessions]
    finally:
        for _, writer in sessions:
            writer.transport.abort()


def test_a_thousand_sessions_of_one_principal_create_one_token(brokers, clients, folder, cleanup):
    # The lab's brokers have one network thread each, for all these handshakes.
    gate = cleanup(Gate(folder, "--connect-timeout", "2m"))
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    brokers.set_token_life()
    before = brokers.tokens_of(SERVICES.principal)
    context = ssl.create_default_context(cafile=folder / "tls/ca.pem")
    context.load_cert_chain(folder / "tls/svc-orders.pem")
    with clients.zones[SERVICES].entered():
        answers = asyncio.run(ask_at_once(context, 1000))
    assert [int.from_bytes(answer[4:]) for answer in answers] == [1] * 1000
    assert len(brokers.tokens_of(SERVICES.principal) - before) == len(gate.log("token created")) == 1
