"""The guide's commands do what it says, and each team reaches its own topics from its own subnet."""

import re
import socket
import ssl
import tomllib

import pytest
from lab import INGRESS, eventually, manual

from . import guide
from .teams import (
    BILLING,
    BOOTSTRAP,
    LIBRARIES,
    SENSORS,
    SERVICES,
    TEAMS,
    assert_writes,
    failure_to_write,
    in_each_library,
)

each_team = pytest.mark.parametrize("team", TEAMS, ids=lambda team: team.name)


def is_part(part, whole):
    if isinstance(part, dict):
        return all(is_part(value, whole.get(key)) for key, value in part.items())
    if isinstance(part, list):
        return len(part) == len(whole) and all(map(is_part, part, whole))
    return part == whole


def test_the_guide_quotes_the_example():
    quoted = manual.block("docs/teams.md", "[[cluster]]")
    assert is_part(tomllib.loads(quoted), tomllib.loads(guide.CONFIG.read_text()))


def test_check_passes_and_explains_a_refusal(brokers, folder):
    assert f"bootstrap.servers={BOOTSTRAP}" in guide.run(manual.block("docs/teams.md", "--connect"), folder)
    refused = guide.run(manual.block("docs/teams.md", "--client "), folder, status=1)
    assert "billing: it needs from 10.21.0.0/16" in refused


@each_team
def test_a_team_writes_and_reads_as_its_own_principal_and_sees_no_other_topic(brokers, gate, clients, folder, team):
    topic = brokers.topic_of(team)

    def write(library):
        assert_writes(clients.of(team, library), topic, clients.properties(team, library))

    def read(library):
        quick = {"java": {"fetch.max.wait.ms": 20}, "librdkafka": {"fetch.wait.max.ms": 20}}.get(library, {})
        properties = clients.properties(team, library) | quick
        return clients.of(team, library).consume(BOOTSTRAP, topic, 6, properties, group=f"{topic}-{library}").values

    in_each_library(write)
    assert in_each_library(read) == dict.fromkeys(LIBRARIES, brokers.stored_values(topic))
    allowed = {(team.principal, "Allowed", operation, team.source) for operation in ("DESCRIBE", "WRITE", "READ")}
    assert brokers.decisions(topic) == allowed

    listed = guide.run(manual.block("docs/teams.md", "--list"), folder, clients.of(team, "java"), team=team.name)
    assert topic in listed.split() and all(name.startswith(team.prefix) for name in listed.split())
    assert {line["entry"] for line in gate.await_audit("admitted")} == {team.name}
    assert not any(clients.password(user) in gate.written() for user in ("kafgate", "billing", "sensors", "admin"))


def assert_unauthorized(clients, team, place, topic):
    def attempt(library):
        client, properties = clients.of(place, library), clients.properties(team, library)
        told = "TopicAuthorizationException|TOPIC_AUTHORIZATION_FAILED"
        eventually(lambda: re.search(told, failure_to_write(client, topic, properties)), f"the error in {library}")

    in_each_library(attempt)


@each_team
def test_the_brokers_refuse_a_team_the_topics_of_the_others(brokers, gate, clients, team):
    for topic in [brokers.topic_of(other) for other in TEAMS if other != team]:
        assert_unauthorized(clients, team, team, topic)
        assert brokers.decisions(topic) == {(team.principal, "Denied", "DESCRIBE", team.source)}


@pytest.mark.parametrize(
    ("team", "place", "reason"),
    [
        (BILLING, SERVICES, "client_denied"),
        (BILLING, SENSORS, "client_sasl"),
        (SERVICES, BILLING, "client_denied"),
        (SENSORS, BILLING, "client_denied"),
        (SENSORS, SERVICES, "client_denied"),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_team_is_refused_in_the_subnet_of_another(brokers, gate, clients, team, place, reason):
    topic = brokers.topic_of(team)

    def attempt(library):
        return failure_to_write(clients.of(place, library), topic, clients.properties(team, library))

    def are_refused():
        return all(in_each_library(attempt).values()) and gate.audit("refused", place, reason=reason)

    eventually(are_refused, "the refusals")
    assert brokers.decisions(topic) == set()


def test_a_service_in_the_sensors_subnet_is_only_a_sensor(brokers, gate, clients):
    topic = brokers.topic_of(SERVICES)
    assert_unauthorized(clients, SERVICES, SENSORS, topic)
    assert brokers.decisions(topic) == {(SENSORS.principal, "Denied", "DESCRIBE", SENSORS.source)}


@pytest.mark.parametrize("version", ["4.4.0"])
def test_any_other_subnet_is_refused_before_it_sees_a_certificate(gate, zone):
    with zone.entered(), socket.create_connection((INGRESS, 9092), timeout=60) as connection:
        # With no CA to trust, a certificate would be another error.
        with pytest.raises((ssl.SSLEOFError, ConnectionResetError)):
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_socket(connection, server_hostname="kafka.example.com")
    (refusal,) = gate.await_audit("refused", zone)
    assert refusal["reason"] == "client_denied"
