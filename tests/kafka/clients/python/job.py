"""One produce or consume command, and the tally of what came of it."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any


class Job:
    def __init__(self, command: dict[str, Any]) -> None:
        self.command = command
        self.topic: str = command["topic"]
        self.timeout: float = command["timeout"]
        self.finishing = False
        self.errors: Counter[str] = Counter()
        self.positions: dict[int, int] = {}
        self._started = time.monotonic()
        self._sent: list[str] = []
        self._acknowledged: list[str] = []
        self._records: list[tuple[int, int, str]] = []
        self._last_acknowledgement = 0.0
        self._longest_pause = 0.0

    def progress(self) -> int:
        return len(self._acknowledged) + len(self._records)

    def records_to_send(self) -> Iterator[tuple[int, bytes]]:
        """Partitions and values, at the command's rate."""
        while (number := len(self._sent)) != self.command["count"] and not self.finishing:
            if rate := self.command["rate"]:
                time.sleep(max(0, self._started + number / rate - time.monotonic()))
            self._sent.append(f"{self.command['prefix']}{number}")
            yield number % self.command["partitions"], self._sent[-1].ljust(self.command["size"]).encode()

    def acknowledge(self, value: bytes) -> None:
        now = time.monotonic()
        self._longest_pause = max(self._longest_pause, now - (self._last_acknowledgement or now))
        self._last_acknowledgement = now
        self._acknowledged.append(value.decode().rstrip())

    def produced(self) -> dict[str, object]:
        return {
            "acknowledged": self._acknowledged,
            "failed": sorted(set(self._sent) - set(self._acknowledged)),
            "errors": self.errors,
            "longest_pause_ms": round(self._longest_pause * 1000),
        }

    def wants_more(self) -> bool:
        if self.command["count"] < 0:
            return not self.finishing
        return len(self._records) < self.command["count"] and time.monotonic() < self._started + self.timeout

    def receive(self, partition: int, offset: int, value: bytes) -> None:
        self._records.append((partition, offset, value.decode().rstrip()))
        self.positions[partition] = max(offset, self.positions.get(partition, 0))

    def consumed(self) -> dict[str, object]:
        return {"records": self._records, "errors": self.errors}
