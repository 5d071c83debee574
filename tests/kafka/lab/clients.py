"""Real Kafka clients. Each library has a small program in clients/ that obeys one JSON command a line."""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from . import records, tools
from .jvm import Jvm
from .network import Zone
from .process import PATIENCE, Closing, Process, eventually
from .records import Record, Topic

LIBRARIES = ["java", "librdkafka", "franz-go", "sarama", "kafka-python", "kafka-python-2.0"]
Properties = Mapping[str, object] | None


class ClientError(Exception):
    """The library threw. The text has the names of the exception and of its causes."""


@dataclass
class Produced:
    """Values by their fate. Those that `failed` may have been stored or not; those `aborted` must not be seen."""

    acknowledged: list[str]
    failed: list[str]
    errors: dict[str, int]
    aborted: Sequence[str] = ()
    # From Java and librdkafka: the connections opened, and the longest time between two acknowledgements.
    connections: int = 0
    longest_pause_ms: int = 0


@dataclass
class Consumed:
    """Records in the order in which the application got them."""

    records: list[Record]
    errors: dict[str, int]

    def __post_init__(self) -> None:
        self.records = [Record(*record) for record in self.records]

    @property
    def values(self) -> list[str]:
        return records.values(self.records)


Outcome = TypeVar("Outcome", Produced, Consumed)


class Background(Generic[Outcome]):
    """A producer or consumer that works until it is told to finish."""

    def __init__(self, client: "Client", outcome: type[Outcome], command: dict[str, object]) -> None:
        self._client, self._name = client, tools.unique("job")
        self._outcome: type[Outcome] = outcome
        client.call(**command, background=self._name)

    def progress(self) -> int:
        """How many records have been acknowledged, or read."""
        return int(self._client.call(op="progress", name=self._name))

    def positions(self) -> dict[int, int]:
        """The highest offset that a consumer has read in each partition."""
        return {int(key): offset for key, offset in self._client.call(op="positions", name=self._name).items()}

    def await_more(self, count: int) -> None:
        goal = self.progress() + count
        eventually(lambda: self.progress() >= goal, f"{count} more records (see {self._client.process.log_file})")

    def finish(self) -> Outcome:
        return self._outcome(**self._client.call(op="finish", name=self._name))


class Client(Closing):
    """One process of one library. Every call makes a fresh producer or consumer in it.

    `properties` are the library's own, with dots. sarama takes `acks` and `client.id` only, and franz-go also
    librdkafka's names for TLS files and for a PLAIN or SCRAM-SHA-512 login. Relative paths start at `folder`.
    """

    def __init__(
        self, library: str, zone: Zone | None = None, jvm_flags: Sequence[str] = (), folder: Path | None = None
    ) -> None:
        self.library = library
        options: dict[str, Any] = {"zone": zone, "cwd": folder, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command: list[str | Path] = [sys.executable, tools.REPO / "tests/kafka/clients/python/main.py", library]
        if library in ("franz-go", "sarama"):
            command = [tools.path("go-client") / "clients", library]
        elif library == "kafka-python-2.0":
            options["env"] = {"PYTHONPATH": str(tools.path(library))}
        if library == "java":
            jars = [*tools.jars("kafka-4.4.0"), tools.path("java-client") / "client.jar"]
            self.process: Process = Jvm(library, jars, [*jvm_flags, "Main"], may_record=True, **options)
        else:
            self.process = Process(library, command, **options)

    def produce(
        self, bootstrap: str, topic: Topic, count: int, properties: Properties = None, **options: Any
    ) -> Produced:
        """Writes `prefix` and a number, from 0, to each partition in turn; with acks=all unless told otherwise.

        Options: `prefix`; `size`, to pad values with spaces, which readers strip; `timeout`, in seconds, for delivery.
        """
        return Produced(**self.call(**_produce(bootstrap, topic, count, properties, options)))

    def consume(
        self, bootstrap: str, topic: Topic, count: int, properties: Properties = None, **options: Any
    ) -> Consumed:
        """Reads from the start, in a group, until it has `count` records or `timeout` seconds pass; then commits.

        Options: `group` (by default a new one); `timeout`; for Java, `share=True` for a share group.
        """
        return Consumed(**self.call(**_consume(bootstrap, topic, count, properties, options)))

    def start_producing(
        self, bootstrap: str, topic: Topic, rate: int = 200, properties: Properties = None, **options: Any
    ) -> Background[Produced]:
        """`rate` records a second, for Java, librdkafka and franz-go.

        With a `transactional.id`, Java commits each `transaction` records, but aborts each `abort_every`-th time.
        """
        return Background(self, Produced, _produce(bootstrap, topic, -1, properties, {"rate": rate, **options}))

    def start_consuming(
        self, bootstrap: str, topic: Topic, properties: Properties = None, **options: Any
    ) -> Background[Consumed]:
        return Background(self, Consumed, _consume(bootstrap, topic, -1, properties, options))

    def delete_topic(self, bootstrap: str, topic: Topic, properties: Properties = None) -> None:
        """For librdkafka and franz-go. Java has TopicCommand."""
        self.call(op="delete_topic", **_common(bootstrap, topic, 0, properties))

    def call(self, **command: object) -> Any:
        stdin, stdout = self.process.child.stdin, self.process.child.stdout
        assert stdin and stdout
        stdin.write(json.dumps(command, default=str).encode() + b"\n")
        stdin.flush()
        try:
            line = stdout.readline()
        except BaseException:
            # The answer would be taken for that of the next command.
            self.process.kill()
            raise
        if not line:
            raise ChildProcessError(f"{self.process.name} ended:\n{self.process.output[-3000:]}")
        reply = json.loads(line)
        if "error" in reply:
            raise ClientError(reply["error"])
        return reply.get("result")

    def close(self) -> None:
        self.process.close()


def _produce(bootstrap: str, topic: Topic, count: int, properties: Properties, options: Any) -> dict[str, object]:
    defaults = {"op": "produce", "partitions": topic.partitions, "prefix": "", "size": 0, "rate": 0}
    return defaults | _common(bootstrap, topic, count, properties) | dict(options)


def _consume(bootstrap: str, topic: Topic, count: int, properties: Properties, options: Any) -> dict[str, object]:
    defaults = {"op": "consume", "group": tools.unique("group")}
    return defaults | _common(bootstrap, topic, count, properties) | dict(options)


def _common(bootstrap: str, topic: Topic, count: int, properties: Properties) -> dict[str, object]:
    return {"bootstrap": bootstrap, "topic": topic, "count": count, "properties": properties or {}, "timeout": PATIENCE}
