"""Two machines with the shipped keepalived.conf, and clients on their LAN."""

import os
import time

from lab import Client, Java, Process, Zone, eventually, tools
from lab.network import ip

from .shipped import DEPLOY, run

FLOATING = "10.30.0.5"


def join_lan(zone, number):
    ip(f"link add name lan{number} master lan up type veth peer name lan0 netns {zone.name}")
    with zone.entered():
        ip(f"address add 10.30.0.{number}/24 dev lan0", "link set lan0 up")
    return zone


def has_address(zone):
    return FLOATING + "/" in run("ip", "-netns", zone.name, "address")


def start_keepalived(zone):
    folder = tools.scratch("keepalived")
    config = (DEPLOY / "keepalived/keepalived.conf").read_text().replace("192.0.2.5", FLOATING).replace("eth0", "lan0")
    if os.stat("/usr/bin/curl").st_uid != 0:
        # In a user namespace there is no other user to become, and no file seems to be root's.
        config = config.replace("enable_script_security", "").replace("script_user nobody nogroup", "")
    (folder / "conf").write_text(config)
    files = [f"--use-file={folder}/conf", f"--pid={folder}/pid", f"--vrrp_pid={folder}/vrrp"]
    return Process("keepalived", ["/usr/sbin/keepalived", "--dont-fork", "--log-console", "--vrrp", *files], zone)


def test_no_acknowledged_record_is_lost_when_the_active_side_dies(kafka, kafgate, cleanup):
    ip("link add name lan up type bridge")
    machines = [join_lan(cleanup(Zone(reaches_brokers=True)), number) for number in (11, 12)]
    clients = join_lan(cleanup(Zone()), 100)
    flags = ["--bootstrap", kafka.seeds(), "--listen", "0.0.0.0:9092", "--advertise", FLOATING]
    flags += ["--admin", "127.0.0.1:9180"]
    gates = {zone: kafgate(*flags, zone=zone) for zone in machines}
    daemons = {zone: cleanup(start_keepalived(zone)) for zone in machines}
    for daemon in daemons.values():
        daemon.await_output("Entering BACKUP STATE")
    active = eventually(
        lambda: sum(map(has_address, machines)) == 1 and next(filter(has_address, machines)), "a master"
    )
    (standby,) = set(machines) - {active}
    topic = kafka.topic(config={"min.insync.replicas": "2"})
    # A request that a dead machine had taken is sent again only at the client's timeout, of 30 s or more by default.
    patient = {"enable.idempotence": True, "request.timeout.ms": 3000}
    producers = [
        cleanup(Java(clients)).start_producing(f"{FLOATING}:9092", topic, 200, patient, prefix="java-"),
        cleanup(Client("librdkafka", clients)).start_producing(
            f"{FLOATING}:9092", topic, 200, patient | {"socket.timeout.ms": 3000}, prefix="librdkafka-"
        ),
    ]

    def await_progress():
        for producer in producers:
            producer.await_more(200)

    def moves_to(zone, cause):
        began = time.monotonic()
        eventually(lambda: has_address(zone), "the address to move")
        print(f"{cause}: the address moved in {time.monotonic() - began:.1f} s")
        await_progress()

    await_progress()
    gates[active].kill()
    moves_to(standby, "kafgate killed")

    kafgate(*flags, zone=active)
    eventually(
        lambda: daemons[active].output.rfind("BACKUP STATE") > daemons[active].output.rfind("FAULT"), "a standby"
    )
    # The machine dies: no packet leaves it, not even a reset.
    with standby.entered():
        ip("link set lan0 down", "link set eth0 down")
    gates[standby].kill()
    moves_to(active, "machine cut off")
    produced = [producer.finish() for producer in producers]
    print("longest pauses, ms:", [each.longest_pause_ms for each in produced])
    assert [each.failed for each in produced] == [[], []]
    assert sorted(kafka.stored_values(topic)) == sorted(value for each in produced for value in each.acknowledged)
    ip("link delete lan")
