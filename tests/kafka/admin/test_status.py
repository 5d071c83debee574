"""The session table, beside what real brokers and clients know."""

import json
import re

from lab import INGRESS, dropping, eventually, run_kafgate
from lab.wire import request

from .peers import ADMIN, session

NO_SUCH_API = 9999


def status(*filters):
    return json.loads(run_kafgate("status", "--json", *filters, check=True).stdout)


def test_the_connection_in_a_brokers_log_leads_to_the_client(kafka, kafgate, ingress, cleanup):
    gate = kafgate("--bootstrap", kafka.seeds(), "--listen", ingress, "--admin", ADMIN)
    cleanup(session("10.0.0.71", f"{INGRESS}:30002", "bystander"))
    culprit = cleanup(session("10.0.0.72", f"{INGRESS}:30002", "culprit"))
    [shown] = status("--client-id", "culprit")["sessions"]
    assert status("--upstream-port", shown["upstream_source"].split(":")[1])["sessions"][0]["id"] == shown["id"]
    name = f"{shown['upstream_peer']}-{shown['upstream_source']}-0-1"
    assert [each["id"] for each in status("--connection", name)["sessions"]] == [shown["id"]]

    broker = kafka.brokers[2]
    earlier = len(broker.output)
    culprit.sendall(request(NO_SUCH_API, client_id="culprit"))
    complaint = r"Closing socket for [\d.]+:\d+-([\d.]+:(\d+))-.*"
    logged = eventually(lambda: re.search(complaint, broker.output[earlier:]), "the broker's complaint")
    assert logged[1] == shown["upstream_source"]
    assert shown["client"] == "{}:{}".format(*culprit.getsockname())
    assert logged[0].startswith(f"Closing socket for {shown['upstream_peer']}-{shown['upstream_source']}-")
    culprit.close()
    assert gate.await_log("session closed", upstream_port=int(logged[2]))["client"] == shown["client"]


def test_a_closed_firewall_port_shows_as_an_endpoint_not_reached(kafka, kafgate, client, ingress, zone):
    kafgate("--bootstrap", kafka.seeds(), "--listen", ingress, "--admin", ADMIN)

    def missed():
        return [each["endpoint"] for each in status("--client", zone.address)["reach"] if not each["reached"]]

    with dropping(f"ip saddr {zone.address} tcp dport 30003"):
        properties = {"client.id": "billing", "socket.connection.setup.timeout.ms": 1000}
        job = client("librdkafka").start_producing(ingress, kafka.topic(3, 1), 20, properties)
        eventually(lambda: missed() == [f"{INGRESS}:30003"], "the producer to reach all else")
        row = status("--broker", "1")["sessions"][-1]
        assert (row["client_id"], row["software"].split()[0]) == ("billing", "confluent-kafka-python")
    eventually(lambda: missed() == [], "the producer to reach broker 3")
    assert job.finish().errors == {}
