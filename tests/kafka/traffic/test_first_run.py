"""What a new user is told, and that doing as told works."""

import re
import shlex

from lab import INGRESS, HAProxy, dropping, run_kafgate

from .checks import assert_nothing_was_amiss, assert_round_trip


def rows(text):
    return [re.split(r"\s{2,}", line.strip()) for line in text.splitlines()]


def printed_fixes(text):
    return [word for line in re.findall(r"(?m)^\s*(--dial .*)$", text) for word in shlex.split(line)]


def test_the_start_table_shows_each_broker_the_ports_and_the_line_for_clients(kafka, gate, ingress):
    printed = gate.await_stdout(f"bootstrap.servers={ingress}")
    for node in kafka.ids:
        assert [str(node), f"{INGRESS}:3000{node}", kafka.address(node), "up"] in rows(printed)
    assert f"9092, 30000-30099 on {INGRESS}" in printed
    assert printed_fixes(printed) == []


def test_the_printed_flags_fix_brokers_that_advertise_container_names(kafka, kafgate, client, ingress, cleanup):
    published = {node: f"127.0.0.1:{19090 + node}" for node in kafka.ids}
    forwards = (f"listen to{node}\n bind {published[node]}\n server it {kafka.ip(node)}:9094\n" for node in kafka.ids)
    cleanup(HAProxy("".join(forwards)))
    flags = ["--bootstrap", ",".join(published.values()), "--listen", ingress]

    broken = kafgate(*flags)
    fixes = printed_fixes(broken.await_stdout("kafka-3:29092="))
    assert fixes == [word for node in kafka.ids for word in ["--dial", f"kafka-{node}:29092={published[node]}"]]
    assert broken.stop() == 0

    fixed = kafgate(*flags, *fixes)
    assert_round_trip(kafka, client("java"), ingress)
    assert_nothing_was_amiss(fixed)


def test_one_dial_rule_with_a_wildcard_serves_every_broker(kafka, kafgate, client, ingress):
    rule = f"kafka-*:29092={kafka.host(1).replace('broker1', 'broker*')}:9094"
    gate = kafgate("--bootstrap", kafka.address(1, "DOCKER"), "--listen", ingress, "--dial", rule)
    assert_round_trip(kafka, client("librdkafka"), ingress)
    assert_nothing_was_amiss(gate)


def test_the_firewall_rules_of_check_are_enough(kafka, kafgate, client, zone, ingress):
    flags = ["--bootstrap", kafka.address(1), "--listen", ingress]
    checked = run_kafgate("check", "--connect", *flags)
    assert checked.returncode == 0, checked.stderr
    (inbound,), (outbound,) = (
        [row[2:] for row in rows(checked.stdout) if row[0] == way] for way in ("inbound", "outbound")
    )
    assert inbound == [INGRESS, "9092, 30001-30003"]
    assert outbound == [", ".join(map(kafka.ip, kafka.ids)), "9092"]
    assert 'broker_ports = "30000-30002"' in checked.stdout

    def all_but(rule):
        return [f"ip daddr != {{ {rule[0]} }}", f"tcp dport != {{ {rule[1]} }}"]

    from_clients = [f"iifname {zone.name} {match} tcp flags syn" for match in all_but(inbound)]
    # The brokers, the controller and this test use ports from 19000 among themselves.
    to_brokers = [f"ip daddr 10.1.0.0/16 tcp dport < 19000 {match}" for match in all_but(outbound)]
    with dropping(*from_clients, *to_brokers):
        kafgate(*flags)
        assert_round_trip(kafka, client("librdkafka"), ingress)


def test_check_fails_when_a_broker_is_out_of_reach_and_names_it(kafka, ingress):
    seeds = ",".join(kafka.address(node, "DOCKER") for node in kafka.ids)
    fixes = [word for node in (1, 3) for word in ["--dial", f"kafka-{node}:29092={kafka.address(node, 'DOCKER')}"]]
    checked = run_kafgate("check", "--connect", "--bootstrap", seeds, "--listen", ingress, *fixes)
    assert checked.returncode == 1
    assert "2 of 3 brokers" in checked.stderr
    assert printed_fixes(checked.stdout) == ["--dial", f"kafka-2:29092={kafka.address(2, 'DOCKER')}"]
