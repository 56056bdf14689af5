"""Mutual TLS between a guest and a host service."""

import functools
import socket
import ssl
from collections.abc import Mapping
from typing import Any

import grpc
from cryptography import x509

from hetero_transfer.certificates import Certificates, Trust, as_pem, fingerprint, lapse, names
from hetero_transfer.errors import PeerError, PeerFailure


class GuestTls:
    """Trusts one host's file only, so that no host can pose as another."""

    def __init__(self, certificates: Certificates, host: str) -> None:
        self._certificates, self._trust = certificates, certificates.trust(host)
        self.credentials = grpc.ssl_channel_credentials(
            as_pem(self._trust.certificates), *certificates.own()
        )
        # A pinned certificate is the host's at any address. An authority's must name the address.
        pinned = self._trust.pinned
        self.server_name = next(iter(names(pinned)), None) if pinned else None

    def diagnose(self, peer: str, address: str, timeout: float) -> PeerFailure | None:
        """gRPC reports every failed handshake alike. Try once more to learn whose fault it is."""
        if self._trust.pinned and (problem := lapse(self._trust.pinned)):
            return PeerError(peer, f"has a certificate that {problem}")
        machine, _, port = address.rpartition(":")
        machine = machine.strip("[]")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=as_pem(self._trust.certificates).decode())
        context.load_cert_chain(self._certificates.own_file, self._certificates.key_file)
        context.set_alpn_protocols(["h2"])
        try:
            with (
                socket.create_connection((machine, int(port)), timeout) as plain,
                context.wrap_socket(plain, server_hostname=self.server_name or machine) as secure,
            ):
                # In TLS 1.3 the server judges our certificate after our side of the handshake.
                # A server that accepts it starts HTTP/2; one that does not hangs up.
                try:
                    accepted = bool(secure.recv(1))
                except (ssl.SSLError, ConnectionError):
                    accepted = False
        except ssl.SSLCertVerificationError as error:
            return PeerError(
                peer, f"has a certificate that we do not trust: {error.verify_message}"
            )
        except OSError:
            return None
        return None if accepted else PeerError(peer, "does not trust our certificate")


class HostTls:
    def __init__(self, certificates: Certificates, guests: Mapping[str, str]) -> None:
        """`guests` has, for each guest, the name that an authority's certificate for it bears."""
        self._guests: dict[str, tuple[Trust, str]] = {
            guest: (certificates.trust(guest), name) for guest, name in guests.items()
        }
        self._recognise = functools.lru_cache(256)(self._read)
        roots = b"".join(as_pem(trust.certificates) for trust, _ in self._guests.values())
        self.credentials = grpc.ssl_server_credentials(
            [certificates.own()], roots, require_client_auth=True
        )

    def identify(self, context: grpc.ServicerContext) -> tuple[str | None, str]:
        """Which guest this is, if exactly one, and its certificate's fingerprint."""
        properties: Any = context.auth_context()  # lists of bytes, whatever the stubs say
        presented, guest, digest = self._recognise(properties["x509_pem_cert"][0])
        # A connection may outlive the certificate that opened it.
        return None if lapse(presented) else guest, digest

    def _read(self, pem: bytes) -> tuple[x509.Certificate, str | None, str]:
        presented = x509.load_pem_x509_certificate(pem)
        found = [
            g for g, (trust, name) in self._guests.items() if trust.vouches_for(presented, name)
        ]
        return presented, found[0] if len(found) == 1 else None, fingerprint(presented)
