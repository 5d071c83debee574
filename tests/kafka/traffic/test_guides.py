"""The first example of the README and of each guide gives the result that it shows."""

import re

import pytest
from lab import Zone, add_host, manual, remove_host


@pytest.fixture(autouse=True)
def machine(kafka, cleanup):
    """Where kafka.example.com is. In the lab's own network, the brokers would hold the wildcard's port 9092."""
    machine = cleanup(Zone(reaches_brokers=True))
    hosts = {"k1.internal": kafka.ip(1), "k2.internal": kafka.ip(2), "kafka.example.com": machine.address}
    for host, address in hosts.items():
        add_host(host, address)
    yield machine
    for host in hosts:
        remove_host(host)


def first(page, language):
    return manual.blocks(page, language)[0]


def test_the_readme(zone, cleanup, tmp_path):
    cleanup(manual.serve(first("README.md", "sh"), tmp_path))
    manual.assert_prints(first("README.md", "console"), tmp_path, zone)


def test_across_subnets(kafka, zone, cleanup, tmp_path):
    page = "docs/subnets.md"
    (tmp_path / "kafgate.toml").write_text(first(page, "toml"))
    cleanup(manual.serve(first(page, "sh"), tmp_path))
    manual.assert_prints(first(page, "console").replace("orders", kafka.topic()), tmp_path, zone)


@pytest.mark.parametrize("page", ["docs/security.md", "docs/from-kafka-proxy.md"])
def test_a_guide_for_a_named_ingress(page, machine, cleanup, tmp_path):
    (tmp_path / "kafgate.toml").write_text(first(page, "toml"))
    cleanup(manual.serve("".join(manual.blocks(page, "sh")), tmp_path, machine))
    manual.assert_prints(first(page, "console"), tmp_path, machine)


def test_finding_a_fault(kafgate, machine, tmp_path):
    flags = ["--bootstrap", "k1.internal", "--listen", "0.0.0.0", "--advertise", "kafka.example.com"]
    kafgate(*flags, "--mode", "shared-vip", zone=machine).await_log("cluster is reachable")
    (tmp_path / "client.properties").write_text("acks=all\n")
    manual.assert_prints(first("docs/troubleshooting.md", "console"), tmp_path, machine, status=1)


def test_why_one_vip_fails(tmp_path):
    without_the_columns_that_vary = re.sub(r"(?m)( +\d+){2}$", "", first("docs/shared-vip.md", "console"))
    manual.assert_prints(without_the_columns_that_vary, tmp_path)
