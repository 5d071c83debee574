"""Step 1 with TLS and SASL, the client's own properties, and what ACLs hide."""

import subprocess

import pytest
from confluent_kafka.admin import AclBinding, AclOperation, AclPermissionType, ResourcePatternType, ResourceType
from cryptography import x509
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, load_pem_private_key, pkcs12
from lab import Ca, eventually, pki, tools

from .patient import PASSWORD, SCRAM_MODULE
from .planting import commit
from .report import doctor

FRONT_NAMES = [f"front{node}.kafka.svc" for node in (1, 2, 3)]
STORE_PASSWORD = "store-s3cret"


def only(report, fault):
    assert report.faults == {fault}, report["findings"]
    return report["findings"][0]


def keystore(issued):
    pem, store = issued.read_bytes(), issued.with_suffix(".p12")
    key, certificate = load_pem_private_key(pem, None), x509.load_pem_x509_certificate(pem)
    lock = BestAvailableEncryption(STORE_PASSWORD.encode())
    store.write_bytes(pkcs12.serialize_key_and_certificates(b"k", key, certificate, None, lock))
    return store


def truststore(ca, kind):
    store = tools.scratch("trust") / f"store.{kind.lower()}"
    command = ["keytool", "-importcert", "-noprompt", "-file", ca.file, "-keystore", store, "-storetype", kind]
    subprocess.run([*command, "-storepass", STORE_PASSWORD], check=True, capture_output=True)
    return store


def test_plaintext_to_a_tls_port_and_the_reverse(patient):
    assert "security.protocol=SSL" in only(doctor(patient.tls_seeds()), "error tls-mismatch")["fix"]
    reverse = only(doctor(patient.seeds(), config=patient.trust), "error tls-mismatch")
    assert "security.protocol=PLAINTEXT" in reverse["fix"]


def test_a_dead_backend_is_no_tls_fault(patient, front):
    only(
        doctor(front({1: f"retries 0\n server dead {patient.ip(1)}:1"}), config=patient.trust),
        "error accepted-then-closed",
    )


def test_a_name_that_the_certificate_lacks(patient):
    seed = patient.address(1, "TLS")
    finding = only(doctor(seed, config=patient.trust), "error certificate")
    assert f"for tls1.test, tls2.test and tls3.test, not for {patient.host(1)}" in finding["message"]
    assert doctor(seed, config=patient.trust | {"ssl.endpoint.identification.algorithm": "none"}).faults == set()


def test_an_unknown_issuer(patient):
    report = doctor(patient.tls_seeds(), config=patient.trust | {"ssl.ca.location": Ca().file})
    assert "issuer" in only(report, "error certificate")["message"]


@pytest.mark.parametrize(
    ("days", "severity", "words"), [(3.5, "warning", "expires in 3 days"), (-1, "error", "expired")]
)
def test_a_certificate_near_its_end_or_past_it(patient, front, days, severity, words):
    seed = front(bind=f"ssl crt {patient.ca.issue(*FRONT_NAMES, days=days)}")
    assert words in only(doctor(seed, config=patient.trust), f"{severity} certificate")["message"]


def test_a_missing_client_certificate(patient):
    report = doctor(patient.tls_seeds("MUTUAL"), config=patient.trust)
    assert "wants a client certificate" in only(report, "error certificate")["message"]


def test_stores_in_pem_files_inline_and_in_pkcs12(patient):
    own = patient.ca.issue("client")
    key, certificate = (part.replace("\n", " \\\n  ") for part in pki.split(own))
    librdkafka = patient.trust | {"ssl.certificate.location": own, "ssl.key.location": own}
    inline = {
        "security.protocol": "SSL",
        "ssl.truststore.type": "PEM",
        "ssl.keystore.type": "PEM",
        "ssl.truststore.certificates": patient.ca.file.read_text().replace("\n", "\\n"),
        "ssl.keystore.key": key,
        "ssl.keystore.certificate.chain": certificate,
    }
    java = {
        "security.protocol": "SSL",
        "ssl.truststore.location": truststore(patient.ca, "PKCS12"),
        "ssl.truststore.password": STORE_PASSWORD,
        "ssl.keystore.location": keystore(own),
        "ssl.keystore.password": STORE_PASSWORD,
    }
    for config in librdkafka, inline, java:
        report = doctor(patient.tls_seeds("MUTUAL"), config=config)
        assert (report.faults, len(report["brokers"])) == (set(), 3)


def test_sasl_is_required_and_its_mechanisms_are_listed(patient):
    finding = only(doctor(patient.tls_seeds("SASL"), config=patient.trust), "error sasl-required")
    assert "PLAIN" in finding["message"] and "SCRAM-SHA-512" in finding["message"]


def test_logins_in_both_formats(patient):
    java = {
        "security.protocol": "SASL_SSL",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": patient.ca.file,
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.jaas.config": f'{SCRAM_MODULE} \\\n  username="admin" \\\n  password="{PASSWORD}";',
    }
    for config in java, patient.login("admin"):
        report = doctor(patient.tls_seeds("SASL"), config=config)
        assert report.faults == set() and "min-isr" in report["passed"]


def test_a_wrong_password_and_a_wrong_mechanism(patient):
    seeds = patient.tls_seeds("SASL")
    wrong_password = doctor(seeds, config=patient.login("admin", password="not-s3cret"))
    assert "Invalid username or password" in only(wrong_password, "error login-failed")["message"]
    wrong_mechanism = doctor(seeds, config=patient.login("admin", "SCRAM-SHA-256"))
    assert "not SCRAM-SHA-256" in only(wrong_mechanism, "error login-failed")["message"]


def test_checks_that_lack_an_acl_are_skipped_and_not_passed(patient, topic):
    orders = topic(config={"retention.ms": "600000"})
    group = commit(patient, orders, 0)

    def as_guest(*flags):
        return doctor(patient.tls_seeds("SASL"), *flags, config=patient.login("guest"))

    blind = as_guest()
    assert blind.faults == set()
    assert "hidden" in blind.why_skipped("single-replica") and "hidden" in blind.why_skipped("rebalancing")
    named = as_guest("--topic", orders, "--group", group)
    assert named.faults == set()
    assert f"topic {orders}: this user lacks the ACL Describe on the topic" in named.why_skipped("single-replica")
    assert f"group {group}: this user lacks the ACL Describe on the group" in named.why_skipped("stalled-consumer")

    resource = ResourceType.TOPIC, str(orders), ResourcePatternType.LITERAL
    grant = AclBinding(*resource, "User:guest", "*", AclOperation.DESCRIBE, AclPermissionType.ALLOW)
    patient.admin.create_acls([grant])[grant].result()
    eventually(lambda: "single-replica" in as_guest("--topic", orders)["passed"], "the ACL")
    assert "lacks the ACL DescribeConfigs on the topic" in as_guest("--topic", orders).why_skipped("short-retention")
