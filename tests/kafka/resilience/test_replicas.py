"""Two replicas that share nothing but their config, behind a balancer that knows nothing of Kafka."""

from lab import INGRESS, HAProxy
from lab.network import connections

from .workload import Workload

REPLICAS = ["10.0.0.21", "10.0.0.22"]
# A server without a port is dialled at the port that the client chose.
BALANCER = f"""
listen kafka
    bind {INGRESS}:9092,{INGRESS}:30000-30009
    balance roundrobin
    option redispatch 1
    default-server check port 9092 inter 200ms fall 1 rise 1
    server first {REPLICAS[0]}
    server second {REPLICAS[1]}
"""


def test_either_replica_may_die(kafka, kafgate, zone, ingress, cleanup):
    def start(address):
        flags = ["--listen", f"{address}:9092", "--advertise", INGRESS, "--broker-ports", "30000-30009"]
        return kafgate("--bootstrap", kafka.seeds(), *flags)

    first, second = map(start, REPLICAS)
    balancer = cleanup(HAProxy(BALANCER))
    work = cleanup(Workload(kafka, zone, ingress))
    for replica in REPLICAS:
        assert any(each.local.startswith(f"{replica}:3000") for each in connections())

    first.kill()
    work.await_progress()
    # The newcomer has seen no client ask for Metadata, and gets all the cached endpoints at once.
    start(REPLICAS[0])
    balancer.await_output("Server kafka/first is UP")
    second.kill()
    work.await_progress()
    work.verify()
