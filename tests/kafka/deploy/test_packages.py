"""The Debian package, its systemd unit, and the container's files."""

import json
import signal
import socket

import pytest
from lab import Process, add_host, eventually, remove_host, tools

from .shipped import DEPLOY, assert_proxies, run


@pytest.fixture(scope="module")
def installed():
    root = tools.scratch("root")
    package = run(DEPLOY / "debian/build", tools.BINARY, tools.scratch("package")).strip()
    run("dpkg-deb", "--extract", package, root)
    return root


def test_the_package_has_a_valid_config_manuals_and_completions(installed):
    run(installed / "usr/bin/kafgate", "check", "--config", installed / "etc/kafgate/kafgate.toml")
    assert "--broker-ports" in run("man", "--local-file", installed / "usr/share/man/man1/kafgate-run.1.gz")
    completions = installed / "usr/share/bash-completion/completions/kafgate"
    assert "kafgate" in run("bash", "-c", f"source {completions} && complete -p kafgate")


def test_the_package_rotates_the_audit_trail_that_its_config_suggests(installed):
    path = "/var/log/kafgate/audit.jsonl"
    assert f'# path = "{path}"' in (installed / "etc/kafgate/kafgate.toml").read_text()
    assert f"{path} {{" in (installed / "etc/logrotate.d/kafgate").read_text()
    assert "LogsDirectory=kafgate\n" in (installed / "lib/systemd/system/kafgate.service").read_text()


def test_systemd_accepts_the_unit(installed, tmp_path):
    unit = tmp_path / "kafgate.service"
    shipped = (installed / "lib/systemd/system/kafgate.service").read_text()
    unit.write_text(shipped.replace("/usr/bin/kafgate", str(installed / "usr/bin/kafgate")))
    # It passes over an unknown key with only a warning.
    assert "kafgate" not in run("sh", "-c", f"systemd-analyze verify --man=no {unit} 2>&1")
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)


def test_the_packaged_binary_proxies_and_tells_systemd_each_step(installed, kafka, client, ingress, cleanup):
    systemd = cleanup(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(str(tools.scratch("systemd") / "notify"))
    systemd.settimeout(120)
    command = [installed / "usr/bin/kafgate", "run", "--bootstrap", kafka.seeds(), "--listen", ingress]
    gate = cleanup(Process("packaged", command, env={"NOTIFY_SOCKET": systemd.getsockname()}, cwd="/"))

    def told():
        return dict(line.split("=") for line in systemd.recv(1000).decode().split())

    assert told() == {"READY": "1"}
    gate.signal(signal.SIGHUP)
    assert "RELOADING" in told()
    assert told() == {"READY": "1"}
    gate.signal(signal.SIGUSR2)
    gate.await_output("stopped")
    assert_proxies(kafka, client("librdkafka"), ingress)
    assert gate.stop() == 0
    assert told() == {"STOPPING": "1"}


def test_the_images_files_suffice_to_run_the_compose_service(kafka, machine, client_beside, cleanup):
    compose = json.loads(run("docker-compose", "-f", DEPLOY / "container/compose.yaml", "config", "--format", "json"))
    services = compose["services"]
    assert not services["client"]["networks"].keys() & services["k1"]["networks"].keys()

    image = tools.scratch("image")
    run(DEPLOY / "container/rootfs", tools.BINARY, image)
    # A container engine provides this file.
    names = [f"{kafka.ip(node)} k{node} {kafka.host(node)}\n" for node in (1, 2, 3)]
    (image / "etc/hosts").write_text("".join(names))
    add_host("kafgate", machine.address)
    chroot = ["unshare", f"--root={image}"]
    gate = cleanup(
        Process("image", [*chroot, "/usr/bin/kafgate", "run"], machine, env=services["kafgate"]["environment"])
    )
    gate.await_output("cluster is reachable")
    with machine.entered():
        run(*chroot, *services["kafgate"]["healthcheck"]["test"][1:])
    assert_proxies(kafka, client_beside, "kafgate:9092")
    assert eventually(lambda: "kafgate:30001" in gate.output, "the start table")
    remove_host("kafgate")
