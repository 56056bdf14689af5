"""A party's directory of certificates. The guest and each host have one of their own.

    key.pem             our private key
    cert.pem            our certificate, then any that link it to its authority
    trusted/NAME.pem    what we trust for the peer called NAME

A trusted file holds either the peer's own certificate, which is then pinned, or the certificates
of the authority that issues it. Every certificate in the file is trusted, so it may pin both an old
and a new one.
"""

import datetime
import os
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.x509.oid import NameOID

from hetero_transfer.algorithms import USABLE_KEYS, has_verifiable_signature, key_kind
from hetero_transfer.errors import CertificateError
from hetero_transfer.issuing import Address, Subject, new_key, sign_own_certificate, signing_request

_PEM = serialization.Encoding.PEM


def read_certificates(path: Path) -> list[x509.Certificate]:
    """Return the one or more certificates in a PEM file, or raise `CertificateError`."""
    try:
        return x509.load_pem_x509_certificates(path.read_bytes())
    except OSError as error:
        raise CertificateError(f"{path}: {error.strerror}; see `hetero-boost certs`") from None
    except ValueError:
        raise CertificateError(f"{path} holds no certificate in PEM form") from None


def as_pem(certificates: list[x509.Certificate]) -> bytes:
    """Return the contents of a PEM file that holds these certificates."""
    return b"".join(certificate.public_bytes(_PEM) for certificate in certificates)


def fingerprint(certificate: x509.Certificate) -> str:
    """Return a certificate's SHA-256 digest in hexadecimal, by which people can compare it."""
    return certificate.fingerprint(hashes.SHA256()).hex()


def subject_names(certificate: x509.Certificate) -> list[str]:
    """Return the DNS names of a certificate or, if it has no alternative names, its common name."""
    for extension in certificate.extensions:
        if isinstance(extension.value, x509.SubjectAlternativeName):
            return extension.value.get_values_for_type(x509.DNSName)
    common_names = certificate.subject.get_attributes_for_oid(NameOID.COMMON_NAME)
    return [str(name.value) for name in common_names]


def lapse(certificate: x509.Certificate) -> str | None:
    """Say why a certificate is not valid at this moment ("expired on ..."), or None if it is."""
    now = datetime.datetime.now(datetime.UTC)
    if now > certificate.not_valid_after_utc:
        return f"expired on {certificate.not_valid_after_utc:%Y-%m-%d}"
    if now < certificate.not_valid_before_utc:
        return f"is not valid before {certificate.not_valid_before_utc:%Y-%m-%d %H:%M} UTC"
    return None


def key_problem(certificate: x509.Certificate) -> str | None:
    """Say why a party cannot present this certificate ("has a key ..."), or None if it can."""
    kind = key_kind(certificate)
    if kind.suits_party:
        return None
    return f"has a key of the kind {kind.name}, which gRPC cannot use"


def trust_problem(certificate: x509.Certificate) -> str | None:
    """Say why trusting this certificate can admit nobody ("has a key ..."), or None if it can."""
    if is_authority(certificate) and key_kind(certificate).suits_authority:
        return None
    return key_problem(certificate)


@dataclass(frozen=True)
class Trust:
    """What we trust for one peer: the certificates in its file, and that file's path."""

    certificates: list[x509.Certificate]
    path: Path

    @classmethod
    def read(cls, path: Path) -> "Trust":
        """Read a file of trusted certificates, or raise `CertificateError`."""
        return cls(read_certificates(path), path)

    @property
    def is_pinned(self) -> bool:
        """Whether the file starts with the peer's own certificate, and not an authority's."""
        return not is_authority(self.certificates[0])

    @property
    def pins(self) -> list[x509.Certificate]:
        """The peer's own certificates, wherever in the file they stand."""
        return [certificate for certificate in self.certificates if not is_authority(certificate)]

    def vouches_for(self, presented: x509.Certificate, name: str) -> bool:
        """Say whether a certificate that was presented in a handshake is this peer's.

        TLS has shown only that some trusted file accepts the certificate. It is this peer's if it
        is in this file, or if an authority in this file issued it to `name`.
        """
        if presented in self.certificates:
            return True
        if self.is_pinned or name not in subject_names(presented):
            return False
        return any(_was_issued_by(presented, authority) for authority in self.certificates)


def require_usable(trusts: Collection[Trust]) -> None:
    """Check the keys of trusted certificates, and warn of each that gRPC cannot use.

    Raises:
        CertificateError: It can use none of them, so that no peer could ever connect.
    """
    unusable = []
    doubts = []
    for trust in trusts:
        for number, certificate in enumerate(trust.certificates, start=1):
            which = f"certificate {number} of " if len(trust.certificates) > 1 else ""
            advice = f"ask the other party for a certificate with {USABLE_KEYS}"
            problem = trust_problem(certificate)
            if problem is not None:
                unusable.append(f"{which}{trust.path} {problem}; {advice}")
            elif key_problem(certificate) is not None and may_be_a_partys_own(certificate):
                doubts.append(
                    f"{which}{trust.path} has a key of the kind {key_kind(certificate).name}, "
                    f"which gRPC can use only for an authority; if it is a party's own, {advice}"
                )
    if unusable and len(unusable) == sum(len(trust.certificates) for trust in trusts):
        raise CertificateError(". ".join(unusable))
    for message in unusable + doubts:
        warnings.warn(message, stacklevel=2)


