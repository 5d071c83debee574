"""The kafgate binary under test."""

import json
import os
import shutil
import signal
import subprocess
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomli_w

from . import tools
from .network import Zone, within
from .process import PATIENCE, Process, eventually

Line = dict[str, Any]
Config = Mapping[str, Any] | str


def run_kafgate(*arguments: str | Path, zone: Zone | None = None, **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs a command that ends by itself, such as `check` or `doctor`."""
    options = {"capture_output": True, "text": True, "timeout": PATIENCE} | options
    with within(zone):
        return subprocess.run([tools.BINARY, *arguments], **options)


class Kafgate(Process):
    """`kafgate run`, listening, with a JSON log and (unless asked for) no admin listener.

    Give it flags, or a `config` as TOML text or as a dict of that shape.
    """

    def __init__(
        self,
        *flags: str | Path,
        config: Config | None = None,
        env: Mapping[str, str] | None = None,
        zone: Zone | None = None,
        wrapper: Sequence[str] = (),
    ) -> None:
        self.folder = tools.scratch("kafgate")
        self.config_file = self.folder / "kafgate.toml"
        self.binary = self.folder / "kafgate"
        self.binary.hardlink_to(tools.BINARY)
        self._lines: list[Line] = []
        self._bytes_read = 0
        if config is None:
            flags = (*flags, "--log-format", "json", *(() if "--admin" in flags else ("--admin", "off")))
        else:
            self.write_config(config)
            flags = (*flags, "--config", self.config_file)
        with (self.folder / "stdout").open("wb") as stdout:
            super().__init__("kafgate", [*wrapper, self.binary, "run", *flags], zone, env, stdout=stdout)
        try:
            self.await_log("listening")
        except BaseException:
            self.kill()
            raise

    @property
    def stdout(self) -> str:
        return (self.folder / "stdout").read_text()

    def await_stdout(self, text: str) -> str:
        self.await_while_running(lambda: text in self.stdout, f"{text!r} on stdout")
        return self.stdout

    def log(self, message: str | None = None, since: int = 0, **fields: object) -> list[Line]:
        """The log's lines so far, or those with this message and these fields. `since` takes a `mark()`."""
        with self.log_file.open("rb") as file:
            file.seek(self._bytes_read)
            complete, newline, _ = file.read().rpartition(b"\n")
        self._bytes_read += len(complete + newline)
        self._lines += map(_parse, complete.splitlines())
        wanted = fields | ({"message": message} if message else {})
        return [line for line in self._lines[since:] if all(line.get(key) == wanted[key] for key in wanted)]

    def mark(self) -> int:
        return len(self.log())

    def await_log(self, message: str, since: int = 0, timeout: float = PATIENCE, **fields: object) -> Line:
        what = f"the log line {message!r} {fields or ''}"
        return self.await_while_running(lambda: self.log(message, since, **fields), what, timeout)[0]

    def write_config(self, config: Config) -> None:
        # The way through JSON turns paths into text.
        given = tomllib.loads(config) if isinstance(config, str) else json.loads(json.dumps(config, default=str))
        log = {"format": "json", **given.get("log", {})}
        self.config_file.write_text(tomli_w.dumps({"admin": {"listen": "off"}, **given, "log": log}))

    def reload(self, config: Config | None = None) -> Line:
        if config is not None:
            self.write_config(config)
        mark = self.mark()
        self.signal(signal.SIGHUP)
        return self.await_log("reloaded", mark)

    def upgrade(self) -> None:
        """Installs a new file at the binary's path and hands over to it. `pid` is then the process that serves."""
        shutil.copy(tools.BINARY, self.folder / "new")
        (self.folder / "new").rename(self.binary)
        mark = self.mark()
        self.signal(signal.SIGUSR2)
        upgraded = eventually(lambda: self.log("upgraded", mark), f"the upgrade (see {self.log_file})")
        self.pid = int(upgraded[0]["pid"])

    def await_replaced(self) -> None:
        """Waits until every server that an upgrade has replaced has drained."""
        eventually(lambda: len(self.log("stopped")) >= len(self.log("upgraded")), "the old server to drain")

    def is_running(self) -> bool:
        # The first release's process exits after an upgrade.
        return super().is_running() or (self.pid != self.child.pid and Path(f"/proc/{self.pid}/exe").exists())

    def stop(self) -> int:
        """Drains, and returns the exit status of the process that was started first."""
        self.signal(signal.SIGTERM)
        eventually(lambda: not self.is_running(), "kafgate to drain")
        return self.child.wait(PATIENCE)

    def kill(self) -> None:
        if self.is_running():
            with suppress(ProcessLookupError):
                self.signal(signal.SIGKILL)
        super().kill()
        # A process loses its program before its sockets, so only an empty group means that the ports are free.
        eventually(self._is_gone, "kafgate to die")

    def _is_gone(self) -> bool:
        try:
            os.killpg(self.child.pid, 0)
        except ProcessLookupError:
            return True
        return False

    def close(self) -> None:
        self.kill()
        self.binary.unlink(missing_ok=True)
        if "panicked at" in self.output:
            raise AssertionError(f"kafgate panicked: see {self.log_file}")


def _parse(line: bytes) -> Line:
    with suppress(ValueError):
        if isinstance(parsed := json.loads(line), dict):
            return parsed
    return {"message": line.decode(errors="replace")}
