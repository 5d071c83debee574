"""Running `kafgate doctor`, and reading its JSON."""

import json

from lab import run_kafgate, tools


class Report(dict):
    @property
    def faults(self):
        """The errors and warnings, as in {"error unreachable"}."""
        return {f"{each['severity']} {each['code']}" for each in self["findings"] if each["severity"] != "info"}

    def finding(self, code, severity):
        found = [each for each in self["findings"] if (each["code"], each["severity"]) == (code, severity)]
        assert len(found) == 1, self["findings"]
        return found[0]

    def why_skipped(self, code):
        assert code not in self["passed"]
        return " ".join(skip["reason"] for skip in self["skipped"] if code in skip["codes"])


def doctor(bootstrap, *flags, config=None, timeout="30s", zone=None):
    """`config` is the client's properties. The exit status is checked against the findings."""
    flags = [*flags, "--command-config", properties(config)] if config else flags
    done = run_kafgate("doctor", "--bootstrap", bootstrap, "--json", "--timeout", timeout, *flags, zone=zone)
    assert done.stdout, done.stderr
    report = Report(json.loads(done.stdout))
    assert done.returncode == any(fault.startswith("error") for fault in report.faults)
    for finding in report["findings"]:
        assert all(finding[key] for key in ("code", "severity", "subject", "message", "cost", "fix")), finding
    assert "s3cret" not in done.stdout + done.stderr
    return report


def properties(settings):
    file = tools.scratch("client") / "client.properties"
    file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    return file
