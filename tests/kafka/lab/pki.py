"""A certificate authority."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from . import tools


class Ca:
    """`file` is its own certificate, for those who should trust it."""

    def __init__(self) -> None:
        self._folder = tools.scratch("ca")
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.file = self._folder / "ca.pem"
        is_ca = x509.BasicConstraints(ca=True, path_length=None)
        self.file.write_bytes(self._sign(self._folder.name, self._key, 365, is_ca))

    def issue(self, *names: str, days: float = 90) -> Path:
        """One PEM file with a new key and then its certificate, whose common name is the first of `names`."""
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = self._sign(names[0], key, days, x509.SubjectAlternativeName(map(x509.DNSName, names)))
        file = self._folder / f"{tools.unique('leaf')}.pem"
        file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()) + certificate)
        return file

    def empty_crl(self) -> Path:
        """A revocation list that revokes nobody."""
        now = datetime.now(UTC)
        builder = x509.CertificateRevocationListBuilder(_name(self._folder.name), now, now + timedelta(days=1))
        crl = builder.add_extension(x509.CRLNumber(1), critical=False).sign(self._key, hashes.SHA256())
        file = self._folder / "empty.crl"
        file.write_bytes(crl.public_bytes(Encoding.PEM))
        return file

    def _sign(self, subject: str, key: ec.EllipticCurvePrivateKey, days: float, extension: x509.ExtensionType) -> bytes:
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            _name(self._folder.name),
            _name(subject),
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=30),
            now + timedelta(days=days),
        )
        certificate = builder.add_extension(extension, critical=False).sign(self._key, hashes.SHA256())
        return certificate.public_bytes(Encoding.PEM)


def split(issued: Path) -> tuple[str, str]:
    """The key and the certificate of a file from `Ca.issue`."""
    key, start, rest = issued.read_text().partition("-----BEGIN CERTIFICATE")
    return key, start + rest


def _name(common: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common)])
