"""Finds when the certificates that a party relies on expire, so that it can warn in time."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass

from cryptography import x509

from hetero_transfer.certificates import Certificates, fingerprint, read_certificates

WARNING_DAYS = 30
_SHORT_FINGERPRINT = 16


@dataclass(frozen=True)
class Expiry:
    """When one certificate ends.

    Attributes:
        party: The name of the peer for which it is trusted, or "" for our own.
        place: Where it was found, as a phrase that follows "the certificate".
    """

    party: str
    place: str
    certificate: x509.Certificate

    @property
    def end(self) -> datetime.datetime:
        return self.certificate.not_valid_after_utc

    @property
    def short_fingerprint(self) -> str:
        return fingerprint(self.certificate)[:_SHORT_FINGERPRINT]

    def warning(self) -> str | None:
        """Return a warning if the certificate has expired, or soon will."""
        left = self.end - datetime.datetime.now(datetime.UTC)
        if left > datetime.timedelta(days=WARNING_DAYS):
            return None
        when = f"expired on {self.end:%Y-%m-%d}"
        if left > datetime.timedelta(0):
            when = f"expires on {self.end:%Y-%m-%d}, within {WARNING_DAYS} days"
        advice = f"have {self.party} renew it or, if that is done, stop trusting it"
        return f"the certificate {self.place} (SHA-256 {self.short_fingerprint}...) {when}; " + (
            advice if self.party else "renew it"
        )


def expiries(certificates: Certificates, peers: Iterable[str]) -> list[Expiry]:
    """List our own chain of certificates, and all that we trust for these peers."""
    own_file = certificates.own_file
    found = [Expiry("", f"in {own_file}", one) for one in read_certificates(own_file)]
    for peer in peers:
        trust = certificates.trust(peer)
        found += [Expiry(peer, f"in {trust.path}", one) for one in trust.certificates]
    return found
