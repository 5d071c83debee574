"""HAProxy in TCP mode."""

from . import tools
from .process import Process

PREAMBLE = """\
global
    nbthread 1
    maxconn 400
defaults
    mode tcp
    timeout connect 5s
    timeout client 10m
    timeout server 10m
"""
# Ports are bound in the order of the file, so this socket shows that all are, with no probe through them.
LAST_SECTION = "frontend ready\n    bind unix@{}\n"


class HAProxy(Process):
    """Runs the given `listen`, `frontend` and `backend` sections."""

    def __init__(self, sections: str) -> None:
        folder = tools.scratch("haproxy")
        file, ready = folder / "haproxy.cfg", folder / "ready"
        file.write_text(f"{PREAMBLE}{sections}\n{LAST_SECTION.format(ready)}")
        super().__init__("haproxy", ["haproxy", "-db", "-f", file])
        self.await_while_running(ready.exists, "its ports")
