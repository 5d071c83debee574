"""What a running kafgate says of itself, and what the kernel says of it."""

import json
import threading
import time
from pathlib import Path
from urllib.error import HTTPError

from admin.peers import ADMIN, get
from lab import eventually
from lab.process import Closing

WITH_ADMIN = {"admin": {"listen": ADMIN}}
MOST_THREADS = 32


def clusters():
    return json.loads(get("/status"))["clusters"]


def await_all_up(count):
    eventually(lambda: [broker["state"] for broker in clusters()[0]["brokers"]] == ["up"] * count, "every broker")


def readiness():
    """The code and the body."""
    try:
        return 200, get("/readyz")
    except HTTPError as refusal:
        with refusal:
            return refusal.code, refusal.read().decode()


def seconds_for(path):
    start = time.monotonic()
    assert get(path)
    return time.monotonic() - start


def process_status(proxy, field):
    """A number in /proc/PID/status. Sizes are in KiB."""
    lines = Path(f"/proc/{proxy.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))


class ThreadCount(Closing):
    """The kernel keeps no peak of a process's threads, so this samples them. Idle ones linger for seconds."""

    def __init__(self, proxy):
        self.most, self._closed = process_status(proxy, "Threads"), threading.Event()
        self._sampler = threading.Thread(target=self._sample, args=[proxy])
        self._sampler.start()

    def _sample(self, proxy):
        while not self._closed.wait(0.05):
            self.most = max(self.most, process_status(proxy, "Threads"))

    def close(self):
        self._closed.set()
        self._sampler.join()
