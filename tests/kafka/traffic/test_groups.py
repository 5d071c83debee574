"""The kinds of group that Kafka 4 has."""

import pytest
from lab import INGRESS, eventually, numbered, tools

pytestmark = pytest.mark.usefixtures("gate")


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
@pytest.mark.parametrize("library", ["java", "librdkafka"])
def test_two_members_share_a_topic_and_a_third_resumes_from_their_commits(kafka, client, ingress, library, protocol):
    topic, group, program = kafka.topic(), tools.unique("group"), client(library)
    properties = {"group.protocol": protocol} | ({"heartbeat.interval.ms": 300} if protocol == "classic" else {})
    members = [program.start_consuming(ingress, topic, properties, group=group) for _ in range(2)]

    def is_balanced():
        described = kafka.admin.describe_consumer_groups([group])[group]
        if described.exception():
            return None
        shares = [len(member.assignment.topic_partitions) for member in described.result().members]
        return shares == [3, 3] and described.result()

    assert eventually(is_balanced, "three partitions for each member").type.name.lower() == protocol
    program.produce(ingress, topic, 600)
    eventually(lambda: sum(member.progress() for member in members) >= 600, "all records to be read")
    first, second = (member.finish().values for member in members)
    assert (len(first), len(second), sorted(first + second)) == (300, 300, numbered(600))

    program.produce(ingress, topic, 60, prefix="later-")
    assert program.consume(ingress, topic, 60, properties, group=group).values == numbered(60, "later-")


def test_a_share_group_delivers_each_record_once(kafka, java, ingress):
    topic, group = kafka.topic(), tools.unique("share")
    kafka.configure_group(group, "share.auto.offset.reset", "earliest")
    java.produce(ingress, topic, 600)
    consumed = java.consume(ingress, topic, 600, group=group, share=True)
    assert (consumed.values, consumed.errors) == (numbered(600), {})

    # Had an acknowledgement gone astray, its records would come again.
    java.produce(ingress, topic, 60, prefix="later-")
    assert java.consume(ingress, topic, 60, group=group, share=True).values == numbered(60, "later-")


def test_describe_cluster_lists_the_endpoints_of_metadata(kafka, java, ingress):
    listed = java.tool("ClusterTool", "list-endpoints", "--bootstrap-server", ingress)
    rows = sorted(line.split()[:3] for line in listed.splitlines()[1:])
    assert rows == [[str(node), INGRESS, f"3000{node}"] for node in kafka.ids]
