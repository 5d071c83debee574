"""Times `doctor` and `compare` on real Kafka. It is heavy, and meant for an idle machine:

LAB_BINARY=target/release/kafgate tests/run --exec python -m diagnosis.timings
"""

import os
import statistics
import time
from contextlib import suppress

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import NewTopic
from lab import Cluster, dropping, eventually, run_kafgate

from .planting import HOUR, commit, write
from .report import doctor

RUNS = 5
GROUPS, PARTITIONS_EACH = 500, 20
TOPICS_AT_ONCE = 25


def measure(what, status, *arguments):
    seconds = []
    for _ in range(RUNS):
        began = time.monotonic()
        done = run_kafgate(*arguments)
        seconds.append(time.monotonic() - began)
        assert done.returncode == status, done.stdout + done.stderr
    spread = f"{min(seconds):.1f} to {max(seconds):.1f}"
    load = os.getloadavg()[0]
    print(f"{what}: median {statistics.median(seconds):.1f} s ({spread}), load {load:.1f}", flush=True)


def populate(cluster):
    """A topic for each group, which has read one of the three old records in each partition."""
    names = [f"wide-{number}" for number in range(GROUPS)]
    producer = Producer({"bootstrap.servers": cluster.inner, "enable.idempotence": False})
    for first in range(0, GROUPS, TOPICS_AT_ONCE):
        batch = names[first : first + TOPICS_AT_ONCE]
        cluster.create(*(NewTopic(name, PARTITIONS_EACH, replication_factor=1) for name in batch))
        for name in batch:
            for record in range(3 * PARTITIONS_EACH):
                producer.produce(name, b"x", partition=record // 3, timestamp=int((time.time() - HOUR) * 1000))
        assert producer.flush(300) == 0

    def committed(name):
        offsets = ConsumerGroupTopicPartitions(name, [TopicPartition(name, each, 1) for each in range(PARTITIONS_EACH)])
        with suppress(KafkaException):
            answer = cluster.admin.alter_consumer_group_offsets([offsets])[name].result()
            return not any(each.error for each in answer.topic_partitions)

    for name in names:
        eventually(lambda name=name: committed(name), f"the offsets of {name}")


def main():
    with Cluster(jvm_flags=["-Xmx2g"]) as cluster:
        orders = cluster.topic()
        write(cluster, orders, 10)
        commit(cluster, orders, 10)
        measure("compare", 0, "compare", "--bootstrap", cluster.seeds())
        with dropping(f"ip daddr {cluster.ip(1)} tcp dport 9092"):
            measure("doctor, first seed in a black hole", 1, "doctor", "--bootstrap", cluster.seeds())

        populate(cluster)
        wide = f"doctor, {GROUPS * PARTITIONS_EACH} partitions, {GROUPS} groups"
        measure(wide, 0, "doctor", "--bootstrap", cluster.seeds())
        report = doctor(cluster.seeds())
        assert {"offsets-lost", "lag-near-retention", "short-retention"} <= set(report["passed"]), report["skipped"]
        print(f"examined: {report['examined']}")


if __name__ == "__main__":
    main()
