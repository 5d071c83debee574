"""Clients that ask a broker for much and read nothing, to fill a proxy's memory."""

import re
import select
import socket
import struct
import subprocess
from collections.abc import Sequence
from contextlib import suppress

from confluent_kafka import Producer

from .cluster import Cluster
from .network import Zone, within
from .process import PATIENCE, Closing
from .wire import API_VERSIONS, request, string

FETCH, FIND_COORDINATOR = 1, 10
# A client that can write nothing for this many seconds has met back-pressure.
STALLED_AFTER = 2.0


def large_topic(kafka: Cluster, mib: int = 12) -> tuple[str, int]:
    """A new topic of one partition with about this many MiB, and the id of its leader."""
    topic = kafka.topic(partitions=1, replicas=1)
    producer = Producer({"bootstrap.servers": kafka.seeds()})
    for _ in range(2 * mib):
        producer.produce(topic, bytes(512 << 10))
    if producer.flush(PATIENCE):
        raise TimeoutError(f"could not fill {topic}")
    return topic, producer.list_topics(topic, PATIENCE).topics[topic].partitions[0].leader


def socket_memory(pid: int) -> int:
    """The bytes in the kernel's receive and send queues of a process's TCP sockets."""
    table = subprocess.check_output(["ss", "--tcp", "--numeric", "--memory", "--processes", "--oneline"], text=True)
    sockets = re.findall(rf"pid={pid},.*skmem:\(r(\d+),.*,w(\d+),", table)
    return sum(int(unread) + int(unsent) for unread, unsent in sockets)


def pipeline(count: int = 100_000) -> bytes:
    """The smallest requests that a broker answers."""
    return request(API_VERSIONS) * count


def large_fetches(topic: str, partition: int = 0, size: int = 50 << 20, count: int = 4) -> bytes:
    """Fetches of `size` bytes from the start of a partition. They must go to its leader."""
    limits = struct.pack(">iiiib", -1, 0, 1, size, 0)
    topics = struct.pack(">i", 1) + string(topic) + struct.pack(">iiqi", 1, partition, 0, size)
    return request(FETCH, 4, body=limits + topics) * count


def many_coordinators(groups: int = 100_000) -> bytes:
    """One FindCoordinator v4, whose answer has about 110 bytes for each group and must be held to be rewritten."""
    keys = b"".join(_varint(91) + b"%090d" % number for number in range(groups))
    no_tags, group_type = b"\0", b"\0"
    return request(FIND_COORDINATOR, 4, body=no_tags + group_type + _varint(groups + 1) + keys + no_tags)


class Greedy(Closing):
    """`count` plaintext connections to `address`, each of which has written as much of `requests` as it could."""

    def __init__(self, address: tuple[str, int], requests: bytes, count: int, zone: Zone | None = None) -> None:
        with within(zone):
            self._sockets = [socket.create_connection(address) for _ in range(count)]
        _write_to_all(self._sockets, requests)

    def still_open(self) -> int:
        """How many the other side has not closed."""
        ended = select.poll()
        for connection in self._sockets:
            ended.register(connection, select.POLLRDHUP)
        return len(self._sockets) - len(ended.poll(0))

    def close(self) -> None:
        for connection in self._sockets:
            connection.close()


def _write_to_all(sockets: Sequence[socket.socket], data: bytes) -> None:
    unsent = {connection.fileno(): (connection, memoryview(data)) for connection in sockets}
    writable = select.poll()
    for connection in sockets:
        connection.setblocking(False)
        writable.register(connection, select.POLLOUT)
    while unsent and (ready := writable.poll(STALLED_AFTER * 1000)):
        for number, _ in ready:
            connection, rest = unsent.pop(number)
            sent = len(rest)
            with suppress(ConnectionError):
                sent = connection.send(rest)
            if sent < len(rest):
                unsent[number] = connection, rest[sent:]
            else:
                writable.unregister(number)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
