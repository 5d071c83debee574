"""Reads docs/teams.md, and runs its commands."""

import os
import re
import subprocess

from lab import tools
from lab.process import PATIENCE

TEXT = (tools.REPO / "docs/teams.md").read_text()
CONFIG = tools.REPO / "config/teams.toml"

_TOOLS = {"kafka-acls.sh": "AclCommand", "kafka-configs.sh": "ConfigCommand", "kafka-topics.sh": "TopicCommand"}
# A JVM for each of Kafka's tools would take most of the suite's time. So bash only notes their arguments.
_NOTING = "".join(
    f"{script}() {{ printf '%s\\0' {name} \"$@\" >> $CALLS; echo >> $CALLS; }}\n" for script, name in _TOOLS.items()
)


def blocks(heading, language="sh"):
    """The code between a heading and the next one."""
    section = re.split(r"(?m)^#+ ", TEXT.partition(f"# {heading}\n")[2])[0]
    found = re.findall(rf"(?ms)^```{language}\n(.*?)^```", section)
    assert found, f"docs/teams.md has no {language} under {heading!r}"
    return found


def run(script, folder, java=None, status=0, **variables):
    """Returns what the script printed. Its calls of Kafka's tools run last, in `java` and so in its zone."""
    calls = tools.scratch("calls") / "calls"
    calls.touch()
    env = os.environ | {"PATH": f"{tools.BINARY.parent}:{os.environ['PATH']}", "CALLS": str(calls)} | variables
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(["bash", "-euc", _NOTING + script], cwd=folder, env=env, timeout=PATIENCE, **output)
    assert done.returncode == status, done.stdout
    return done.stdout + "".join(java.tool(*call.split("\0")[:-1]) for call in calls.read_text().splitlines())


def properties(text):
    return dict(line.split("=", 1) for line in text.splitlines())
