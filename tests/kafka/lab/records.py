"""Topics and what they hold."""

import time
from collections.abc import Iterable
from typing import NamedTuple, Self

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from . import tools
from .process import PATIENCE


class Topic(str):
    """A topic's name, which knows its number of partitions."""

    partitions: int

    def __new__(cls, name: str, partitions: int) -> Self:
        topic = super().__new__(cls, name)
        topic.partitions = partitions
        return topic


class Record(NamedTuple):
    partition: int
    offset: int
    value: str


def numbered(count: int, prefix: str = "") -> list[str]:
    """The values that `produce` writes, sorted as `values` sorts them."""
    return sorted(f"{prefix}{number}" for number in range(count))


def values(records: Iterable[Record]) -> list[str]:
    return sorted(record.value for record in records)


def read_all(bootstrap: str, topic: Topic, isolation: str) -> list[Record]:
    """Everything in the topic, in order of partition and offset."""
    consumer = Consumer(
        {
            "bootstrap.servers": bootstrap,
            "group.id": tools.unique("unused"),
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "isolation.level": isolation,
            "fetch.wait.max.ms": 10,
            "fetch.queue.backoff.ms": 10,
            "log_level": 0,
        }
    )
    try:
        unfinished = set(range(topic.partitions))
        consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unfinished])
        records = []
        deadline = time.monotonic() + PATIENCE
        while unfinished:
            if time.monotonic() > deadline:
                raise TimeoutError(f"could not read partitions {unfinished} of {topic} to their end")
            for message in consumer.consume(10_000, timeout=0.05):
                if not (error := message.error()):
                    value = (message.value() or b"").decode(errors="replace").rstrip()
                    records.append(Record(message.partition() or 0, message.offset() or 0, value))
                elif error.code() == KafkaError._PARTITION_EOF:
                    unfinished.discard(message.partition())
        return sorted(records)
    finally:
        consumer.close()
