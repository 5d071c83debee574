"""The chart's examples, on a real node."""

import base64
import json
import socket
import ssl
from contextlib import contextmanager

import pytest
import yaml
from deploy.shipped import CHART, assert_proxies, tls_secret
from lab import Ca, Client, Kubernetes, eventually, manual, named, tools
from lab.guest import GUEST_PATIENCE

from .images import REPOSITORY, process_1

DOMAIN = "kafka.example.com"
# Each pod takes long to start under emulation, and meanwhile the others may get no CPU.
EMULATED = {"replicaCount": 1, "readinessProbe": {"timeoutSeconds": 60}, "livenessProbe": {"timeoutSeconds": 60}}


@pytest.fixture(scope="module")
def kubernetes(guest, image):
    with Kubernetes() as kubernetes:
        kubernetes.add_node(guest)
        yield kubernetes
        eventually(lambda: not kubernetes.kubectl("get", "pods", "--all-namespaces"), "pods to end", GUEST_PATIENCE)


@contextmanager
def release(kubernetes):
    """A namespace for the release `kafgate`."""
    kubernetes.enter_new_namespace(tools.unique("test"))
    try:
        yield
    finally:
        kubernetes.helm("uninstall", "kafgate")
        kubernetes.kubectl("delete", "pods", "--all", "--grace-period=1", "--wait=false")


def values_file(**values):
    file = tools.scratch("values") / "values.yaml"
    file.write_text(yaml.dump(EMULATED | values))
    return file


@pytest.fixture
def chart(kubernetes, kafka):
    """`chart(example, **values)` installs or upgrades the release, and returns its pod once no other is left."""

    def roll_out(example, cluster=None, **values):
        cluster = {"bootstrap": kafka.seeds().split(",")} | (cluster or {})
        file = values_file(cluster=cluster, image={"repository": REPOSITORY}, **values)
        files = ["--values", CHART / f"examples/{example}.yaml", "--values", file]
        kubernetes.helm("upgrade", "--install", "kafgate", CHART, *files)
        kubernetes.kubectl("rollout", "status", "deployment/kafgate", f"--timeout={GUEST_PATIENCE}s")

        def staying():
            pods = kubernetes.get("pods")["items"]
            return len(pods) == 1 and pods[0]

        return eventually(staying, "the old pod to end", GUEST_PATIENCE)

    with release(kubernetes):
        yield roll_out


@pytest.fixture
def names(guest, kafka, cleanup):
    """Clients' names for the node."""
    hosts = [DOMAIN, *(f"b-{label}.{DOMAIN}" for label in ["bootstrap", *kafka.ids])]
    cleanup(named(dict.fromkeys(hosts, guest.address)))


def name_of(pod):
    return pod["metadata"]["name"]


def container_of(pod):
    return pod["status"]["containerStatuses"][0]


def pid_of(guest, pod):
    return process_1(guest, container_of(pod)["containerID"].removeprefix("containerd://"))


def test_node_ports_lose_nothing_to_a_rolling_upgrade_or_a_killed_pod(
    guest, kubernetes, chart, names, workload, cleanup
):
    # Only the clients' own address is let in, so the Service must preserve it.
    values = {"cluster": {"allow": [f"{guest.zone.address}/32"]}, "drain": {"delaySeconds": 5}}
    old = chart("node-port", **values)
    work = workload(f"{DOMAIN}:30092")
    log = cleanup(kubernetes.start_kubectl("logs", "--follow", name_of(old)))
    log.await_output("listening", GUEST_PATIENCE)

    new = chart("node-port", **values, extraConfig="[limits]\nsessions = 500")
    assert name_of(new) != name_of(old)
    log.await_output('"sessions_cut":0')
    assert '"reason":"drained"' in log.output
    work.await_progress()

    guest.run(f"kill -KILL {pid_of(guest, new)}")

    def is_back():
        container = container_of(kubernetes.get(f"pod/{name_of(new)}"))
        return container["restartCount"] == 1 and container["ready"]

    eventually(is_back, "the kubelet to restart the pod", GUEST_PATIENCE)
    work.await_progress()
    work.verify()


def test_one_tls_port_takes_a_renewed_secret_with_no_restart(guest, kubernetes, chart, names, workload):
    ca = Ca()

    def renew():
        keys = tls_secret(ca, f"*.{DOMAIN}")
        kubernetes.apply(
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "kafgate-tls"}, "stringData": keys}
        )
        return ssl.PEM_cert_to_DER_cert(keys["tls.crt"])

    def shown():
        trust = ssl.create_default_context(cafile=ca.file)
        with socket.create_connection((guest.address, 30443)) as plain:
            with trust.wrap_socket(plain, server_hostname=f"b-bootstrap.{DOMAIN}") as secure:
                return secure.getpeercert(binary_form=True)

    first = renew()
    pod = chart(
        "tls-one-port",
        cluster={"port": 30443},
        service={"type": "NodePort"},
        upstreamTls={"enabled": False, "caSecretName": ""},
    )
    assert len(kubernetes.get("service/kafgate")["spec"]["ports"]) == 1
    work = workload(f"b-bootstrap.{DOMAIN}:30443", properties={"security.protocol": "SSL", "ssl.ca.location": ca.file})
    assert shown() == first

    second = renew()
    eventually(lambda: shown() == second, "the renewed certificate", GUEST_PATIENCE)
    work.await_progress()
    work.verify()
    assert container_of(kubernetes.get(f"pod/{name_of(pod)}"))["containerID"] == container_of(pod)["containerID"]


@pytest.fixture(scope="class")
def forward(guest, kubernetes, kafka):
    """The guide's commands on a laptop. To spare a second pod, the release gets more values than the guide's."""
    # The kind of volume by which EKS gives a pod its role.
    token = {"serviceAccountToken": {"path": "token", "audience": "sts.amazonaws.com"}}
    more = values_file(
        env=[{"name": "KAFGATE_NAME", "value": "named-by-variable"}],
        serviceAccount={"create": True},
        extraVolumes=[{"name": "identity", "projected": {"sources": [token]}}],
        extraVolumeMounts=[{"name": "identity", "mountPath": "/identity"}],
    )
    script = f'helm() {{ command helm "$@" --values {more}; }}\n' + manual.block("docs/kubernetes.md", "helm install")
    with named({"kafka-0.kafka.default.svc": kafka.ip(1)}), release(kubernetes):
        guest.refresh_names()
        with manual.start(script, tools.REPO, guest.zone, **kubernetes.variables) as forward:
            forward.await_output("127.0.0.1:30009", GUEST_PATIENCE)
            yield forward


class TestTheGuide:
    def test_a_laptop_gets_in(self, forward, guest, kafka, cleanup, tmp_path):
        manual.assert_prints(manual.block("docs/kubernetes.md", "$ kcat"), tmp_path, guest.zone)
        for library in ("librdkafka", "java"):
            assert_proxies(kafka, cleanup(Client(library, guest.zone)), "127.0.0.1:9092")
        assert forward.is_running()

    def test_the_pod_has_its_variables_volumes_and_account(self, forward, guest, kubernetes):
        (pod,) = kubernetes.get("pods")["items"]
        assert "named-by-variable" in kubernetes.kubectl("logs", name_of(pod))
        as_kafgate = "setpriv --reuid=65532 --regid=65532 --clear-groups"
        claims = guest.run(f"cd /proc/{pid_of(guest, pod)}/root; {as_kafgate} cat identity/token").split(".")[1]
        account = json.loads(base64.urlsafe_b64decode(claims + "=="))["sub"]
        assert account == f"system:serviceaccount:{pod['metadata']['namespace']}:kafgate"
