"""A certificate authority whose certificates can have any dates."""

import subprocess
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import pkcs12
from lab import tools

PEM = serialization.Encoding.PEM
STORE_PASSWORD = "store-s3cret"


class Authority:
    def __init__(self):
        self.folder = tools.scratch("ca")
        self._key = ec.generate_private_key(ec.SECP256R1())
        own = self._sign(self.folder.name, self._key, 365, x509.BasicConstraints(ca=True, path_length=None))
        self.file = self.folder / "ca.pem"
        self.file.write_bytes(own.public_bytes(PEM))

    def issue(self, *names, days=90):
        """One PEM file with a key and its certificate. Beside it is the same as `.p12`."""
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = self._sign(names[0], key, days, x509.SubjectAlternativeName(map(x509.DNSName, names)))
        file = self.folder / f"{tools.unique('leaf')}.pem"
        plain = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        file.write_bytes(plain + certificate.public_bytes(PEM))
        lock = serialization.BestAvailableEncryption(STORE_PASSWORD.encode())
        file.with_suffix(".p12").write_bytes(pkcs12.serialize_key_and_certificates(b"k", key, certificate, None, lock))
        return file

    def truststore(self, kind):
        store = self.folder / f"{tools.unique('trust')}.{kind.lower()}"
        command = ["keytool", "-importcert", "-noprompt", "-file", self.file, "-keystore", store, "-storetype", kind]
        subprocess.run([*command, "-storepass", STORE_PASSWORD], check=True, capture_output=True)
        return store

    def _sign(self, subject, key, days, extension):
        def name(common):
            return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common)])

        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            name(self.folder.name),
            name(subject),
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=30),
            now + timedelta(days=days),
        )
        return builder.add_extension(extension, critical=False).sign(self._key, hashes.SHA256())
