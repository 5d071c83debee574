"""The work of Kafka's performance tools, done with librdkafka."""

import secrets
import statistics
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition
from lab import Topic, Zone, tools
from lab.process import PATIENCE
from perf_tools import MIB, Figures

# Those of the Java producer here.
LARGE_BATCHES = {"batch.size": 524288, "queue.buffering.max.kbytes": 32 * 1024}


@dataclass(frozen=True)
class Librdkafka:
    zone: Zone
    bootstrap: str
    ca: Path

    def produce(self, topic: Topic, records: int, size: int) -> Figures:
        seconds: list[float] = []
        producer, value = self._client(Producer, LARGE_BATCHES), secrets.token_bytes(size)
        producer.list_topics(topic, timeout=PATIENCE)

        def delivered(error: Any, message: Any) -> None:
            if error:
                raise KafkaException(error)
            seconds.append(message.latency())

        started, sent = time.monotonic(), 0
        while sent < records:
            try:
                producer.produce(topic, value, on_delivery=delivered)
                sent += 1
            except BufferError:
                producer.poll(1)
        if left := producer.flush(PATIENCE):
            raise SystemExit(f"{left} of {records} records were not acknowledged")
        return {"MiB/s": records * size / MIB / (time.monotonic() - started), "ms, p99": _p99(seconds) * 1000}

    def consume(self, topic: Topic, records: int) -> Figures:
        with closing(self._consumer(topic)) as consumer:
            started, size = time.monotonic(), 0
            while records:
                values = _next_values(consumer, min(records, 1000))
                records, size = records - len(values), size + sum(map(len, values))
            return {"MiB/s": size / MIB / (time.monotonic() - started)}

    def end_to_end(self, topic: Topic, records: int) -> Figures:
        """`topic` must be empty."""
        producer, seconds = self._client(Producer, {"linger.ms": 0}), []
        with closing(self._consumer(topic)) as consumer:
            for _ in range(1 + records):
                started, value = time.monotonic(), secrets.token_bytes(100)
                producer.produce(topic, value)
                if _next_values(consumer, 1) != [value]:
                    raise SystemExit("the consumer read another record than the one that was sent")
                seconds.append(time.monotonic() - started)
        producer.flush(PATIENCE)
        # The first waits for the connections.
        return {"ms, mean": statistics.mean(seconds[1:]) * 1000, "ms, p99": _p99(seconds[1:]) * 1000}

    def _consumer(self, topic: Topic) -> Any:
        # By default it stops fetching for a second whenever its queue is full.
        settings = {"group.id": tools.unique("group"), "enable.auto.commit": False, "fetch.queue.backoff.ms": 1}
        consumer = self._client(Consumer, settings)
        consumer.list_topics(topic, timeout=PATIENCE)
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in range(topic.partitions)])
        return consumer

    def _client(self, kind: Any, settings: Mapping[str, object]) -> Any:
        tls = {"security.protocol": "SSL", "ssl.ca.location": str(self.ca)}
        with self.zone.entered():
            return kind({"bootstrap.servers": self.bootstrap, "socket.nagle.disable": True, **tls, **settings})


def _next_values(consumer: Any, count: int) -> list[bytes]:
    messages = consumer.consume(count, timeout=PATIENCE)
    errors = [message.error() for message in messages if message.error()]
    if errors or len(messages) < count:
        raise SystemExit(f"{len(messages)} of {count} records came, with the errors {errors}")
    return [message.value() for message in messages]


def _p99(values: list[float]) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[-1]
