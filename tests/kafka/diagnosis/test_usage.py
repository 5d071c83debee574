"""Bad usage is status 2, so that a deployment gate can tell it from a sick cluster."""

import pytest
from lab import run_kafgate

from .report import doctor, properties


@pytest.mark.parametrize("command", ["doctor", "compare"])
def test_bad_usage_names_its_cause(command):
    seed = ["--bootstrap", "127.0.0.1:1"]
    for flags, words in [
        ([], "--bootstrap"),
        (["--bootstrap", "k1:port"], "--bootstrap: "),
        ([*seed, "--dial", "nonsense"], "--dial"),
        ([*seed, "--command-config", "/no/such/file"], "/no/such/file: cannot be read"),
        (["--command-config", properties({"acks": "all"})], "no bootstrap.servers"),
        ([*seed, "--command-config", properties({"security.protocol": "TLS"})], "Write one of"),
        ([*seed, "--command-config", properties({"security.protocol": "SSL", "ssl.ca.location": "/no/ca"})], "/no/ca"),
    ]:
        done = run_kafgate(command, *flags)
        assert (done.returncode, done.stdout) == (2, ""), flags
        assert words in done.stderr


def test_with_no_cluster_nothing_passes():
    report = doctor("127.0.0.1:1,0123456789ab:9092")
    assert report.faults == {"error unreachable", "error unresolvable"}
    assert "container id" in report.finding("unresolvable", "error")["message"]
    assert report["passed"] == []
