"""Greedy clients of real Kafka, beside an ordinary one."""

import pytest
from lab import INGRESS, eventually, greedy, numbered

MIB = 1 << 20


@pytest.fixture(scope="module")
def large_topic(kafka):
    return greedy.large_topic(kafka)


@pytest.mark.parametrize("kind", ["pipelines", "fetches"])
def test_an_ordinary_producer_goes_on_beside_greedy_clients(kafka, kafgate, client, ingress, large_topic, kind):
    proxy = kafgate("--bootstrap", kafka.seeds(), "--listen", ingress, wrapper=["prlimit", f"--as={256 * MIB}"])
    proxy.await_log("cluster is reachable")
    budget = proxy.await_log("memory budget")["bytes"]
    name, leader = large_topic
    requests = greedy.pipeline(400_000) if kind == "pipelines" else greedy.large_fetches(name)
    with greedy.Greedy((INGRESS, 30000 + leader), requests, 40):
        proxy.await_log("memory is short")
        topic = kafka.topic()
        client("librdkafka").produce(ingress, topic, 60)
        assert kafka.stored_values(topic) == numbered(60)
        assert greedy.socket_memory(proxy.pid) < budget
    eventually(lambda: greedy.socket_memory(proxy.pid) < MIB, "the kernel's memory to return")
