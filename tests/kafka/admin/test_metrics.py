"""/metrics, under real traffic."""

import re
import subprocess

from lab import eventually

from .peers import ADMIN, get


def total(text, name, label=""):
    return sum(float(value) for value in re.findall(rf"^kafgate_{name}\{{.*{label}.*\}} (\S+)$", text, re.MULTILINE))


def test_metrics_pass_promtool_and_count_what_a_client_sent(kafka, kafgate, client, ingress):
    kafgate("--bootstrap", kafka.seeds(), "--listen", ingress, "--admin", ADMIN)
    records, size = 600, 10_000
    assert client("librdkafka").produce(ingress, kafka.topic(3, 1), records, size=size).errors == {}
    eventually(lambda: total(get("/metrics"), "sessions") == 0, "the producer's sessions to end")

    text = get("/metrics")
    checked = subprocess.run(["promtool", "check", "metrics"], input=text, text=True, capture_output=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
    # The rest is record headers and requests.
    assert 1 < total(text, "bytes_total", "to_broker") / (records * size) < 1.03
    for broker in kafka.ids:
        produces = f'api="Produce",broker="{broker}"'
        assert total(text, "requests_total", produces) == total(text, "request_duration_seconds_count", produces) > 0
    assert total(text, "broker_up") == 3
