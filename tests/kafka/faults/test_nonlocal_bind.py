"""Under `ip_nonlocal_bind`, usual with keepalived, any address can be bound. That does not make it kafgate's own."""

from pathlib import Path

import pytest
from lab import Zone
from lab.network import ip

from .scripted import PORT, Brokers, ip_of, reached


@pytest.mark.parametrize("family", ["ipv4", "ipv6"])
def test_brokers_elsewhere_on_the_port_of_a_wildcard_listener_are_served(kafgate, cleanup, family):
    machine = cleanup(Zone(reaches_brokers=True))
    if family == "ipv4":
        wildcard, own, real = "0.0.0.0", machine.address, [ip_of(1), ip_of(2)]
    else:
        # Within the prefix to which a zone has a route.
        wildcard, own, real = "[::]", machine.address_v6, ["fd00::100:1", "fd00::100:2"]
        ip(*(f"address replace {address}/128 dev lo" for address in real))
    with machine.entered():
        Path(f"/proc/sys/net/{family}/ip_nonlocal_bind").write_text("1")
    # Broker 3 does lead back.
    cleanup(Brokers({1: real[0], 2: real[1], 3: own}))

    flags = ["--bootstrap", f"{ip_of(1)}:{PORT}", "--listen", f"{wildcard}:{PORT}", "--advertise", "kafka.test"]
    proxy = kafgate(*flags, zone=machine)
    assert [reached(own, 30000 + node) for node in (1, 2, 3)] == [*real, None]
    assert "leads back to kafgate" in proxy.await_log("broker cannot be routed")["detail"]
    assert {line["broker"] for line in proxy.log("broker cannot be routed")} == {3}
