"""kafgate, started as the guide starts it."""

import json
import shlex
import shutil

from lab import Kafgate, manual, tools


class Gate(Kafgate):
    """It runs in `home`, a copy of the guide's directory, so a test may revoke and edit what it likes."""

    def __init__(self, folder, *flags):
        self.home = shutil.copytree(folder, tools.scratch("home"), dirs_exist_ok=True)
        _, _, *of_guide = shlex.split(manual.block("docs/teams.md", "kafgate run"))
        # The lab would turn the admin listener off. This is its default address.
        super().__init__(*of_guide, "--admin", "127.0.0.1:9180", *flags, wrapper=["env", "-C", str(self.home)])

    def audit(self, event, team=None, **fields):
        """The audit trail's lines with these fields, from the subnet of `team`."""
        lines = map(json.loads, (self.home / "audit.jsonl").read_text().split("\n")[:-1])
        fitting = (line for line in lines if (fields | {"event": event}).items() <= line.items())
        return [line for line in fitting if not team or line["client"].startswith(f"{team.address}:")]

    def await_audit(self, event, team=None, **fields):
        return self.await_while_running(lambda: self.audit(event, team, **fields), f"the audit line {event} {fields}")

    def written(self):
        return self.output + self.stdout + (self.home / "audit.jsonl").read_text()
