"""The alert rules and the dashboard, on a real Prometheus."""

import json
import re
from urllib.parse import urlencode
from urllib.request import urlopen

import confluent_kafka
import yaml
from lab import Ca, Process, eventually

from .shipped import DEPLOY, run

PROMETHEUS = "127.0.0.1:9090"
RULES = yaml.safe_load((DEPLOY / "prometheus/alerts.yaml").read_text())["groups"][0]["rules"]


def query(expression):
    with urlopen(f"http://{PROMETHEUS}/api/v1/query?{urlencode({'query': expression})}") as response:
        return [each for each in json.load(response)["data"]["result"] if each["value"][1] != "NaN"]


def test_each_alert_has_a_passing_test_and_a_remedy():
    run("promtool", "test", "rules", DEPLOY / "prometheus/alerts-test.yaml")
    for file in DEPLOY / "prometheus/alerts-test.yaml", DEPLOY.parent / "docs/monitoring.md":
        assert [rule["alert"] for rule in RULES if rule["alert"] not in file.read_text()] == [], file


def test_every_query_has_data_and_the_bytes_are_the_clients(kafka, kafgate, zone, ingress, cleanup, tmp_path):
    ca = Ca()
    tls = {"cert": ca.issue("localhost"), "client_ca": ca.file, "crl": ca.empty_crl()}
    plain = {"name": "plain", "bootstrap": kafka.seeds(), "listen": ingress}
    secured = plain | {"name": "secured", "listen": "127.0.0.1:9443", "advertise": "localhost", "tls": tls}
    secured |= {"unlisted_clients": "deny", "client": [{"name": "local", "from": "127.0.0.0/8", "sessions": 10}]}
    kafgate(config={"admin": {"listen": "127.0.0.1:9180"}, "cluster": [plain, secured]})
    job = {"job_name": "kafgate", "scrape_interval": "250ms", "static_configs": [{"targets": ["127.0.0.1:9180"]}]}
    (tmp_path / "prometheus.yaml").write_text(yaml.dump({"scrape_configs": [job]}))
    command = ["prometheus", "--config.file=prometheus.yaml", "--storage.tsdb.path=data"]
    prometheus = cleanup(Process("prometheus", [*command, f"--web.listen-address={PROMETHEUS}"], cwd=tmp_path))
    prometheus.await_output("Server is ready")

    topic, statistics = kafka.topic(), {}
    settings = {"statistics.interval.ms": 100, "stats_cb": lambda text: statistics.update(json.loads(text))}
    with zone.entered():
        producer = cleanup(confluent_kafka.Producer({"bootstrap.servers": ingress, **settings}))

    def has_data_under_load(expression):
        for partition in range(6):
            producer.produce(topic, bytes(200_000), partition=partition)
        assert producer.flush(60) == 0
        return query(expression)

    panels = json.loads((DEPLOY / "grafana/kafgate.json").read_text())["panels"]
    expressions = [target["expr"] for panel in panels for target in panel["targets"]]
    expressions += [name for rule in RULES for name in re.findall(r"kafgate_\w+", rule["expr"])]
    for expression in expressions:
        filled = re.sub(r"\$(instance|cluster)", ".+", expression.replace("$__rate_interval", "1m"))
        eventually(lambda filled=filled: has_data_under_load(filled), f"data for {filled}")

    def counts_agree():
        producer.poll(0.1)
        brokers = [broker for broker in statistics["brokers"].values() if broker["nodeid"] >= 0]
        ways = {"to_broker": "txbytes", "to_client": "rxbytes"}
        theirs = {(str(broker["nodeid"]), way): broker[count] for broker in brokers for way, count in ways.items()}
        series = query('kafgate_bytes_total{cluster="plain", broker=~"[0-9]+"}')
        ours = {(each["metric"]["broker"], each["metric"]["direction"]): int(each["value"][1]) for each in series}
        return ours == theirs and ours["1", "to_broker"] > 1_000_000

    eventually(counts_agree, "kafgate's byte counts to equal librdkafka's")
