"""Step 1: can the client reach every leader and coordinator?"""

from lab import add_host, dropping, remove_host

from .patient import PASSWORD, VIP
from .planting import commit, describe
from .report import doctor


def test_a_shared_vip(vip):
    report = doctor(vip(VIP, "SHARED"))
    assert report.faults == {"error shared-address"}
    finding = report["findings"][0]
    assert finding["subject"] == VIP
    assert "advertised by brokers 1, 2 and 3" in finding["message"]
    assert "2 reached broker 1, 2 reached broker 2 and 2 reached broker 3" in finding["message"]


def test_kafgate_in_shared_vip_mode(patient, kafgate, ingress):
    gate = kafgate("--bootstrap", patient.seeds(), "--listen", ingress, "--mode", "shared-vip")
    gate.await_log("cluster is reachable")
    assert doctor(ingress).faults == {"error shared-address"}


def test_crossed_ports(patient, front):
    report = doctor(front({2: f"server x {patient.address(3, 'FRONT')}", 3: f"server x {patient.address(2, 'FRONT')}"}))
    assert report.faults == {"error wrong-broker"}
    assert [broker["reached"] for broker in report["brokers"]] == [[1], [3], [2]]


def test_a_balancer_that_is_mostly_right(patient, front):
    servers = f"server own {patient.address(2, 'FRONT')} weight 2\n server x {patient.address(3, 'FRONT')} weight 1"
    assert "reached broker 3" in doctor(front({2: servers})).finding("wrong-broker", "error")["message"]


def test_names_that_all_lead_to_one_vip(patient, front):
    seed = front({1: "\n ".join(f"server b{node} {patient.address(node, 'FRONT')}" for node in patient.ids)})
    for node in (2, 3):
        add_host(f"front{node}.kafka.svc", "10.0.0.31")
    assert "same IP address and port" in doctor(seed).finding("wrong-broker", "error")["message"]


def test_a_wrong_broker_is_found_by_a_user_with_no_acl(patient, front):
    seed = front({2: f"server x {patient.address(3, 'GUARDED')}"}, listener="GUARDED")
    login = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.username": "guest"}
    report = doctor(seed, config=login | {"sasl.password": PASSWORD})
    assert [broker["status"] for broker in report["brokers"]] == ["ok", "wrong-broker", "ok"]


def test_a_name_that_does_not_resolve(front):
    seed = front()
    remove_host("front3.kafka.svc")
    report = doctor(seed)
    assert report.faults == {"error unresolvable"}
    assert "broker 3 at front3.kafka.svc:9092 does not resolve (only Kubernetes" in report["findings"][0]["message"]


def test_a_refused_port_with_what_depends_on_it(patient, front, topic):
    orders = topic(partitions=6)
    group = commit(patient, orders, 0)
    node = describe(patient, group).coordinator.id
    front({node: None})
    report = doctor(patient.address(node % 3 + 1, "FRONT"), "--topic", orders, "--group", group)
    assert report.faults == {"error unreachable"}
    seen = f"refuses connections; it leads 2 partitions of {orders}, and coordinates group {group}."
    assert report["findings"][0]["message"].endswith(seen)
    assert f"groups of broker {node}" in report.why_skipped("stalled-consumer")


def test_a_black_hole(patient):
    with dropping(f"ip daddr {patient.ip(2)} tcp dport 9092"):
        report = doctor(patient.seeds(), timeout="3s")
    seen = f"broker 2 at {patient.address(2)} timed out: no TCP connection within 3 seconds"
    assert seen in report.finding("unreachable", "error")["message"]


def test_a_zone_that_reaches_only_the_bootstrap_vip(vip, zone):
    report = doctor(vip("10.0.0.21:9092", "PLAIN"), zone=zone)
    assert report.faults == {"error unreachable"}
    assert len(report["findings"][0]["cases"]) == 3
    assert "run kafgate" in report["findings"][0]["fix"]


def test_a_balancer_with_no_broker_behind_it(patient, front):
    report = doctor(front({2: f"retries 0\n server dead {patient.ip(2)}:1"}))
    assert report.faults == {"error accepted-then-closed"}
    assert report["findings"][0]["subject"] == "broker 2 at front2.kafka.svc:9092"


def test_an_http_balancer(front):
    report = doctor(front({2: "mode http\n http-request return status 200"}))
    assert report.faults == {"error not-kafka"}
    assert "answers with HTTP" in report["findings"][0]["message"]


def test_a_remote_cluster_that_advertises_localhost(patient):
    seed = patient.address(1, "LOCAL")
    assert doctor(seed).faults == {"error local-address"}
    overrides = ",".join(f"localhost:920{node}={patient.address(node, 'LOCAL')}" for node in patient.ids)
    assert doctor(seed, "--dial", overrides).faults == set()


def test_an_address_or_a_seed_of_another_cluster(patient, kafka, front):
    for report in doctor(front({2: f"server x {kafka.address(2)}"})), doctor(f"{patient.seeds()},{kafka.address(1)}"):
        message = report.finding("mixed-clusters", "error")["message"]
        assert kafka.cluster_id in message and patient.cluster_id in message


def test_a_listener_that_one_broker_lacks(patient, topic):
    orders = topic()
    report = doctor(patient.address(1, "PARTIAL"))
    assert orders in report.finding("mixed-clusters", "error")["message"]


def test_a_balancer_that_cuts_quiet_connections(patient, front, topic):
    topic()
    seed = front({2: f"timeout client 2s\n timeout server 2s\n server own {patient.address(2, 'FRONT')}"})
    finding = doctor(seed, "--hold", "4s").finding("cut-connections", "warning")
    assert finding["subject"] == "the path to front2.kafka.svc:9092"
    assert "closed a quiet connection" in finding["message"] and "closed a long poll" in finding["message"]


def test_one_seed_is_only_a_note(patient):
    report = doctor(patient.address(2))
    assert report.faults == set()
    assert "address of broker 2" in report.finding("single-seed", "info")["message"]
