"""kafgate reads the user in real clients' logins, and they understand its refusals."""

import time

import pytest
from lab import Client, eventually
from lab.clients import ClientError

from .brokers import PASSWORD, PLAIN_LOGIN_SECONDS, PLAIN_USER
from .gate import Gate
from .teams import BILLING, BOOTSTRAP, LIBRARIES, SENSORS, assert_writes, failure_to_write, in_each_library, login

pytestmark = pytest.mark.parametrize("version", ["4.4.0"])

AUTHENTICATION_ERRORS = {
    "java": "SaslAuthenticationException",
    "librdkafka": "_AUTHENTICATION",
    "franz-go": "SASL_AUTHENTICATION_FAILED",
}
DELETION_ERRORS = {
    "java": "does not support DELETE_TOPICS",
    "librdkafka": "Topic Admin API .* not supported by broker",
    "franz-go": "broker is too old",
}


def logged_in(clients, library, *credentials):
    return clients.properties(BILLING, library) | login(library, *credentials)


def failure_to_delete(client, topic, properties):
    with pytest.raises(ClientError) as failure:
        client.delete_topic(BOOTSTRAP, topic, properties)
    return str(failure.value)


def authentication_errors(brokers, clients, user, password):
    topic = brokers.topic_of(BILLING)

    def await_error(library):
        client, properties = clients.of(BILLING, library), logged_in(clients, library, user, password)

        def error():
            # franz-go's producer only logs a failed login, and tries again. A single request returns the error.
            told = (failure_to_delete if library == "franz-go" else failure_to_write)(client, topic, properties)
            return AUTHENTICATION_ERRORS[library] in told and told

        return eventually(error, f"an authentication error in {library}", 30)

    return in_each_library(await_error).values()


def test_a_refused_user_gets_an_authentication_error_with_kafgates_message(brokers, gate, clients):
    for error in authentication_errors(brokers, clients, "sensors", clients.password("sensors")):
        assert "kafgate refused this client: this user may not connect from this address" in error
    for library in LIBRARIES:
        gate.await_audit("refused", BILLING, client_id=library, claimed_user="sensors", reason="client_denied")
    assert gate.audit("admitted") == []


def test_a_wrong_password_is_a_failed_login_with_the_brokers_message(brokers, gate, clients):
    for error in authentication_errors(brokers, clients, "billing", "not-the-password"):
        assert "invalid credentials" in error
    for library in LIBRARIES:
        gate.await_audit("login_failed", BILLING, client_id=library, claimed_user="billing")
    gate.await_log("session closed", reason="client_login_failed")
    assert gate.audit("admitted") == [] and "not-the-password" not in gate.written()


@pytest.mark.parametrize(
    ("mechanism", "user", "libraries"),
    [
        ("PLAIN", PLAIN_USER, LIBRARIES),
        ("SCRAM-SHA-512", "billing-a,b=c", LIBRARIES),
        ("OAUTHBEARER", "billing-oauth", ["java", "librdkafka"]),
    ],
)
def test_the_user_is_read(brokers, gate, clients, mechanism, user, libraries):
    brokers.set_password(user, PASSWORD)
    brokers.allow(user, BILLING.prefix)
    topic = brokers.topic_of(BILLING)
    for library in libraries:
        assert_writes(clients.of(BILLING, library), topic, logged_in(clients, library, user, PASSWORD, mechanism))
        gate.await_audit("admitted", BILLING, client_id=library, user=user, mechanism=mechanism)
    assert {principal for principal, *_ in brokers.decisions(topic)} == {f"User:{user}"}


def test_the_user_is_read_after_handshake_v0(brokers, gate, clients, folder, cleanup):
    brokers.allow(PLAIN_USER, BILLING.prefix)
    topic = brokers.topic_of(BILLING)
    # This version sends no other handshake.
    old = cleanup(Client("kafka-python-2.0", clients.zones[BILLING], folder=folder))

    def properties(mechanism, user, password):
        credentials = {"sasl.mechanism": mechanism, "sasl.plain.username": user, "sasl.plain.password": password}
        return {"security.protocol": "SASL_SSL", "ssl.cafile": "tls/ca.pem", "api.version": "2.4.0"} | credentials

    logins = [("PLAIN", PLAIN_USER, PASSWORD), ("SCRAM-SHA-512", "billing", clients.password("billing"))]
    for mechanism, user, password in logins:
        assert_writes(old, topic, properties(mechanism, user, password))
        gate.await_audit("admitted", BILLING, user=user, mechanism=mechanism)
    refused = properties("SCRAM-SHA-512", "sensors", clients.password("sensors"))
    eventually(lambda: failure_to_write(old, topic, refused) and gate.audit("refused"), "the refusal")
    gate.await_audit("refused", BILLING, claimed_user="sensors", reason="client_denied")


def test_a_session_is_admitted_once_and_lasts_through_re_authentication(brokers, gate, clients):
    brokers.allow(PLAIN_USER, BILLING.prefix)
    topic, rate = brokers.topic_of(BILLING), 10

    def write_for_longer_than_a_login(library):
        properties = logged_in(clients, library, PLAIN_USER, PASSWORD, "PLAIN")
        producer = clients.of(BILLING, library).start_producing(BOOTSTRAP, topic, rate, properties)
        producer.await_more(2)
        producer.await_more(rate * (PLAIN_LOGIN_SECONDS + 2))
        assert producer.finish().errors == {}

    in_each_library(write_for_longer_than_a_login)
    eventually(lambda: len(gate.audit("left")) == len(gate.audit("admitted")), "each session to leave")
    # A broker closes a session that goes on writing with an expired login.
    assert {line["reason"] for line in gate.audit("left")} <= {"client_closed", "client_reset"}
    lasted = [line for line in gate.audit("left", user=PLAIN_USER) if line["age_ms"] > PLAIN_LOGIN_SECONDS * 1000]
    assert {line["client_id"] for line in lasted} == set(LIBRARIES)


@pytest.mark.parametrize(
    ("team", "flags"), [(BILLING, []), (SENSORS, ["--deny-apis", "DeleteTopics"])], ids=["entry", "cluster"]
)
def test_a_denied_deletion_fails_at_once_and_javas_error_names_the_api(brokers, clients, folder, cleanup, team, flags):
    cleanup(Gate(folder, *flags))
    topic = brokers.topic_of(team)
    to_kafgate = ["--bootstrap-server", BOOTSTRAP, "--command-config", f"{team.name}.properties"]

    def delete(library):
        client, started = clients.of(team, library), time.monotonic()
        with pytest.raises(ClientError, match=DELETION_ERRORS[library]):
            if library == "java":
                client.tool("TopicCommand", *to_kafgate, "--delete", "--topic", topic)
            else:
                client.delete_topic(BOOTSTRAP, topic, clients.properties(team, library))
        return time.monotonic() - started

    # The tool retries a closed connection for a minute.
    assert max(in_each_library(delete).values()) < 30
    assert topic in brokers.admin.list_topics(timeout=60).topics
