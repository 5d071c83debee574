"""Faults below Kafka's protocol: dropped packets, and names that change."""

import ctypes
import os
import socket
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from lab import INGRESS, add_host, dropping, eventually, remove_host, wire
from lab.process import PATIENCE

DEAD_PEER_SECONDS = 2
# The kernel's timers count whole seconds, and the machine may be busy.
SLACK_SECONDS = 8
API_VERSIONS = wire.request(wire.API_VERSIONS)
PIDFD_GETFD = 438
NOBODY = ["10.1.200.1", "10.1.200.2"]


@pytest.fixture
def gate(kafka, kafgate):
    def start(**settings):
        cluster = {"name": "main", "bootstrap": kafka.seeds(), "listen": f"{INGRESS}:9092"} | settings
        proxy = kafgate(config={"log": {"level": "debug"}, "cluster": [cluster]})
        proxy.await_log("cluster is reachable")
        return proxy

    return start


@pytest.fixture
def connect(cleanup):
    return lambda port=30001: cleanup(socket.create_connection((INGRESS, port), timeout=PATIENCE))


def is_answered(client):
    """Whether a request gets its response, and not a close."""
    with suppress(ConnectionError), client.makefile("rb") as answers:
        client.sendall(API_VERSIONS)
        return bool(wire.read_frame(answers))
    return False


def connections(proxy):
    """The process's TCP connections by local and remote address, each with its TCP_NODELAY."""
    found, process = {}, os.pidfd_open(proxy.pid)
    for entry in Path(f"/proc/{proxy.pid}/fd").iterdir():
        copy = ctypes.CDLL(None).syscall(PIDFD_GETFD, process, int(entry.name), 0)
        if copy < 0:
            continue
        try:
            with suppress(OSError), socket.fromfd(copy, socket.AF_INET, socket.SOCK_STREAM) as end:
                found[end.getsockname(), end.getpeername()] = end.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
        finally:
            os.close(copy)
    os.close(process)
    return found


def open_session(proxy, connect):
    """A client, and the two legs of its session."""

    def attempt():
        before, client = connections(proxy), connect()
        assert is_answered(client)
        legs = connections(proxy).keys() - before.keys()
        client_leg = (client.getpeername(), client.getsockname())
        # A poll that began meanwhile makes a third.
        return len(legs) == 2 and (client, {"client": client_leg, "broker": (legs - {client_leg}).pop()})

    return eventually(attempt, "a session whose legs can be told")


def cut(leg):
    (_, one), (_, other) = leg
    return dropping(f"tcp sport {one} tcp dport {other}", f"tcp sport {other} tcp dport {one}")


def assert_both_legs_close(proxy, legs, dead):
    def closed():
        return not connections(proxy).keys() & legs.values()

    eventually(closed, "both legs to close", timeout=DEAD_PEER_SECONDS + SLACK_SECONDS)
    host, port = legs["client"][1]
    assert proxy.await_log("session closed", client=f"{host}:{port}")["reason"].startswith(dead)


def test_both_legs_have_tcp_nodelay(gate, connect):
    proxy = gate()
    _, legs = open_session(proxy, connect)
    assert [connections(proxy)[leg] for leg in legs.values()] == [1, 1]


@pytest.mark.parametrize("dead", ["client", "broker"])
def test_an_idle_session_ends_when_the_packets_of_one_leg_are_dropped(gate, connect, dead):
    proxy = gate(dead_peer_timeout=f"{DEAD_PEER_SECONDS}s")
    client, legs = open_session(proxy, connect)
    with cut(legs[dead]):
        if dead == "broker":
            assert client.recv(1) == b""
            client.close()
        assert_both_legs_close(proxy, legs, dead)


def test_a_session_ends_when_a_request_is_never_acknowledged(gate, connect):
    proxy = gate(dead_peer_timeout=f"{DEAD_PEER_SECONDS}s")
    client, legs = open_session(proxy, connect)
    with cut(legs["broker"]):
        client.settimeout(DEAD_PEER_SECONDS + SLACK_SECONDS)
        assert not is_answered(client)
        client.close()
        assert_both_legs_close(proxy, legs, "broker")


def test_a_session_ends_when_a_response_is_never_acknowledged(gate, connect):
    proxy = gate(dead_peer_timeout=f"{DEAD_PEER_SECONDS}s")
    client, legs = open_session(proxy, connect)
    # The request passes, and its response is lost with all that follows.
    with dropping(f"tcp dport {client.getsockname()[1]} meta length > 100"):
        client.sendall(API_VERSIONS)
        with cut(legs["client"]):
            assert_both_legs_close(proxy, legs, "client")


