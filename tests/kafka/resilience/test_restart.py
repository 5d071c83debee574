"""A stop and a new start, one after the other, while other clients have requests that Kafka holds."""

import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor

from lab import INGRESS, Client, eventually, tools, wire
from lab.process import PATIENCE

from .workload import Workload

JOIN_GROUP = 11
# Well under drain.deadline, and far over what a restart takes on an idle machine.
LONGEST_PAUSE_SECONDS = 20


def join_group(group):
    """JoinGroup v1 of a new member, with five minutes for its session and for the rebalance."""
    protocols = (1).to_bytes(4) + wire.string("any") + bytes(4)
    body = wire.string(group) + struct.pack(">ii", 300_000, 300_000) + wire.string("") + wire.string("test") + protocols
    return wire.request(JOIN_GROUP, 1, body=body)


def hold_a_join_group(kafka, cleanup):
    """The second member's request is held until the first joins again, which it never does."""
    request = join_group(tools.unique("group"))

    def connect(node):
        return cleanup(socket.create_connection((INGRESS, 30000 + node), timeout=PATIENCE))

    def joins(node):
        first = connect(node)
        first.sendall(request)
        with first.makefile("rb") as answers:
            return wire.read_frame(answers)[8:10] == bytes(2)

    coordinator = eventually(lambda: next(filter(joins, kafka.ids), None), "the group's coordinator")
    second = connect(coordinator)
    second.sendall(request)
    return second


def longest_pauses(producers, task):
    """For each producer, the longest time without an acknowledgement until the task is done, in seconds."""
    last = {name: (job.progress(), time.monotonic()) for name, job in producers.items()}
    pauses, behind = dict.fromkeys(producers, 0.0), set(producers)

    def all_go_on():
        is_done = task.done()
        for name, job in producers.items():
            progress, now = job.progress(), time.monotonic()
            if progress > last[name][0]:
                pauses[name] = max(pauses[name], round(now - last[name][1], 1))
                last[name] = progress, now
                # Progress that is seen soon after the task may have been made before it.
                if is_done and now > task.result() + 1:
                    behind.discard(name)
        return not behind

    eventually(all_go_on, "every producer to go on")
    return pauses


def test_a_held_join_group_and_a_long_poll_keep_nobody_out(kafka, kafgate, zone, ingress, cleanup):
    flags = ["--bootstrap", kafka.seeds(), "--listen", ingress]
    old = kafgate(*flags)
    work = cleanup(Workload(kafka, zone, ingress))
    quiet, poller = kafka.topic(partitions=1), cleanup(Client("librdkafka", zone))
    poller.produce(ingress, quiet, 1)
    polling = poller.start_consuming(ingress, quiet, {"fetch.wait.max.ms": 45_000})
    eventually(polling.progress, "the poller to have read everything")
    member = hold_a_join_group(kafka, cleanup)
    work.await_progress()

    def restart():
        signalled = time.monotonic()
        assert old.stop() == 0
        print(f"from SIGTERM to the exit: {time.monotonic() - signalled:.1f} s")
        kafgate(*flags)
        return time.monotonic()

    # A transaction's pause is mostly the brokers' own work.
    bystanders = {name: job for name, job in work.producers.items() if name != "transactional"}
    pauses = longest_pauses(bystanders, cleanup(ThreadPoolExecutor(1)).submit(restart))
    print("longest pause of each producer, in seconds:", pauses)
    assert max(pauses.values()) < LONGEST_PAUSE_SECONDS
    assert member.recv(1) == b""
    assert not old.log("session closed", reason="drain_deadline")
    poller.produce(ingress, quiet, 1, prefix="after-")
    eventually(lambda: polling.progress() >= 2, "the poller to go on")
    work.verify()
