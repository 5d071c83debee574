"""Ways to reach a broker, measured in turns and printed side by side."""

import platform
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lab import Cluster, Process, Topic, Zone
from lab.network import within
from perf_tools import MIB, Figures

BROKER_SETTINGS = {
    "socket.send.buffer.bytes": -1,
    "socket.receive.buffer.bytes": -1,
    # The log is in memory, so a deleted topic must go at once.
    "log.segment.delete.delay.ms": 0,
}

# The samples of each figure, by route.
Samples = dict[str, dict[str, list[float]]]
# A name, the bytes of records that it moves, and the work.
Step = tuple[str, int, Callable[[], Figures]]
Turn = Iterator[tuple[str, float]]


@dataclass(frozen=True)
class Route:
    name: str
    bootstrap: str
    proxy: Process | None = None


def describe_machine() -> str:
    fields = (line.partition(": ") for line in Path("/proc/cpuinfo").read_text().splitlines())
    processor = {name.strip(): value for name, _, value in fields}
    details = [f"{name} {processor[name]}" for name in ("cpu family", "model", "CPU part") if name in processor]
    details += [flag for flag in ("avx512f", "vaes") if flag in processor.get("flags", "").split()]
    return f"{processor.get('model name', platform.machine())} ({', '.join(details)}), Linux {platform.release()}"


def use_reno(zone: Zone | None) -> None:
    with within(zone):
        Path("/proc/sys/net/ipv4/tcp_congestion_control").write_text("reno")


def compare(title: str, routes: list[Route], turn: Callable[[Route], Turn], turns: int) -> Samples:
    samples: Samples = defaultdict(lambda: defaultdict(list))
    for number in range(turns):
        first = number % len(routes)
        for route in routes[first:] + routes[:first]:
            for figure, value in turn(route):
                samples[figure][route.name].append(value)
    print_table(title, [route.name for route in routes], samples)
    return samples


def take_steps(route: Route, steps: Iterable[Step]) -> Turn:
    for name, size, step in steps:
        before = cpu_millis(route.proxy) if route.proxy else 0
        yield from ((f"{name}: {unit}", value) for unit, value in step().items())
        if route.proxy and size > MIB:
            yield f"{name}: the proxy's ms of CPU per GB", (cpu_millis(route.proxy) - before) / (size / 1e9)


def delete_topics(kafka: Cluster, *topics: Topic) -> None:
    for deletion in kafka.admin.delete_topics(list(topics)).values():
        deletion.result()


def cpu_millis(proxy: Process) -> float:
    """Without a JVM's compiler, which a long-running process would not be charged for."""
    nanos = 0
    for thread in Path(f"/proc/{proxy.pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            if " CompilerThre" not in (thread / "comm").read_text():
                nanos += int((thread / "schedstat").read_text().split()[0])
    return nanos / 1e6


def print_table(title: str, routes: list[str], samples: Samples) -> None:
    """Medians, with the spread and the ratio to the direct route, in Markdown."""

    def number(value: float) -> str:
        return f"{value:.0f}" if value >= 100 else f"{value:.3g}"

    def cell(by_route: dict[str, list[float]], route: str) -> str:
        if not (values := by_route.get(route)):
            return ""
        text = f"{number(statistics.median(values))} ({number(min(values))}-{number(max(values))})"
        direct = statistics.median(by_route.get("direct", [0]))
        return f"{text} = {statistics.median(values) / direct:.2f}x" if direct and route != "direct" else text

    figures = sorted(samples, key=lambda figure: "CPU" in figure)
    lines = [[title, *routes], *([figure, *(cell(samples[figure], route) for route in routes)] for figure in figures)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print()
    for line in lines:
        print("|", " | ".join(text.ljust(width) for text, width in zip(line, widths, strict=True)), "|", flush=True)
