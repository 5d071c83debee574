"""Whatever doctor reads in a broker's words or offers, it reads from each version of Kafka."""

import socket
import struct

import pytest
from confluent_kafka import Producer
from lab import eventually, tools, wire
from lab.properties import CONTROLLER_PORT

from .planting import HOUR, describe, join, member, write
from .relay import THROUGH_RELAY, Relay
from .report import doctor

LIST_OFFSETS, DESCRIBE_CONFIGS = 2, 32


@pytest.fixture(params=["4.4.0", "3.9.2", "2.8.2"])
def cluster(request, kafka_of):
    return kafka_of(request.param)


def test_the_refusal_to_describe_another_broker(cluster):
    broker_one = struct.pack(">ib", 1, 4) + wire.string("1") + struct.pack(">i?", -1, False)
    with socket.create_connection((cluster.ip(2), 9092)) as broker, broker.makefile("rb") as answers:
        broker.sendall(wire.request(DESCRIBE_CONFIGS, version=1, body=broker_one))
        assert b"Unexpected broker id, expected 2 or empty string, but received 1" in wire.read_frame(answers)


def test_crossed_ports_are_found_where_no_partition_shows_a_leader(cluster, cleanup):
    cleanup(Relay(hidden=[LIST_OFFSETS]))
    straight = doctor(cluster.seeds(), *THROUGH_RELAY, "--watch", "0s")
    assert "wrong-broker" in straight["passed"], straight["skipped"]
    crossed = ",".join(f"{cluster.address(own)}={cluster.host(other)}:9192" for own, other in [(1, 2), (2, 1), (3, 3)])
    report = doctor(cluster.seeds(), "--dial", crossed, "--watch", "0s")
    assert "error wrong-broker" in report.faults
    assert [broker["reached"] for broker in report["brokers"]] == [[2], [1], [3]]


def test_the_controllers_port(cluster):
    seed = f"{cluster._controller_ip}:{CONTROLLER_PORT}"
    if cluster.version.startswith("2."):
        assert "ZooKeeper" in doctor(seed).finding("accepted-then-closed", "error")["fix"]
        return
    for report in doctor(seed), doctor(f"{cluster.seeds()},{seed}", "--watch", "0s"):
        finding = report.finding("controller-port", "error")
        assert "KRaft controller" in finding["message"] and "broker's listener" in finding["fix"]


def test_a_minimum_above_the_replicas_is_an_error_only_where_writes_fail(cluster):
    orders, errors = cluster.topic(1, replicas=1, config={"min.insync.replicas": "2"}), []
    producer = Producer({"bootstrap.servers": cluster.inner, "acks": "all", "retries": 0})
    producer.produce(orders, b"x", on_delivery=lambda error, _: errors.append(error))
    assert producer.flush(120) == 0
    assert ("error min-isr" in doctor(cluster.seeds(), "--topic", orders).faults) == bool(errors[0])


def test_settings_sizes_group_states_and_transactions(cluster):
    settings = {"retention.bytes": str(2 << 20), "unclean.leader.election.enable": "true"}
    orders, group = cluster.topic(1, config=settings), tools.unique("group")
    write(cluster, orders, 30, age=3 * HOUR, size=100_000)
    producer = Producer({"bootstrap.servers": cluster.inner, "transactional.id": group, "log_level": 0})
    producer.init_transactions(120)
    producer.begin_transaction()
    producer.produce(orders, b"x")
    producer.flush(120)

    def with_the_transaction():
        report = doctor(cluster.seeds(), "--topic", orders, "--group", group, "--watch", "1s")
        return any(each["code"] == "hanging-transaction" for each in report["findings"]) and report

    with member(cluster, group) as slow, member(cluster, group) as newcomer:
        join(orders, slow)
        newcomer.subscribe([orders])
        eventually(lambda: len(describe(cluster, group).members) == 2, "the newcomer")
        report = eventually(with_the_transaction, "the transaction to age")
        slow.unsubscribe()
        eventually(lambda: (slow.poll(0.05), newcomer.poll(0.05), newcomer.assignment())[-1], "the rebalance to end")
    producer.abort_transaction(120)
    assert {"warning rebalancing", "warning unclean-election"} <= report.faults
    assert "full after 3 hours" in report.finding("short-retention", "warning")["message"]
    # Kafka 2.8 cannot list its coordinators' transactions.
    assert (group in report.finding("hanging-transaction", "info")["subject"]) != cluster.version.startswith("2.")
