"""Greedy clients of real Kafka, beside an ordinary one."""

from lab import INGRESS, eventually, greedy, numbered

MIB = 1 << 20


def test_an_ordinary_producer_goes_on_beside_stalled_readers(kafka, kafgate, client, ingress):
    proxy = kafgate("--bootstrap", kafka.seeds(), "--listen", ingress, wrapper=["prlimit", f"--as={256 * MIB}"])
    proxy.await_log("cluster is reachable")
    budget = proxy.await_log("memory budget")["bytes"]
    name, leader = greedy.large_topic(kafka)
    with greedy.Greedy((INGRESS, 30000 + leader), greedy.large_fetches(name), 40):
        proxy.await_log("memory is short")
        topic = kafka.topic()
        client("librdkafka").produce(ingress, topic, 60)
        assert kafka.stored_values(topic) == numbered(60)
        assert greedy.socket_memory(proxy.pid) < budget
    eventually(lambda: greedy.socket_memory(proxy.pid) < MIB, "the kernel's memory to return")
