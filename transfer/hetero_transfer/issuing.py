"""Makes a party's key, and either its self-signed certificate or its request to an authority."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

Address = IPv4Address | IPv6Address


@dataclass(frozen=True)
class Subject:
    """Whom a certificate is for. With no DNS name, the party's own name stands in for one."""

    name: str
    dns_names: Sequence[str]
    addresses: Sequence[Address]

    def extensions(self) -> list[tuple[x509.ExtensionType, bool]]:
        """Return each extension, and whether it is critical.

        They make a certificate that serves a guest or a host, and can issue no other.
        """
        names: list[x509.GeneralName] = [*map(x509.DNSName, self.dns_names or [self.name])]
        names += map(x509.IPAddress, self.addresses)
        uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
        return [
            (x509.BasicConstraints(ca=False, path_length=None), True),
            (x509.SubjectAlternativeName(names), False),
            (x509.ExtendedKeyUsage(uses), False),
        ]


def new_key() -> ec.EllipticCurvePrivateKey:
    """Draw a P-256 key."""
    return ec.generate_private_key(ec.SECP256R1())


def sign_own_certificate(
    key: ec.EllipticCurvePrivateKey, subject: Subject, days: int
) -> x509.Certificate:
    """Make a self-signed certificate that lasts so many days."""
    serial = x509.random_serial_number()
    # TLS finds a trusted certificate by its whole subject. Two parties may pick one name, so the
    # subject holds the serial number too.
    name = x509.Name(
        [
            x509.NameAttribute(NameOID.COMMON_NAME, subject.name),
            x509.NameAttribute(NameOID.SERIAL_NUMBER, f"{serial:x}"),
        ]
    )
    now = datetime.datetime.now(datetime.UTC)
    builder = (
        x509.CertificateBuilder()
        .issuer_name(name)
        .subject_name(name)
        .public_key(key.public_key())
        .serial_number(serial)
        .not_valid_before(now - datetime.timedelta(days=1))  # the peer's clock may be behind ours
        .not_valid_after(now + datetime.timedelta(days=days))
    )
    for extension, is_critical in subject.extensions():
        builder = builder.add_extension(extension, is_critical)
    return builder.sign(key, hashes.SHA256())


def signing_request(
    key: ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey, subject: Subject
) -> x509.CertificateSigningRequest:
    """Make a PKCS #10 request for a certificate."""
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, subject.name)])
    builder = x509.CertificateSigningRequestBuilder().subject_name(name)
    for extension, is_critical in subject.extensions():
        builder = builder.add_extension(extension, is_critical)
    return builder.sign(key, hashes.SHA256())
