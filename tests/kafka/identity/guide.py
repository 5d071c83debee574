"""Runs the commands of docs/teams.md."""

from lab import manual, tools

CONFIG = tools.REPO / "config/teams.toml"

_TOOLS = {"kafka-acls.sh": "AclCommand", "kafka-configs.sh": "ConfigCommand", "kafka-topics.sh": "TopicCommand"}
# A JVM for each of Kafka's tools would take most of the suite's time. So bash only notes their arguments.
_NOTING = "".join(
    f"{script}() {{ printf '%s\\0' {name} \"$@\" >> $CALLS; echo >> $CALLS; }}\n" for script, name in _TOOLS.items()
)


def run(script, folder, java=None, status=0, **variables):
    """Returns what the script printed. Its calls of Kafka's tools run last, in `java` and so in its zone."""
    calls = tools.scratch("calls") / "calls"
    calls.touch()
    printed = manual.run(_NOTING + script, folder, status=status, CALLS=str(calls), **variables)
    return printed + "".join(java.tool(*call.split("\0")[:-1]) for call in calls.read_text().splitlines())


def properties(text):
    return dict(line.split("=", 1) for line in text.splitlines())
