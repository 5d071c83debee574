"""Certificates, keys and stores, right and wrong, in one folder where the client files find them by name."""

import subprocess
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, pkcs12
from cryptography.x509.oid import ExtendedKeyUsageOID

HOST = "broker.kafka.test"
PASSWORD = "store-s3cret"
CA = x509.BasicConstraints(ca=True, path_length=None)
FOR_SERVERS = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
FOR_CLIENTS = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])


def names(*hosts):
    return x509.SubjectAlternativeName([x509.DNSName(host) for host in hosts])


def only_key_usage(use):
    uses = "digital_signature content_commitment key_encipherment data_encipherment key_agreement key_cert_sign"
    return x509.KeyUsage(**{each: each == use for each in f"{uses} crl_sign encipher_only decipher_only".split()})


@dataclass
class Holder:
    key: object
    # Its own certificate, and then the intermediate ones.
    chain: list

    @property
    def pem(self):
        return b"".join(certificate.public_bytes(Encoding.PEM) for certificate in self.chain)

    def key_pem(self, form=PrivateFormat.PKCS8):
        return self.key.private_bytes(Encoding.PEM, form, NoEncryption())

    def pkcs12(self):
        lock = PrivateFormat.PKCS12.encryption_builder().kdf_rounds(1000).build(PASSWORD.encode())
        return pkcs12.serialize_key_and_certificates(b"own", self.key, self.chain[0], self.chain[1:], lock)


def issue(issuer, name, *extensions, key=None, days=(-30, 90)):
    """Self-signed if there is no issuer."""
    key, now = key or ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    signer, above = (issuer.key, issuer.chain[0].subject) if issuer else (key, subject)
    valid = [now + timedelta(days=day) for day in days]
    builder = x509.CertificateBuilder(above, subject, key.public_key(), x509.random_serial_number(), *valid)
    for extension in extensions:
        builder = builder.add_extension(extension, critical=isinstance(extension, x509.UnrecognizedExtension))
    between = [each for each in (issuer.chain if issuer else []) if each.issuer != each.subject]
    digest = None if isinstance(signer, ed448.Ed448PrivateKey) else hashes.SHA256()
    return Holder(key, [builder.sign(signer, digest), *between])


def curve(kind):
    return ec.generate_private_key(kind())


# Each is a listener's certificate. Those that are self-signed have no use for the root.
BROKERS = {
    "ordinary": lambda pki: issue(pki.root, "broker", names(HOST)),
    "rsa": lambda pki: issue(pki.root, "broker", names(HOST), key=pki.rsa),
    "p384": lambda pki: issue(pki.root, "broker", names(HOST), key=curve(ec.SECP384R1)),
    "p521": lambda pki: issue(pki.root, "broker", names(HOST), key=curve(ec.SECP521R1)),
    "ed25519": lambda pki: issue(pki.root, "broker", names(HOST), key=ed25519.Ed25519PrivateKey.generate()),
    "v1": lambda pki: pki.version_1(HOST),
    "v1_other_name": lambda pki: pki.version_1("other.test"),
    "cn_only": lambda pki: issue(pki.root, HOST, FOR_SERVERS),
    "cn_wildcard": lambda pki: issue(pki.root, "*.kafka.test", FOR_SERVERS),
    "cn_beside_other_name": lambda pki: issue(pki.root, HOST, names("other.test")),
    "cn_beside_ip": lambda pki: issue(
        pki.root, HOST, x509.SubjectAlternativeName([x509.IPAddress(ip_address("10.0.0.99"))])
    ),
    "wildcard": lambda pki: issue(pki.root, "broker", names("*.kafka.test")),
    "wildcard_too_high": lambda pki: issue(pki.root, "broker", names("*.test")),
    "capitals": lambda pki: issue(pki.root, "broker", names(HOST.upper())),
    "expired": lambda pki: issue(pki.root, "broker", names(HOST), days=(-30, -1)),
    "not_yet_valid": lambda pki: issue(pki.root, "broker", names(HOST), days=(1, 90)),
    "for_clients": lambda pki: issue(pki.root, "broker", names(HOST), FOR_CLIENTS),
    "for_signing_certificates": lambda pki: issue(pki.root, "broker", names(HOST), only_key_usage("key_cert_sign")),
    "unknown_critical": lambda pki: issue(
        pki.root, "broker", names(HOST), x509.UnrecognizedExtension(x509.ObjectIdentifier("2.999.1"), b"\x05\x00")
    ),
    "issued_ca": lambda pki: issue(pki.root, "broker", names(HOST), CA),
    "self_signed": lambda _: issue(None, "alone", names(HOST)),
    "self_signed_ca": lambda _: issue(None, HOST, names(HOST), CA),
    "self_signed_expired": lambda _: issue(None, "alone", names(HOST), days=(-30, -1)),
    "chain": lambda pki: issue(pki.intermediate, "broker", names(HOST)),
    "chain_cut": lambda pki: without_chain(issue(pki.intermediate, "broker", names(HOST))),
    "chain_expired": lambda pki: issue(issue(pki.root, "old", CA, days=(-30, -1)), "broker", names(HOST)),
    "chain_through_no_ca": lambda pki: issue(issue(pki.root, "plain", FOR_SERVERS), "broker", names(HOST)),
    "expired_root": lambda pki: issue(pki.expired_root, "broker", names(HOST)),
}

# Java connects to these, and kafgate cannot.
BEYOND_KAFGATE = {
    "ed448": lambda pki: issue(pki.root, "broker", names(HOST), key=ed448.Ed448PrivateKey.generate()),
    "ed448_issuer": lambda pki: issue(
        issue(pki.root, "edwards", CA, key=ed448.Ed448PrivateKey.generate()), "broker", names(HOST)
    ),
    "rsa_1024": lambda pki: issue(pki.root, "broker", names(HOST), key=rsa.generate_private_key(65537, 1024)),
}
LISTENERS = BROKERS | BEYOND_KAFGATE