def stop_reading(client, legs):
    client.sendall(API_VERSIONS * 1000)
    client_end = ":{:04X} 01 ".format(legs["client"][1][1])

    def window_is_probed():
        rows = Path("/proc/thread-self/net/tcp").read_text().splitlines()
        return any(client_end in row and row.split()[5].startswith("04") for row in rows)

    eventually(window_is_probed, "the client's window to close")


def test_a_session_ends_when_a_client_that_had_stopped_reading_vanishes(gate, connect):
    proxy = gate(dead_peer_timeout=f"{DEAD_PEER_SECONDS}s")
    client, legs = open_session(proxy, connect)
    stop_reading(client, legs)
    with cut(legs["client"]):
        assert_both_legs_close(proxy, legs, "client")


def test_a_session_outlives_a_partition_shorter_than_the_bound(gate, connect):
    proxy = gate()
    client, legs = open_session(proxy, connect)
    with cut(legs["broker"]):
        client.sendall(API_VERSIONS)
        time.sleep(0.7)  # The partition itself: long enough for two retransmissions.
    assert client.recv(1)


@contextmanager
def retransmissions(count):
    """The kernel's own limit, in the lab's network namespace."""
    setting = Path("/proc/sys/net/ipv4/tcp_retries2")
    usual = setting.read_text()
    setting.write_text(str(count))
    try:
        yield
    finally:
        setting.write_text(usual)


def test_the_kernel_does_not_give_up_on_a_request_before_dead_peer_timeout(gate, connect):
    proxy = gate(dead_peer_timeout="12s", close_timeout="2s")
    client, legs = open_session(proxy, connect)
    # Four tries take about five seconds, as the usual fifteen take a quarter of an hour.
    with retransmissions(4), cut(legs["broker"]):
        started = time.monotonic()
        assert not is_answered(client)
        assert time.monotonic() - started > 9


def test_the_kernel_does_not_give_up_on_a_stalled_client_before_dead_peer_timeout(gate, connect):
    proxy = gate(dead_peer_timeout="24s", close_timeout="2s")
    client, legs = open_session(proxy, connect)
    stop_reading(client, legs)
    host, port = legs["client"][1]
    # Eight window probes outlast the timeout only if they are not sent at the pace that close_timeout suggests.
    with retransmissions(8), cut(legs["client"]):
        started = time.monotonic()
        proxy.await_log("session closed", client=f"{host}:{port}", reason="client_unreachable")
        assert time.monotonic() - started > 14


def test_a_client_that_leaves_while_its_broker_is_dialled_leaves_nothing_behind(kafka, gate, connect):
    proxy = gate(upstream={"connect_timeout": "1s"})
    with dropping(f"ip daddr {kafka.ip(1)} tcp dport 9092 tcp flags syn"):
        client = connect()
        client.sendall(API_VERSIONS)
        host, port = client.getsockname()
        client.close()
        proxy.await_log("session closed", client=f"{host}:{port}", timeout=1 + SLACK_SECONDS)
        assert is_answered(connect(30002))


def test_seeds_and_brokers_that_drop_packets_do_not_hold_up_bootstrap(kafka, gate, connect):
    with dropping(f"ip daddr {NOBODY[1]}", f"ip daddr {kafka.ip(2)} tcp dport 9092 tcp flags syn"):
        seeds = [f"{NOBODY[0]}:9092", f"{NOBODY[1]}:9092", kafka.address(1)]
        gate(bootstrap=seeds, upstream={"connect_timeout": "5m"})
        assert all(is_answered(connect(9092)) for _ in range(6))


def test_a_name_is_resolved_at_each_dial(kafka, gate, connect):
    add_host("moving.internal", kafka.ip(1))
    gate(dial=[f"{kafka.host(1)}=moving.internal"])
    assert is_answered(connect())
    add_host("moving.internal", NOBODY[0])
    assert not is_answered(connect())
    remove_host("moving.internal")
    assert not is_answered(connect())
    add_host("moving.internal", kafka.ip(1))
    assert is_answered(connect())


def test_each_address_of_a_name_is_tried_in_bounded_time(kafka, gate, connect):
    # The live address comes last, unless the resolver sorts them.
    add_host("several.internal", *NOBODY, kafka.ip(1))
    with dropping(f"ip daddr {NOBODY[0]}"):
        gate(dial=[f"{kafka.host(1)}=several.internal"], upstream={"connect_timeout": "5m"})
        assert is_answered(connect())


def test_a_route_to_another_address_of_a_wildcard_listener_makes_no_loop(kafka, gate, connect):
    proxy = gate(listen="0.0.0.0:9292", advertise=INGRESS, dial=[f"{kafka.host(1)}=10.0.0.77:30001"])
    assert not is_answered(connect())
    assert is_answered(connect(30002))
    assert len(proxy.log("session closed")) < 10
