"""Real Kafka, real clients and kafgate, in the private network that tests/run makes."""

from .clients import Client, Consumed, Produced
from .cluster import Cluster
from .guest import Guest
from .haproxy import HAProxy
from .java import Java
from .kubernetes import Kubernetes
from .network import INGRESS, INGRESS_V6, Zone, add_host, dropping, named, remove_host
from .pki import Ca
from .process import Process, await_port, eventually
from .properties import Listener
from .proxy import Kafgate, run_kafgate
from .records import Record, Topic, numbered

__all__ = [
    "INGRESS",
    "INGRESS_V6",
    "Ca",
    "Client",
    "Cluster",
    "Consumed",
    "Guest",
    "HAProxy",
    "Java",
    "Kafgate",
    "Kubernetes",
    "Listener",
    "Process",
    "Produced",
    "Record",
    "Topic",
    "Zone",
    "add_host",
    "await_port",
    "dropping",
    "eventually",
    "named",
    "numbered",
    "remove_host",
    "run_kafgate",
]
