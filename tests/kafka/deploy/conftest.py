import pytest
from lab import Client, Zone


@pytest.fixture
def machine(cleanup):
    """A network of its own for a kafgate on the wildcard address, whose ports the brokers have here."""
    return cleanup(Zone(reaches_brokers=True))


@pytest.fixture
def client_beside(machine, cleanup):
    return cleanup(Client("librdkafka", machine))
