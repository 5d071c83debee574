"""The Debian package under a real systemd, with the unit as it is shipped."""

import tomllib
from pathlib import Path

import pytest
from deploy.shipped import DEPLOY, run
from lab import tools

from .service import BOOTSTRAP, Service


def build_package(guest, deploy, binary, target):
    guest.copy(Path(run(deploy / "debian/build", binary, tools.scratch("package")).strip()), target)
    return target


@pytest.fixture(scope="module")
def package(guest):
    return build_package(guest, DEPLOY, tools.BINARY, "/var/tmp/kafgate.deb")


@pytest.fixture(scope="module")
def first_package(guest):
    """Of the first release, with that release's unit and scripts."""
    commit = tomllib.loads(Path(__file__).with_name("needs.toml").read_text())["commits"]["first-release"]
    source = tools.scratch("first-release")
    run("git", "archive", f"--output={source}/source.tar", commit, cwd=tools.REPO)
    run("tar", "--extract", "--file=source.tar", cwd=source)
    return build_package(
        guest, source / "deploy", tools.path("first-release") / "kafgate", "/var/tmp/kafgate-first.deb"
    )


@pytest.fixture
def service(guest, kafka, cleanup):
    return cleanup(Service(guest, kafka))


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
        guest.run("systemctl kill --kill-whom=main -s USR2 kafgate")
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