def may_be_a_partys_own(certificate: x509.Certificate) -> bool:
    """Say whether a certificate that is marked as an authority's may be a party's all the same.

    `openssl req -x509` marks whatever it makes so. A real authority's states the uses of its key
    (RFC 5280, section 4.2.1.3), and seldom has alternative names.
    """
    kinds = {type(extension.value) for extension in certificate.extensions}
    return x509.SubjectAlternativeName in kinds or x509.KeyUsage not in kinds


def is_authority(certificate: x509.Certificate) -> bool:
    """Say whether a certificate is marked as one that may issue others."""
    return any(
        isinstance(extension.value, x509.BasicConstraints) and extension.value.ca
        for extension in certificate.extensions
    )


def _was_issued_by(certificate: x509.Certificate, issuer: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(issuer)
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        return False
    return True


def _link_problem(certificate: x509.Certificate) -> str | None:
    """Say why gRPC cannot follow a chain through this certificate, or return None if it can."""
    is_self_signed = certificate.issuer == certificate.subject  # and so is trusted as it stands
    if not is_self_signed and not has_verifiable_signature(certificate):
        algorithm = certificate.signature_algorithm_oid.dotted_string
        return f"is signed with an algorithm that gRPC cannot check (OID {algorithm})"
    return trust_problem(certificate)


class Certificates:
    """One party's directory of certificates. No file is read until it is asked for.

    Attributes:
        key_file: The path of our private key.
        own_file: The path of our certificate.
        trusted: The folder with a file for each peer.
    """

    def __init__(self, folder: Path) -> None:
        self.key_file = folder / "key.pem"
        self.own_file = folder / "cert.pem"
        self.trusted = folder / "trusted"

    def own_chain(self) -> list[x509.Certificate]:
        """Return our certificate, and then any that link it to its authority.

        Raises:
            CertificateError: The file cannot be read, or gRPC cannot use our kind of key.
        """
        chain = read_certificates(self.own_file)
        problem = key_problem(chain[0])
        if problem is not None:
            raise CertificateError(
                f"our certificate {self.own_file} {problem}; get one with {USABLE_KEYS}, or make "
                "one in a new directory with `hetero-boost certs --name`"
            )
        # This is no reason to refuse: a peer that trusts a link itself checks nothing above it.
        for number, certificate in enumerate(chain, start=1):
            problem = _link_problem(certificate)
            if problem is not None:
                warnings.warn(
                    f"certificate {number} of {self.own_file} {problem}; if the other party does "
                    f"not accept it, have it issued with SHA-256 and {USABLE_KEYS}",
                    stacklevel=2,
                )
        return chain

    def own(self) -> tuple[bytes, bytes]:
        """Return our private key and our chain of certificates, both in PEM form.

        Raises:
            CertificateError: A file cannot be read, the two do not belong together, gRPC cannot
                use the key, or the certificate is not valid at this moment.
        """
        chain = self.own_chain()
        certificate = chain[0]
        key_pem, key = self._read_key()
        if key.public_key() != certificate.public_key():
            raise CertificateError(f"{self.key_file} is not the key of {self.own_file}")
        problem = lapse(certificate)
        if problem is not None:
            raise CertificateError(f"our certificate {self.own_file} {problem}")
        return key_pem, as_pem(chain)

    def trust(self, name: str) -> Trust:
        """Read what we trust for the peer with this name."""
        return Trust.read(self.trusted / f"{name}.pem")

    def create(
        self, name: str, days: int, dns_names: Sequence[str] = (), addresses: Sequence[Address] = ()
    ) -> None:
        """Write a new key, and a self-signed certificate for `name` that lasts so many days.

        An existing key or certificate is never replaced.
        """
        if self.key_file.exists() or self.own_file.exists():
            raise CertificateError(f"{self.key_file.parent} has a key or certificate already")
        key = new_key()
        certificate = sign_own_certificate(key, Subject(name, dns_names, addresses), days)
        self._write_key(key)
        self.own_file.write_bytes(as_pem([certificate]))

    def signing_request(
        self, name: str, dns_names: Sequence[str] = (), addresses: Sequence[Address] = ()
    ) -> bytes:
        """Return a request to an authority, in PEM form. Make a key first, if there is none."""
        if not self.key_file.exists():
            if self.own_file.exists():
                raise CertificateError(f"{self.own_file} has lost its key; use a new directory")
            self._write_key(new_key())
        _, key = self._read_key()
        if not isinstance(key, ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey):
            raise CertificateError(f"{self.key_file} should be a key of {USABLE_KEYS}")
        return signing_request(key, Subject(name, dns_names, addresses)).public_bytes(_PEM)

    def _read_key(self) -> tuple[bytes, PrivateKeyTypes]:
        """Return our key in PEM form, and parsed."""
        try:
            pem = self.key_file.read_bytes()
            return pem, serialization.load_pem_private_key(pem, password=None)
        except (OSError, ValueError, TypeError, UnsupportedAlgorithm):
            raise CertificateError(f"{self.key_file} is no readable, unencrypted key") from None

    def _write_key(self, key: ec.EllipticCurvePrivateKey) -> None:
        pem = key.private_bytes(
            _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        self.trusted.mkdir(parents=True, exist_ok=True)
        with open(self.key_file, "xb", opener=_open_for_owner_only) as file:
            file.write(pem)


def _open_for_owner_only(path: str, flags: int) -> int:
    """Create a file, as `open`'s opener, so that no other user can ever have read it."""
    return os.open(path, flags, 0o600)
