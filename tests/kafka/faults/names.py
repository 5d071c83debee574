"""A DNS server, and a resolver configuration that only one kafgate has."""

import socket
import socketserver
import struct

from lab import tools

from .scripted import Serving

ADDRESS = "10.0.0.53"
SEARCH_DOMAIN = "search.test"
TYPE_A = 1
ANSWER_WITH_RECURSION, NO_SUCH_NAME = 0x8180, 3
POINTER_TO_QUESTION = 0xC00C


def resolving(hosts):
    """A `wrapper` for kafgate, under which it looks for names in `hosts`, as its /etc/hosts, and then in `Dns`."""
    folder = tools.scratch("resolver")
    files = {
        "hosts": "".join(f"{address} {name}\n" for name, address in hosts.items()),
        "nsswitch.conf": "hosts: files dns\n",
        "resolv.conf": f"nameserver {ADDRESS}\nsearch {SEARCH_DOMAIN}\noptions timeout:1 attempts:1\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    mounts = "".join(f"mount --bind {folder / name} /etc/{name} && " for name in files)
    return ["unshare", "--mount", "sh", "-c", f'{mounts}exec "$@"', "sh"]


class Dns(Serving):
    """It has an IPv4 address for each name in `records`, and notes the names that it is `asked` for."""

    def __init__(self, records):
        self.records, self.asked = records, set()
        self.start()

    def start(self):
        self.serve(socketserver.UDPServer((ADDRESS, 53), self._answer))

    def _answer(self, request, client, _):
        query, server = request
        labels, at = [], 12
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].decode())
            at += 1 + length
        name, kind = ".".join(labels), int.from_bytes(query[at + 1 : at + 3])
        self.asked.add(name)
        address, record = self.records.get(name), b""
        if address and kind == TYPE_A:
            record = struct.pack(">HHHIH", POINTER_TO_QUESTION, TYPE_A, 1, 0, 4) + socket.inet_aton(address)
        flags = ANSWER_WITH_RECURSION | (0 if address else NO_SUCH_NAME)
        server.sendto(
            query[:2] + struct.pack(">5H", flags, 1, bool(record), 0, 0) + query[12 : at + 5] + record, client
        )
