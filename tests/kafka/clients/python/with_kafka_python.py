"""kafka-python, of whichever version is first on the path."""

import logging
from contextlib import closing
from typing import Any

from job import Job
from kafka import KafkaConsumer, KafkaProducer

logging.basicConfig(level=logging.WARNING)


def produce(job: Job) -> dict[str, object]:
    producer = KafkaProducer(**_settings(job, acks="all", retries=10, max_block_ms=int(job.timeout * 1000)))
    try:
        for partition, value in job.records_to_send():
            delivery = producer.send(job.topic, value, partition=partition)
            delivery.add_callback(lambda _, value=value: job.acknowledge(value))
            delivery.add_errback(lambda error: job.errors.update([type(error).__name__]))
        producer.flush(job.timeout)
    finally:
        producer.close(timeout=5)
    return job.produced()


def consume(job: Job) -> dict[str, object]:
    settings = _settings(job, group_id=job.command["group"], auto_offset_reset="earliest")
    with closing(KafkaConsumer(job.topic, **settings)) as consumer:
        while job.wants_more():
            for batch in consumer.poll(timeout_ms=1000).values():
                for record in batch:
                    job.receive(record.partition, record.offset, record.value)
    return job.consumed()


def _settings(job: Job, **own: object) -> dict[str, Any]:
    given = {key.replace(".", "_"): value for key, value in job.command["properties"].items()}
    if "api_version" in given:
        given["api_version"] = tuple(map(int, given["api_version"].split(".")))
    return {"bootstrap_servers": job.command["bootstrap"].split(","), **own, **given}
