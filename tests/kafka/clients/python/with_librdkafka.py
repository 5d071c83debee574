"""librdkafka, through confluent-kafka."""

import json
import sys
from typing import Any

from confluent_kafka import Consumer, Producer
from job import Job


def produce(job: Job) -> dict[str, object]:
    connections: list[int] = []

    def count_connections(statistics: str) -> None:
        connections.append(sum(broker["connects"] for broker in json.loads(statistics)["brokers"].values()))

    def delivered(error: Any, message: Any) -> None:
        if error:
            job.errors[error.name()] += 1
        else:
            job.acknowledge(message.value())

    own = {"message.timeout.ms": int(job.timeout * 1000), "statistics.interval.ms": 250, "stats_cb": count_connections}
    producer = Producer(_settings(job, own))
    for partition, value in job.records_to_send():
        producer.produce(job.topic, value, partition=partition, on_delivery=delivered)
        producer.poll(0)
    producer.flush(job.timeout + 5)
    reports = len(connections)
    while len(connections) == reports:
        producer.poll(0.05)
    return job.produced() | {"connections": max(connections)}


def consume(job: Job) -> dict[str, object]:
    consumer: Any = Consumer(_settings(job, {"group.id": job.command["group"], "auto.offset.reset": "earliest"}))
    try:
        consumer.subscribe([job.topic])
        while job.wants_more():
            for message in consumer.consume(1000, timeout=0.1):
                if message.error():
                    job.errors[message.error().name()] += 1
                else:
                    job.receive(message.partition(), message.offset(), message.value())
    finally:
        consumer.close()
    return job.consumed()


def _settings(job: Job, own: dict[str, Any]) -> dict[str, Any]:
    def count(error: Any) -> None:
        print(error, file=sys.stderr)
        job.errors[error.name()] += 1

    return {"bootstrap.servers": job.command["bootstrap"], "error_cb": count, **own, **job.command["properties"]}
