"""Builds of kafgate: of the checkout, and of earlier commits."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from .needs import REPO


def run(command: str, *arguments: str, source: Path = REPO, stdout: int | None = None) -> bytes:
    if not shutil.which("cargo"):
        raise SystemExit("The tests need Rust: see https://rustup.rs")
    return subprocess.run(["cargo", command, "--locked", *arguments], cwd=source, check=True, stdout=stdout).stdout


def build_binary(*options: str, source: Path = REPO) -> str:
    # A test target builds the binary too, and reuses the dependencies that `cargo test` built.
    target = ["--no-run", "--test", "cli", "--message-format=json-render-diagnostics"]
    built = run("test", *target, *options, source=source, stdout=subprocess.PIPE)
    artifacts = (json.loads(line) for line in built.splitlines())
    return str(next(item["executable"] for item in artifacts if item.get("target", {}).get("kind") == ["bin"]))


def build_commit(commit: str, out: Path) -> None:
    """Builds `out/kafgate` from the repository's history, with the dependencies that the checkout has compiled."""
    archive = subprocess.run(["git", "archive", commit], cwd=REPO, check=False, capture_output=True)
    if archive.returncode != 0:
        raise SystemExit(
            f"The tests build commit {commit}, and git cannot read it here: {archive.stderr.decode().strip()}\n"
            "Run them in a clone with the whole history. In a shallow clone, run:\n"
            "    git fetch --unshallow"
        )
    checkout = json.loads(run("metadata", "--no-deps", "--format-version=1", stdout=subprocess.PIPE))
    with tempfile.TemporaryDirectory(dir=out) as source:
        # With the commit's own file times, cargo would take the build of another commit for this one.
        subprocess.run(["tar", "--extract", "--touch"], input=archive.stdout, cwd=source, check=True)
        options = [
            f"--target-dir={source}/target",
            f"--config=build.build-dir={json.dumps(checkout['build_directory'])}",
            # Cargo names a package's files by its profile and not by its folder. Without a setting that only this
            # build has, it would overwrite the checkout's own, and then take them to be up to date.
            "--config=profile.dev.package.kafgate.codegen-units=17",
        ]
        shutil.copy(build_binary(*options, source=Path(source)), out / "kafgate")
