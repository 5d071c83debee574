"""Fixtures for every suite. JVMs are dear, so those that can be are shared by the whole run."""

from contextlib import ExitStack
from functools import cache

import pytest
from lab import INGRESS, Client, Cluster, Java, Kafgate, Listener, Zone, tools

# Otherwise a failed assert in a suite's helper module would show no values.
pytest.register_assert_rewrite(
    "admin",
    "deploy",
    "diagnosis",
    "differential",
    "guest",
    "identity",
    "managed",
    "resilience",
    "security",
    "traffic",
)


def pytest_addoption(parser):
    parser.addoption(
        "--fault-minutes", type=float, default=0, help="length of the fault run (default: each fault once)"
    )
    parser.addoption(
        "--compile-image", action="store_true", help="let the Dockerfile compile kafgate, and not take the test binary"
    )


def pytest_report_header():
    return f"logs: {tools.LOGS}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))


def fail_if_skipped(report):
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"No test may skip; declare what it lacks in a needs.toml. {report.longrepr}"
        vars(report).pop("wasxfail", None)
    return report


@pytest.fixture(scope="session")
def kafka_of():
    """`kafka_of("3.9.2")` is the shared cluster of that version: three brokers. Leave them as you found them."""
    listeners = [
        # Names that resolve nowhere, as from a container.
        Listener("DOCKER", 9094, advertise="kafka-{id}:29092"),
        Listener("V6", 9096, advertise="[{ip6}]:{port}", bind="[{ip6}]"),
    ]
    with ExitStack() as stack:
        yield cache(lambda version: stack.enter_context(Cluster(version, listeners=listeners)))


@pytest.fixture(scope="session")
def kafka(kafka_of):
    return kafka_of("4.4.0")


@pytest.fixture(params=["3.9.2", "2.8.2"])
def old_kafka(request, kafka_of):
    return kafka_of(request.param)


@pytest.fixture(scope="session")
def zone():
    """Reaches the ingress addresses and nothing else."""
    with Zone() as zone:
        yield zone


@pytest.fixture(scope="session")
def client(zone):
    """`client("sarama")` is that library's process in the zone; with `direct=True`, beside the brokers."""
    running = {}

    def get(library, direct=False):
        known = running.get((library, direct))
        if not (known and known.process.is_running()):
            place = None if direct else zone
            running[library, direct] = stack.enter_context(Java(place) if library == "java" else Client(library, place))
        return running[library, direct]

    with ExitStack() as stack:
        yield get


@pytest.fixture
def java(client):
    return client("java")


@pytest.fixture
def cleanup():
    """`cleanup(thing)` enters a context manager, and leaves it when the test ends."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def kafgate(cleanup):
    """Starts a `lab.Kafgate` that ends with the test."""
    return lambda *flags, **options: cleanup(Kafgate(*flags, **options))


@pytest.fixture
def ingress():
    """The usual bootstrap endpoint of kafgate."""
    return f"{INGRESS}:9092"
