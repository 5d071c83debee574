"""Reads the manual's code blocks, and runs them as its reader would."""

import os
import re
import subprocess
from pathlib import Path

from . import tools
from .network import Zone, within
from .process import PATIENCE, Process

PATH = {"PATH": f"{tools.BINARY.parent}:{os.environ['PATH']}"}


def blocks(page: str | Path, language: str = r"\w*") -> list[str]:
    fenced = re.findall(r"(?ms)^ *```(\w*)\n(.*?)^ *```", (tools.REPO / page).read_text())
    return [code for tag, code in fenced if re.fullmatch(language, tag)]


def block(page: str, words: str) -> str:
    """The page's one block that has these words. Give both as literals: test_manual.py reads what is run from them."""
    found = [code for code in blocks(page) if words in code]
    assert len(found) == 1, f"{page} has {len(found)} blocks with {words!r}"
    return found[0]


def commands(script: str) -> list[str]:
    """For a block whose commands run in different places."""
    return script.replace("\\\n", "").splitlines()


def run(script: str, folder: Path, zone: Zone | None = None, status: int = 0, **variables: str) -> str:
    """Returns what the script printed."""
    with within(zone):
        done = subprocess.run(
            ["bash", "-euc", script],
            cwd=folder,
            env=os.environ | PATH | variables,
            timeout=PATIENCE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    assert done.returncode == status, done.stdout
    return done.stdout


def start(script: str, folder: Path, zone: Zone | None = None, **variables: str) -> Process:
    return Process("guide", ["bash", "-euc", script], zone, PATH | variables, cwd=folder)


def serve(script: str, folder: Path, zone: Zone | None = None, **variables: str) -> Process:
    """Starts a script that ends in `kafgate run`, and waits until that has found the brokers."""
    process = start(script, folder, zone, **variables)
    try:
        process.await_output("cluster is reachable")
    except BaseException:
        process.kill()
        raise
    return process


def assert_prints(console: str, folder: Path, zone: Zone | None = None, status: int = 0) -> None:
    """Runs the lines that start with `$`, and finds each other line but `...` in what they print."""
    lines = console.splitlines()
    printed = run("\n".join(line[2:] for line in lines if line.startswith("$ ")), folder, zone, status)
    shown = [line for line in lines if not line.startswith("$ ") and line != "..."]
    assert shown
    assert [line for line in shown if line not in printed] == [], printed
