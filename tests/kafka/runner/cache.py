"""The user's cache of brokers, clients and tools. Checkouts share it, so entries are named for their inputs."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import metadata
from pathlib import Path

from . import cargo, system
from .needs import SUITES, Needs

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kafgate-tests"
CLIENT_JARS = "kafka-4.4.0"


def install(needs: Needs) -> dict[str, Path]:
    """Installs what is lacking, puts its programs on PATH, and returns the folders by name."""
    CACHE.mkdir(parents=True, exist_ok=True)
    # A user's PATH often lacks sbin, where ip, nft and haproxy are.
    os.environ["PATH"] += ":/usr/local/sbin:/usr/sbin:/sbin"
    # Debian leaves out of Python the part that fills a virtual environment.
    system.install(needs.system | {f"{sysconfig.get_path('stdlib')}/ensurepip/__main__.py": "python3-venv"})

    folders = {"cache": CACHE, "python": _python(needs.pip)}
    for name, requirement in needs.pip_apart.items():
        folders[name] = _entry(name, requirement, partial(_pip_apart, folders["python"], requirement))
    for name, artifacts in needs.maven.items():
        folders[name] = _entry(name, str(artifacts), partial(_maven, artifacts))
    for name, commit in needs.commits.items():
        folders[name] = _entry(name, commit, partial(cargo.build_commit, commit))
    for command, package in needs.conda.items():
        if not shutil.which(command):
            os.environ["PATH"] += f":{_entry('conda', package, partial(_conda, package))}/env/bin"
    for name, packages in needs.debian.items():
        folders[name] = _debian(name, packages)
    os.environ["PATH"] = f"{folders['python']}/bin:{os.environ['PATH']}"

    java, go = SUITES / "clients/java", SUITES / "clients/go"
    jars = folders[CLIENT_JARS]
    folders["java-client"] = _entry("java-client", _text_of(java) + jars.name, partial(_javac, java, jars))
    folders["go-client"] = _entry("go-client", _text_of(go), lambda out: _run("go", "build", "-o", out, cwd=go))
    return folders


def _python(requirements: list[str]) -> Path:
    home = _entry("python", sys.base_prefix + sys.version, lambda out: _run(sys.executable, "-m", "venv", out))
    with _locked(home):
        site = [str(path) for path in home.glob("lib/*/site-packages")]
        present = {_normal(f"{package.name}=={package.version}") for package in metadata.distributions(path=site)}
        if missing := [requirement for requirement in requirements if _normal(requirement) not in present]:
            print(f"installing {' '.join(missing)}", flush=True)
            _run(home / "bin/pip", "install", "--quiet", "--no-compile", *missing)
    return home


def _normal(requirement: str) -> str:
    return requirement.lower().replace("_", "-")


def _pip_apart(python: Path, requirement: str, out: Path) -> None:
    _run(python / "bin/pip", "install", "--quiet", "--no-compile", "--target", out, requirement)


def _maven(artifacts: list[str], out: Path) -> None:
    template = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
    dependencies = "".join(template.format(*artifact.split(":")) for artifact in artifacts)
    (out / "pom.xml").write_text(
        "<project><modelVersion>4.0.0</modelVersion><groupId>kafgate</groupId><artifactId>tests</artifactId>"
        f"<version>0</version><dependencies>{dependencies}</dependencies></project>"
    )
    _run("mvn", "--quiet", "--batch-mode", "dependency:copy-dependencies", f"-DoutputDirectory={out}", cwd=out)


def _conda(package: str, out: Path) -> None:
    if not shutil.which("micromamba"):
        raise SystemExit(f"The tests need {package}. Put it on PATH, or install micromamba and it will be fetched.")
    _run("micromamba", "create", "--quiet", "--yes", "--prefix", out / "env", "--channel", "conda-forge", package)


def _debian(name: str, packages: list[str]) -> Path:
    script = SUITES / "runner/debian.sh"
    inputs = (
        Path("/etc/os-release").read_text() + str(packages) + script.read_text() + _text_of(SUITES / "runner/guest")
    )
    return _entry(name, inputs, lambda out: _run("bash", script, out, *packages))


def _javac(sources: Path, jars: Path, out: Path) -> None:
    _run("javac", "-proc:none", "-cp", jars / "*", "-d", out / "classes", *sources.glob("*.java"))
    # Class-data sharing takes classes from jars only.
    _run("jar", "--create", "--file", out / "client.jar", "-C", out / "classes", ".")


def _entry(name: str, inputs: str, build: Callable[[Path], None]) -> Path:
    folder = CACHE / f"{name}-{hashlib.sha256(inputs.encode()).hexdigest()[:12]}"
    complete = folder / ".complete"
    with _locked(folder):
        if not complete.exists():
            print(f"installing {name} in {folder}", flush=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            complete.touch()
    return folder


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _text_of(folder: Path) -> str:
    return "".join(file.read_text() for file in sorted(folder.rglob("*")) if file.is_file())


def _run(*command: str | Path, cwd: Path | None = None) -> None:
    subprocess.run(command, cwd=cwd, check=True)
