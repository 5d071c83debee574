"""A Debian machine under QEMU, for what needs a real systemd, container runtime or kubelet."""

import shlex
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from . import tools
from .network import Zone, ip
from .process import Closing, Process, eventually, is_listening

# Emulation on a busy machine is slow. As with every wait, only a failure reaches this.
GUEST_PATIENCE = 280.0
_TAP = "guest"
_SSH = {"User": "root", "StrictHostKeyChecking": "no", "UserKnownHostsFile": "/dev/null", "LogLevel": "ERROR"}


class Guest(Closing):
    """It reaches the brokers, and resolves the lab's names by DNS. Clients in `zone` reach it, and no broker.

    Its disk is as new at each boot. It is emulated, so it shows behaviour and never speed.
    """

    address = "10.30.0.2"
    gateway = "10.30.0.1"

    def __init__(self) -> None:
        self._folder = tools.scratch("guest")
        self.ssh_config = self._folder / "ssh_config"
        self.ssh_config.write_text("".join(f"{key} {value}\n" for key, value in _SSH.items()))
        self._ssh: list[str | Path] = ["ssh", "-F", self.ssh_config, "-S", self._folder / "socket", self.address]
        with ExitStack() as stack:
            self.zone = stack.enter_context(Zone())
            self._connect_network()
            stack.callback(ip, f"link delete {_TAP}")
            dns = ["--conf-file=", "--no-resolv", "--address=/#/", "--bind-interfaces"]
            self._dns = stack.enter_context(
                Process("dnsmasq", ["dnsmasq", "--no-daemon", *dns, f"--listen-address={self.gateway}"])
            )
            self._machine = stack.enter_context(Process("guest-console", _qemu()))
            self._machine.await_while_running(lambda: is_listening(self.address, 22), "sshd", GUEST_PATIENCE)
            # Every command shares this connection, since a key exchange is dear under emulation.
            shared = stack.enter_context(Process("ssh", [*self._ssh, "-M", "-N"]))
            shared.await_while_running((self._folder / "socket").exists, "a login", GUEST_PATIENCE)
            self.run("systemctl is-system-running --wait")
            stack.enter_context(self.start("guest-journal", "journalctl --follow --lines=all --output=short-precise"))
            self._stack = stack.pop_all()

    def attempt(self, script: str, **options: Any) -> subprocess.CompletedProcess[str]:
        """Runs a bash script as root, up to its first failure. Returns its status, stdout and stderr."""
        options = {"stdin": subprocess.DEVNULL, "timeout": GUEST_PATIENCE} | options
        return subprocess.run(self._command(script), capture_output=True, text=True, errors="replace", **options)

    def run(self, script: str, **options: Any) -> str:
        """The stdout of a script that must succeed."""
        done = self.attempt(script, **options)
        if done.returncode != 0:
            raise ChildProcessError(f"`{script}` ended with status {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout.strip()

    def await_success(self, script: str) -> None:
        eventually(lambda: self.attempt(script).returncode == 0, f"`{script}` to succeed", GUEST_PATIENCE)

    def start(self, name: str, script: str) -> Process:
        """A script in the background, with its output in the lab's logs. Closing this does not end the script."""
        return Process(name, self._command(script))

    def copy(self, source: Path, target: str, mode: int = 0o644) -> None:
        """Puts a new file at `target` by a rename, as a package manager does."""
        with source.open("rb") as file:
            self.run(f"install -D -m {mode:o} /dev/stdin {target}.new; mv {target}.new {target}", stdin=file)

    def write(self, target: str, text: str, mode: int = 0o644) -> None:
        source = self._folder / tools.unique("text")
        source.write_text(text)
        self.copy(source, target, mode)

    def refresh_names(self) -> None:
        """Lets the guest resolve the names that `add_host` has set since the boot."""
        reads = self._dns.output.count("read /etc/hosts")
        self._dns.signal(signal.SIGHUP)
        self._dns.await_while_running(lambda: self._dns.output.count("read /etc/hosts") > reads, "the names")

    def close(self) -> None:
        self._stack.close()

    def _command(self, script: str) -> list[str | Path]:
        return [*self._ssh, f"bash -e -o pipefail -c {shlex.quote(script)}"]

    def _connect_network(self) -> None:
        ip(f"tuntap add {_TAP} mode tap", f"address add {self.gateway}/24 dev {_TAP}", f"link set {_TAP} up")
        for device in (_TAP, self.zone.name):
            Path(f"/proc/sys/net/ipv4/conf/{device}/forwarding").write_text("1")
        with self.zone.entered():
            ip(f"route add {self.address} via {self.zone.gateway}")


def _qemu() -> list[str | Path]:
    files = tools.path("guest")
    kernel = "root=/dev/vda rw console=ttyS0 panic=-1 net.ifnames=0 mitigations=off"
    # A busy machine fails the kernel's checks of its timers, and the clock that it falls back on is slow to emulate.
    kernel += " no_timer_check tsc=reliable"
    # QEMU reuses its translation of a program only at the same address.
    kernel += " norandmaps"
    # These start with a time limit that a busy machine can miss.
    kernel += " systemd.mask=getty.target systemd.mask=containerd.service"
    return [
        # With two cores, each spins whenever a busy machine leaves the other waiting.
        *("qemu-system-x86_64", "-accel", "tcg", "-cpu", "Westmere", "-smp", "1", "-m", "2048"),
        *("-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot"),
        *("-kernel", files / "kernel", "-initrd", files / "initrd"),
        *("-append", kernel),
        *("-drive", f"file={files / 'disk'},format=raw,if=virtio,snapshot=on"),
        *("-nic", f"tap,ifname={_TAP},script=no,downscript=no,model=virtio-net-pci"),
        *("-device", "virtio-rng-pci"),
    ]
