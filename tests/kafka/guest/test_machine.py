"""The guest itself, so that a failure of the other tests can be laid at kafgate's door."""

from lab import tools


def test_clients_reach_kafka_through_the_guest_alone(guest, kafka, workload):
    assert guest.attempt("echo out; echo error >&2; exit 3").returncode == 3
    guest.copy(tools.BINARY, "/opt/kafgate", 0o755)
    guest.run(f"systemd-run --unit=plain /opt/kafgate run --bootstrap {kafka.seeds()} --listen {guest.address}:9092")
    workload(f"{guest.address}:9092").verify()
    guest.run("systemctl stop plain")
