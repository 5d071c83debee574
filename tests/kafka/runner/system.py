"""System packages: installed where that is allowed, and otherwise named."""

import os
import shutil
import subprocess


def install(packages_by_command: dict[str, str]) -> None:
    if missing := _missing(packages_by_command):
        _try_apt(missing)
    if missing := _missing(packages_by_command):
        raise SystemExit(
            "The tests need system packages that could not be installed. On Debian or Ubuntu, run:\n"
            f"    sudo apt-get install {' '.join(missing)}"
        )


def _missing(packages_by_command: dict[str, str]) -> list[str]:
    def is_present(command: str) -> bool:
        return os.path.exists(command) if os.path.isabs(command) else shutil.which(command) is not None

    return sorted({package for command, package in packages_by_command.items() if not is_present(command)})


def _try_apt(packages: list[str]) -> None:
    as_root = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
    if not all(shutil.which(program) for program in ["apt-get", *as_root[:1]]):
        return
    apt = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300"]
    print(f"installing {' '.join(packages)}", flush=True)
    subprocess.run([*apt, "update"], check=False)
    subprocess.run([*apt, "install", "--yes", "--no-install-recommends", *packages], check=False)
