"""Whether partitions are ready for use.

Each broker learns of a topic in its own time, and names itself the leader a moment before it serves. A client library
asks whichever broker it likes and remembers the answer, so these functions ask each broker on a socket of their own.
"""

import socket
from collections.abc import Mapping, Sequence
from typing import Any

from kafka.protocol.consumer import ListOffsetsRequest, ListOffsetsResponse
from kafka.protocol.metadata import FindCoordinatorRequest, FindCoordinatorResponse, MetadataRequest, MetadataResponse

from . import wire

Address = tuple[str, int]
# The leader of each partition, by topic.
Leaders = dict[str, dict[int, int]]

LATEST = -1
NOT_A_REPLICA = -1


def are_ready(brokers: Mapping[int, Address], topics: Sequence[str] | None) -> bool:
    """Whether all brokers name the same leaders for `topics`, or for all topics, and each of those leaders serves."""
    try:
        leaders, *others = (_known_to(address, topics) for address in brokers.values())
        return (
            all(other == leaders for other in others)
            and all(each and set(each.values()) <= set(brokers) for each in leaders.values())
            and all(_serves(node, address, leaders) for node, address in brokers.items())
        )
    except OSError:
        return False


def names_a_coordinator(broker: Address) -> bool:
    """Asking makes the cluster create its offsets topic."""
    try:
        return bool(_ask(broker, FindCoordinatorRequest(key="any"), FindCoordinatorResponse, 2).error_code == 0)
    except OSError:
        return False


def _known_to(broker: Address, topics: Sequence[str] | None) -> Leaders:
    """A topic that the broker does not know has no partitions."""
    named = None if topics is None else [MetadataRequest.MetadataRequestTopic(name=name) for name in topics]
    response = _ask(broker, MetadataRequest(topics=named, allow_auto_topic_creation=False), MetadataResponse, 7)
    return {topic.name: {p.partition_index: p.leader_id for p in topic.partitions} for topic in response.topics}


def _serves(node: int, broker: Address, leaders: Leaders) -> bool:
    """Only a partition's working leader tells its latest offset."""
    topic, partition = ListOffsetsRequest.ListOffsetsTopic, ListOffsetsRequest.ListOffsetsTopic.ListOffsetsPartition
    own = {name: [index for index, leader in each.items() if leader == node] for name, each in leaders.items()}
    topics = [
        topic(name=name, partitions=[partition(partition_index=index, timestamp=LATEST) for index in indexes])
        for name, indexes in own.items()
    ]
    response = _ask(broker, ListOffsetsRequest(replica_id=NOT_A_REPLICA, topics=topics), ListOffsetsResponse, 5)
    return all(each.error_code == 0 for answer in response.topics for each in answer.partitions)


def _ask(broker: Address, request: Any, response_type: Any, version: int) -> Any:
    """The versions used here are those that every Kafka from 2.8 to 4 speaks."""
    with socket.create_connection(broker, timeout=10) as connection, connection.makefile("rb") as answers:
        connection.sendall(wire.request(request.API_KEY, version, "lab", request.encode(version)))
        if not (frame := wire.read_frame(answers)):
            raise ConnectionError(f"{broker} closed the connection")
    return response_type.decode(frame, version, header=True, framed=True)
