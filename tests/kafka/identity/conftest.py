"""The guide is followed once: its files serve both versions of Kafka, and each version has one cluster."""

import shutil
from contextlib import ExitStack
from functools import cache

import pytest
from lab import INGRESS, Ca, Java, add_host, manual, tools
from lab.properties import write
from security.border import tls

from . import guide
from .brokers import PASSWORD, Brokers
from .gate import Gate
from .teams import Clients, login


@pytest.fixture(scope="package")
def brokers_ca():
    return Ca()


@pytest.fixture(scope="package")
def folder(brokers_ca):
    folder = tools.scratch("teams")
    (folder / "tls").mkdir()
    shutil.copy(guide.CONFIG, folder)
    shutil.copy(brokers_ca.file, folder / "tls/brokers.pem")
    write(folder / "admin.properties", tls("java", brokers_ca) | login("java", "admin", PASSWORD))
    add_host("kafka.example.com", INGRESS)
    guide.run(manual.block("docs/teams.md", "openssl req"), folder)
    guide.run(manual.block("docs/teams.md", "cat > billing.properties"), folder)
    return folder


@pytest.fixture(scope="package")
def operator(folder):
    """Kafka's tools on kafgate's machine."""
    with Java(folder=folder) as java:
        yield java


@pytest.fixture(scope="package")
def clients(folder):
    with Clients(folder) as clients:
        yield clients


@pytest.fixture(scope="package")
def brokers_of(brokers_ca, folder, operator):
    def start(version):
        brokers = stack.enter_context(Brokers(version, brokers_ca, operator))
        brokers.take_names()
        guide.run(manual.block("docs/teams.md", "kafka-acls.sh"), folder, operator)
        brokers.await_offsets_topic()
        return brokers

    with ExitStack() as stack:
        yield cache(start)


@pytest.fixture(params=["4.4.0", "3.9.2"])
def version(request):
    """A test of what kafgate decides alone is parametrized with one version."""
    return request.param


@pytest.fixture
def brokers(brokers_of, version):
    brokers = brokers_of(version)
    brokers.take_names()
    return brokers


@pytest.fixture
def gate(brokers, folder, cleanup):
    return cleanup(Gate(folder))
