"""The Dockerfile's image, under containerd."""

import socket
from pathlib import Path

import pytest
from lab import tools
from lab.guest import GUEST_PATIENCE

CTR = "ctr --namespace k8s.io"


class Container:
    """On the guest's own network, with no capability and the runtime's default seccomp profile."""

    def __init__(self, guest, image, kafka, options):
        self.guest, self.name = guest, tools.unique("container")
        self.bootstrap = f"{guest.address}:9092"
        settings = f"--env KAFGATE_BOOTSTRAP={kafka.seeds()} --env KAFGATE_LISTEN={self.bootstrap}"
        self.ctr = guest.start("ctr", f"{CTR} run --rm --net-host --seccomp {settings} {options} {image} {self.name}")

    def await_output(self, text):
        self.ctr.await_output(text, GUEST_PATIENCE)

    @property
    def pid(self):
        """Of the container's process 1, as the guest numbers it."""
        return self.guest.run(f"{CTR} tasks list | awk '$1 == \"{self.name}\" && $3 == \"RUNNING\" {{ print $2 }}'")

    def execute(self, command):
        return self.guest.run(f"{CTR} tasks exec --exec-id {tools.unique('exec')} {self.name} {command}")

    def signal(self, name):
        self.guest.run(f"{CTR} tasks kill --signal {name} {self.name}")

    def exit_status(self):
        return self.ctr.child.wait(GUEST_PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.ctr.is_running():
            self.signal("SIGKILL")
            self.exit_status()


@pytest.fixture
def container(guest, image, kafka, cleanup):
    def start(options):
        started = cleanup(Container(guest, image, kafka, options))
        started.await_output("cluster is reachable")
        return started

    return start


def test_it_serves_read_only_and_not_as_root(guest, container, workload):
    gate = container("--read-only")
    work = workload(gate.bootstrap)
    assert guest.run(f"ps -o uid= -p {gate.pid}") == "65532"
    # The Compose file's health check.
    gate.execute("/usr/bin/kafgate status --limit 1")
    work.verify()
    gate.signal("SIGTERM")
    assert gate.exit_status() == 0
