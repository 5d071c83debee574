"""Reads the manual's code blocks, and runs them as its reader would."""

import os
import re
import subprocess
from pathlib import Path

from . import tools
from .network import Zone, within
from .process import PATIENCE, Process

PATH = {"PATH": f"{tools.BINARY.parent}:{os.environ['PATH']}"}


def blocks(page: str | Path, language: str, heading: str | None = None) -> list[str]:
    """A page's code, or only that between a heading and the next one."""
    text = (tools.REPO / page).read_text()
    if heading:
        text = re.split(r"(?m)^#+ ", text.partition(f"# {heading}\n")[2])[0]
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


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


def serve(script: str, folder: Path, zone: Zone | None = None, **variables: str) -> Process:
    """Starts a script that ends in `kafgate run`, and waits until that has found the brokers."""
    process = Process("guide", ["bash", "-euc", script], zone, PATH | variables, cwd=folder)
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
