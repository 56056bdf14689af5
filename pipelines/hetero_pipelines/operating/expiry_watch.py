"""A service warns daily of the certificates that end soon, and gives every end as a metric."""

import datetime
import time
from collections.abc import Iterator, Sequence

from prometheus_client import CollectorRegistry
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from hetero_pipelines.logs import log
from hetero_transfer.expiry import Expiry

_SECONDS_BETWEEN_WARNINGS = 86400


class ExpiryWatch(Collector):
    """The ends of the certificates that a service has in use."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self._expiries: Sequence[Expiry] = ()
        self._next_warning = 0.0
        registry.register(self)

    def follow(self, expiries: Sequence[Expiry]) -> None:
        """Watch these from now on, and have the next `warn_if_due` warn of them."""
        self._expiries = expiries
        self._next_warning = 0.0

    def warn_if_due(self) -> None:
        """Log each certificate that ends soon, unless that was done within the last day."""
        if time.monotonic() < self._next_warning:
            return
        self._next_warning = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
        for expiry in self._expiries:
            if (warning := expiry.warning()) is not None:
                log("warning", message=warning)

    def has_own_expired(self) -> bool:
        """Say whether any certificate that the service presents has ended."""
        now = datetime.datetime.now(datetime.UTC)
        return any(expiry.end < now for expiry in self._expiries if not expiry.party)

    def collect(self) -> Iterator[Metric]:
        ends = GaugeMetricFamily(
            "hetero_boost_certificate_expiry_timestamp_seconds",
            "When a certificate ends. The party of our own is (ours).",
            labels=["party", "sha256"],
        )
        by_labels = {(one.party or "(ours)", one.short_fingerprint): one for one in self._expiries}
        for labels, expiry in by_labels.items():
            ends.add_metric(labels, expiry.end.timestamp())
        yield ends
