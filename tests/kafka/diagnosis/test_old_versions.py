"""Kafka 2.8 and 3.9 have fewer ways to name a broker, and older forms of the group requests."""

from confluent_kafka import ConsumerGroupState, TopicPartition
from lab import eventually

from .comparison import compare
from .planting import DAY, commit, describe, join, member, write
from .report import doctor


def test_doctor_finds_no_fault_and_then_those_planted(old_kafka):
    orders = old_kafka.topic(3, config={"min.insync.replicas": "2"})
    write(old_kafka, orders, 20, age=6.5 * DAY)
    group = commit(old_kafka, orders, 20)

    def examine(*flags):
        return doctor(old_kafka.seeds(), "--topic", orders, "--group", group, "--watch", "1s", *flags)

    healthy = examine()
    # This cluster's __consumer_offsets has Kafka's default min.insync.replicas.
    assert [each["subject"] for each in healthy["findings"] if each["subject"] != "topic __consumer_offsets"] == []
    assert {"wrong-broker", "offsets-lost", "hanging-transaction", "stalled-consumer"} <= set(healthy["passed"])

    crossed = f"{old_kafka.host(2)}={old_kafka.host(3)},{old_kafka.host(3)}={old_kafka.host(2)}"
    assert [broker["reached"] for broker in examine("--dial", crossed)["brokers"]] == [[1], [3], [2]]

    commit(old_kafka, orders, 5, group)
    with member(old_kafka, group) as consumer:
        join(orders, consumer)
        eventually(lambda: describe(old_kafka, group).state == ConsumerGroupState.STABLE, "a stable group")
        for deletion in old_kafka.admin.delete_records([TopicPartition(orders, 0, 10)]).values():
            deletion.result()
        planted = examine()
    assert {"error offsets-lost", "warning lag-near-retention", "warning stalled-consumer"} <= planted.faults


def test_compare(old_kafka):
    compare(old_kafka, old_kafka.seeds())
