"""The manual's examples that need only plain Kafka give the results that it shows."""

import json
import re

import pytest
from lab import INGRESS, HAProxy, Zone, manual, named, numbered

from .checks import assert_round_trip


@pytest.fixture(autouse=True)
def machine(kafka, cleanup):
    """Where kafka.example.com is. In the lab's own network, the brokers would hold the wildcard's port 9092."""
    machine = cleanup(Zone(reaches_brokers=True))
    brokers = {"k1": kafka.ip(1), "k1.internal": kafka.ip(1), "k2.internal": kafka.ip(2)}
    cleanup(named(brokers | {"kafka.example.com": machine.address}))
    return machine


def advertised(bootstrap, folder, zone=None):
    return re.findall(r"broker \d+ at (\S+)", manual.run(f"kcat -b {bootstrap} -L", folder, zone))


def test_the_readme(zone, cleanup, tmp_path):
    cleanup(manual.serve(manual.block("README.md", "kafgate run"), tmp_path))
    manual.assert_prints(manual.block("README.md", "$ kcat"), tmp_path, zone)


def test_across_subnets(kafka, zone, cleanup, tmp_path):
    (tmp_path / "kafgate.toml").write_text(manual.block("docs/subnets.md", "allow ="))
    cleanup(manual.serve(manual.block("docs/subnets.md", "kafgate check"), tmp_path))
    manual.assert_prints(manual.block("docs/subnets.md", "$ kcat").replace("orders", kafka.topic()), tmp_path, zone)


def test_behind_nat(kafka, kafgate, client, machine, cleanup):
    ports = {9092: 9092} | {31000 + offset: 30000 + offset for offset in range(10)}
    rule = "listen to{0}\n bind {ingress}:{0}\n server it {machine}:{1}\n"
    cleanup(HAProxy("".join(rule.format(*pair, ingress=INGRESS, machine=machine.address) for pair in ports.items())))
    cleanup(named({"kafka.example.com": INGRESS}))
    kafgate(config=manual.block("docs/subnets.md", "advertise_ports"), zone=machine).await_log("cluster is reachable")
    assert_round_trip(kafka, client("librdkafka"), "kafka.example.com:9092")


def test_a_broker_in_docker(kafka, cleanup, tmp_path):
    cleanup(HAProxy(f"listen published\n bind 127.0.0.1:19092\n server it {kafka.ip(1)}:9094\n"))
    cleanup(manual.serve(manual.block("docs/subnets.md", "--dial").replace("kafka:9092", "kafka-1:29092"), tmp_path))
    led_by_that_broker = kafka.topic(partitions=1, replicas=1)
    manual.run(f"echo {numbered(1)[0]} | kcat -b 127.0.0.1:9092 -P -t {led_by_that_broker}", tmp_path)
    assert kafka.stored_values(led_by_that_broker) == numbered(1)


def test_a_security_zone(machine, cleanup, tmp_path):
    manual.run(manual.block("docs/security.md", "openssl req"), tmp_path)
    (tmp_path / "kafgate.toml").write_text(manual.block("docs/security.md", "[[cluster]]"))
    cleanup(manual.serve(manual.block("docs/security.md", "kafgate run"), tmp_path, machine))
    manual.assert_prints(manual.block("docs/security.md", "$ kcat"), tmp_path, machine)


def test_moving_from_kafka_proxy_keeps_the_ports(machine, cleanup, tmp_path):
    (tmp_path / "kafgate.toml").write_text(manual.block("docs/from-kafka-proxy.md", "[[cluster]]"))
    cleanup(manual.serve(manual.block("docs/from-kafka-proxy.md", "kafgate run"), tmp_path, machine))
    manual.assert_prints(manual.block("docs/from-kafka-proxy.md", "$ kcat"), tmp_path, machine)


def test_a_leaderless_cluster_needs_one_port(kafka, zone, ingress, cleanup, tmp_path):
    cleanup(named({"agents.internal": kafka.ip(1)}))
    cleanup(manual.serve(manual.block("docs/managed.md", "--leaderless"), tmp_path))
    assert advertised(ingress, tmp_path, zone) == [ingress] * 3


def test_finding_a_fault(kafgate, machine, cleanup, tmp_path):
    flags = ["--bootstrap", "k1.internal", "--listen", "0.0.0.0", "--advertise", "kafka.example.com"]
    kafgate(*flags, "--mode", "shared-vip", zone=machine).await_log("cluster is reachable")
    (tmp_path / "client.properties").write_text("acks=all\n")
    manual.assert_prints(manual.block("docs/troubleshooting.md", "$ kafgate doctor"), tmp_path, machine, status=1)

    printed = manual.run(manual.block("docs/doctor.md", "--command-config"), tmp_path, machine, status=1)
    assert manual.block("docs/doctor.md", "error[").splitlines()[0] in printed
    cleanup(named({"k1": machine.address}))
    assert manual.run(manual.block("docs/doctor.md", "jq -e"), tmp_path, machine, status=1) == "false\n"


def test_why_one_vip_fails(tmp_path):
    console = manual.block("docs/shared-vip.md", "$ kafgate compare")
    without_the_columns_that_vary = re.sub(r"(?m)( +\d+){2}$", "", console)
    manual.assert_prints(without_the_columns_that_vary, tmp_path)


def test_the_fault_on_purpose_gives_all_brokers_one_address(cleanup, tmp_path):
    cleanup(manual.serve(manual.block("docs/shared-vip.md", "--mode shared-vip"), tmp_path))
    assert advertised("127.0.0.1:19092", tmp_path) == ["127.0.0.1:19092"] * 3


def test_the_references_config(kafgate, machine, tmp_path):
    gate = kafgate(config=manual.block("docs/configuration.md", "[[cluster]]"), zone=machine)
    gate.await_log("cluster is reachable")
    assert advertised("kafka.example.com:9092", tmp_path, machine) == [f"kafka.example.com:3000{n}" for n in (1, 2, 3)]


def test_the_token_opens_the_status_to_another_machine(kafka, zone, cleanup, tmp_path):
    *start, ask = manual.commands(manual.block("docs/monitoring.md", "--admin-token-file"))
    cleanup(manual.serve("\n".join(start), tmp_path))
    manual.run(f"{ask} --fail --output status.json", tmp_path, zone)
    assert kafka.cluster_id in json.dumps(json.loads((tmp_path / "status.json").read_text())["clusters"])


def test_the_sample_test_passes(kafka, kafgate, client, ingress):
    names = {"numbered": numbered}
    exec(manual.block("docs/testing.md", "def test_"), names)
    names["test_records_arrive"](kafka, kafgate, client, ingress)
