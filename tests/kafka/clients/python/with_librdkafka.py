"""librdkafka, through confluent-kafka."""

import logging
import sys
from typing import Any

from confluent_kafka import Consumer, Producer
from confluent_kafka.admin import AdminClient
from job import Job


class ConnectionCounter(logging.Logger):
    """Counts from the log, since the statistics of a broker start afresh whenever librdkafka bootstraps again."""

    connections = 0
    shows_debug = False

    def handle(self, record: logging.LogRecord) -> None:
        self.connections += "Connected (#" in record.getMessage()
        if record.levelno > logging.DEBUG or self.shows_debug:
            print(record.getMessage(), file=sys.stderr)


def produce(job: Job) -> dict[str, object]:
    def delivered(error: Any, message: Any) -> None:
        if error:
            job.errors[error.name()] += 1
        else:
            job.acknowledge(message.value())

    log = ConnectionCounter("producer")
    log.shows_debug = "debug" in job.command["properties"]
    producer = Producer(
        _settings(job, {"message.timeout.ms": int(job.timeout * 1000), "debug": "broker", "logger": log})
    )
    for partition, value in job.records_to_send():
        producer.produce(job.topic, value, partition=partition, on_delivery=delivered)
        producer.poll(0)
    producer.flush(job.timeout + 5)
    return job.produced() | {"connections": log.connections}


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


def delete_topic(job: Job) -> None:
    with AdminClient(_settings(job, {})) as admin:
        admin.delete_topics([job.topic], request_timeout=job.timeout)[job.topic].result()


def _settings(job: Job, own: dict[str, Any]) -> dict[str, Any]:
    def count(error: Any) -> None:
        print(error, file=sys.stderr)
        job.errors[error.name()] += 1

    return {"bootstrap.servers": job.command["bootstrap"], "error_cb": count, **own, **job.command["properties"]}
