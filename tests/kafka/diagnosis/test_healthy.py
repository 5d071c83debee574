"""A healthy cluster gets no error and no warning, by any sound route, and is left as it was."""

import threading

import pytest
from lab import HAProxy, add_host, run_kafgate

from .planting import HOUR, commit, groups, join, member, topics, write
from .relay import THROUGH_RELAY, Relay
from .report import doctor

SAFE_CLIENT = {
    "acks": "all",
    "enable.idempotence": "true",
    "enable.auto.commit": "false",
    "auto.offset.reset": "earliest",
}
# ListOffsets, Metadata, OffsetFetch, DescribeGroups, ListGroups, SaslHandshake, ApiVersions, DescribeConfigs,
# DescribeLogDirs, DescribeProducers, DescribeTransactions, ListTransactions, ConsumerGroupDescribe,
# ShareGroupDescribe, StreamsGroupDescribe and DescribeShareGroupOffsets.
READING_APIS = {2, 3, 9, 15, 16, 17, 18, 32, 35, 61, 65, 66, 69, 77, 89, 90}


@pytest.fixture
def in_use(patient, topic):
    orders = topic(config={"retention.bytes": str(1 << 30)})
    write(patient, orders, 10, age=HOUR)
    commit(patient, orders, 5)
    return orders


def assert_healthy(report):
    assert report.faults == set(), report["findings"]
    assert [(broker["id"], broker["status"]) for broker in report["brokers"]] == [(1, "ok"), (2, "ok"), (3, "ok")]
    assert {"wrong-broker", "offsets-lost", "min-isr", "stalled-consumer"} <= set(report["passed"]), report["skipped"]


def test_directly(patient, in_use):
    report = doctor(patient.seeds(), config=SAFE_CLIENT)
    assert_healthy(report)
    assert report["findings"] == []
    assert [skip["codes"] for skip in report["skipped"]] == [["cut-connections"]]
    assert len(report["questions"]) == 3
    assert "No errors and no warnings." in run_kafgate("doctor", "-b", patient.seeds(), "--timeout", "30s").stdout


def test_through_kafgate(patient, in_use, kafgate, ingress, zone):
    kafgate("--bootstrap", patient.seeds(), "--listen", ingress).await_log("cluster is reachable")
    assert_healthy(doctor(ingress, zone=zone))


def test_with_a_vip_for_bootstrap_only(in_use, vip):
    report = doctor(vip("10.0.0.21:9092", "PLAIN"))
    assert_healthy(report)
    assert report["findings"] == []


def test_with_one_port_and_a_tls_name_for_each_broker(patient, in_use, cleanup):
    routes = "".join(
        f" use-server b{node} if {{ req.ssl_sni tls{node}.test }}\n server b{node} {patient.address(node, 'TLS')}\n"
        for node in patient.ids
    )
    inspect = " tcp-request inspect-delay 30s\n tcp-request content accept if { req.ssl_hello_type 1 }\n"
    cleanup(HAProxy(f"listen sni\n bind 10.0.0.22:9105\n{inspect}{routes}"))
    try:
        for node in patient.ids:
            add_host(f"tls{node}.test", "10.0.0.22")
        assert_healthy(doctor(patient.tls_seeds(), config=patient.trust))
    finally:
        patient.name_brokers()


def test_through_a_tunnel(patient, in_use, socks_proxy, zone):
    assert_healthy(doctor(patient.seeds(), "--proxy", socks_proxy, zone=zone))


def test_a_consumer_that_works_through_a_backlog_is_not_stalled(patient, topic):
    orders = topic()
    write(patient, orders, 2000, age=HOUR)
    group, done = commit(patient, orders, 0), threading.Event()
    with member(patient, group, {"enable.auto.commit": True, "auto.commit.interval.ms": 2000}) as consumer:
        join(orders, consumer)

        def work():
            while not done.wait(0.1):
                consumer.poll(0.1)

        worker = threading.Thread(target=work)
        worker.start()
        try:
            assert_healthy(doctor(patient.seeds(), "--watch", "60s"))
        finally:
            done.set()
            worker.join()


def test_asking_creates_neither_a_topic_nor_the_offsets_topic(patient):
    assert patient.newborn_topics == set()
    assert patient.newborn_named_report.finding("unknown-topic", "error")["subject"] == "topic unborn"
    assert patient.newborn_named_report.finding("unknown-group", "warning")["subject"] == "group unborn"


def test_it_sends_only_requests_that_read(patient, in_use, cleanup):
    relay = cleanup(Relay())
    before = topics(patient), groups(patient)
    assert_healthy(doctor(patient.seeds(), *THROUGH_RELAY))
    assert {2, 9, 32, 35} <= set(relay.requests) <= READING_APIS
    assert topics(patient) == before[0]
    assert groups(patient) <= before[1]
