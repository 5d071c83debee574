"""Share groups, Streams groups, and consumers that commit rarely."""

import socket
import struct
from contextlib import contextmanager

from confluent_kafka import TopicPartition
from lab import eventually, tools, wire

from .planting import HOUR, commit, describe, join, member, write
from .report import doctor

STREAMS_GROUP_HEARTBEAT = 88


def test_a_consumer_that_commits_every_half_minute_is_only_a_note(patient, topic):
    orders = topic()
    write(patient, orders, 5, age=HOUR)
    group = commit(patient, orders, 5)
    with member(patient, group) as consumer:
        join(orders, consumer)
        write(patient, orders, 15, age=9)
        report = doctor(patient.seeds(), "--watch", "1s")
    assert report.faults == set()
    assert "45 records behind" in report.finding("stalled-consumer", "info")["message"]


def test_a_share_group_loses_only_what_it_has_not_acknowledged(kafka, client):
    orders, group = kafka.topic(1), tools.unique("share")
    kafka.configure_group(group, "share.auto.offset.reset", "earliest")
    write(kafka, orders, 20)
    client("java", direct=True).consume(kafka.seeds(), orders, 20, group=group, share=True)

    def after_deleting_to(offset):
        for deletion in kafka.admin.delete_records([TopicPartition(orders, 0, offset)]).values():
            deletion.result()
        return doctor(kafka.seeds(), "--group", group)

    write(kafka, orders, 20)
    done = after_deleting_to(20)
    assert done["examined"]["groups"] == 1 and "offsets-lost" in done["passed"], done
    finding = after_deleting_to(30).finding("offsets-lost", "error")
    assert f"group {group} missed 10 records of {orders}-0" in finding["message"]
    assert "kafka-share-groups.sh" in finding["fix"]


def test_a_stalled_member_of_a_streams_group(patient, topic):
    orders = topic()
    write(patient, orders, 20, age=HOUR)
    group = commit(patient, orders, 5)
    with streams_member(patient, group, orders) as heartbeat:

        def stalled():
            heartbeat()
            report = doctor(patient.seeds(), "--watch", "1ms")
            return "warning stalled-consumer" in report.faults and report

        finding = eventually(stalled, "the member to get its tasks").finding("stalled-consumer", "warning")
    assert f"group {group} has client streams on" in finding["message"] and "45 records behind" in finding["message"]
    assert "kafka-streams-groups.sh" in finding["fix"]


def test_a_streams_group_whose_source_topic_is_missing(patient, topic):
    group = commit(patient, topic(1), 0)
    with streams_member(patient, group, "no-such-source") as heartbeat:

        def not_ready():
            heartbeat()
            return "was not ready" in str(doctor(patient.seeds(), "--watch", "1ms")["findings"])

        eventually(not_ready, "the group's state")


@contextmanager
def streams_member(cluster, group, source):
    """Joins with a topology that reads `source`, and gives a function that sends one more heartbeat."""

    def text(value):
        return bytes([len(value) + 1]) + value.encode()

    null, empty, no_tags, absent = b"\0", b"\1", b"\0", b"\xff"
    subtopology = text("0") + b"\2" + text(source) + empty * 5 + no_tags
    topology = b"\1" + bytes(4) + b"\2" + subtopology + no_tags
    joining = struct.pack(">i", 60_000) + topology + empty * 3 + text("process") + absent + empty
    unchanged = struct.pack(">i", -1) + absent + null * 4 + absent + null
    coordinator = cluster.ip(describe(cluster, group).coordinator.id)
    epoch = 0
    with socket.create_connection((coordinator, 9092)) as broker, broker.makefile("rb") as answers:

        def heartbeat():
            nonlocal epoch
            body = no_tags + text(group) + text("member") + struct.pack(">ii", epoch, 0) + null * 2
            body += (unchanged if epoch else joining) + null * 2 + b"\0" + no_tags
            broker.sendall(wire.request(STREAMS_GROUP_HEARTBEAT, client_id="streams", body=body))
            answer = wire.read_frame(answers)
            assert answer[13:16] == b"\0\0" + null, answer
            (epoch,) = struct.unpack_from(">i", answer, 16 + answer[16])

        heartbeat()
        try:
            yield heartbeat
        finally:
            epoch = -1
            heartbeat()
