"""Scripted brokers that die one by one and take PLAIN logins, for what the status page shows."""

import socket
import socketserver
import struct
from contextlib import suppress

from faults.scripted import ILLEGAL_SASL_STATE, METADATA, SASL_HANDSHAKE, Serving
from lab import add_host, wire
from lab.process import Closing

PORT = 9292
PASSWORD = "right"
SASL_AUTHENTICATE, SASL_AUTHENTICATION_FAILED = 36, 58
VERSIONS = {wire.API_VERSIONS: (0, 0), METADATA: (2, 2), SASL_HANDSHAKE: (1, 1), SASL_AUTHENTICATE: (0, 0)}


class MortalBrokers(Closing):
    """Brokers 1 to `count`, on the addresses 10.1.`subnet`.N."""

    def __init__(self, count, subnet=200, name="broker{}.test"):
        self.id = f"scripted-{subnet}"
        self.hosts = {node: name.format(node) for node in range(1, count + 1)}
        self.listed = set(self.hosts)
        self.running = {}
        for node, host in self.hosts.items():
            add_host(host, f"10.1.{subnet}.{node}")
            self.running[node] = _Broker(self, f"10.1.{subnet}.{node}")
        self.seed = f"{self.hosts[1]}:{PORT}"

    def kill(self, *nodes):
        """They stay in the cluster's map until they are taken out of `listed`."""
        for node in nodes:
            self.running.pop(node).close()

    def connection_name(self, client_id):
        """What Kafka 4 calls the connection of this client in its log."""
        [name] = (broker.names[client_id] for broker in self.running.values() if client_id in broker.names)
        return name

    def answer(self, key, body):
        if key == wire.API_VERSIONS:
            return bytes(2) + _array([struct.pack(">hhh", key, *VERSIONS[key]) for key in VERSIONS])
        if key == METADATA:
            place = PORT.to_bytes(4) + wire.string(None)
            nodes = [node.to_bytes(4) + wire.string(self.hosts[node]) + place for node in sorted(self.listed)]
            return _array(nodes) + wire.string(self.id) + bytes(8)
        if key == SASL_HANDSHAKE:
            return (0 if body == wire.string("PLAIN") else ILLEGAL_SASL_STATE).to_bytes(2) + _array([])
        if key == SASL_AUTHENTICATE:
            error = 0 if body.endswith(b"\0" + PASSWORD.encode()) else SASL_AUTHENTICATION_FAILED
            return error.to_bytes(2) + wire.string(None) + bytes(4)
        return body

    def close(self):
        self.kill(*self.running)


class _Broker(Serving):
    def __init__(self, cluster, ip):
        self.cluster, self.sockets, self.names = cluster, [], {}
        self.serve(_Server((ip, PORT), lambda connection, *_: self.converse(connection)))

    def converse(self, connection):
        self.sockets.append(connection)
        with suppress(OSError), connection.makefile("rb") as requests:
            name = "{}:{}-{}:{}-0-12".format(*connection.getsockname(), *connection.getpeername())
            while frame := wire.read_frame(requests):
                end_of_id = 14 + max(int.from_bytes(frame[12:14], signed=True), 0)
                self.names[frame[14:end_of_id].decode()] = name
                answer = frame[8:12] + self.cluster.answer(int.from_bytes(frame[4:6]), frame[end_of_id:])
                connection.sendall(len(answer).to_bytes(4) + answer)

    def close(self):
        super().close()
        for connection in self.sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 4096


def _array(items):
    return len(items).to_bytes(4) + b"".join(items)
