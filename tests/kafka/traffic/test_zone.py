"""The premise of every other test: without kafgate, a client in the zone gets nowhere."""

import socket

import pytest
from lab import HAProxy


def test_the_zone_has_no_route_to_a_broker(kafka, zone):
    socket.create_connection((kafka.host(1), 9092)).close()
    with zone.entered(), pytest.raises(OSError, match="unreachable"):
        socket.create_connection((kafka.host(1), 9092))


def test_a_plain_tcp_relay_is_not_enough(kafka, client, ingress):
    topic = kafka.topic()
    with HAProxy(f"listen relay\n bind {ingress}\n server one {kafka.ip(1)}:9092"):
        produced = client("librdkafka").produce(ingress, topic, 60, timeout=2)
    assert produced.errors["_MSG_TIMED_OUT"] == 60
    assert kafka.stored(topic) == []
