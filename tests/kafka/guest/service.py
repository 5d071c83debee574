"""The packaged kafgate under the guest's systemd."""

import json
import socket
import ssl
import struct
from contextlib import contextmanager

from lab import Ca, add_host, eventually, remove_host
from lab.guest import GUEST_PATIENCE
from lab.process import Closing

CONFIG = "/etc/kafgate/kafgate.toml"
NAME = "packaged.test"
# Below 1024, so that every server needs the unit's one capability.
BOOTSTRAP = f"{NAME}:443"
# Produce v3 with acks=1 and no topic, and its answer.
PRODUCE = struct.pack(">ihhihhhii", 22, 0, 3, 77, -1, -1, 1, 30_000, 0)
PRODUCED = struct.pack(">iiii", 12, 77, 0, 0)


class Service(Closing):
    """Clients use TLS, and the brokers' names need DNS. Closing purges the package."""

    def __init__(self, guest, kafka):
        self.guest, self.kafka, self.ca = guest, kafka, Ca()
        self.client_properties = {"security.protocol": "SSL", "ssl.ca.location": str(self.ca.file)}
        self._cursor = guest.run("journalctl --lines=0 --show-cursor --quiet").rpartition(" ")[2]
        add_host(NAME, guest.address)

    def install(self, package):
        """`package` is a file in the guest."""
        self.guest.run(f"dpkg --force-confold --force-unsafe-io --install {package}")

    def configure(self, broker_ports="30000-30009", cluster=""):
        self.guest.write(
            CONFIG,
            f"""
            log.format = "json"
            admin = {{ listen = "127.0.0.1:9181", token_file = "admin.token" }}
            drain = {{ spread = "1s", deadline = "50s" }}
            [[cluster]]
            bootstrap = {json.dumps(self.kafka.seeds().split(","))}
            listen = "{self.guest.address}:443"
            advertise = "{NAME}"
            broker_ports = "{broker_ports}"
            tls = {{ cert = "server.pem", key = "server.pem" }}
            {cluster}
            """,
        )

    def start(self):
        self.configure()
        self.guest.copy(self.ca.issue(NAME), "/etc/kafgate/server.pem", 0o640)
        self.guest.write("/etc/kafgate/admin.token", "open sesame", 0o640)
        self.guest.run("chgrp kafgate /etc/kafgate/{server.pem,admin.token}; systemctl enable --now kafgate")
        self.await_log("cluster is reachable")

    def show(self, *names):
        """Properties of the unit."""
        lines = self.guest.run(f"systemctl show kafgate --property={','.join(names)}").splitlines()
        values = dict(line.split("=", 1) for line in lines)
        return [values[name] for name in names]

    def await_show(self, **expected):
        eventually(lambda: self.show(*expected) == list(expected.values()), f"the unit: {expected}", GUEST_PATIENCE)

    def main_pid(self):
        return int(self.show("MainPID")[0])

    def server_pid(self):
        return json.loads(self.guest.run(f"kafgate status --config {CONFIG} --json"))["pid"]

    def journal(self):
        return self.guest.run(f"journalctl --unit=kafgate --output=cat --all --after-cursor='{self._cursor}'")

    def log(self, message):
        lines = (json.loads(line) for line in self.journal().splitlines() if line.startswith("{"))
        return [line for line in lines if line["message"] == message]

    def await_log(self, message, count=1):
        eventually(lambda: len(self.log(message)) >= count, f"{count} lines {message!r}", GUEST_PATIENCE)

    @contextmanager
    def write_under_way(self):
        """Holds back the end of a Produce until the block ends, and then asserts that it is answered."""
        with self.guest.zone.entered():
            plain = socket.create_connection((self.guest.address, 30001), GUEST_PATIENCE)
        with ssl.create_default_context(cafile=self.ca.file).wrap_socket(plain, server_hostname=NAME) as client:
            client.sendall(PRODUCE + PRODUCE[:-1])
            with client.makefile("rb") as answers:
                assert answers.read(len(PRODUCED)) == PRODUCED
                yield
                client.sendall(PRODUCE[-1:])
                assert answers.read(len(PRODUCED)) == PRODUCED

    def assert_stop_drains(self):
        drains = len(self.log("draining"))
        with self.write_under_way():
            self.guest.run("systemctl stop --no-block kafgate")
            self.await_log("draining", drains + 1)
            assert self.show("ActiveState", "SubState") == ["deactivating", "stop-sigterm"]
        self.await_show(ActiveState="inactive")
        assert self.show("Result") == ["success"]
        assert self.guest.attempt("pgrep --exact kafgate").stdout == ""

    def close(self):
        remove_host(NAME)
        self.guest.run("dpkg --purge kafgate; rm -rf /etc/kafgate; systemctl reset-failed")
