"""Steps 2 to 4: retention, replication and the client's settings."""

import shlex

from confluent_kafka import TopicPartition
from lab import eventually

from .planting import DAY, HOUR, commit, write
from .report import doctor


def test_short_retention_and_the_command_that_fixes_it(patient, topic, client):
    brief = topic(config={"retention.ms": "600000"})
    topic(config={"retention.ms": "600000", "cleanup.policy": "compact"})
    finding = doctor(patient.seeds()).finding("short-retention", "warning")
    assert finding["message"] == f"topic {brief} keeps records for 10 minutes (retention.ms=600000)."
    assert doctor(patient.seeds(), "--outage", "5m").faults == set()

    command = shlex.split(finding["cases"][0]["command"])
    assert command[0] == "kafka-configs.sh"
    client("java", direct=True).tool("ConfigCommand", *command[1:])
    eventually(lambda: not doctor(patient.seeds()).faults, "the new retention")


def test_a_size_limit_that_fills_within_hours(patient, topic):
    busy, roomy = (topic(1, config={"retention.bytes": str(limit)}) for limit in (2 << 20, 1 << 30))
    for each in busy, roomy:
        write(patient, each, 30, age=3 * HOUR, size=100_000)
    finding = doctor(patient.seeds()).finding("short-retention", "warning")
    assert finding["subject"] == f"topic {busy}"
    assert "full after 3 hours" in finding["message"]


def test_records_deleted_before_a_group_read_them(patient, topic):
    orders = topic()
    write(patient, orders, 50)
    late, punctual = commit(patient, orders, 10), commit(patient, orders, 40)
    for deletion in patient.admin.delete_records([TopicPartition(orders, 1, 40)]).values():
        deletion.result()
    report = doctor(patient.seeds())
    assert report.faults == {"error offsets-lost"}
    assert report["findings"][0]["message"] == f"group {late} missed 30 records of {orders}-1, and has no members."
    assert doctor(patient.seeds(), "--group", punctual).faults == set()


def test_unread_records_near_deletion(patient, topic):
    orders = topic()
    write(patient, orders, 10, age=6.5 * DAY)
    write(patient, orders, 10, age=DAY)
    late, _ = commit(patient, orders, 5), commit(patient, orders, 10)
    report = doctor(patient.seeds())
    assert report.faults == {"warning lag-near-retention"}
    assert report["findings"][0]["subject"] == f"group {late}"


def test_replication_settings_are_grouped_and_can_be_narrowed(patient, topic):
    singles = [topic(1, replicas=1, config={"min.insync.replicas": "1"}) for _ in range(7)]
    lax, strict = (topic(1, config={"min.insync.replicas": count}) for count in "13")
    impossible = topic(1, replicas=2, config={"min.insync.replicas": "3"})
    unclean = topic(1, config={"unclean.leader.election.enable": "true"})
    report = doctor(patient.seeds())
    found = [
        (each["code"], each["severity"], {case["subject"] for case in each["cases"]}) for each in report["findings"]
    ]
    assert len(found) == 5
    assert ("single-replica", "warning", {f"topic {name}" for name in singles}) in found
    for name in lax, strict, impossible:
        assert ("min-isr", "warning", {f"topic {name}"}) in found
    assert doctor(patient.seeds(), "--topic", unclean).faults == {"warning unclean-election"}


def test_an_offsets_topic_that_cannot_be_created(patient):
    assert "needs 3 replicas" in patient.newborn_report.finding("no-coordinator", "error")["message"]


def test_a_client_that_throws_records_away(patient):
    careless = {"acks": "0", "enable.auto.commit": "true", "auto.offset.reset": "latest"}
    report = doctor(patient.seeds(), config=careless)
    assert report.faults == {"warning weak-acks", "warning auto-commit", "warning reset-latest"}


def test_a_broker_that_is_down(patient, topic):
    copied, single = topic(), topic(replicas=1, config={"min.insync.replicas": "1"})
    commit(patient, copied, 0)
    patient.stop(3)
    try:
        seeds = f"{patient.address(1)},{patient.address(2)}"
        eventually(lambda: len(doctor(seeds)["brokers"]) == 2, "the broker to leave the map")
        report = doctor(seeds)
    finally:
        patient.start(3)
    leaderless = report.finding("under-replicated", "error")
    assert leaderless["message"] == f"topic {single} is waiting for broker 3 in partition 2."
    lagging = report.finding("under-replicated", "warning")["subject"]
    assert copied in lagging and "__consumer_offsets" in lagging
