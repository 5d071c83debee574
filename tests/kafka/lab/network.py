"""The lab's network. Brokers and kafgate share one namespace; each zone of clients is another.

10.0.0.0/24, fd00::5   ingress: every address is local, and zones reach them all
10.1.C.B, fd01::C:B    broker B of cluster C; a zone has no route to it
10.20.Z.2, fd20:Z::2   the clients of zone Z, behind a veth pair
10.21.0.2 to 10.23.0.2 the teams of docs/teams.md, in zones likewise
10.30.0.2              the guest, behind a tap device
"""

import ctypes
import itertools
import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple, Self

from . import tools

INGRESS = "10.0.0.5"
INGRESS_V6 = "fd00::5"

_HOSTS = Path("/etc/hosts")
_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)
_zone_numbers = itertools.count(1)


def ip(*commands: str) -> None:
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def add_host(name: str, *addresses: str) -> None:
    """Makes a name resolve, in every zone, to these addresses and no others. Other names fail at once."""
    lines = [line for line in _HOSTS.read_text().splitlines() if line.split()[1:] != [name]]
    lines += [f"{address} {name}" for address in addresses]
    # The file is a bind mount, so it cannot be replaced; overwrite it so that no reader finds it empty.
    with _HOSTS.open("r+") as hosts:
        hosts.write("\n".join(lines) + "\n")
        hosts.truncate()


def remove_host(name: str) -> None:
    add_host(name)


@contextmanager
def named(addresses: Mapping[str, str]) -> Iterator[None]:
    """Each name resolves to its address until the block ends."""
    for name, address in addresses.items():
        add_host(name, address)
    try:
        yield
    finally:
        for name in addresses:
            remove_host(name)


class Zone:
    """A network namespace for clients. It reaches the ingress addresses alone, unless `reaches_brokers`.

    A `subnet` is the first three numbers of its IPv4 addresses.
    """

    def __init__(self, reaches_brokers: bool = False, subnet: str | None = None) -> None:
        number = next(_zone_numbers)
        subnet = subnet or f"10.20.{number}"
        self.name = f"zone{number}"
        self.address, self.address_v6 = f"{subnet}.2", f"fd20:{number}::2"
        self.gateway, gateway_v6 = f"{subnet}.1", f"fd20:{number}::1"
        ip(
            f"netns add {self.name}",
            f"link add name {self.name} type veth peer name eth0 netns {self.name}",
            f"address add {self.gateway}/24 dev {self.name}",
            f"address add {gateway_v6}/64 dev {self.name} nodad",
            f"link set {self.name} up",
        )
        with self.entered():
            ip(
                "link set lo up",
                f"address add {self.address}/24 dev eth0",
                f"address add {self.address_v6}/64 dev eth0 nodad",
                "link set eth0 up",
                f"route add 10.0.0.0/24 via {self.gateway}",
                f"route add fd00::/64 via {gateway_v6}",
                *([f"route add 10.1.0.0/16 via {self.gateway}"] if reaches_brokers else []),
            )

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Sockets, threads and processes that this thread makes meanwhile belong to the zone for life."""
        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{self.name}") as zone:
            _setns(zone.fileno())
            try:
                yield
            finally:
                _setns(home.fileno())

    @contextmanager
    def cut_off(self, percent: int = 100) -> Iterator[None]:
        """A partition: packets vanish in both directions, and nobody is told."""
        # Neighbour discovery stays up, or senders would get "no route to host".
        with (
            dropping(f"iifname {self.name} meta l4proto tcp", percent=percent),
            dropping("iifname eth0 meta l4proto tcp", percent=percent, zone=self),
        ):
            yield

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        ip(f"link delete {self.name}", f"netns delete {self.name}")


def within(zone: Zone | None) -> AbstractContextManager[None]:
    return zone.entered() if zone else nullcontext()


class Connection(NamedTuple):
    local: str
    unacknowledged: int


def connections(zone: Zone | None = None) -> list[Connection]:
    with within(zone):
        table = subprocess.check_output(["ss", "--tcp", "--numeric", "--no-header", "state", "established"], text=True)
    return [Connection(local, int(send_queue)) for _, send_queue, local, *_ in map(str.split, table.splitlines())]


@contextmanager
def dropping(*matches: str, percent: int = 100, zone: Zone | None = None) -> Iterator[None]:
    """Silently drops arriving packets that fit any nftables match, such as `ip daddr 10.1.1.2 tcp dport 9092`."""

    def nft(script: str) -> None:
        with within(zone):
            subprocess.run(["nft", "-f", "-"], input=script, text=True, check=True)

    table = tools.unique("drop")
    chance = f"numgen random mod 100 < {percent}" if percent < 100 else ""
    rules = "".join(f"{match} {chance} drop\n" for match in matches)
    nft(f"table inet {table} {{\nchain input {{\ntype filter hook input priority 0\n{rules}}}\n}}\n")
    try:
        yield
    finally:
        nft(f"delete table inet {table}\n")


def _setns(namespace: int) -> None:
    if _libc.setns(namespace, _CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
