"""The Dockerfile's image, under containerd."""

import json

import pytest
from lab import eventually, greedy, tools
from lab.guest import GUEST_PATIENCE
from lab.process import Closing

from .images import process_1

MIB = 1 << 20
CTR = "ctr --namespace k8s.io"
# What Docker and the kubelet give every container, and ctr only when asked.
USUAL = "--seccomp --mount type=cgroup,src=cgroup,dst=/sys/fs/cgroup,options=ro"


class Container(Closing):
    """On the guest's own network. Closing kills it."""

    def __init__(self, guest, image, kafka, options):
        self.guest, self.name = guest, tools.unique("container")
        self.bootstrap = f"{guest.address}:9092"
        settings = f"--env KAFGATE_BOOTSTRAP={kafka.seeds()} --env KAFGATE_LISTEN={self.bootstrap}"
        settings += " --env KAFGATE_LOG_FORMAT=json"
        self.ctr = guest.start("ctr", f"{CTR} run --rm --net-host {USUAL} {settings} {options} {image} {self.name}")

    def log(self, message, **fields):
        # Its last line may be unfinished, and the table of endpoints is not JSON.
        lines = [json.loads(line) for line in self.ctr.output.split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if (fields | {"message": message}).items() <= line.items()]

    def await_log(self, message, seen=0):
        self.ctr.await_while_running(lambda: self.log(message)[seen:], f"the log line {message!r}", GUEST_PATIENCE)

    @property
    def pid(self):
        return process_1(self.guest, self.name)

    def execute(self, command):
        return self.guest.run(f"{CTR} tasks exec --exec-id {tools.unique('exec')} {self.name} {command}")

    def signal(self, name):
        self.guest.run(f"kill -s {name} {self.pid}")

    def exit_status(self):
        return self.ctr.child.wait(GUEST_PATIENCE)

    def close(self):
        if self.ctr.is_running():
            self.signal("SIGKILL")
            self.exit_status()


@pytest.fixture
def container(guest, image, kafka, cleanup):
    def start(options=""):
        started = cleanup(Container(guest, image, kafka, options))
        started.await_log("cluster is reachable")
        return started

    return start


def test_it_serves_upgrades_as_process_1_and_drains_with_no_record_lost(guest, container, workload):
    gate = container()
    work = workload(gate.bootstrap)
    first = gate.pid
    assert gate.log("listening", pid=1)
    assert guest.run(f"ps -o uid= -p {first}") == "65532"

    program = f"/proc/{first}/root/usr/bin/kafgate"
    guest.run(f"cp -p {program} {program}.new; mv {program}.new {program}")
    gate.signal("SIGUSR2")
    gate.await_log("upgraded")
    gate.await_log("stopped")
    work.await_progress()
    assert gate.ctr.is_running()
    assert guest.run(f"readlink /proc/$(pgrep --parent {first})/exe") == "/usr/bin/kafgate"
    gate.execute("/usr/bin/kafgate reload")

    gate.signal("SIGTERM")
    assert gate.exit_status() == 0
    assert gate.log("draining")[-1]["sessions"] > 0
    assert [line["sessions_cut"] for line in gate.log("stopped")] == [0, 0]

    # As the Compose file runs it and checks its health.
    container("--read-only").execute("/usr/bin/kafgate status --limit 1")
    work.await_progress()
    work.verify()


def test_greedy_clients_do_not_take_it_down_under_256_mib(guest, kafka, container, workload):
    gate = container(f"--read-only --memory-limit {256 * MIB}")
    assert gate.log("memory budget", bytes=128 * MIB)
    group = "/sys/fs/cgroup" + guest.run(f"cut -d: -f3 /proc/{gate.pid}/cgroup")

    def figure(file, name):
        return int(guest.run(f"awk '$1 == \"{name}\" {{ print $2 }}' {group}/{file}"))

    work = workload(gate.bootstrap)
    topic, leader = greedy.large_topic(kafka)
    endpoint = guest.address, 30000 + leader
    # The readers fill the kernel's socket buffers, which count towards the cgroup, and the others fill the heap.
    with (
        greedy.Greedy(endpoint, greedy.large_fetches(topic), 100, guest.zone),
        greedy.Greedy(endpoint, greedy.pipeline(), 10, guest.zone),
    ):
        gate.await_log("memory is short")
        work.await_progress()

    def has_returned():
        return figure("memory.stat", "anon") + figure("memory.stat", "sock") < 48 * MIB

    eventually(has_returned, "the memory to return", GUEST_PATIENCE)
    assert figure("memory.events", "oom") == 0
    work.verify()
    gate.signal("SIGTERM")
    assert gate.exit_status() == 0
