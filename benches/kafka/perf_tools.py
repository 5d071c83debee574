"""Kafka's own performance tools, and the figures in what they print."""

import re
import secrets
from dataclasses import dataclass
from pathlib import Path

from lab import Java, Topic, tools

Figures = dict[str, float]

MIB = 1 << 20
LARGE_BATCHES = "batch.size=524288"
# The kernel sizes the buffers. Kafka's fixed defaults would cap a link with delay, whatever is on it.
PRODUCER_SETTINGS = ["acks=all", "send.buffer.bytes=-1"]


@dataclass(frozen=True)
class Tools:
    """They run in one long-lived JVM, so that only the first run is cold."""

    java: Java
    bootstrap: str
    properties: Path | None = None

    def produce(self, topic: Topic, records: int, size: int, *settings: str) -> Figures:
        # The tool would otherwise spend most of its time drawing random letters.
        payload = tools.scratch("payload") / "record"
        payload.write_text(secrets.token_hex(size // 2))
        arguments = ["--num-records", str(records), "--payload-file", str(payload), "--throughput", "-1"]
        output = self._run(
            "ProducerPerformance", topic, *arguments, "--command-property", *PRODUCER_SETTINGS, *settings
        )
        sent, rate, p99 = _find(r"(\d+) records sent, \S+ records/sec \((\S+) MB/sec\).* (\d+) ms 99th", output)
        _expect(sent == records, f"{sent:.0f} of {records} records were sent", output)
        return {"MiB/s": rate, "ms, p99": p99}

    def consume(self, topic: Topic, records: int) -> Figures:
        arguments = ["--num-records", str(records), "--socket-buffer-size", "-1", "--timeout", "60000"]
        output = self._run("ConsumerPerformance", topic, *arguments, "--group", tools.unique("group"))
        names, values = (line.split(", ") for line in output.strip().splitlines()[-2:])
        fields = dict(zip(names, values, strict=True))
        _expect(int(fields["data.consumed.in.nMsg"]) == records, f"{records} records were not all read", output)
        return {"MiB/s": float(fields["fetch.MB.sec"])}

    def end_to_end(self, topic: Topic, records: int) -> Figures:
        arguments = ["--num-records", str(records), "--producer-acks", "all", "--record-size", "100"]
        mean, p99 = _find(r"(?s)Avg latency: (\S+) ms.* 99th = (\d+)", self._run("EndToEndLatency", topic, *arguments))
        return {"ms, mean": mean, "ms, p99": p99}

    def _run(self, tool: str, topic: Topic, *arguments: str) -> str:
        config = ["--command-config", str(self.properties)] if self.properties else []
        return self.java.tool(tool, "--bootstrap-server", self.bootstrap, "--topic", topic, *config, *arguments)


def _find(pattern: str, output: str) -> list[float]:
    if not (found := re.search(pattern, output)):
        raise SystemExit(f"the tool printed no result:\n{output}")
    return [float(group) for group in found.groups()]


def _expect(is_true: bool, fault: str, output: str) -> None:
    if not is_true:
        raise SystemExit(f"{fault}:\n{output}")
