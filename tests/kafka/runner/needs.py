"""What suites declare in their needs.toml."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

SUITES = Path(__file__).resolve().parents[1]
REPO = SUITES.parents[1]


@dataclass
class Needs:
    pip: list[str] = field(default_factory=list)
    pip_apart: dict[str, str] = field(default_factory=dict)
    system: dict[str, str] = field(default_factory=dict)
    maven: dict[str, list[str]] = field(default_factory=dict)
    conda: dict[str, str] = field(default_factory=dict)
    commits: dict[str, str] = field(default_factory=dict)
    debian: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def read(cls, files: Iterable[Path]) -> "Needs":
        needs = cls()
        for file in files:
            for key, value in tomllib.loads(file.read_text()).items():
                if key not in vars(needs):
                    raise SystemExit(f"{file}: unknown key {key}; the keys are {', '.join(vars(needs))}")
                if key == "pip":
                    needs.pip += value
                else:
                    getattr(needs, key).update(value)
        return needs


def paths_in(arguments: list[str]) -> list[Path]:
    """The files and folders of tests that a pytest command line names."""
    paths = (Path(argument.split("::")[0]).resolve() for argument in arguments if not argument.startswith("-"))
    return [path for path in paths if path.is_relative_to(SUITES) and path.exists()]


def files_for(paths: list[Path]) -> list[Path]:
    """The needs.toml files above and below the given paths."""
    return [
        file
        for file in sorted(SUITES.rglob("needs.toml"))
        if any(path.is_relative_to(file.parent) or file.is_relative_to(path) for path in paths)
    ]
