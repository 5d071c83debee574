"""\
usage: tests/run                    cargo test, then every test on real Kafka
       tests/run PYTEST_ARGUMENTS   some tests on real Kafka: tests/run tests/kafka/traffic -k sarama -x
       tests/run --exec COMMAND...  a command inside the lab's namespaces, where Python can import `lab`
       tests/run --tools NEEDS_FILE COMMAND...
                                    a command outside them, with the tools of that needs.toml on PATH

LAB_BINARY names a kafgate to test in place of a fresh debug build.
Logs of the last few runs are kept in target/lab/.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NoReturn

from . import cache, cargo, needs
from .needs import REPO, SUITES, Needs

RUNS_KEPT = 8
PYTEST = ["python", "-m", "pytest", "-c", str(SUITES / "pytest.ini")]


def main(arguments: list[str]) -> None:
    match arguments:
        case ["-h" | "--help"]:
            print(__doc__)
        case ["--tools", file, program, *rest]:
            install([SUITES / "needs.toml", Path(file)])
            os.execvp(program, [program, *rest])
        case ["--exec", *command]:
            install([SUITES / "needs.toml"])
            run_in_lab(command)
        case []:
            install(needs.files_for([SUITES]))
            cargo.run("test")
            cargo.run("test", "--features", "aws-msk-iam", "--lib", "--test", "upstream", "--", "msk", "iam")
            run_in_lab([*PYTEST, str(SUITES)])
        case _:
            named = needs.paths_in(arguments)
            install(needs.files_for(named or [SUITES]))
            run_in_lab([*PYTEST, *arguments, *([] if named else [str(SUITES)])])


def install(files: list[Path]) -> None:
    folders = cache.install(Needs.read(files))
    os.environ["LAB_FOLDERS"] = json.dumps(folders, default=str)


def run_in_lab(command: list[str]) -> NoReturn:
    binary = os.environ.get("LAB_BINARY") or cargo.build_binary()
    runs = REPO / "target/lab"
    for old in sorted(runs.glob("*"))[:-RUNS_KEPT]:
        is_still_running = Path("/proc", old.name.rpartition("-")[2]).exists()
        if not is_still_running:
            shutil.rmtree(old, ignore_errors=True)
    logs = runs / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
    logs.mkdir(parents=True)
    os.environ.update(LAB_BINARY=os.path.abspath(binary), LAB_LOGS=str(logs))
    for name in [name for name in os.environ if name.startswith("KAFGATE_")]:
        del os.environ[name]

    as_root = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
    unshare = ["unshare", *as_root, "--net", "--mount", "--pid", "--mount-proc", "--kill-child"]
    if subprocess.run([*unshare, "true"], check=False).returncode != 0:
        raise SystemExit(
            "The tests need namespaces of their own. Run them as root, or allow user namespaces; on Ubuntu:\n"
            "    sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
        )
    # Ctrl-C reaches pytest too, which reports and ends. Whatever else ends this process ends the namespaces.
    signal.signal(signal.SIGINT, lambda *_: None)
    tied = ["setpriv", "--pdeathsig", "KILL"]
    sys.exit(subprocess.call([*tied, *unshare, "bash", SUITES / "runner/enter.sh", *command]))


try:
    main(sys.argv[1:])
except subprocess.CalledProcessError as failure:
    raise SystemExit(f"tests/run: `{' '.join(map(str, failure.cmd))}` ended with status {failure.returncode}") from None
