"""A real Kubernetes: its control plane in the lab's own network, and at will a guest as its one node."""

import json
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from . import tools
from .guest import GUEST_PATIENCE, Guest
from .process import Closing, Process, eventually

_HOST = "10.0.0.1"
_API = f"https://{_HOST}:6443"
_PODS = "10.244.0.0/24"
_ACCESS = {
    "apiVersion": "v1",
    "kind": "Config",
    "clusters": [{"name": "lab", "cluster": {"server": _API, "insecure-skip-tls-verify": True}}],
    "users": [{"name": "lab", "user": {"token": "test"}}],
    "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
    "current-context": "lab",
}
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "clusterDNS": [Guest.gateway],
    # How soon a changed Secret reaches a pod.
    "syncFrequency": "5s",
    "localStorageCapacityIsolation": False,
}
_NETWORK = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "type": "bridge",
    "isDefaultGateway": True,
    "ipMasq": True,
    "ipam": {"type": "host-local", "subnet": _PODS},
}


class Kubernetes(Closing):
    """`kubectl` and `helm` work in the namespace that was entered last. Until `add_node`, no controller runs."""

    def __init__(self) -> None:
        self._folder = folder = tools.scratch("kubernetes")
        self._access = folder / "kubeconfig"
        self._access.write_text(json.dumps(_ACCESS))
        self.variables = {"KUBECONFIG": str(self._access), "KUBECACHEDIR": str(folder / "cache")}
        (folder / "tokens").write_text("test,admin,1,system:masters\n")
        self._run("openssl", "genrsa", "-out", folder / "key")
        server = {
            "etcd-servers": "http://127.0.0.1:2379",
            "cert-dir": folder,
            "token-auth-file": folder / "tokens",
            "advertise-address": _HOST,
            "service-cluster-ip-range": "10.96.0.0/24",
            "service-account-issuer": _API,
            "service-account-key-file": folder / "key",
            "service-account-signing-key-file": folder / "key",
            "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
            "kubelet-preferred-address-types": "InternalIP",
        }
        with ExitStack() as self._stack:
            self._start("etcd", {"data-dir": folder / "etcd"})
            api = self._start("kube-apiserver", server)
            api.await_while_running(lambda: self._answers("/readyz"), "the API server")
            self._stack = self._stack.pop_all()

    def add_node(self, guest: Guest) -> None:
        """The guest's containerd must have the sandbox image, since nothing can be pulled."""
        own = {"kubeconfig": self._access, "leader-elect": "false", "secure-port": 0}
        self._start("kube-scheduler", own)
        # Without the node controller, a late heartbeat from a slow guest evicts nothing.
        self._start(
            "kube-controller-manager", own | {"controllers": "deployment,replicaset,endpointslice,garbagecollector"}
        )
        guest.copy(self._access, "/etc/kubernetes/kubeconfig")
        guest.write("/etc/kubernetes/kubelet.json", json.dumps(_KUBELET))
        guest.write("/etc/cni/net.d/pods.conf", json.dumps(_NETWORK))
        guest.run("modprobe --all br_netfilter nf_conntrack; sysctl net.ipv4.ip_forward=1")
        for program, flags in {
            "kubelet": f"--config=/etc/kubernetes/kubelet.json --node-ip={guest.address} --housekeeping-interval=1m",
            "kube-proxy": f"--cluster-cidr={_PODS}",
        }.items():
            guest.copy(Path(shutil.which(program) or program), f"/usr/bin/{program}", 0o755)
            guest.run(f"systemd-run --unit={program} {program} --kubeconfig=/etc/kubernetes/kubeconfig {flags}")
            self._stack.callback(guest.run, f"systemctl stop {program}")
        self.await_path("/api/v1/nodes/guest")
        self.kubectl("wait", "node/guest", "--for=condition=Ready", f"--timeout={GUEST_PATIENCE}s")

    def enter_new_namespace(self, name: str) -> None:
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
        self.kubectl("config", "set-context", "--current", "--namespace", name)

    def helm(self, *arguments: str | Path) -> str:
        return self._run("helm", "--kubeconfig", self._access, *arguments)

    def kubectl(self, *arguments: str | Path, stdin: str = "") -> str:
        return self._run(*self._kubectl(*arguments), stdin=stdin)

    def start_kubectl(self, *arguments: str) -> Process:
        return Process("kubectl", self._kubectl(*arguments))

    def apply(self, resource: Mapping[str, object]) -> None:
        self.kubectl("apply", "--validate=false", "--filename=-", stdin=json.dumps(resource))

    def get(self, what: str) -> Any:
        return json.loads(self.kubectl("get", what, "--output=json"))

    def await_path(self, path: str) -> None:
        eventually(lambda: self._answers(path), f"the API server to have {path}", GUEST_PATIENCE)

    def close(self) -> None:
        self._stack.close()

    def _answers(self, path: str) -> bool:
        curl = ["curl", "--fail", "--insecure", "--header", "Authorization: Bearer test", _API + path]
        return subprocess.run(curl, capture_output=True).returncode == 0

    def _kubectl(self, *arguments: str | Path) -> list[str | Path]:
        return ["kubectl", "--kubeconfig", self._access, "--cache-dir", self._folder / "cache", *arguments]

    def _start(self, program: str, flags: Mapping[str, object]) -> Process:
        command = [program, *(f"--{key}={value}" for key, value in flags.items())]
        return self._stack.enter_context(Process(program, command))

    def _run(self, *command: str | Path, stdin: str = "") -> str:
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=self._folder)
        if done.returncode != 0:
            raise ChildProcessError(f"{command}: {done.stdout}{done.stderr}")
        return done.stdout
