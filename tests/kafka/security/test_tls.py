"""Each TLS arrangement carries real clients, and each mix-up with a real peer is explained."""

import shutil

import pytest
from lab import INGRESS, numbered
from lab.clients import ClientError

from .border import BOOTSTRAP, DOMAIN, IDS, SNI_BOOTSTRAP, await_words, tls

ONE_PORT = {"listen": f"{INGRESS}:443", "advertise": f"kafka-{{id}}.{DOMAIN}"}


def passthrough(border, listener, **settings):
    pins = [{"id": node, "upstream": border.address(node, listener)} for node in IDS]
    return border.gate(listener, tls={"passthrough": True}, broker=pins, **settings)


def test_tls_to_clients_alone(border, kafgate, each):
    kafgate(config=border.gate("PLAIN", tls=border.serving()))
    border.assert_round_trip(each, BOOTSTRAP, tls(each.library, border.outer_ca))


def test_tls_to_brokers_alone(border, kafgate, each):
    kafgate(config=border.gate("SSL", upstream=border.trusting(), plaintext_clients=True))
    border.assert_round_trip(each, BOOTSTRAP, {})


def test_client_certificates_on_both_legs(border, kafgate, each):
    outer = border.serving() | {"client_ca": border.outer_ca.file}
    kafgate(config=border.gate("MUTUAL", tls=outer, upstream=border.trusting(cert=border.inner_ca.issue("kafgate"))))
    border.assert_round_trip(each, BOOTSTRAP, tls(each.library, border.outer_ca, border.outer_ca.issue("app")))


def test_tls_12_with_an_optional_certificate_left_out(border, kafgate, java):
    outer = border.serving() | {"client_ca": border.outer_ca.file, "client_auth": "optional"}
    kafgate(config=border.gate("PLAIN", tls=outer))
    old = {"ssl.protocol": "TLSv1.2", "ssl.enabled.protocols": "TLSv1.2"}
    border.assert_round_trip(java, BOOTSTRAP, tls("java", border.outer_ca) | old)


def test_one_port_by_name_before_sasl_ssl_brokers(border, kafgate, each):
    kafgate(config=border.gate("SASL_SSL", tls=border.serving(), upstream=border.trusting(), **ONE_PORT))
    border.assert_round_trip(each, SNI_BOOTSTRAP, border.sasl(each.library, "SCRAM-SHA-512", border.outer_ca))


@pytest.mark.parametrize(
    ("listener", "settings", "bootstrap"),
    [("BY_PORT", {}, BOOTSTRAP), ("BY_NAME", ONE_PORT, SNI_BOOTSTRAP)],
    ids=["by port", "by name"],
)
def test_passthrough_shows_brokers_the_clients_certificate(border, kafgate, each, listener, settings, bootstrap):
    kafgate(config=passthrough(border, listener, **settings))
    border.assert_round_trip(each, bootstrap, tls(each.library, border.inner_ca, border.inner_ca.issue("app")))


def test_a_new_certificate_leaves_a_busy_producer_alone(border, kafgate, java, librdkafka):
    serving, topic = border.serving(), border.topic(partitions=2, replicas=1)
    gate = kafgate(config=border.gate("PLAIN", tls=serving))
    producing = java.start_producing(BOOTSTRAP, topic, properties=tls("java", border.outer_ca))
    producing.await_more(20)
    mark = gate.mark()
    shutil.copy(border.inner_ca.issue(f"*.{DOMAIN}"), serving["cert"])
    gate.await_log("certificates reloaded")
    producing.await_more(20)
    closed, produced = gate.log("session closed", mark), producing.finish()
    assert closed == []
    assert border.stored_values(topic) == numbered(len(produced.acknowledged))
    border.assert_round_trip(librdkafka, BOOTSTRAP, tls("librdkafka", border.inner_ca))


@pytest.mark.parametrize(
    ("listener", "uses_tls", "words"),
    [
        ("SSL", False, ["TLS", "[cluster.upstream.tls]"]),
        ("PLAIN", True, ["PLAINTEXT", "remove [cluster.upstream.tls]"]),
        ("MUTUAL", True, ["wants a client certificate", "[cluster.upstream.tls]"]),
    ],
)
def test_a_mix_up_with_brokers_names_the_setting(border, kafgate, listener, uses_tls, words):
    settings = {"upstream": border.trusting(), "plaintext_clients": True} if uses_tls else {}
    await_words(kafgate(config=border.gate(listener, **settings)), *words)


@pytest.mark.parametrize("mistake", ["plaintext", "other CA", "no certificate", "unknown name"])
def test_a_refused_client_is_explained_and_stores_nothing(border, kafgate, each, mistake):
    ca, topic = border.outer_ca, border.topic(partitions=1, replicas=1)
    gate = kafgate(config=border.gate("PLAIN", tls=border.serving() | {"client_ca": ca.file}, **ONE_PORT))
    bootstrap, properties, words = {
        "plaintext": (SNI_BOOTSTRAP, {}, "security.protocol"),
        "other CA": (SNI_BOOTSTRAP, tls(each.library, border.inner_ca), "`cert` of [cluster.tls]"),
        "no certificate": (SNI_BOOTSTRAP, tls(each.library, ca), "showed no certificate"),
        "unknown name": (f"kafka-other.{DOMAIN}:443", tls(each.library, ca, ca.issue("app")), "kafka-other"),
    }[mistake]
    try:
        assert each.produce(bootstrap, topic, 1, properties, timeout=1).acknowledged == []
    except ClientError as error:
        assert "Timeout" in str(error) or "SslAuthentication" in str(error)
    await_words(gate, words)
    assert border.stored(topic) == []
