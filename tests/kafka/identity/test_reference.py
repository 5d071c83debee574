"""The examples of docs/clients.md, on the guide's cluster."""

import shutil
import tomllib

import pytest
import tomli_w
from lab import Client, eventually, manual, named

from . import guide
from .teams import BILLING, BOOTSTRAP, SENSORS, failure_to_write

pytestmark = pytest.mark.parametrize("version", ["4.4.0"])


def test_the_entries_decide_and_the_commands_check_and_disconnect(brokers, folder, clients, zone, cleanup, tmp_path):
    (first,) = tomllib.loads(manual.block("docs/clients.md", 'name = "leaked"'))["cluster"]
    second = tomllib.loads(manual.block("docs/clients.md", 'name = "sensors"'))["cluster"]
    config = tomllib.loads(guide.CONFIG.read_text())
    config["cluster"][0] |= {
        "unlisted_clients": first["unlisted_clients"],
        "client": first["client"] + second["client"],
    }
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "kafgate.toml").write_text(tomli_w.dumps(config))
    gate = cleanup(manual.serve("kafgate run --config kafgate.toml", tmp_path))

    # This entry has no `source`, which the guide's ACL asks for.
    topic = brokers.topic_of(SENSORS)
    sensor = clients.of(SENSORS, "librdkafka"), topic, clients.properties(SENSORS, "librdkafka")
    decisions = eventually(lambda: failure_to_write(*sensor) and brokers.decisions(topic), "the brokers' decision")
    assert {principal for principal, *_ in decisions} == {SENSORS.principal}

    billing, properties = cleanup(Client("librdkafka", zone, folder=folder)), clients.properties(BILLING, "librdkafka")
    billing.start_producing(BOOTSTRAP, brokers.topic_of(BILLING), properties=properties).await_more(1)
    check, disconnect = manual.commands(manual.block("docs/clients.md", "kafgate disconnect"))
    assert "billing: it needs from 10.20.0.0/16" in manual.run(check, tmp_path, status=1)
    manual.run(disconnect, tmp_path)
    gate.await_output("disconnected")


def test_the_acl_for_tokens_is_the_one_that_the_guide_grants(brokers, folder, operator):
    def acls():
        return operator.tool("AclCommand", "--bootstrap-server", brokers.inner, "--list", "--principal", "User:kafgate")

    before = acls()
    with named({"k1": brokers.ip(1)}):
        guide.run(manual.block("docs/clients.md", "kafka-acls.sh"), folder, operator)
    assert "CREATE_TOKENS" in before and acls() == before
