"""Names resolve as they do for any program on the machine, and a DNS server that dies is named as the cause."""

from contextlib import contextmanager

import pytest
from lab import INGRESS, dropping, eventually

from . import names
from .names import SEARCH_DOMAIN, Dns
from .readings import MOST_THREADS, ThreadCount, await_all_up, readiness, seconds_for
from .scripted import Brokers, ip_of, reached


@pytest.fixture
def gate(gate_of_scripted, cleanup):
    def start(advertised, seed, hosts=None):
        cleanup(Brokers(advertised))
        proxy = gate_of_scripted(seed, hosts)
        await_all_up(len(advertised))
        return proxy

    return start


@pytest.fixture
def named_in_dns(cleanup):
    def serve(count):
        advertised = {node: f"broker{node}.kafka.test" for node in range(1, count + 1)}
        return advertised, cleanup(Dns({name: ip_of(node) for node, name in advertised.items()}))

    return serve


def silent(_):
    return dropping(f"ip daddr {names.ADDRESS} udp dport 53")


@contextmanager
def without_records(dns):
    records, dns.records = dns.records, {}
    yield
    dns.records = records


@contextmanager
def stopped(dns):
    dns.close()
    yield
    dns.start()


def is_unready_for_dns():
    """While a look-up has yet to time out, kafgate may be unready and not know why."""
    code, reason = readiness()
    return code == 503 and "DNS" in reason


def test_search_domains_apply_and_etc_hosts_comes_before_dns(gate, cleanup):
    dns = cleanup(Dns({f"short.{SEARCH_DOMAIN}": ip_of(1), "full.test": ip_of(2), "listed.test": ip_of(99)}))
    gate({1: "short", 2: "full.test", 3: "listed.test"}, seed="short", hosts={"listed.test": ip_of(3)})
    assert [reached(INGRESS, 30000 + node) for node in (1, 2, 3)] == [ip_of(node) for node in (1, 2, 3)]
    assert "listed.test" not in dns.asked
    with stopped(dns):
        assert reached(INGRESS, 30003) == ip_of(3)
        assert readiness()[0] == 200


@pytest.mark.parametrize("seed", ["broker1.kafka.test", ip_of(1)], ids=["seed_by_name", "seed_by_address"])
@pytest.mark.parametrize("fault", [stopped, silent, without_records])
def test_readiness_names_dns_while_no_broker_resolves(gate, named_in_dns, fault, seed):
    advertised, dns = named_in_dns(3)
    gate(advertised, seed)
    assert readiness()[0] == 200
    with fault(dns):
        eventually(is_unready_for_dns, "/readyz to name DNS")
    eventually(lambda: readiness()[0] == 200, "kafgate to be ready again")
    eventually(lambda: reached(INGRESS, 30002) == ip_of(2), "broker 2 to be served again")


def test_a_silent_server_takes_neither_threads_nor_the_admin_port_from_a_large_cluster(gate, named_in_dns):
    advertised, dns = named_in_dns(600)
    proxy = gate(advertised, seed=advertised[1])
    scrapes = []

    def scrape_and_look():
        scrapes.append(seconds_for("/metrics"))
        return is_unready_for_dns()

    with ThreadCount(proxy) as threads, silent(dns):
        eventually(scrape_and_look, "/readyz to name DNS")
    print(f"\n600 brokers and no DNS: {threads.most} threads; slowest of {len(scrapes)} /metrics: {max(scrapes):.3f} s")
    assert threads.most <= MOST_THREADS
