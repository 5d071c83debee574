"""SIGUSR2 takes a running kafgate of the first release to the present binary, and that one to itself."""

import shutil
from contextlib import suppress

import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from lab import INGRESS, Cluster, Listener, eventually, tools
from resilience.ledger import violations

from .readings import WITH_ADMIN, clusters

PLAIN_MODULE = "org.apache.kafka.common.security.plain.PlainLoginModule required"
SASL = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN"}
# The properties of Java and of librdkafka, for each of the brokers' listeners.
LOGINS = {
    "PLAIN": ({}, {}),
    "SASL": (
        SASL | {"sasl.jaas.config": f'{PLAIN_MODULE} username="app" password="secret";'},
        SASL | {"sasl.username": "app", "sasl.password": "secret"},
    ),
}
# The same brokers again, on two ports, so that 1 and 3 want the same one. No client uses it after an upgrade, so
# without a login of its own the new process can know only what it was handed.
NARROW = {"name": "narrow", "listen": "10.0.0.6:9092", "broker_ports": "30000-30001"}
CONTESTED = "10.0.0.6:30001"


@pytest.fixture(scope="module")
def cluster():
    properties = {
        "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl.plain.sasl.jaas.config": f'{PLAIN_MODULE} user_app="secret";',
    }
    with Cluster(listeners=[Listener("SASL", 9093, "SASL_PLAINTEXT")], properties=properties) as cluster:
        yield cluster


@pytest.fixture
def first_release(kafgate, monkeypatch):
    """Starts the first release's binary. Its `upgrade` installs the present one."""

    def start(config):
        binary = tools.scratch("release") / "kafgate"
        shutil.copy(tools.path("first-release") / "kafgate", binary)
        with monkeypatch.context() as patch:
            patch.setattr(tools, "BINARY", binary)
            return kafgate(config=config)

    return start


def layout():
    """For each cluster, its id and each broker's address, endpoint and whether it is absent."""

    def routes(cluster):
        return {each["id"]: (each["real"], each["endpoint"], each["state"] == "absent") for each in cluster["brokers"]}

    return {cluster["name"]: (cluster["cluster_id"], routes(cluster)) for cluster in clusters()}


def await_layout(expected, bootstraps, login):
    """Has maps pass through, which is how a kafgate without a login learns them."""

    def is_learned():
        for bootstrap in bootstraps:
            client = AdminClient({"bootstrap.servers": bootstrap, "log_level": 0, **login})
            with suppress(KafkaException):
                client.list_topics(timeout=5)
        return layout() == expected

    with suppress(TimeoutError):
        eventually(is_learned, "the routes")
    assert layout() == expected


@pytest.mark.timeout(900)
@pytest.mark.parametrize("listener", LOGINS)
def test_routes_and_records_survive_an_upgrade_from_the_first_release_and_another(
    cluster, first_release, client, ingress, listener
):
    cluster.start(*(set(cluster.ids) - cluster.brokers.keys()))
    java_login, librdkafka_login = LOGINS[listener]
    seeds = {"bootstrap": cluster.seeds(listener), "discovery_interval": "1s"}
    proxy = first_release(WITH_ADMIN | {"cluster": [seeds | {"name": "main", "listen": ingress}, seeds | NARROW]})

    def expected(absent):
        def routes(*endpoints):
            nodes = zip(cluster.ids, endpoints, strict=True)
            return {node: (cluster.address(node, listener), endpoint, node == absent) for node, endpoint in nodes}

        return {
            "main": (cluster.cluster_id, routes(*(f"{INGRESS}:3000{node}" for node in cluster.ids))),
            "narrow": (cluster.cluster_id, routes(CONTESTED, "10.0.0.6:30000", None)),
        }

    bootstraps = [ingress, NARROW["listen"]]
    await_layout(expected(absent=None), bootstraps, librdkafka_login)
    topic = cluster.topic(config={"min.insync.replicas": "2"})
    idempotent = {"enable.idempotence": True}
    producers = [
        client(library).start_producing(ingress, topic, 100, idempotent | login, prefix=f"{library}-")
        for library, login in [("java", java_login), ("librdkafka", librdkafka_login)]
    ]
    consumer = client("java").start_consuming(ingress, topic, java_login)

    def await_progress():
        for job in [*producers, consumer]:
            job.await_more(100)

    await_progress()
    cluster.stop(1)
    await_layout(expected(absent=1), bootstraps, librdkafka_login)
    await_progress()

    before, mark = layout(), proxy.mark()
    for _ in range(2):
        proxy.upgrade()
        # Until the old process has ended, clients may make progress through it.
        proxy.await_replaced()
        assert layout() == before
        await_progress()
        assert layout() == before
    assert proxy.log("session closed", mark, reason="borrowed") == []

    cluster.start(1)
    await_layout(expected(absent=None), bootstraps, librdkafka_login)
    await_progress()
    produced = [job.finish() for job in producers]
    stored = cluster.stored(topic)
    ends = {record.partition: record.offset for record in stored}
    eventually(lambda: consumer.positions() == ends, "the consumer to read to the end")
    assert violations(produced, stored, consumer.finish().records) == {}
    assert [each.failed for each in produced] == [[], []]
