"""Container images, built by buildah from local files alone."""

import os
import shlex
import tempfile
from pathlib import Path

from deploy.shipped import run
from lab import manual, tools

# As docs/kubernetes.md names it.
REPOSITORY = "registry.example.com/kafgate"
KAFGATE = f"{REPOSITORY}:0.2.0"
SANDBOX = "localhost/pause:1"
CONTAINERD = f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{SANDBOX}"
cni.bin_dir = "/usr/lib/cni"
"""
# A release build takes minutes, and the other suites test the binary that this hands over.
CARGO_THAT_COPIES = '#!/bin/sh\ninstall -D "${0%/*}/kafgate" target/release/kafgate\n'


def load(guest, compiles):
    guest.write("/etc/containerd/config.toml", CONTAINERD)
    guest.run("systemd-run --unit=runtime containerd")
    with tempfile.TemporaryDirectory(dir=tools.SCRATCH) as folder:
        archives = build(Path(folder), compiles)
        guest.await_success("ctr version")
        for archive in archives:
            with archive.open("rb") as file:
                guest.run("ctr --namespace k8s.io images import -", stdin=file)


def process_1(guest, container):
    """Its id in the guest. `ctr` would tell it too, but takes seconds to start under emulation."""
    return guest.run(f"cat /run/containerd/io.containerd.runtime.v2.task/k8s.io/{container}/init.pid")


def build(folder, compiles):
    """Archives of the Dockerfile's image, and of the one that holds a pod's namespaces."""

    def buildah(*arguments):
        storage = ["--storage-driver=vfs", "--root", folder / "root", "--runroot", folder / "run"]
        return run("buildah", *storage, *arguments, cwd=tools.REPO).strip()

    def commit(files, name, *settings):
        container = buildah("from", "scratch")
        buildah("add", "--quiet", container, files, "/")
        buildah("config", *settings, container)
        buildah("commit", "--quiet", "--rm", container, name)

    path = "PATH=/rust/bin:/usr/bin:/bin"
    commit(tools.path("image-base") / "root.tar", "base", "--env", path, "--env", "CARGO_NET_OFFLINE=true")
    volumes = [f"--volume={volume}" for volume in (_toolchain() if compiles else [f"{copying_cargo()}:/rust/bin:ro"])]
    offline = ["--isolation=chroot", "--pull-never", "--from=localhost/base", *volumes]
    build, push = (shlex.split(line) for line in manual.commands(manual.block("docs/kubernetes.md", "docker build")))
    assert (build[:2], push) == (["docker", "build"], ["docker", "push", KAFGATE])
    buildah("build", *offline, *build[2:])

    run(
        "c++", "-static", "-x", "c++", "-o", folder / "pause", "-", input="#include <unistd.h>\nint main() { pause(); }"
    )
    commit(folder / "pause", SANDBOX, "--entrypoint", '["/pause"]')

    archives = {folder / "kafgate.tar": KAFGATE, folder / "sandbox.tar": SANDBOX}
    for archive, name in archives.items():
        buildah("push", name, f"docker-archive:{archive}:{name}")
    return list(archives)


def _toolchain():
    crates = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    return [f"{run('rustc', '--print', 'sysroot').strip()}:/rust:ro", f"{crates}:/root/.cargo"]


def copying_cargo():
    """A folder for PATH."""
    folder = tools.scratch("cargo")
    (folder / "kafgate").hardlink_to(tools.BINARY)
    (folder / "cargo").write_text(CARGO_THAT_COPIES)
    (folder / "cargo").chmod(0o755)
    return folder
