"""Brokers that know only ApiVersions and Metadata, for clusters that are too large or too odd to be real."""

import resource
import socket
import socketserver
import struct
import threading
from contextlib import suppress
from ipaddress import ip_address

from lab import wire
from lab.process import PATIENCE, Closing

# Not 9092, where the run's real brokers may listen.
PORT = 9192
METADATA, SASL_HANDSHAKE = 3, 17
# A vendor's API key. The answer is the address at which the broker was reached.
WHERE = 10001
ILLEGAL_SASL_STATE = 34
VERSIONS = {wire.API_VERSIONS: (0, 0), METADATA: (2, 2), SASL_HANDSHAKE: (1, 1)}


def ip_of(node):
    """An address beside those of the lab's real clusters."""
    return str(ip_address("10.1.100.0") + node)


class Serving(Closing):
    """Serves on a thread of its own until it is closed."""

    def serve(self, server):
        self.server = server
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()


class Brokers(Serving):
    """They answer on every address of the lab's own network. `hosts` is what each id advertises."""

    def __init__(self, hosts):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        nodes = [node.to_bytes(4) + wire.string(hosts[node]) + PORT.to_bytes(4) + wire.string(None) for node in hosts]
        server = _Server(("::", PORT), _Connection)
        server.answers = {
            wire.API_VERSIONS: bytes(2) + _array([struct.pack(">hhh", key, *VERSIONS[key]) for key in VERSIONS]),
            METADATA: _array(nodes) + wire.string("scripted") + bytes(4) + _array([]),
            SASL_HANDSHAKE: ILLEGAL_SASL_STATE.to_bytes(2) + _array([]),
        }
        server.maps_served = 0
        self.serve(server)

    @property
    def maps_served(self):
        return self.server.maps_served


def reached(host, port):
    """The address of the broker that answers on this endpoint, or None if the connection is closed."""
    with socket.create_connection((host, port), PATIENCE) as client, client.makefile("rb") as answers:
        with suppress(ConnectionError):
            client.sendall(wire.request(WHERE))
            return wire.read_frame(answers)[8:].decode() or None
    return None


class _Server(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6
    allow_reuse_address = daemon_threads = True
    request_queue_size = 4096


class _Connection(socketserver.StreamRequestHandler):
    def handle(self):
        where = self.request.getsockname()[0].removeprefix("::ffff:").encode()
        with suppress(ConnectionError):
            while frame := wire.read_frame(self.rfile):
                key, correlation_id = int.from_bytes(frame[4:6]), frame[8:12]
                self.server.maps_served += key == METADATA
                answer = correlation_id + self.server.answers.get(key, where)
                self.wfile.write(len(answer).to_bytes(4) + answer)


def _array(items):
    return len(items).to_bytes(4) + b"".join(items)
