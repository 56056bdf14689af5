"""Mutual TLS between a guest and a host service: each proves to the other who it is.

`GuestTls` runs at the guest, and `HostTls` at a host.

A certificate's fingerprint is its SHA-256 hash.
"""

import functools
import socket
import ssl
from collections.abc import Mapping
from dataclasses import dataclass

import grpc
from cryptography import x509

from hetero_transfer.addresses import split_address
from hetero_transfer.algorithms import USABLE_KEYS
from hetero_transfer.certificates import (
    Certificates,
    as_pem,
    fingerprint,
    key_problem,
    lapse,
    may_be_a_partys_own,
    require_usable,
    subject_names,
)
from hetero_transfer.errors import PeerError, PeerFailure, PeerUnavailable
from hetero_transfer.proxy import Proxy

_CACHED_CERTIFICATES = 256


class GuestTls:
    """The guest's TLS settings for one host.

    They trust that host's file only, so that no host can pose as another.

    Attributes:
        credentials: What gRPC needs to dial the host.
        proxy: The proxy through which every connection to the host goes, if there is one.
    """

    def __init__(self, certificates: Certificates, host: str, proxy: Proxy | None = None) -> None:
        self.proxy = proxy
        self._certificates = certificates
        self._trust = certificates.trust(host)
        key, chain = certificates.own()
        require_usable([self._trust])
        self.credentials = grpc.ssl_channel_credentials(
            as_pem(self._trust.certificates), key, chain
        )

    def server_name(self, address: str, timeout: float) -> str | None:
        """Return the name to expect in the host's certificate. None means the address's.

        gRPC takes one name. So if the trusted certificates bear several, this first looks at the
        one that the host presents. That chooses only the name: gRPC still verifies the host.
        """
        usual_name = self._expected_name(address, presented=None)
        if all(_name_of_pin(pin, address) == usual_name for pin in self._trust.pins):
            return usual_name
        try:
            return self._expected_name(address, self.fetch_certificate(address, timeout))
        except OSError:
            return usual_name

    def diagnose(self, peer: str, address: str, timeout: float) -> PeerFailure | None:
        """Say if the proxy or a certificate keeps us from the host at `address`, or return None.

        gRPC reports every failed handshake alike, so this makes more with Python's `ssl`.
        """
        if self.proxy is not None and (failure := self.proxy.diagnose(peer, address, timeout)):
            return failure
        trusted = self._trust.certificates
        if self._trust.is_pinned and all(lapse(certificate) for certificate in trusted):
            newest = max(trusted, key=lambda certificate: certificate.not_valid_after_utc)
            return PeerError(peer, f"has a certificate that {lapse(newest)}")
        try:
            problem = self._find_problem(address, timeout)
        except ssl.SSLCertVerificationError as error:
            problem = f"has a certificate that we do not trust: {error.verify_message}"
        except ssl.SSLError as error:
            return self._explain_early_end(peer, error)
        except OSError:
            return None  # the fault is the network's, or the host is down
        return None if problem is None else PeerError(peer, problem)

    def _expected_name(self, address: str, presented: x509.Certificate | None) -> str | None:
        """Return the name that a host must bear, given the certificate that it presents, if known.

        A pinned certificate is the host's at any address. An authority's must name the address.
        """
        if presented is not None and presented in self._trust.pins:
            return _name_of_pin(presented, address)
        return _name_of_pin(self._trust.pins[0], address) if self._trust.is_pinned else None

    def _find_problem(self, address: str, timeout: float) -> str | None:
        """Say what is wrong with the host's certificate or with ours, as the host's error."""
        presented = self.fetch_certificate(address, timeout)
        if presented is not None:
            if (problem := key_problem(presented)) is not None:
                return f"has a certificate that {problem}; ask it for one with {USABLE_KEYS}"
            if presented in self._trust.pins and (problem := lapse(presented)) is not None:
                return f"has a certificate that {problem}"
        name = self._expected_name(address, presented)
        with self._shake_hands(self._make_ssl_context(), address, name, timeout) as secure:
            # In TLS 1.3 the server judges our certificate after our side of the handshake.
            # A server that accepts it starts HTTP/2; one that does not hangs up.
            try:
                is_accepted = secure.recv(1) != b""
            except (ssl.SSLError, ConnectionError):
                is_accepted = False
        return None if is_accepted else "does not trust our certificate"

    def _explain_early_end(self, peer: str, error: ssl.SSLError) -> PeerUnavailable | None:
        """Say why a host ends the handshake before it shows a certificate, if its file tells.

        Newer versions of gRPC do so when they cannot sign with the host's key. So does a relay
        whose host is down, and therefore the failure is one that may be tried again.
        """
        for certificate in self._trust.certificates:
            problem = key_problem(certificate)
            if problem is not None and may_be_a_partys_own(certificate):
                return PeerUnavailable(
                    peer,
                    f"ends the TLS handshake ({error.reason}), and {self._trust.path} {problem} "
                    f"as a party's; if that is its own, ask it for one with {USABLE_KEYS}",
                )
        return None

    def fetch_certificate(self, address: str, timeout: float) -> x509.Certificate | None:
        """Return the certificate that the host presents, unverified, or None if it is malformed."""
        context = self._make_ssl_context()
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        name = self._expected_name(address, presented=None)
        with self._shake_hands(context, address, name, timeout) as secure:
            der = secure.getpeercert(binary_form=True)
        try:
            return x509.load_der_x509_certificate(der or b"")
        except ValueError:
            return None

    def _make_ssl_context(self) -> ssl.SSLContext:
        """Give Python's `ssl` the same key, certificates, protocol and rules that gRPC has."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.set_ciphers("DEFAULT:@SECLEVEL=0")  # gRPC takes short RSA keys, and SHA-1
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # any trusted one may end a chain
        context.load_verify_locations(cadata=as_pem(self._trust.certificates).decode())
        context.load_cert_chain(self._certificates.own_file, self._certificates.key_file)
        context.set_alpn_protocols(["h2"])
        return context

    def _shake_hands(
        self, context: ssl.SSLContext, address: str, name: str | None, timeout: float
    ) -> ssl.SSLSocket:
        """Open a TLS connection to a host that bears `name`, or else the name in its address."""
        machine, port = split_address(address)
        if self.proxy is None:
            plain = socket.create_connection((machine, port), timeout)
        else:
            plain = self.proxy.open_tunnel(address, timeout)
        with plain:  # which the TLS socket takes over
            return context.wrap_socket(plain, server_hostname=name or machine)


def _name_of_pin(certificate: x509.Certificate, address: str) -> str | None:
    """Return the name by which to ask for a pinned certificate, if it has any.

    That is the name which was dialled, if the certificate bears it, since a load balancer may route
    by it. Otherwise it is the certificate's first.
    """
    machine = split_address(address)[0].lower()
    names = subject_names(certificate)
    wildcard = f"*.{machine.partition('.')[2]}"
    if any(name.lower() in (machine, wildcard) for name in names):
        return machine
    return next(iter(names), None)


@dataclass(frozen=True)
class _Identity:
    """A certificate that a caller presented to a host, and the guest whose it is, if any."""

    certificate: x509.Certificate
    guest: str | None
    fingerprint: str


class HostTls:
    """A host's TLS settings, which admit only callers that some guest's trusted file accepts.

    Args:
        certificates: The host's directory of certificates, with a trusted file for each guest.
        guests: For each guest, the name that its certificate bears if an authority issued it.

    Attributes:
        configuration: Our key and certificate, and those that we trust, as gRPC takes them.
    """

    def __init__(self, certificates: Certificates, guests: Mapping[str, str]) -> None:
        self._certificate_names = dict(guests)
        self._trusts = {guest: certificates.trust(guest) for guest in guests}
        require_usable(self._trusts.values())
        # Every online look-up is a call, and would otherwise parse and verify the certificate.
        self._cached_identity = functools.lru_cache(_CACHED_CERTIFICATES)(self._find_identity)
        key, chain = certificates.own()
        roots = b"".join(as_pem(trust.certificates) for trust in self._trusts.values())
        # gRPC needs some root. With no guest, ours stands in, and `identify` then names nobody.
        self.configuration = grpc.ssl_server_certificate_configuration(
            [(key, chain)], roots or chain
        )

    def guest_of(self, pem: bytes) -> str | None:
        """Return the guest whose trusted file accepts a certificate, whether or not it is valid."""
        return self._cached_identity(pem).guest

    def identify(self, pem: bytes) -> tuple[str | None, str]:
        """Return the name of the guest that presented a certificate, and its fingerprint.

        The name is None unless the certificate is still valid, and is exactly one guest's.
        """
        identity = self._cached_identity(pem)
        # A connection may outlive the certificate that opened it.
        if lapse(identity.certificate) is not None:
            return None, identity.fingerprint
        return identity.guest, identity.fingerprint

    def _find_identity(self, pem: bytes) -> _Identity:
        """Parse a caller's certificate, and find the one guest whose trusted file accepts it."""
        presented = x509.load_pem_x509_certificate(pem)
        matches = [
            guest
            for guest, trust in self._trusts.items()
            if trust.vouches_for(presented, self._certificate_names[guest])
        ]
        only_match = matches[0] if len(matches) == 1 else None
        return _Identity(presented, only_match, fingerprint(presented))
