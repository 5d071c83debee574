"""What only the Java client offers: Kafka's own tools, and producers and consumers driven step by step."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import tools
from .clients import Client, Properties
from .network import Zone
from .records import Topic


class Java(Client):
    def __init__(self, zone: Zone | None = None, jvm_flags: Sequence[str] = (), folder: Path | None = None) -> None:
        super().__init__("java", zone, jvm_flags, folder)

    def tool(self, name: str, *arguments: str | Path) -> str:
        """Runs a class under org.apache.kafka.tools, such as TopicCommand, and returns what it printed."""
        return str(self.call(op="tool", name=f"org.apache.kafka.tools.{name}", arguments=arguments))

    def move_leaders(self, bootstrap: str, topic: Topic, partitions: int | None = None) -> int:
        """Hands every partition, or the first so many, to its next replica. Returns how many moved."""
        partitions = partitions or topic.partitions
        return int(self.call(op="move_leaders", bootstrap=bootstrap, topic=topic, partitions=partitions))

    def producer(self, bootstrap: str, properties: Properties = None) -> "Handle":
        """Its steps are init, begin, send(topic, partition, values), flush, commit, abort and close."""
        return Handle(self, op="open_producer", bootstrap=bootstrap, properties=properties or {})

    def consumer(self, bootstrap: str, topic: Topic, group: str, properties: Properties = None) -> "Handle":
        """Its steps are poll, which returns its partitions, commit and close. It polls only when told to."""
        return Handle(
            self, op="open_consumer", bootstrap=bootstrap, topic=topic, group=group, properties=properties or {}
        )


class Handle:
    def __init__(self, java: Java, **command: object) -> None:
        self._java, self._name = java, tools.unique("handle")
        java.call(**command, name=self._name)

    def do(self, step: str, **arguments: object) -> Any:
        return self._java.call(op="step", name=self._name, step=step, **arguments)
