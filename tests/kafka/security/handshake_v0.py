"""Writes records and reads them back with kafka-python 2.0, which logs in with SaslHandshake v0.

Debian's Python runs this, as it has the GSSAPI bindings ready built.
"""

import base64
import json
import sys
import time
from itertools import islice

from kafka import KafkaConsumer, KafkaProducer, TopicPartition


class UnsignedToken:
    def token(self):
        now = int(time.time())
        parts = [{"alg": "none"}, {"sub": "app", "iat": now, "exp": now + 600}]
        return "".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


def main(topic, count, settings):
    settings |= {"api_version": (2, 4, 0), "sasl_oauth_token_provider": UnsignedToken()}
    producer = KafkaProducer(acks="all", **settings)
    for delivery in [producer.send(topic, b"%d" % number, partition=number % 2) for number in range(count)]:
        delivery.get(60)
    consumer = KafkaConsumer(auto_offset_reset="earliest", consumer_timeout_ms=60_000, **settings)
    consumer.assign([TopicPartition(topic, partition) for partition in range(2)])
    for record in islice(consumer, count):
        print(record.value.decode())


main(sys.argv[1], int(sys.argv[2]), json.loads(sys.argv[3]))
