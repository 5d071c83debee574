"""Limits on connections and ports, the brokers' and kafgate's."""

import socket

import pytest
from lab import wire

from .patient import LIMITED
from .report import doctor


@pytest.fixture
def limited(patient, front):
    """A seed, behind a balancer to which each broker allows so many connections."""
    return lambda limit: front(
        {node: f"server own {patient.address(node, 'FRONT')} source {LIMITED[limit]}" for node in patient.ids}
    )


@pytest.mark.parametrize("limit", LIMITED)
def test_a_connection_limit_that_leaves_room_is_no_fault(limited, topic, limit):
    topic()
    report = doctor(limited(limit))
    assert report.faults == set()
    assert [broker["status"] for broker in report["brokers"]] == ["ok"] * 3
    assert {"wrong-broker", "offsets-lost", "stalled-consumer"} <= set(report["passed"]), report["skipped"]
    if limit == 1:
        assert "max.connections.per.ip" in report.finding("connection-limit", "info")["fix"]


def test_a_limit_that_another_client_has_used_up(limited):
    seed = limited(1)
    with socket.create_connection(("front2.kafka.svc", 9092)) as other, other.makefile("rb") as answers:
        other.sendall(wire.request(wire.API_VERSIONS))
        assert wire.read_frame(answers)
        report = doctor(seed)
    finding = report.finding("accepted-then-closed", "error")
    assert finding["subject"] == "broker 2 at front2.kafka.svc:9092"
    assert "connection limit" in finding["fix"]


def test_a_broker_for_which_kafgate_has_no_port(patient, kafgate, ingress):
    kafgate("--bootstrap", patient.seeds(), "--listen", ingress, "--broker-ports", "30000-30001").await_log(
        "port conflict"
    )
    finding = doctor(ingress).finding("unresolvable", "error")
    assert "kafgate-has-no-port-for-broker-3.invalid" in finding["subject"]
    assert "Pin it" in finding["fix"] and "widen broker_ports" in finding["fix"] and "DNS" not in finding["fix"]
