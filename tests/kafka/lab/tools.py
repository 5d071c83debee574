"""Where tests/run put things."""

import itertools
import json
import os
from pathlib import Path

if "LAB_LOGS" not in os.environ:
    raise SystemExit("These tests change the network and /etc/hosts. Start them with tests/run, which isolates them.")

REPO = Path(__file__).resolve().parents[3]
LOGS = Path(os.environ["LAB_LOGS"])
# In memory, and gone with the run.
SCRATCH = Path("/run/lab")
BINARY = SCRATCH / "kafgate"

_FOLDERS: dict[str, str] = json.loads(os.environ["LAB_FOLDERS"])
_serial = itertools.count(1)


def path(name: str) -> Path:
    """The folder of an entry in a needs.toml."""
    return Path(_FOLDERS[name])


def jars(name: str) -> list[Path]:
    return sorted(path(name).glob("*.jar"))


def unique(stem: str) -> str:
    return f"{stem}-{next(_serial)}"


def scratch(stem: str) -> Path:
    folder = SCRATCH / unique(stem)
    folder.mkdir()
    return folder
