"""The checker of the fault run is shown each fault, planted in a real topic."""

import pytest
from confluent_kafka import Producer
from lab import Produced, Record
from lab.process import PATIENCE

from .ledger import violations

TOLD = [Produced(acknowledged=["a-0", "a-1", "a-2"], failed=["a-3"], aborted=["a-4"], errors={})]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("a-0 a-1 a-2", {}),
        ("a-0 a-1 a-2 a-3", {}),
        ("a-0 a-2", {"lost": ["a-1"]}),
        ("a-0 a-1", {"lost": ["a-2"]}),
        ("a-0 a-1 a-1 a-2", {"duplicated": ["a-1"]}),
        ("a-0 a-2 a-1", {"reordered": ["a-1"]}),
        ("a-0 a-1 a-2 a-4", {"aborted but visible": ["a-4"]}),
        ("a-0 a-1 b-0 a-2", {"never sent": ["b-0"]}),
    ],
)
def test_a_fault_in_the_topic_is_named(kafka, written, expected):
    topic = kafka.topic(partitions=1)
    producer = Producer({"bootstrap.servers": kafka.inner, "max.in.flight": 1})
    for value in written.split():
        producer.produce(topic, value)
    assert producer.flush(PATIENCE) == 0
    stored = kafka.stored(topic)
    assert violations(TOLD, stored, read=stored) == expected


def test_a_fault_in_what_was_read_is_named():
    stored = [Record(0, offset, f"a-{offset}") for offset in range(3)]
    assert violations(TOLD, stored, read=stored + stored[1:]) == {}
    assert violations(TOLD, stored, read=stored[::2]) == {"never read": ["a-1"]}
    assert violations(TOLD, stored, read=[*stored, Record(0, 3, "a-4")]) == {"read but not stored": ["a-4"]}
