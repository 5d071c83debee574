"""Step 5: does a group or a transaction hold it up?"""

import shlex
import socket
import struct
import time

import pytest
from confluent_kafka import ConsumerGroupState, Producer
from kafka.record.default_records import DefaultRecordBatchBuilder
from lab import eventually, run_kafgate, tools, wire

from .planting import HOUR, commit, describe, join, member, write
from .report import doctor


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_stalled_member_is_named(patient, topic, protocol):
    orders = topic()
    write(patient, orders, 20, age=HOUR)
    group = commit(patient, orders, 5)
    with member(patient, group, {"client.id": "sleeper", "group.protocol": protocol}) as consumer:
        join(orders, consumer)
        eventually(lambda: describe(patient, group).state == ConsumerGroupState.STABLE, "a stable group")
        report = doctor(patient.seeds(), "--watch", "1s")
    assert report.faults == {"warning stalled-consumer"}
    assert f"group {group} has client sleeper on 10.1." in report["findings"][0]["message"]
    assert "45 records behind" in report["findings"][0]["message"]


def test_spare_members_are_only_a_note(patient, topic):
    orders, group = topic(1), tools.unique("group")
    with member(patient, group) as first, member(patient, group) as second:
        join(orders, first, second)

        def settled():
            first.poll(0.05), second.poll(0.05)
            state = describe(patient, group)
            return state.state == ConsumerGroupState.STABLE and len(state.members) == 2

        eventually(settled, "both members")
        report = doctor(patient.seeds())
    assert report.faults == set()
    assert "2 members for 1 partition, 1 idle" in report.finding("idle-members", "info")["message"]


def test_a_group_that_waits_for_a_member_that_does_not_poll(patient, topic):
    orders, group = topic(), tools.unique("group")
    with member(patient, group) as slow, member(patient, group) as newcomer:
        join(orders, slow)
        newcomer.subscribe([orders])
        eventually(lambda: len(describe(patient, group).members) == 2, "the newcomer")
        report = doctor(patient.seeds(), "--watch", "1s")
        slow.unsubscribe()
        eventually(lambda: (slow.poll(0.05), newcomer.poll(0.05), newcomer.assignment())[-1], "the rebalance to end")
    fix = report.finding("rebalancing", "warning")["fix"]
    assert "session.timeout.ms" in fix and "max.poll.interval.ms" in fix


def test_names_from_clients_stay_text(patient, topic):
    orders = topic()
    write(patient, orders, 20, age=HOUR)
    group = commit(patient, orders, 5, group="it's \x1b[2J\u202e")
    with member(patient, group, {"client.id": "\x1b]0;title\x07\nerror[forged]"}) as consumer:
        join(orders, consumer)
        text = run_kafgate("doctor", "-b", patient.seeds(), "--timeout", "30s", "--watch", "1ms").stdout
    assert r"\u001b]0;title\u0007\u000aerror[forged]" in text
    assert '--group "it\'s \\u001b[2J\\u202e"' in text
    assert all(line.isprintable() for line in text.split("\n"))


def test_an_open_transaction_and_the_command_that_ends_it(patient, topic, client):
    orders = topic(1)
    producer = Producer({"bootstrap.servers": patient.inner, "transactional.id": "zombie", "log_level": 0})
    producer.init_transactions(120)
    patient.await_leaders(["__transaction_state"])
    producer.begin_transaction()
    # Old timestamps alone, as in a backfill, do not make it hang.
    producer.produce(orders, b"x", timestamp=int((time.time() - HOUR) * 1000))
    producer.flush(120)
    assert doctor(patient.seeds()).faults == set()
    eventually(lambda: doctor(patient.seeds())["findings"], "the transaction to age")
    finding = doctor(patient.seeds()).finding("hanging-transaction", "info")
    assert "transactional.id zombie" in finding["subject"]
    run_fix(client, finding)
    eventually(lambda: not doctor(patient.seeds())["findings"], "the abort")


def test_a_transaction_that_no_coordinator_knows_and_the_command_that_aborts_it(patient, topic, client):
    orders = topic(1)
    write_behind_the_coordinator(patient, orders, producer_id=424242)
    write(patient, orders, 3)
    assert patient.stored(orders) == []
    finding = doctor(patient.seeds()).finding("hanging-transaction", "error")
    assert finding["message"].startswith(f"producer 424242 has kept {orders}-0 open at offset 0 for 60 minutes")
    run_fix(client, finding)
    eventually(lambda: len(patient.stored(orders)) == 3, "readers to pass the aborted record")
    assert doctor(patient.seeds()).faults == set()


def run_fix(client, finding):
    program, *arguments = shlex.split(finding["cases"][0]["command"])
    assert program == "kafka-transactions.sh"
    client("java", direct=True).tool("TransactionsCommand", *arguments)


def write_behind_the_coordinator(cluster, topic, producer_id):
    """A Produce v3 that arrives after its transaction has ended, which is how real ones come to hang."""
    builder = DefaultRecordBatchBuilder(2, 0, True, producer_id, 0, 0, 1024)
    builder.append(0, int((time.time() - HOUR) * 1000), None, b"late", [])
    batch = builder.build()
    body = wire.string("gone") + struct.pack(">hii", -1, 60_000, 1)
    body += wire.string(topic) + struct.pack(">iii", 1, 0, len(batch)) + batch
    with socket.create_connection((cluster.ip(1), 9092)) as leader, leader.makefile("rb") as answers:
        leader.sendall(wire.request(0, version=3, client_id="late", body=body))
        response = wire.read_frame(answers)
    assert struct.unpack_from(">h", response, 22 + len(topic)) == (0,)
