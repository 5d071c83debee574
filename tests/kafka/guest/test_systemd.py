"""The Debian package under a real systemd, with the unit as it is shipped."""

import os
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
from deploy.shipped import assert_proxies, run
from lab import Client, eventually, manual, tools
from lab.guest import GUEST_PATIENCE

from .images import copying_cargo
from .service import BOOTSTRAP, Service

BUILD, *INSTALL = manual.commands(manual.block("docs/operations.md", "apt install"))
CHECKOUT = "/var/tmp/kafgate"


@pytest.fixture(scope="module")
def package(guest):
    """Built by the manual's command, and left in the guest where that command leaves it."""
    checkout = tools.scratch("checkout")
    shutil.copytree(tools.REPO, checkout, ignore=shutil.ignore_patterns("target", "src", ".*"), dirs_exist_ok=True)
    manual.run(BUILD, checkout, PATH=f"{copying_cargo()}:{os.environ['PATH']}")
    (built,) = checkout.rglob("*.deb")
    target = f"{CHECKOUT}/{built.relative_to(checkout)}"
    guest.copy(built, target)
    shutil.rmtree(checkout)
    return target


@pytest.fixture(scope="module")
def first_package(guest):
    """Of the first release, with that release's unit and scripts."""
    commit = tomllib.loads(Path(__file__).with_name("needs.toml").read_text())["commits"]["first-release"]
    source = tools.scratch("first-release")
    run("git", "archive", f"--output={source}/source.tar", commit, cwd=tools.REPO)
    run("tar", "--extract", "--file=source.tar", cwd=source)
    built = run(source / "deploy/debian/build", tools.path("first-release") / "kafgate", source)
    guest.copy(Path(built.strip()), "/var/tmp/kafgate-first.deb")
    return "/var/tmp/kafgate-first.deb"


@pytest.fixture
def service(guest, kafka, cleanup):
    return cleanup(Service(guest, kafka))


def test_a_user_with_sudo_installs_it_as_the_manual_says(service, package, guest, kafka, cleanup):
    bootstrap = f"{guest.address}:9092"
    edits = f"s/localhost:9092/{kafka.address(1)}/; s/127.0.0.1:19092/{bootstrap}/; /^# \\(.audit\\|path\\)/s/# //"
    guest.write("/var/tmp/editor", f"#!/bin/sh\nexec sed -i '{edits}' \"$@\"\n", 0o755)
    guest.write("/etc/sudoers.d/nobody", "nobody ALL=(ALL) NOPASSWD: ALL\n", 0o440)

    def as_user(*commands):
        script = shlex.quote("\n".join(commands))
        return guest.run(f"cd {CHECKOUT}; EDITOR=/var/tmp/editor runuser --user nobody -- bash -ec {script}")

    try:
        as_user(*INSTALL)
    finally:
        guest.run("rm /etc/sudoers.d/nobody")
    eventually(lambda: "is ready" in as_user(INSTALL[-1]), "the status to say so", GUEST_PATIENCE)
    assert kafka.address(3) in as_user(INSTALL[-1])
    assert_proxies(kafka, cleanup(Client("librdkafka", guest.zone)), bootstrap)
    guest.await_success("grep admitted /var/log/kafgate/audit.jsonl")


def test_no_record_is_lost_from_the_install_to_the_removal(service, package, guest, workload):
    service.install(package)
    assert service.show("ActiveState") == ["inactive"]
    service.start()
    main = service.main_pid()
    work = workload(BOOTSTRAP, properties=service.client_properties)
    assert_reloads(service)

    for count in (1, 2):
        with service.write_under_way():
            service.install(package)
            service.await_log("upgraded", count)
        service.await_log("stopped", count)
        work.await_progress()
        assert service.main_pid() == main != service.server_pid()
    sandbox = guest.run(f"grep -E '^(NoNewPrivs|Seccomp|CapEff):' /proc/{service.server_pid()}/status")
    assert sandbox.split() == ["CapEff:", "0000000000000400", "NoNewPrivs:", "1", "Seccomp:", "2"]
    assert_reloads(service)
    assert guest.run("kafgate reload") == guest.run("runuser --user kafgate -- kafgate reload") == "reloaded"
    reloads = len(service.log("reloaded"))
    stranger = guest.attempt("runuser --user nobody -- kafgate reload")
    assert (stranger.returncode, "only root and the user" in stranger.stderr) == (1, True)
    assert len(service.log("reloaded")) == reloads

    service.assert_stop_drains()
    guest.run("systemctl start kafgate")
    work.await_progress()

    for restarts, victim in enumerate([service.server_pid, service.main_pid], 1):
        upgrades = len(service.log("upgraded"))
        guest.run(manual.block("docs/operations.md", "USR2"))
        service.await_log("upgraded", upgrades + 1)
        guest.run(f"kill -KILL {victim()}")
        service.await_show(NRestarts=str(restarts), ActiveState="active")
        work.await_progress()
    work.verify()

    guest.run("dpkg --remove kafgate")
    assert guest.attempt("pgrep --exact kafgate").stdout == ""
    assert guest.run("find /etc/systemd -name 'kafgate*'") == ""


def assert_reloads(service):
    # The file is valid. Only the running kafgate knows that it would give one broker's port to another.
    service.configure(broker_ports="30001-30010")
    assert service.guest.attempt("systemctl reload kafgate").returncode != 0
    service.guest.await_success("journalctl --unit=kafgate --lines=40 | grep 'error: reload refused'")
    service.configure(cluster='idle_timeout = "77m"')
    reloads = len(service.log("reloaded"))
    service.guest.run("systemctl reload kafgate")
    service.await_log("reloaded", reloads + 1)


def test_after_an_upgrade_from_the_first_release_a_reload_works_and_a_stop_drains(
    service, first_package, package, guest, workload
):
    service.install(first_package)
    service.start()
    first, work = service.main_pid(), workload(BOOTSTRAP, properties=service.client_properties)
    with service.write_under_way():
        service.install(package)
        service.await_log("upgraded", 2)
    guest.await_success(f"! test -e /proc/{first}")
    assert_reloads(service)
    work.await_progress()
    work.verify()
    assert service.show("NRestarts") == ["0"]
    service.assert_stop_drains()


def test_a_crash_while_the_first_release_still_drains_is_followed_by_a_restart(service, first_package, package, guest):
    service.install(first_package)
    service.start()
    with service.write_under_way():
        service.install(package)
        service.await_log("upgraded", 2)
        guest.run(f"kill -KILL {service.server_pid()}")
        service.await_log("server process failed")
    service.await_show(NRestarts="1", ActiveState="active")
    assert service.server_pid() == service.main_pid()
