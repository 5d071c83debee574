"""The documented way through `ssh -D`, with the guest's OpenSSH as the bastion."""

from deploy.shipped import assert_proxies
from lab import Client, Process
from lab.process import is_listening


def test_a_laptop_gets_in_through_ssh(guest, kafka, kafgate, cleanup):
    laptop = guest.zone
    ssh = cleanup(Process("ssh", ["ssh", "-F", guest.ssh_config, "-N", "-D", "1080", guest.address], laptop))
    with laptop.entered():
        ssh.await_while_running(lambda: is_listening("127.0.0.1", 1080), "the tunnel")
    gate = kafgate("--bootstrap", kafka.address(1), "--proxy", "socks5://127.0.0.1:1080", zone=laptop)
    gate.await_log("cluster is reachable")
    assert_proxies(kafka, cleanup(Client("librdkafka", laptop)), "127.0.0.1:9092")
