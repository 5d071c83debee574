"""Producers and a consumer group that work through a test's faults, and the verdict on their records."""

from lab import Client, Java, eventually, tools
from lab.guest import GUEST_PATIENCE
from lab.process import Closing

from .ledger import violations


class Workload(Closing):
    """Java and librdkafka. But for `properties` and the settings named here, they recover as their defaults have it.

    A `light` workload, for an emulated kafgate, is librdkafka alone: one slow producer and one member.
    """

    def __init__(self, cluster, zone, bootstrap, properties=None, light=False):
        self.cluster = cluster
        self.topic = topic = cluster.topic(config={"min.insync.replicas": "2"})
        properties = properties or {}
        idempotent = properties | {"enable.idempotence": True, "linger.ms": 1000 if light else 50}
        librdkafka = Client("librdkafka", zone)
        self.programs = [librdkafka]
        pace = {"rate": 20, "timeout": 2 * GUEST_PATIENCE} if light else {"rate": 100}
        self.producers = {
            "librdkafka": librdkafka.start_producing(
                bootstrap, topic, properties=idempotent, prefix="librdkafka-", size=200, **pace
            )
        }
        if not light:
            java = Java(zone)
            self.programs.append(java)
            self.producers |= {
                "java": java.start_producing(bootstrap, topic, 100, idempotent, prefix="java-", size=200),
                "transactional": java.start_producing(
                    bootstrap,
                    topic,
                    100,
                    properties | {"transactional.id": topic},
                    prefix="transactional-",
                    transaction=20,
                    abort_every=4,
                ),
                # Large enough to be spliced.
                "large": java.start_producing(bootstrap, topic, 2, idempotent, prefix="large-", size=100_000),
            }
        member = properties | {"isolation.level": "read_committed", "heartbeat.interval.ms": 1000}
        group = tools.unique("group")
        self.consumers = [program.start_consuming(bootstrap, topic, member, group=group) for program in self.programs]
        self.await_progress()

    def await_progress(self):
        """Waits until every producer has been answered, and every consumer fed, after this moment."""
        # A dozen records are two for each partition, and so some for each broker.
        steps = {job: 1 if name == "large" else 12 for name, job in self.producers.items()}
        steps |= dict.fromkeys(self.consumers, 12)
        goals = {job: job.progress() + step for job, step in steps.items()}
        eventually(lambda: all(job.progress() >= goal for job, goal in goals.items()), "every client to go on")

    def verify(self):
        """Ends the work, asserts that nothing is wrong with any record, and returns the figures."""
        produced = {name: job.finish() for name, job in self.producers.items()}
        stored = self.cluster.stored(self.topic)
        self._await_read(stored)
        read = [record for job in self.consumers for record in job.finish().records]

        found = violations(produced.values(), stored, read)
        assert {kind: (len(values), values[:10]) for kind, values in found.items()} == {}
        assert {name: each.errors for name, each in produced.items() if each.failed} == {}
        assert "transactional" not in produced or produced["transactional"].aborted
        return {
            "stored": len(stored),
            "read again after a rebalance": len(read) - len(stored),
            "producers": {
                name: {
                    "acknowledged": len(each.acknowledged),
                    "aborted": len(each.aborted),
                    "connections": each.connections,
                    "longest pause, ms": each.longest_pause_ms,
                    "errors": each.errors,
                }
                for name, each in produced.items()
            },
        }

    def _await_read(self, stored):
        ends = {record.partition: record.offset for record in stored}

        def is_read():
            positions = [job.positions() for job in self.consumers]
            return all(max(each.get(partition, -1) for each in positions) >= end for partition, end in ends.items())

        eventually(is_read, "the group to read to the end")

    def close(self):
        for program in self.programs:
            program.close()
