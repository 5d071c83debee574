"""When a leader moves, the old one names the new one's address. No real address may reach a client."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from lab import INGRESS, Client, Java, eventually, numbered, tools

from .checks import assert_nothing_was_amiss
from .wiretap import FETCH, FIND_COORDINATOR, METADATA, PRODUCE, SHARE_ACKNOWLEDGE, SHARE_FETCH, Wiretap

# ShareAcknowledge can carry a hint too, but a broker that has finished stepping down sends none in it.
WITH_ADDRESSES = {PRODUCE, FETCH, SHARE_FETCH, METADATA, FIND_COORDINATOR}
FIRST_FETCH_WITH_HINTS = 16


@pytest.fixture
def tap(kafka, gate, cleanup):
    return cleanup(Wiretap([(INGRESS, port) for port in [9092, *(30000 + node for node in kafka.ids)]]))


def real_addresses(kafka):
    return [address.encode() for node in kafka.ids for address in (kafka.host(node), kafka.ip(node))]


def endpoints(kafka):
    return [INGRESS.encode() + (30000 + node).to_bytes(4) for node in kafka.ids]


def move_leaders(kafka, java, topic, partitions=None):
    """Returns once the old leaders have stepped down."""
    moved = eventually(lambda: java.move_leaders(kafka.inner, topic, partitions), "leaders to move")
    # The new leaders acknowledge these only when the old ones follow them.
    assert java.produce(kafka.inner, topic, topic.partitions, prefix=tools.unique("barrier") + "-").errors == {}
    return moved


def work_while_leaders_move(kafka, client, tap, bootstrap):
    """Makes a request of each API that can carry a hint arrive at a broker that has just lost its partitions."""
    topic, share_group = kafka.topic(), tools.unique("share")
    kafka.configure_group(share_group, "share.auto.offset.reset", "earliest")
    with Java(tap.zone) as java:
        producer = java.start_producing(bootstrap, topic, rate=300)
        consumer = java.start_consuming(bootstrap, topic)
        sharer = java.start_consuming(bootstrap, topic, group=share_group, share=True)
        for key in PRODUCE, FETCH, SHARE_FETCH, SHARE_ACKNOWLEDGE:
            for job in producer, consumer, sharer:
                job.await_more(120)
            with tap.holding(key):
                tap.await_held(endpoints=1)
                move_leaders(kafka, client("java", direct=True), topic)
        sharer.await_more(120)
        produced = producer.finish()
        stored = kafka.stored(topic)
        eventually(lambda: consumer.progress() >= len(stored), "the consumer to catch up")
        assert sorted(consumer.finish().records) == stored
    assert produced.errors == {}
    assert sorted(record.value for record in stored if record.value.isdigit()) == sorted(produced.acknowledged)


def test_hints_name_endpoints_and_no_byte_names_a_broker(kafka, client, gate, tap, ingress):
    work_while_leaders_move(kafka, client, tap, ingress)
    assert tap.keys_with(*real_addresses(kafka)) == set()
    assert tap.keys_with(*endpoints(kafka)) >= WITH_ADDRESSES
    assert_nothing_was_amiss(gate)


def test_without_kafgate_the_same_work_shows_real_addresses_in_the_hints(kafka, client, cleanup):
    tap = cleanup(Wiretap([(kafka.ip(node), 9092) for node in kafka.ids]))
    work_while_leaders_move(kafka, client, tap, kafka.address(1))
    assert tap.keys_with(*real_addresses(kafka)) >= WITH_ADDRESSES


@pytest.mark.parametrize("library", ["java", "librdkafka", "franz-go", "sarama", "kafka-python", "java-share"])
def test_a_client_reads_on_when_the_hint_after_large_records_is_blanked(kafka, client, gate, tap, ingress, library):
    topic, group, direct = kafka.topic(), tools.unique("group"), client("java", direct=True)
    share = library == "java-share"
    key = SHARE_FETCH if share else FETCH
    if share:
        kafka.configure_group(group, "share.auto.offset.reset", "earliest")
    direct.produce(kafka.inner, topic, 6, prefix="small-")

    def has_fetched_all_and_found_no_more():
        fetched = [each.frame for each in list(tap.responses) if each.key == key]
        seen = {value for frame in fetched for value in re.findall(rb"small-\d", frame)}
        return len(seen) == 6 and not any(b"small-" in frame for frame in fetched[-3:])

    with ThreadPoolExecutor() as threads, Client(library.removesuffix("-share"), tap.zone) as program:
        reading = threads.submit(program.consume, ingress, topic, 18, group=group, share=share)
        eventually(has_fetched_all_and_found_no_more, "the consumer to be idle")
        with tap.holding(key):
            tap.await_held(endpoints=3)
            # Each broker keeps one partition, with a large record in it, and loses the other.
            direct.produce(kafka.inner, topic, 6, prefix="large-", size=300_000)
            move_leaders(kafka, direct, topic, partitions=3)
        consumed = reading.result()

    assert consumed.values == kafka.stored_values(topic)
    assert set(numbered(6, "large-")) < set(consumed.values)
    assert tap.keys_with(*real_addresses(kafka)) == set()
    large = [each for each in tap.responses if each.key == key and len(each.frame) > 300_000]
    blanked = [each for each in large if each.frame.endswith(bytes(len(kafka.host(1))))]
    assert bool(blanked) == (share or large[0].version >= FIRST_FETCH_WITH_HINTS)
    assert_nothing_was_amiss(gate)
