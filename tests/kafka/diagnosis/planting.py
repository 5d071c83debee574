"""Records, offsets and members, put where a test wants them."""

import time
from contextlib import closing, suppress

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from lab import eventually, tools

HOUR = 3600
DAY = 24 * HOUR


def write(cluster, topic, count, age=0, size=10):
    """`count` records to each partition, stamped `age` seconds ago."""
    errors = []
    settings = {"enable.idempotence": False, "on_delivery": lambda error, _: errors.append(error)}
    producer = Producer({"bootstrap.servers": cluster.inner, **settings})
    for partition in range(topic.partitions):
        for _ in range(count):
            producer.produce(topic, b"x" * size, partition=partition, timestamp=int((time.time() - age) * 1000))
    assert producer.flush(120) == 0
    assert [error for error in errors if error] == []


def commit(cluster, topic, offset, group=None):
    """Makes a group, with no members, that is at `offset` in each partition."""
    group = group or tools.unique("group")
    with member(cluster, group) as consumer:
        offsets = [TopicPartition(topic, partition, offset) for partition in range(topic.partitions)]

        def committed():
            with suppress(KafkaException):
                return consumer.commit(offsets=offsets, asynchronous=False)

        eventually(committed, "the coordinator")
    return group


def member(cluster, group, settings=None):
    """It moves only when it is polled, and commits only when told to."""
    cluster.await_offsets_topic()
    own = {"group.id": group, "enable.auto.commit": False, "auto.offset.reset": "earliest", "log_level": 0}
    return closing(Consumer({"bootstrap.servers": cluster.inner, **own, **(settings or {})}))


def join(topic, *consumers):
    def all_assigned():
        for consumer in consumers:
            consumer.poll(0.05)
        return sum(len(consumer.assignment()) for consumer in consumers) == topic.partitions

    for consumer in consumers:
        consumer.subscribe([topic])
    eventually(all_assigned, "the assignment")


def describe(cluster, group):
    return cluster.admin.describe_consumer_groups([group], request_timeout=60)[group].result()


def topics(cluster):
    return set(cluster.admin.list_topics(timeout=60).topics)


def groups(cluster):
    return {each.group_id for each in cluster.admin.list_consumer_groups(request_timeout=60).result().valid}
