"""The ways to give each broker an endpoint."""

import pytest
from confluent_kafka.admin import AdminClient
from lab import INGRESS, INGRESS_V6, HAProxy, add_host
from lab.process import PATIENCE

from .checks import assert_nothing_was_amiss, assert_round_trip


def advertised(zone, bootstrap):
    with zone.entered():
        admin = AdminClient({"bootstrap.servers": bootstrap})
    return {broker.id: (broker.host, broker.port) for broker in admin.list_topics(timeout=PATIENCE).brokers.values()}


@pytest.mark.parametrize("flags", [[], ["--no-splice"]], ids=["splice", "copy"])
def test_large_records_pass_on_both_data_paths(kafka, kafgate, client, ingress, flags):
    gate = kafgate("--bootstrap", kafka.seeds(), "--listen", ingress, *flags)
    assert_round_trip(kafka, client("librdkafka"), ingress, count=24, size=900_000)
    assert_nothing_was_amiss(gate)


@pytest.mark.parametrize("library", ["java", "librdkafka", "franz-go"])
def test_ipv6_on_both_legs(kafka, kafgate, client, zone, library):
    bootstrap = f"[{INGRESS_V6}]:9092"
    gate = kafgate("--bootstrap", f"[{kafka.ip6(1)}]:9096", "--listen", bootstrap)
    assert advertised(zone, bootstrap) == {node: (INGRESS_V6, 30000 + node) for node in kafka.ids}
    assert_round_trip(kafka, client(library), bootstrap)
    gate.await_log("route", real=f"[{kafka.ip6(2)}]:9096", endpoint=f"[{INGRESS_V6}]:30002")


def test_pins_give_each_broker_an_ip_of_its_own(kafka, kafgate, client, zone, ingress):
    pins = [{"id": node, "listen": f"10.0.0.1{node}:9092"} for node in kafka.ids]
    cluster = {"name": "pinned", "bootstrap": kafka.seeds(), "listen": ingress, "broker_ports": "none", "broker": pins}
    gate = kafgate(config={"cluster": [cluster]})
    assert advertised(zone, ingress) == {node: (f"10.0.0.1{node}", 9092) for node in kafka.ids}
    assert_round_trip(kafka, client("java"), ingress)
    # Any broker's endpoint serves as a seed too.
    assert_round_trip(kafka, client("librdkafka"), "10.0.0.12:9092")
    assert_nothing_was_amiss(gate)


def test_names_with_the_id_and_other_ports_outside_a_nat(kafka, kafgate, client, zone, ingress, cleanup):
    for node in kafka.ids:
        add_host(f"kafka-{node}.example.test", INGRESS)
    nat = f"listen bootstrap\n bind {ingress}\n server gate 127.0.0.1:9092\n"
    nat += f"listen brokers\n bind {INGRESS}:31000-31009\n server gate 127.0.0.1:-1000\n"
    cleanup(HAProxy(nat))
    ports = ["--broker-ports", "30000-30009", "--advertise-ports", "31000-31009"]
    kafgate("--bootstrap", kafka.seeds(), "--advertise", "kafka-{id}.example.test", *ports)
    assert advertised(zone, ingress) == {node: (f"kafka-{node}.example.test", 31000 + node) for node in kafka.ids}
    assert_round_trip(kafka, client("librdkafka"), ingress)


def test_one_process_keeps_two_clusters_with_the_same_ids_apart(kafka, kafka_of, kafgate, client, zone):
    other = kafka_of("3.9.2")
    first = {"name": "first", "bootstrap": kafka.seeds(), "listen": f"{INGRESS}:9092"}
    second = {"name": "second", "bootstrap": other.seeds(), "listen": f"{INGRESS}:9093", "broker_ports": "31000-31099"}
    kafgate(config={"cluster": [first, second]})
    assert advertised(zone, second["listen"]) == {node: (INGRESS, 31000 + node) for node in other.ids}
    assert_round_trip(kafka, client("librdkafka"), first["listen"])
    assert_round_trip(other, client("librdkafka"), second["listen"])
