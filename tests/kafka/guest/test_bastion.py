"""The manual's way through `ssh -D`, with the guest's OpenSSH as the bastion."""

from deploy.shipped import assert_proxies, run
from lab import Client, manual, named


def test_a_laptop_gets_in_through_ssh(guest, kafka, cleanup, tmp_path):
    laptop = guest.zone
    cleanup(named({"bastion.example.com": guest.address, "k1.internal": kafka.ip(1)}))
    guest.refresh_names()
    # `ssh -f` leaves its process group, so it is ended through a control socket.
    control = tmp_path / "ssh"
    configured = f'ssh() {{ command ssh -F {guest.ssh_config} -M -S {control} "$@"; }}\n'
    cleanup(manual.serve(configured + manual.block("docs/managed.md", "ssh -f"), tmp_path, laptop))
    try:
        assert_proxies(kafka, cleanup(Client("librdkafka", laptop)), "127.0.0.1:9092")
    finally:
        run("ssh", "-S", control, "-O", "exit", "bastion.example.com")
