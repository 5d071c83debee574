"""A real Apache Kafka cluster."""

import base64
import itertools
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType
from confluent_kafka.cimpl import NewTopic

from . import leaders, network, records, tools
from .jvm import Jvm
from .process import PATIENCE, Closing, eventually, is_listening
from .properties import CONTROLLER_ID, CONTROLLER_PORT, INNER, PLAIN, Listener, small_and_quick, write
from .records import Record, Topic

STARTUP_PATIENCE = 280
_cluster_numbers = itertools.count(1)


class Cluster(Closing):
    """Brokers, and a controller in a process of its own so that any broker may be stopped.

    The controller is KRaft, or ZooKeeper for Kafka 2, whose KRaft has no transactions. Every cluster has addresses
    of its own. A listener named PLAIN replaces the default one. `properties` apply to the controller too, and
    `broker_properties` to single brokers.
    """

    def __init__(
        self,
        version: str = "4.4.0",
        ids: Sequence[int] = (1, 2, 3),
        listeners: Sequence[Listener] = (),
        properties: Mapping[str, object] | None = None,
        broker_properties: Mapping[int, Mapping[str, object]] | None = None,
        jvm_flags: Sequence[str] = (),
        format_arguments: Sequence[str] = (),
    ) -> None:
        self.version, self.ids = version, list(ids)
        self.listeners = {listener.name: listener for listener in [PLAIN, INNER, *listeners]}
        self.properties = small_and_quick(len(ids)) | dict(properties or {})
        self.broker_properties = {node: dict((broker_properties or {}).get(node, {})) for node in ids}
        self.brokers: dict[int, Jvm] = {}
        self._number = next(_cluster_numbers)
        self._controller_ip = f"10.1.{self._number}.250"
        self._has_zookeeper = version.startswith("2.")
        self._kraft_id = base64.urlsafe_b64encode(b"kafgate-lab-%04d" % self._number).decode().rstrip("=")
        self._folder = tools.scratch("cluster")
        self._jars = tools.jars(f"kafka-{version}")
        # These two say when a node has started.
        loggers = ["kafka.server.KafkaRaftServer", "kafka.server.KafkaServer"]
        self._jvm_flags = [*jvm_flags, *(f"-Dorg.slf4j.simpleLogger.log.{logger}=info" for logger in loggers)]

        for node in ids:
            network.ip(f"address add {self.ip6(node)}/128 dev lo")
            network.add_host(self.host(node), self.ip(node))
        self.controller = self._start_zookeeper() if self._has_zookeeper else self._start_kraft(format_arguments)
        try:
            self.start(*ids)
        except BaseException:
            self.close()
            raise

    def host(self, node: int) -> str:
        return f"broker{node}.c{self._number}.internal"

    def ip(self, node: int) -> str:
        return f"10.1.{self._number}.{self.ids.index(node) + 1}"

    def ip6(self, node: int) -> str:
        return f"fd01::{self._number}:{self.ids.index(node) + 1}"

    def address(self, node: int, listener: str = "PLAIN") -> str:
        """Where the broker really listens, whatever it advertises."""
        return f"{self.host(node)}:{self.listeners[listener].port}"

    def seeds(self, listener: str = "PLAIN") -> str:
        return ",".join(self.address(node, listener) for node in self.ids)

    @property
    def inner(self) -> str:
        return self.seeds("INNER")

    @cached_property
    def admin(self) -> AdminClient:
        return AdminClient({"bootstrap.servers": self.inner, "log_level": 0, "reconnect.backoff.max.ms": 500})

    @property
    def cluster_id(self) -> str:
        return str(self.admin.list_topics(timeout=PATIENCE).cluster_id)

    def topic(
        self, partitions: int = 6, replicas: int = 3, config: Mapping[str, str] | None = None, prefix: str = ""
    ) -> Topic:
        """A new topic, ready for writes. The leader of partition p is the p-th broker, in turn."""
        topic = Topic(prefix + tools.unique("topic"), partitions)
        count = len(self.ids)
        layout = [[self.ids[(p + r) % count] for r in range(min(replicas, count))] for p in range(partitions)]
        self.create(NewTopic(topic, partitions, replica_assignment=layout, config=dict(config or {})))
        return topic

    def create(self, *topics: NewTopic) -> None:
        """Creates topics of any shape, and waits for their leaders."""
        for creation in self.admin.create_topics(list(topics), request_timeout=PATIENCE).values():
            creation.result()
        self.await_leaders([topic.topic for topic in topics])

    def await_leaders(self, topics: Sequence[str] | None = None) -> None:
        """Waits until every running broker knows the leaders of `topics`, or of all topics, and those leaders serve."""
        brokers = {node: self._inner_address(node) for node in self.brokers}
        eventually(lambda: leaders.are_ready(brokers, topics), f"the leaders of {', '.join(topics or ['all topics'])}")

    def await_offsets_topic(self) -> None:
        """Left to the first group, the topic is created in the middle of a test."""
        broker = self._inner_address(next(iter(self.brokers)))
        eventually(lambda: leaders.names_a_coordinator(broker), "a group coordinator")
        self.await_leaders(["__consumer_offsets"])

    def configure_group(self, group: str, name: str, value: object) -> None:
        entry = ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource(ResourceType.GROUP, group, incremental_configs=[entry])
        self.admin.incremental_alter_configs([resource], request_timeout=PATIENCE)[resource].result()

    def stored(self, topic: Topic, isolation: str = "read_committed") -> list[Record]:
        return records.read_all(self.inner, topic, isolation)

    def stored_values(self, topic: Topic, isolation: str = "read_committed") -> list[str]:
        return records.values(self.stored(topic, isolation))

    def await_in_sync(self) -> None:
        """Waits until every broker is listed, every replica has caught up and every leader serves."""

        def in_sync() -> bool:
            with suppress(KafkaException):
                metadata = self.admin.list_topics(timeout=5)
                partitions = [each for topic in metadata.topics.values() for each in topic.partitions.values()]
                return len(metadata.brokers) == len(self.ids) and all(
                    each.leader >= 0 and len(each.isrs) == len(each.replicas) for each in partitions
                )
            return False

        eventually(in_sync, "all replicas to be in sync")
        self.await_leaders()

    def start(self, *nodes: int) -> None:
        """Starts brokers with the cluster's present settings, and waits until they serve."""
        for node in nodes:
            arguments: list[str | Path] = [*self._jvm_flags, "kafka.Kafka", self._configure(node)]
            self.brokers[node] = Jvm(f"c{self._number}-broker{node}", self._jars, arguments, may_record=True)
        for node in nodes:
            started = "] started" if self._has_zookeeper else "Kafka Server started"
            self.brokers[node].await_output(started, STARTUP_PATIENCE)
        if len(self.brokers) == len(self.ids):
            self.await_in_sync()

    def stop(self, node: int) -> None:
        """A controlled shutdown, as in a rolling restart."""
        self.brokers[node].stop()
        self.kill(node)

    def kill(self, node: int) -> None:
        self.brokers[node].kill()
        self.brokers.pop(node).close()

    def restart_controller(self) -> None:
        """Restarts a KRaft controller with the cluster's present settings. Brokers serve meanwhile."""
        self.controller.close()
        self.controller = self._run_controller(self._configure_controller())
        self.controller.await_output("Kafka Server started", STARTUP_PATIENCE)

    def close(self) -> None:
        vars(self).pop("admin", None)
        for process in [*self.brokers.values(), self.controller]:
            process.close()
        shutil.rmtree(self._folder)

    def _inner_address(self, node: int) -> leaders.Address:
        return self.ip(node), self.listeners["INNER"].port

    def _configure(self, node: int) -> Path:
        def each(template: str) -> str:
            place = {"id": node, "host": self.host(node), "ip": self.ip(node), "ip6": self.ip6(node)}
            entries = (template.format(**vars(one)).format(port=one.port, **place) for one in self.listeners.values())
            return ",".join(entries)

        data = self._folder / f"data-{node}"
        own: dict[str, object] = {
            "log.dirs": data,
            "listeners": each("{name}://{bind}:{port}"),
            "advertised.listeners": each("{name}://{advertise}"),
            "listener.security.protocol.map": each("{name}:{protocol}") + ",CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "INNER",
        }
        if self._has_zookeeper:
            own |= {"broker.id": node, "zookeeper.connect": f"{self._controller_ip}:{CONTROLLER_PORT}"}
        else:
            own |= self._kraft_role("broker", node)
            if not data.exists():
                # All that formatting does for a broker, without the cost of a JVM.
                write(data / "meta.properties", {"version": 1, "cluster.id": self._kraft_id, "node.id": node})
        return write(self._folder / f"{node}.properties", own | self.properties | self.broker_properties[node])

    def _kraft_role(self, role: str, node: int) -> dict[str, object]:
        return {
            "process.roles": role,
            "node.id": node,
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"{CONTROLLER_ID}@{self._controller_ip}:{CONTROLLER_PORT}",
        }

    def _configure_controller(self) -> Path:
        own = self._kraft_role("controller", CONTROLLER_ID) | {
            "log.dirs": self._folder / "controller",
            "listeners": f"CONTROLLER://{self._controller_ip}:{CONTROLLER_PORT}",
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT",
        }
        return write(self._folder / "controller.properties", own | self.properties)

    def _start_kraft(self, format_arguments: Sequence[str]) -> Jvm:
        file = self._configure_controller()
        command = ["kafka.tools.StorageTool", "format", "-t", self._kraft_id, "-c", str(file), *format_arguments]
        with Jvm("format", self._jars, command) as formatter:
            if formatter.child.wait(PATIENCE) != 0:
                raise ChildProcessError(formatter.output)
        return self._run_controller(file)

    def _run_controller(self, file: Path) -> Jvm:
        return Jvm(f"c{self._number}-controller", self._jars, [*self._jvm_flags, "kafka.Kafka", file])

    def _start_zookeeper(self) -> Jvm:
        settings = {
            "dataDir": self._folder / "zookeeper",
            "clientPortAddress": self._controller_ip,
            "clientPort": CONTROLLER_PORT,
            "admin.enableServer": False,
        }
        file = write(self._folder / "zookeeper.properties", settings)
        main = ["-Dzookeeper.jmx.log4j.disable=true", "org.apache.zookeeper.server.ZooKeeperServerMain", str(file)]
        zookeeper = Jvm(f"c{self._number}-zookeeper", self._jars, main)
        zookeeper.await_while_running(lambda: is_listening(self._controller_ip, CONTROLLER_PORT), "ZooKeeper's port")
        return zookeeper
