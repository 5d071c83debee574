"""Each library on each Kafka, from a zone that reaches only the ingress, given one seed."""

import json

import pytest
from lab import INGRESS, Kafgate, numbered, tools
from lab.clients import LIBRARIES

from .checks import assert_nothing_was_amiss, assert_round_trip

BOOTSTRAP = f"{INGRESS}:9092"


@pytest.fixture(params=["4.4.0", "3.9.2", "2.8.2"])
def cluster(request, kafka_of):
    return kafka_of(request.param)


@pytest.fixture(autouse=True)
def gate(cluster):
    with Kafgate("--bootstrap", cluster.address(1), "--listen", BOOTSTRAP) as gate:
        yield gate
        assert_nothing_was_amiss(gate)


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_record_is_stored_once_and_read_once(cluster, client, library):
    assert_round_trip(cluster, client(library), BOOTSTRAP)


def test_committed_transactions_are_read_and_aborted_ones_are_not(cluster, java):
    topic = cluster.topic()
    produced = java.produce(BOOTSTRAP, topic, 300, {"transactional.id": topic}, transaction=60, abort_every=2)
    assert (len(produced.acknowledged), len(produced.aborted), produced.errors) == (180, 120, {})

    consumed = java.consume(BOOTSTRAP, topic, 180, {"isolation.level": "read_committed"})
    assert consumed.values == sorted(produced.acknowledged) == cluster.stored_values(topic)
    assert cluster.stored_values(topic, "read_uncommitted") == numbered(300)


def test_the_admin_tools_reach_every_broker(cluster, java):
    def tool(name, *arguments):
        return java.tool(name, "--bootstrap-server", BOOTSTRAP, *arguments)

    created = tools.unique("created")
    tool("TopicCommand", "--create", "--topic", created, "--partitions", "3", "--replication-factor", "3")
    cluster.await_leaders([created])
    topic, group = cluster.topic(), tools.unique("group")
    java.produce(BOOTSTRAP, topic, 60)
    java.consume(BOOTSTRAP, topic, 60, group=group)

    assert "PartitionCount: 3" in tool("TopicCommand", "--describe", "--topic", created)
    assert tool("GetOffsetShell", "--topic", topic).split() == [f"{topic}:{partition}:10" for partition in range(6)]
    described = tool("consumer.group.ConsumerGroupCommand", "--describe", "--group", group)
    offsets_and_lags = [line.split()[3:6] for line in described.splitlines() if topic in line.split()]
    assert offsets_and_lags == [["10", "10", "0"]] * 6
    log_dirs = json.loads(tool("LogDirsCommand", "--describe", "--topic-list", topic).splitlines()[-1])
    assert sorted(broker["broker"] for broker in log_dirs["brokers"]) == cluster.ids
    versions = tool("BrokerApiVersionsCommand")
    assert all(f"{INGRESS}:3000{node} (id: {node} " in versions for node in cluster.ids)
    assert "ERROR" not in versions
    assert cluster.cluster_id in java.tool("ClusterTool", "cluster-id", "--bootstrap-server", BOOTSTRAP)

    tool("TopicCommand", "--delete", "--topic", created)
