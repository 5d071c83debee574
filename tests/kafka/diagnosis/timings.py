"""Times `doctor` and `compare` on real Kafka. It is heavy, and meant for an idle machine:

LAB_BINARY=target/release/kafgate tests/run --exec python -m diagnosis.timings [OTHER_BUILD...]
"""

import os
import resource
import statistics
import subprocess
import sys
import time
from contextlib import suppress

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import NewTopic
from lab import Cluster, dropping, eventually, tools

from .planting import HOUR, commit, write
from .relay import THROUGH_RELAY, Relay
from .report import doctor

RUNS = 5
GROUPS, PARTITIONS_EACH = 1000, 10
TOPICS_AT_ONCE = 50
ROUND_TRIP = 0.05


def measure(what, status, *arguments, relay=None):
    """The programs take turns, so that other load weighs on them alike."""
    runs = {program: [] for program in [tools.BINARY, *sys.argv[1:]]}
    for _ in range(RUNS):
        for program, own in runs.items():
            requests = relay.requests if relay else []
            requests.clear()
            began, cpu = time.monotonic(), children_cpu()
            done = subprocess.run([program, *arguments], capture_output=True, text=True, check=False)
            own.append((time.monotonic() - began, children_cpu() - cpu, len(requests)))
            assert done.returncode == status, done.stdout + done.stderr
    print(f"{what}, load {os.getloadavg()[0]:.1f}")
    for program, own in runs.items():
        wall, cpu, requests = map(statistics.median, zip(*own, strict=True))
        counted = f", {requests} requests" if relay else ""
        print(f"  {wall:.2f} s, {cpu:.2f} s of CPU{counted}: {program}", flush=True)


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_doctor(what, cluster):
    measure(f"doctor, {what}", 0, "doctor", "--bootstrap", cluster.seeds())
    with Relay(delay=ROUND_TRIP) as relay:
        far = f"doctor, {what}, one seed, {ROUND_TRIP * 1000:.0f} ms away"
        measure(far, 0, "doctor", "--bootstrap", cluster.address(1), *THROUGH_RELAY, relay=relay)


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
        measure_doctor("a small healthy cluster", cluster)
        measure("compare", 0, "compare", "--bootstrap", cluster.seeds())
        with dropping(f"ip daddr {cluster.ip(1)} tcp dport 9092"):
            measure("doctor, first seed in a black hole", 1, "doctor", "--bootstrap", cluster.seeds())

        populate(cluster)
        measure_doctor(f"{GROUPS * PARTITIONS_EACH} partitions, {GROUPS} groups", cluster)
        report = doctor(cluster.seeds())
        assert {"offsets-lost", "lag-near-retention", "short-retention"} <= set(report["passed"]), report["skipped"]
        print(f"examined: {report['examined']}")


if __name__ == "__main__":
    main()
