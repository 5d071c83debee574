import pytest
from lab import INGRESS

from .names import resolving
from .readings import WITH_ADMIN
from .scripted import PORT


@pytest.fixture
def gate_of_scripted(kafgate):
    """A kafgate for up to a thousand scripted brokers, with `hosts` as its /etc/hosts and the suite's DNS server."""

    def start(seed, hosts=None):
        cluster = {
            "bootstrap": f"{seed}:{PORT}",
            "listen": f"{INGRESS}:9092",
            "broker_ports": "30000-30999",
            "discovery_interval": "1s",
        }
        return kafgate(config=WITH_ADMIN | {"threads": 2, "cluster": [cluster]}, wrapper=resolving(hosts or {}))

    return start
