import pytest

from .provider import Provider


@pytest.fixture(scope="package")
def provider(client):
    with Provider() as cluster:
        # A broker's first group and first records stall it for longer than a login lasts.
        cluster.assert_round_trip(client("librdkafka", direct=True), cluster.seeds())
        yield cluster
