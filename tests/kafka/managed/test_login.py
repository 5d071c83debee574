"""kafgate logs in for clients that speak no SASL, on brokers that end each login after two seconds."""

import os
import socket
import time
from contextlib import ExitStack, suppress

from lab import INGRESS, eventually, run_kafgate, wire

from .peers import TOKEN_SECONDS, TokenEndpoint
from .provider import IDS, SESSION_LIMIT_SECONDS, endpoint, file_with, login_flags, password_login, unsigned_token

SECONDS = int(os.environ.get("LOGIN_SECONDS", "10"))
RATE = 100
# Few requests, so that a broker with one network thread keeps up with every mechanism at once.
BATCHED = {"linger.ms": 400, "enable.idempotence": "true"}
API_VERSIONS = wire.request(wire.API_VERSIONS)


def cut_sessions(gate):
    return [line for line in gate.log("session closed") if not line["reason"].startswith("client_")]


def is_served(session):
    with suppress(ConnectionError), session.makefile("rb") as answers:
        session.sendall(API_VERSIONS)
        return bool(answers.peek(1) and wire.read_frame(answers))
    return False


def test_plain_clients_keep_their_connections_with_every_mechanism(provider, kafgate, cleanup, java, client):
    tokens = cleanup(TokenEndpoint(provider.ca))
    logins = {name: password_login(name) for name in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")}
    logins["token file"] = {"mechanism": "OAUTHBEARER", "token_file": file_with(unsigned_token(3600))}
    logins["token endpoint"] = tokens.login
    topics = {name: provider.topic(partitions=2, replicas=1) for name in logins}
    runs, began = {}, time.monotonic()
    for number, (name, login) in enumerate(logins.items(), start=11):
        gate = kafgate(config=provider.lending(login, number), env={"SSL_CERT_FILE": provider.ca.file})
        gate.await_log("cluster is reachable")
        writer, reader = (java, client("librdkafka"))[:: 1 if number % 2 else -1]
        producer = writer.start_producing(endpoint(number), topics[name], RATE, BATCHED)
        runs[name] = gate, producer, reader.start_consuming(endpoint(number), topics[name])

    for _, producer, consumer in runs.values():
        consumer.await_more(1)
        eventually(lambda producer=producer: producer.progress() >= SECONDS * RATE, "the load to end", SECONDS + 120)

    outcomes = {name: producer.finish() for name, (_, producer, _) in runs.items()}
    for name, (gate, _, consumer) in runs.items():
        produced = outcomes[name]
        consumer_goal = len(produced.acknowledged)
        eventually(lambda consumer=consumer, goal=consumer_goal: consumer.progress() >= goal, f"the reader of {name}")
        assert cut_sessions(gate) == [], name
        consumed = consumer.finish()
        assert (produced.failed, produced.errors, consumed.errors) == ([], {}, {}), name
        assert consumed.values == sorted(produced.acknowledged), name
        # One for the bootstrap, and one for each broker.
        assert produced.connections <= 1 + len(IDS), name
    assert SECONDS / TOKEN_SECONDS <= tokens.issued <= 1 + (time.monotonic() - began) / (TOKEN_SECONDS / 2)


def test_a_session_that_was_idle_past_the_limit_goes_on(provider, kafgate, zone):
    kafgate(config=provider.lending(password_login("SCRAM-SHA-256"))).await_log("cluster is reachable")
    with zone.entered(), socket.create_connection((INGRESS, 30001)) as session, session.makefile("rb") as answers:
        for pause in (SESSION_LIMIT_SECONDS + 0.2, 0):
            session.sendall(API_VERSIONS)
            assert wire.read_frame(answers)[4:10] == bytes.fromhex("00000001 0000")
            time.sleep(pause)


def test_no_record_is_lost_while_the_token_file_holds_an_expired_token(provider, kafgate, java):
    token = file_with(unsigned_token(3600))
    gate = kafgate(config=provider.lending({"mechanism": "OAUTHBEARER", "token_file": token}))
    producer = java.start_producing(endpoint(5), topic := provider.topic(partitions=2, replicas=1), RATE, BATCHED)
    producer.await_more(1)

    file_with(unsigned_token(-60)).rename(token)
    assert "invalid_token" in gate.await_log("login rejected")["reason"]
    file_with(unsigned_token(3600)).rename(token)
    producer.await_more(RATE)

    produced = producer.finish()
    assert produced.failed == []
    assert provider.stored_values(topic) == sorted(produced.acknowledged)


def test_open_sessions_keep_their_user_after_a_reload_and_new_ones_get_the_new_one(provider, kafgate, zone):
    for user in ("leaving", "arriving"):
        provider.set_password(user, f"{user}-secret")
    password = file_with("leaving-secret")
    gate = kafgate(config=provider.lending(password_login("SCRAM-SHA-512", password, "leaving")))
    gate.await_log("cluster is reachable")

    with zone.entered(), ExitStack() as stack:
        old = [stack.enter_context(socket.create_connection((INGRESS, 30001))) for _ in range(6)]
        assert all(map(is_served, old))
        file_with("arriving-secret").rename(password)
        gate.reload(provider.lending(password_login("SCRAM-SHA-512", password, "arriving")))

        new, end = [], time.monotonic() + 2 * SESSION_LIMIT_SECONDS
        while time.monotonic() < end:
            new.append(stack.enter_context(socket.create_connection((INGRESS, 30001))))
            assert all(map(is_served, old + new))
            time.sleep(0.2)

        provider.set_password("leaving", "revoked")
        eventually(lambda: not any(map(is_served, old)), "the old user's sessions to end")
        assert all(map(is_served, new))


def test_a_rejected_login_is_logged_and_makes_no_storm_until_the_file_is_fixed(provider, kafgate, client, zone):
    provider.set_password("rotated", "after-rotation")
    password, failures, began = file_with("before-rotation"), provider.failed_logins(), time.monotonic()
    gate = kafgate(config=provider.lending(password_login("SCRAM-SHA-512", password, "rotated")))
    assert "invalid credentials" in gate.await_log("login rejected")["reason"]

    for _ in range(100):
        with zone.entered(), socket.create_connection((INGRESS, 9092)) as session, suppress(ConnectionError):
            session.sendall(API_VERSIONS)
            assert session.recv(1) == b""

    # The pauses double from one second.
    allowed = len(IDS) * (int(time.monotonic() - began) + 2).bit_length()
    assert 1 <= provider.failed_logins() - failures <= allowed
    assert len(gate.log("login rejected")) <= allowed

    password.write_text("after-rotation\n")
    provider.assert_round_trip(client("librdkafka"), endpoint(5))
    assert "-rotation" not in gate.output


def test_by_default_the_login_serves_discovery_alone(provider, kafgate, client, ingress):
    gate = kafgate("--bootstrap", provider.seeds("EXPIRING"), "--listen", ingress, *login_flags())
    assert gate.await_log("cluster is reachable")["brokers"] == len(IDS)

    topic = provider.topic(partitions=2, replicas=1)
    assert client("librdkafka").produce(ingress, topic, 2, timeout=1).acknowledged == []
    assert provider.stored(topic) == []


def test_a_token_endpoint_that_is_not_trusted_gets_no_secret(provider, kafgate, cleanup):
    tokens = cleanup(TokenEndpoint(provider.ca))
    reason = kafgate(config=provider.lending(tokens.login)).await_log("credentials not fetched")["reason"]
    assert ("token_url" in reason, "certificate" in reason, tokens.issued) == (True, True, 0), reason


def test_each_mix_up_of_listeners_names_its_setting(provider):
    for listener, flags, fix in [
        ("PLAIN", login_flags(), "remove [cluster.upstream.sasl]"),
        ("PLAIN", ["--upstream-ca", provider.ca.file], "remove [cluster.upstream.tls]"),
        ("CLOUD", [], "add [cluster.upstream.tls]"),
        ("EXPIRING", [], "SASL"),
    ]:
        checked = run_kafgate("check", "--connect", "--bootstrap", provider.address(1, listener), *flags)
        assert fix in " ".join((checked.stdout + checked.stderr).split())


def test_doctor_finds_no_fault_in_a_gate_that_logs_in_for_it(provider, kafgate, zone):
    kafgate(config=provider.lending(password_login("PLAIN"))).await_log("cluster is reachable")
    examined = run_kafgate("doctor", "--bootstrap", endpoint(5), "--watch", "0s", zone=zone)
    assert examined.returncode == 0, examined.stdout
