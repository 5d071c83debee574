from lab import numbered


def assert_round_trip(cluster, client, bootstrap, count=600, properties=None, **options):
    """Every record is acknowledged, stored once and read once in a group, over all six partitions."""
    topic = cluster.topic()
    produced = client.produce(bootstrap, topic, count, properties, **options)
    assert (sorted(produced.acknowledged), produced.errors) == (numbered(count), {})
    assert produced.connections >= 3 or client.library not in ("java", "librdkafka")
    stored = cluster.stored(topic)
    assert sorted(record.value for record in stored) == numbered(count)
    assert {record.partition for record in stored} == set(range(6))
    consumed = client.consume(bootstrap, topic, count)
    assert (sorted(consumed.records), consumed.errors) == (stored, {})


def assert_nothing_was_amiss(gate):
    assert [line for line in gate.log() if line["level"].lower() in ("warn", "error")] == []
