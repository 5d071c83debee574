"""A link with delay, made in user space, since not every kernel has netem."""

import fcntl
import os
import select
import struct
import threading
import time
from collections import deque
from contextlib import suppress

from lab import Zone
from lab.network import ip
from lab.process import Closing

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000
NEAR, FAR = "10.30.0.1", "10.30.0.2"
# Jumbo frames, as between the zones of a cloud. They also keep this relay from being the bottleneck.
MTU = 9000


class DelayedLink(Closing):
    """Routes a zone's traffic to the ingress and the brokers over a link that holds each packet for `delay` seconds."""

    def __init__(self, zone: Zone, delay: float) -> None:
        self._delay = delay
        near = _open_tunnel(NEAR, FAR)
        with zone.entered():
            far = _open_tunnel(FAR, NEAR)
            ip("route replace 10.0.0.0/24 dev delayed", "route replace 10.1.0.0/16 dev delayed")
        self._other_end = {near: far, far: near}
        self._is_closed = False
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def _carry(self) -> None:
        travelling: deque[tuple[float, int, bytes]] = deque()
        while not self._is_closed:
            wait = max(0.0, travelling[0][0] - time.monotonic()) if travelling else 0.2
            for end in select.select(list(self._other_end), [], [], wait)[0]:
                with suppress(BlockingIOError):
                    # A bounded burst, so that packets which are due do not wait for it.
                    for _ in range(64):
                        travelling.append((time.monotonic() + self._delay, self._other_end[end], os.read(end, MTU)))
            now = time.monotonic()
            while travelling and travelling[0][0] <= now:
                _, end, packet = travelling.popleft()
                os.write(end, packet)

    def close(self) -> None:
        self._is_closed = True
        self._thread.join()
        for end in self._other_end:
            os.close(end)


def _open_tunnel(address: str, peer: str) -> int:
    end = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    fcntl.ioctl(end, TUNSETIFF, struct.pack("16sH22x", b"delayed", IFF_TUN | IFF_NO_PI))
    ip(f"address add {address} peer {peer} dev delayed", f"link set delayed mtu {MTU} txqueuelen 20000 up")
    return end
