"""The configuration of a lab cluster's nodes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Listener:
    """`advertise` and `bind` may use {id}, {host}, {ip}, {ip6} and {port}."""

    name: str
    port: int
    protocol: str = "PLAINTEXT"
    advertise: str = "{host}:{port}"
    bind: str = "{ip}"


# What kafgate is pointed at. Brokers advertise their names on it.
PLAIN = Listener("PLAIN", 9092)
# For the brokers themselves, and for tests to see what was really stored.
INNER = Listener("INNER", 19092, advertise="{ip}:{port}")
CONTROLLER_ID = 900
CONTROLLER_PORT = 19093


def small_and_quick(brokers: int) -> dict[str, object]:
    """Few threads, few internal partitions and short timers. Nothing here changes the protocol."""
    replicas, in_sync = min(brokers, 3), 2 if brokers >= 3 else 1
    return {
        "auto.create.topics.enable": "false",
        "auto.leader.rebalance.enable": "false",
        "background.threads": 2,
        "num.io.threads": 2,
        "num.network.threads": 1,
        "log.cleaner.dedupe.buffer.size": 2 << 20,
        "log.index.size.max.bytes": 1 << 20,
        "replica.fetch.backoff.ms": 100,
        "group.initial.rebalance.delay.ms": 0,
        "group.min.session.timeout.ms": 1000,
        "group.consumer.heartbeat.interval.ms": 500,
        "group.consumer.min.heartbeat.interval.ms": 500,
        "group.consumer.min.session.timeout.ms": 1000,
        "group.share.heartbeat.interval.ms": 500,
        "group.share.min.heartbeat.interval.ms": 500,
        "offsets.topic.num.partitions": 3,
        "offsets.topic.replication.factor": replicas,
        "transaction.state.log.num.partitions": 3,
        "transaction.state.log.replication.factor": replicas,
        "transaction.state.log.min.isr": in_sync,
        "share.coordinator.state.topic.num.partitions": 3,
        "share.coordinator.state.topic.replication.factor": replicas,
        "share.coordinator.state.topic.min.isr": in_sync,
        # On a loaded machine the controller can take longer than the default minute to start.
        "initial.broker.registration.timeout.ms": 240_000,
        "zookeeper.connection.timeout.ms": 240_000,
    }


def write(file: Path, properties: Mapping[str, object]) -> Path:
    def text(value: object) -> str:
        return str(value).lower() if isinstance(value, bool) else str(value)

    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f"{key}={text(value)}\n" for key, value in properties.items()))
    return file
