"""Who gets in, with a real load balancer and a real admin client."""

import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from lab import INGRESS, HAProxy

from .border import DOMAIN, SNI_BOOTSTRAP, await_words, tls

BALANCER, BEHIND = "10.0.0.71", "10.0.0.72"


@pytest.mark.parametrize("header", ["send-proxy", "send-proxy-v2"])
def test_haproxy_passes_on_the_clients_address_and_443_stands_for_another_port(
    border, kafgate, cleanup, zone, java, header
):
    settings = {"listen": f"{BEHIND}:9443", "advertise": f"kafka-{{id}}.{DOMAIN}:443", "tls": border.serving()}
    gate = kafgate(config=border.gate("PLAIN", allow=[zone.address], proxy_protocol_from=[BALANCER], **settings))
    server = f"server kafgate {BEHIND}:9443 source {BALANCER} {header}"
    cleanup(HAProxy(f"listen ingress\n    bind {INGRESS}:443\n    {server}\n"))
    border.assert_round_trip(java, SNI_BOOTSTRAP, tls("java", border.outer_ca))
    await_words(gate, "session closed", zone.address)


def test_a_denied_deletion_leaves_the_topic(border, kafgate, ingress, cleanup):
    kafgate(config=border.gate("PLAIN", deny_apis=["DeleteTopics"]))
    topic = border.topic(1, 1)
    # Left open, it would go on dialling the kafgate of later tests.
    admin = cleanup(AdminClient({"bootstrap.servers": ingress, "log_level": 0}))
    assert topic in admin.list_topics(timeout=60).topics
    with pytest.raises(KafkaException, match="not supported by broker"):
        admin.delete_topics([topic], request_timeout=5)[topic].result()
    assert topic in border.admin.list_topics(timeout=60).topics
