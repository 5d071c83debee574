"""The chart, on a real Kubernetes API server. It has no nodes, so no pod starts."""

import subprocess
import tomllib

import pytest
import yaml
from lab import Ca, Kubernetes, eventually, run_kafgate, tools

from .shipped import CHART, assert_proxies, run, tls_secret

# The real definition belongs to the Prometheus operator. This one takes any fields.
SERVICE_MONITORS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "servicemonitors.monitoring.coreos.com"},
    "spec": {
        "group": "monitoring.coreos.com",
        "scope": "Namespaced",
        "names": {"plural": "servicemonitors", "kind": "ServiceMonitor"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
        ],
    },
}


@pytest.fixture(scope="module")
def api():
    with Kubernetes() as api:
        api.apply(SERVICE_MONITORS)
        api.await_path("/apis/monitoring.coreos.com/v1")
        yield api


def install(api, namespace, *values):
    """Returns the config file, the Service and the pod as the API server has them."""
    api.enter_new_namespace(namespace)
    api.helm("install", "kafgate", CHART, "--set", "serviceMonitor.enabled=true", *values)
    template = api.get("deployment/kafgate")["spec"]["template"]
    api.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "replica"}, "spec": template["spec"]})
    return api.get("configmap/kafgate")["data"]["kafgate.toml"], api.get("service/kafgate"), api.get("pod/replica")


def mount_secret(folder, name):
    """The files of a TLS Secret, with a certificate for `name`."""
    folder.mkdir(parents=True)
    for file, text in tls_secret(Ca(), name).items():
        (folder / file).write_text(text)


@pytest.mark.parametrize("example", ["node-port", "load-balancer", "tls-one-port"])
def test_each_example_installs_and_serves_every_advertised_port(api, example, tmp_path):
    config, service, pod = install(api, example, "--values", CHART / f"examples/{example}.yaml")
    for mount in pod["spec"]["containers"][0]["volumeMounts"][1:]:
        mount_secret(tmp_path / mount["mountPath"].removeprefix("/etc/kafgate/"), "*.kafka.example.com")
    (tmp_path / "kafgate.toml").write_text(config)
    checked = run_kafgate("check", "--config", tmp_path / "kafgate.toml")
    assert checked.returncode == 0, checked.stdout + checked.stderr

    (cluster,) = tomllib.loads(config)["cluster"]
    first, last = map(int, cluster.get("broker_ports", "1-0").split("-"))
    expected = {int(cluster["advertise"].rpartition(":")[2]): "bootstrap"} | {n: n for n in range(first, last + 1)}
    outside = "nodePort" if example == "node-port" else "port"
    assert {port[outside]: port["targetPort"] for port in service["spec"]["ports"]} == expected
    assert service["spec"]["externalTrafficPolicy"] == "Local"
    # A load balancer's random node ports could otherwise be the ones that the next example asks for.
    api.helm("uninstall", "kafgate")


def test_kafgate_runs_on_the_rendered_config(api, kafka, kafgate, machine, client_beside, tmp_path):
    values = tmp_path / "values.yaml"
    values.write_text(yaml.dump({"cluster": {"bootstrap": kafka.seeds().split(","), "advertise": machine.address}}))
    config, _, pod = install(api, "defaults", "--values", values, "--set", f"audit.path={tmp_path}/audit.jsonl")
    kafgate(config=config, zone=machine).await_log("cluster is reachable")
    assert_proxies(kafka, client_beside, f"{machine.address}:9092")
    eventually(lambda: '"event":"admitted"' in (tmp_path / "audit.jsonl").read_text(), "the audit trail")
    container = pod["spec"]["containers"][0]
    for probe in ("readinessProbe", "livenessProbe"):
        run("curl", "--fail", f"http://{machine.address}:9180{container[probe]['httpGet']['path']}")
    drain = tomllib.loads(config)["drain"]
    assert pod["spec"]["terminationGracePeriodSeconds"] > sum(int(time.rstrip("s")) for time in drain.values())


def test_the_msk_example_gives_the_pods_a_role(api):
    config, _, pod = install(api, "msk", "--values", CHART / "examples/msk-iam.yaml")
    account = api.get(f"serviceaccount/{pod['spec']['serviceAccountName']}")
    assert "eks.amazonaws.com/role-arn" in account["metadata"]["annotations"]
    assert pod["spec"]["containers"][0]["env"] == [{"name": "AWS_REGION", "value": "eu-west-1"}]
    (cluster,) = tomllib.loads(config)["cluster"]
    (documented,) = tomllib.loads((tools.REPO / "config/msk-iam.toml").read_text())["cluster"]
    assert cluster["upstream"] == documented["upstream"]


def test_an_account_that_exists_is_used_and_not_made(api):
    values = ["--values", CHART / "examples/port-forward.yaml", "--set", "serviceAccount.name=ours"]
    _, _, pod = install(api, "account", *values)
    assert pod["spec"]["serviceAccountName"] == "ours"
    assert api.get("serviceaccounts")["items"] == []


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([], "set cluster.advertise"),
        (["--values", CHART / "examples/msk-iam.yaml", "--set", "serviceAccount.create=false"], "create: true"),
    ],
)
def test_a_missing_setting_is_named(values, words):
    refused = subprocess.run(["helm", "template", CHART, *values], capture_output=True, text=True)
    assert refused.returncode != 0 and words in refused.stderr
