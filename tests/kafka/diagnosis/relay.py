"""A relay before every broker's PLAIN listener, which shows what passes and can change it."""

import socket
import socketserver
import struct
import threading
import time
from contextlib import suppress

from lab.wire import API_VERSIONS, read_frame

# The flags that lead kafgate's own connections through it.
THROUGH_RELAY = ("--dial", "*.internal:9092=*.internal:9192")


class Relay(socketserver.ThreadingTCPServer):
    """`hidden` APIs are not offered. A `delay` is added to each connection's start, and to each round trip."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def __init__(self, hidden=(), delay=0.0):
        super().__init__(("0.0.0.0", 9192), _Connection)
        self.hidden, self.delay = hidden, delay
        self.requests = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class _Connection(socketserver.StreamRequestHandler):
    def handle(self):
        relay, host = self.server, self.request.getsockname()[0]
        time.sleep(relay.delay)
        with suppress(OSError), socket.create_connection((host, 9092)) as broker, broker.makefile("rb") as answers:
            while request := read_frame(self.rfile):
                key, version = struct.unpack_from(">hh", request, 4)
                relay.requests.append(key)
                time.sleep(relay.delay)
                broker.sendall(request)
                answer = read_frame(answers)
                self.wfile.write(_without(answer, relay.hidden) if (key, version) == (API_VERSIONS, 0) else answer)


def _without(versions, hidden):
    kept = [versions[at : at + 6] for at in range(14, len(versions), 6)]
    kept = [entry for entry in kept if int.from_bytes(entry[:2]) not in hidden]
    body = versions[4:10] + len(kept).to_bytes(4) + b"".join(kept)
    return len(body).to_bytes(4) + body