CLIENTS = {
    "ordinary": lambda pki: issue(pki.root, "app", FOR_CLIENTS),
    "rsa": lambda pki: issue(pki.root, "app", FOR_CLIENTS, key=pki.rsa),
    "p521": lambda pki: issue(pki.root, "app", FOR_CLIENTS, key=curve(ec.SECP521R1)),
    "ed25519": lambda pki: issue(pki.root, "app", FOR_CLIENTS, key=ed25519.Ed25519PrivateKey.generate()),
    "v1": lambda pki: pki.version_1("app"),
    "expired": lambda pki: issue(pki.root, "app", FOR_CLIENTS, days=(-30, -1)),
    "for_servers": lambda pki: issue(pki.root, "app", FOR_SERVERS),
    "stranger": lambda pki: issue(pki.stranger, "app", FOR_CLIENTS),
    "chain": lambda pki: issue(pki.intermediate, "app", FOR_CLIENTS),
    "chain_cut": lambda pki: without_chain(issue(pki.intermediate, "app", FOR_CLIENTS)),
}


def without_chain(holder):
    return Holder(holder.key, holder.chain[:1])


class Pki:
    def __init__(self, folder):
        self.folder = folder
        self.rsa = rsa.generate_private_key(65537, 2048)
        self.root, self.stranger = issue(None, "root", CA), issue(None, "stranger", CA)
        self.intermediate = issue(self.root, "intermediate", CA)
        self.expired_root = issue(None, "expired root", CA, days=(-30, -1))
        for name in "root", "stranger", "intermediate", "expired_root":
            self._save(name, getattr(self, name))
        for name, make in LISTENERS.items():
            self._save(f"broker_{name}", make(self))
        for name, make in CLIENTS.items():
            self._save(f"client_{name}", make(self))
        self._other_forms()

    def version_1(self, name):
        holder = issue(self.root, name)
        (self.folder / "v1.key").write_bytes(holder.key_pem())
        self._run(f"openssl req -new -key v1.key -subj /CN={name} -out v1.csr")
        self._run("openssl x509 -req -in v1.csr -CA root.crt -CAkey root.key -set_serial 1 -days 90 -out v1.crt")
        return Holder(holder.key, x509.load_pem_x509_certificates((self.folder / "v1.crt").read_bytes()))

    def _save(self, name, holder):
        forms = {"crt": holder.pem, "key": holder.key_pem(), "pem": holder.key_pem() + holder.pem}
        forms |= {"p12": holder.pkcs12(), "leaf": without_chain(holder).pem}
        for suffix, contents in forms.items():
            (self.folder / f"{name}.{suffix}").write_bytes(contents)

    def _other_forms(self):
        def join(name, *parts):
            (self.folder / name).write_bytes(b"".join((self.folder / part).read_bytes() for part in parts))

        for folder in "hashed", "unhashed":
            (self.folder / folder).mkdir()
            join(f"{folder}/root.pem", "root.crt")
        locked, keytool = f"-passout pass:{PASSWORD}", "keytool -J-XX:TieredStopAtLevel=1 -noprompt"
        convert = f"{keytool} -importkeystore -srckeystore client_ordinary.p12 -srcstorepass {PASSWORD} -srcalias own"
        trust = f"{keytool} -importcert -file root.crt -storepass {PASSWORD}"
        for command in [
            "openssl rehash hashed",
            "openssl x509 -in root.crt -outform DER -out root.der",
            "openssl x509 -in root.crt -text -out described.crt",
            f"openssl pkcs12 -export -nokeys -in root.crt {locked} -out unmarked.p12",
            f"openssl pkcs12 -export -legacy -in client_rsa.pem {locked} -out legacy.p12",
            "openssl rsa -in client_rsa.key -traditional -out pkcs1.key",
            "openssl ec -in client_ordinary.key -out sec1.key",
            "openssl pkey -in client_rsa.key -outform DER -out der.key",
            f"openssl rsa -in client_rsa.key -traditional -aes128 {locked} -out proc_type.key",
            f"openssl pkcs8 -topk8 -in client_rsa.key -v1 PBE-SHA1-3DES {locked} -out 3des.key",
            f"openssl pkcs8 -topk8 -in client_rsa.key -v2 aes-256-cbc {locked} -out aes.key",
            f"{trust} -storetype JKS -keystore trust.jks",
            f"{trust} -storetype PKCS12 -keystore trust.p12",
            f"{trust} -storetype JCEKS -keystore trust.jceks",
            f"{convert} -deststoretype JKS -destkeystore own.jks -deststorepass {PASSWORD}",
            f"{convert} -deststoretype JKS -destkeystore two_passwords.jks -deststorepass {PASSWORD} "
            "-destkeypass key-s3cret",
        ]:
            self._run(command)
        join("bundle.crt", "stranger.crt", "root.crt")
        join("backwards.crt", "intermediate.leaf", "client_chain.leaf")
        join("backwards.pem", "client_chain.key", "backwards.crt")
        join("empty.crt")
        for key in "pkcs1", "3des", "aes":
            join(f"{key}.pem", f"{key}.key", "client_rsa.crt")
        join("mismatched.pem", "client_stranger.key", "client_ordinary.crt")
        (self.folder / "crlf.crt").write_bytes(self.root.pem.replace(b"\n", b"\r\n"))
        (self.folder / "cut.crt").write_bytes(self.root.pem[:-100])

    def _run(self, command):
        subprocess.run(command.split(), cwd=self.folder, check=True, capture_output=True)
