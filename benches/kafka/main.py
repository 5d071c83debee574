"""Real Kafka under its own performance tools, direct and through kafgate, nearby and over a link with delay.

LAB_BINARY=target/release/kafgate tests/run --exec python benches/kafka/main.py
"""

import argparse
import json
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lab import INGRESS, Cluster, Java, Kafgate, Zone
from link import DelayedLink
from perf_tools import LARGE_BATCHES, Tools
from routes import BROKER_SETTINGS, Route, Step, Turn, compare, delete_topics, describe_machine, take_steps, use_reno


@dataclass(frozen=True)
class Work:
    """Numbers of records; each takes a second or two."""

    large: int
    small: int
    round_trips: int

    def times(self, factor: float) -> "Work":
        return Work(*(max(10, int(count * factor)) for count in (self.large, self.small, self.round_trips)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--size", type=float, default=1, help="a factor on the number of records")
    parser.add_argument("--round-trip", type=float, default=20, metavar="MS", help="of the link with delay")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save every sample")
    options = parser.parse_args()

    print(machine := describe_machine())
    results: dict[str, object] = {"machine": machine}
    use_reno(None)
    with Cluster(ids=[1], properties=BROKER_SETTINGS) as kafka, ExitStack() as stack:
        zone = stack.enter_context(Zone(reaches_brokers=True))
        use_reno(zone)
        java = stack.enter_context(Java(zone))

        def through_kafgate(name: str, listen: str, place: Zone | None) -> Route:
            kafgate = Kafgate("--bootstrap", kafka.seeds(), "--listen", listen, zone=place)
            return Route(name, listen, stack.enter_context(kafgate))

        routes = [Route("direct", kafka.seeds()), through_kafgate("kafgate", f"{INGRESS}:9092", None)]
        nearby = Work(large=400_000, small=1_000_000, round_trips=2000).times(options.size)
        for route in routes:
            list(turn(kafka, java, nearby.times(0.5), route))
        results["No delay"] = compare("No delay", routes, partial(turn, kafka, java, nearby), options.turns)

        stack.enter_context(DelayedLink(zone, options.round_trip / 2000))
        routes.append(through_kafgate("kafgate beside the clients", "127.0.0.1:9092", zone))
        title = f"A link of {options.round_trip:g} ms, there and back"
        distant = Work(large=120_000, small=40_000, round_trips=30).times(options.size)
        results[title] = compare(title, routes, partial(turn, kafka, java, distant), options.turns)
    if options.json:
        options.json.write_text(json.dumps(results, indent=2))


def turn(kafka: Cluster, java: Java, work: Work, route: Route) -> Turn:
    large, small = kafka.topic(replicas=1), kafka.topic(replicas=1)
    tools = Tools(java, route.bootstrap)
    steps: list[Step] = [
        ("Produce, large batches", work.large * 1024, partial(tools.produce, large, work.large, 1024, LARGE_BATCHES)),
        ("Consume", work.large * 1024, partial(tools.consume, large, work.large)),
        ("Produce, default batches", work.small * 100, partial(tools.produce, small, work.small, 100)),
        ("Producer to consumer", 0, partial(tools.end_to_end, small, work.round_trips)),
    ]
    yield from take_steps(route, steps)
    delete_topics(kafka, large, small)


if __name__ == "__main__":
    main()
