"""A party's directory of certificates: key.pem, cert.pem, and trusted/NAME.pem for each peer.

A trusted file holds either the peer's own certificate, which is then pinned, or the certificates
of the authority that issues it.
"""

import datetime
import os
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from hetero_transfer.errors import CertificateError

_PEM = serialization.Encoding.PEM


def read_certificates(path: Path) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(path.read_bytes())
    except OSError as error:
        raise CertificateError(f"{path}: {error.strerror}; see `hetero-boost certs`") from None
    except ValueError:
        raise CertificateError(f"{path} holds no certificate in PEM form") from None


def as_pem(certificates: list[x509.Certificate]) -> bytes:
    return b"".join(certificate.public_bytes(_PEM) for certificate in certificates)


def fingerprint(certificate: x509.Certificate) -> str:
    return certificate.fingerprint(hashes.SHA256()).hex()


def names(certificate: x509.Certificate) -> list[str]:
    """Its DNS names or, if it has none, its common name."""
    for extension in certificate.extensions:
        if isinstance(extension.value, x509.SubjectAlternativeName):
            return extension.value.get_values_for_type(x509.DNSName)
    return [str(n.value) for n in certificate.subject.get_attributes_for_oid(NameOID.COMMON_NAME)]


def lapse(certificate: x509.Certificate) -> str | None:
    now = datetime.datetime.now(datetime.UTC)
    if now > certificate.not_valid_after_utc:
        return f"expired on {certificate.not_valid_after_utc:%Y-%m-%d}"
    if now < certificate.not_valid_before_utc:
        return f"is not valid before {certificate.not_valid_before_utc:%Y-%m-%d %H:%M} UTC"
    return None


@dataclass(frozen=True)
class Trust:
    certificates: list[x509.Certificate]

    @property
    def pinned(self) -> x509.Certificate | None:
        first = self.certificates[0]
        constraints = [
            e.value for e in first.extensions if isinstance(e.value, x509.BasicConstraints)
        ]
        return None if any(constraint.ca for constraint in constraints) else first

    def vouches_for(self, presented: x509.Certificate, name: str) -> bool:
        """TLS has shown that some trusted file accepts this certificate. Is it this one?"""
        if self.pinned or presented in self.certificates:
            return presented in self.certificates
        return name in names(presented) and any(_issued(presented, c) for c in self.certificates)


def _issued(certificate: x509.Certificate, issuer: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(issuer)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


class Certificates:
    def __init__(self, folder: Path) -> None:
        self.key_file, self.own_file = folder / "key.pem", folder / "cert.pem"
        self.trusted = folder / "trusted"

    def own(self) -> tuple[bytes, bytes]:
        """The key and the certificate chain, checked."""
        chain = read_certificates(self.own_file)
        try:
            pem = self.key_file.read_bytes()
            key = serialization.load_pem_private_key(pem, None)
        except (OSError, ValueError, TypeError):
            raise CertificateError(f"{self.key_file} is no readable, unencrypted key") from None
        if key.public_key() != chain[0].public_key():
            raise CertificateError(f"{self.key_file} is not the key of {self.own_file}")
        if problem := lapse(chain[0]):
            raise CertificateError(f"our certificate {self.own_file} {problem}")
        return pem, as_pem(chain)

    def trust(self, name: str) -> Trust:
        return Trust(read_certificates(self.trusted / f"{name}.pem"))

    def create(self, name: str, days: int) -> None:
        """A new key with a self-signed certificate. An existing key is never replaced."""
        if self.key_file.exists() or self.own_file.exists():
            raise CertificateError(f"{self.key_file.parent} has a key or certificate already")
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
        subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
        uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
        # Two parties may pick one name. TLS finds a trusted certificate by its whole subject.
        serial = x509.random_serial_number()
        subject = x509.Name([*subject, x509.NameAttribute(NameOID.SERIAL_NUMBER, f"{serial:x}")])
        certificate = (
            x509.CertificateBuilder(subject, subject, key.public_key(), serial)
            .not_valid_before(now - datetime.timedelta(days=1))  # clocks differ
            .not_valid_after(now + datetime.timedelta(days=days))
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
            .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
            .sign(key, hashes.SHA256())
        )
        self.trusted.mkdir(parents=True, exist_ok=True)
        with open(
            self.key_file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)
        ) as file:
            form = serialization.PrivateFormat.PKCS8
            file.write(key.private_bytes(_PEM, form, serialization.NoEncryption()))
        self.own_file.write_bytes(as_pem([certificate]))
