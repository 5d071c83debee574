"""Brokers that kafgate cannot dial as they advertise themselves."""

import json

import pytest
from lab import HAProxy, manual, run_kafgate

from .peers import BASTION, Tunnel
from .provider import DOMAIN, IDS, PASSWORD, file_with, login_flags

LOCAL = "127.0.0.1:9092"
# Runs a command where no name resolves.
WITHOUT_NAMES = ["unshare", "--mount", "sh", "-c", 'mount --bind /dev/null /etc/hosts && exec "$0" "$@"']
CLOUD_SEED = ["--bootstrap", f"bootstrap.{DOMAIN}:443", "--dial", f"*.{DOMAIN}={BASTION}"]


@pytest.fixture(scope="module", params=["microsocks", "tinyproxy"])
def tunnel(request):
    with Tunnel(request.param) as tunnel:
        yield tunnel


@pytest.fixture(scope="module")
def sni_router(provider):
    """The one address of the CLOUD listener. A connection without a name that it knows reaches no broker."""
    routes = {f"b{node}": node for node in IDS} | {"bootstrap": IDS[-1]}
    text = f"frontend cloud\n bind {BASTION}:443\n tcp-request inspect-delay 5s\n"
    text += " tcp-request content accept if { req.ssl_hello_type 1 }\n"
    text += "".join(f" use_backend {name} if {{ req.ssl_sni {name}.{DOMAIN} }}\n" for name in routes)
    text += "".join(f"backend {name}\n server b {provider.ip(node)}:9094\n" for name, node in routes.items())
    with HAProxy(text):
        yield


def cloud_flags(provider):
    return [*CLOUD_SEED, "--upstream-ca", provider.ca.file, *login_flags(), "--log-in-clients"]


def cloud_properties(provider):
    return file_with(
        f"security.protocol=SASL_SSL\nssl.ca.location={provider.ca.file}\n"
        f"sasl.mechanism=SCRAM-SHA-512\nsasl.username=gate\nsasl.password={PASSWORD}"
    )


def assert_doctor_reaches_every_broker(zone, *flags):
    examined = run_kafgate("doctor", "--json", "--watch", "0s", *flags, zone=zone)
    report = json.loads(examined.stdout)
    assert [finding for finding in report["findings"] if finding["severity"] == "error"] == []
    assert (examined.returncode, len(report["brokers"])) == (0, len(IDS))


def assert_compare_moves_records(zone, *flags):
    compared = run_kafgate("compare", "--json", *flags, zone=zone)
    assert compared.returncode == 0, compared.stderr
    modes = {mode["name"]: mode for mode in json.loads(compared.stdout)["modes"]}
    assert modes["per-broker"]["sent"] == modes["per-broker"]["stored"] == modes["per-broker"]["read_back"] > 0
    assert modes["floating-vip"]["stored"] < modes["floating-vip"]["sent"]


def test_a_tunnel_carries_traffic_and_resolves_the_names(provider, kafgate, client, zone, tunnel):
    gate = kafgate("--bootstrap", provider.seeds(), *tunnel.flags(), zone=zone, wrapper=WITHOUT_NAMES)
    gate.await_log("cluster is reachable")
    provider.assert_round_trip(client("librdkafka"), LOCAL)


def test_a_tunnels_refusal_names_the_setting(provider, zone, tunnel):
    other_kind = ("http" if tunnel.url.startswith("socks5") else "socks5") + f"://{tunnel.address}"
    for flags, words in [
        ([], "cannot connect"),
        (["--proxy", tunnel.url], "wants a login; set upstream.proxy_username"),
        (tunnel.flags("mistaken"), "rejected upstream.proxy_username or the password"),
        (["--proxy", other_kind, "--connect-timeout", "1s"], "socks5:// or http://"),
    ]:
        checked = run_kafgate("check", "--connect", "--bootstrap", provider.address(1), *flags, zone=zone)
        said = " ".join((checked.stdout + checked.stderr).split())
        assert (checked.returncode != 0, words in said, "mistaken" in said) == (True, True, False), said


def test_doctor_and_compare_go_through_a_tunnel(provider, zone, tunnel):
    flags = ["--bootstrap", provider.address(1), *tunnel.flags()]
    assert_doctor_reaches_every_broker(zone, *flags)
    assert_compare_moves_records(zone, *flags)


def test_brokers_behind_one_address_are_told_apart_by_tls_name(provider, kafgate, java, zone, sni_router):
    kafgate(*cloud_flags(provider), zone=zone).await_log("cluster is reachable")
    provider.assert_round_trip(java, LOCAL)


def test_the_guides_first_example_gives_what_it_shows(provider, zone, sni_router, cleanup, tmp_path):
    (tmp_path / "api-secret").write_text(PASSWORD)
    script = manual.block("docs/managed.md", "YOUR_API_KEY").replace("YOUR_API_KEY", "gate")
    script = script.replace("pkc-00000.confluent.cloud:9092", f"bootstrap.{DOMAIN}:443")
    in_place_of_dns_and_public_roots = {"KAFGATE_DIAL": CLOUD_SEED[-1], "SSL_CERT_FILE": str(provider.ca.file)}
    cleanup(manual.serve(script, tmp_path, zone, **in_place_of_dns_and_public_roots))
    manual.assert_prints(manual.block("docs/managed.md", "$ kcat"), tmp_path, zone)


def test_tls_a_login_and_an_override_work_inside_a_tunnel(provider, kafgate, client, zone, sni_router, tunnel):
    kafgate(*cloud_flags(provider), *tunnel.flags(), zone=zone).await_log("cluster is reachable")
    provider.assert_round_trip(client("librdkafka"), LOCAL)


def test_doctor_and_compare_follow_dial_overrides(provider, zone, sni_router):
    flags = [*CLOUD_SEED, "--command-config", cloud_properties(provider)]
    assert_doctor_reaches_every_broker(zone, *flags)
    assert_compare_moves_records(zone, *flags)
