"""The scoring service's Prometheus metrics. No label holds anything of a request."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SCORE_PATH = "/v1/score"
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_FAILED = 500


class ScoringMetrics:
    """The figures of one service.

    Attributes:
        version: The number of the version in service.
        host_is_up: By host and address.
    """

    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"hetero_boost_{name}", text, labels, registry=registry)

        self._requests = counter("requests", "Requests for scores, by HTTP status.", "status")
        self._rows = counter("rows", "Rows in the requests that succeeded.")
        self._matched = counter("matched_rows", "Those of them that every host knew.")
        self._withheld = counter("withheld_rows", "Those whose sealed score was withheld.")
        self._fallbacks = counter("fallback_rows", "Those scored without a host that was down.")
        self._seconds = Histogram(
            "hetero_boost_request_seconds",
            "The time of a request for scores.",
            registry=registry,
            buckets=_BUCKETS,
        )
        self.version = Gauge("hetero_boost_model_version", "The one in service.", registry=registry)
        self.host_is_up = Gauge(
            "hetero_boost_host_up",
            "0 if the last look-up at an address got no answer.",
            ["host", "address"],
            registry=registry,
        )

    def count_rows(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Count the rows of a reply."""
        self._rows.inc(len(rows))
        counters = {
            "matched": self._matched,
            "withheld": self._withheld,
            "fallback": self._fallbacks,
        }
        for key, counter in counters.items():
            counter.inc(sum(1 for row in rows if row.get(key)))

    def around(self, app: ASGIApp) -> ASGIApp:
        """Return an app that passes requests on, and counts and times those for scores."""

        async def measured(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["path"] != _SCORE_PATH:
                await app(scope, receive, send)
                return
            status = _FAILED
            start = time.perf_counter()

            async def send_and_note(message: Message) -> None:
                nonlocal status
                status = message.get("status", status)
                await send(message)

            try:
                await app(scope, receive, send_and_note)
            finally:
                self._requests.labels(str(status)).inc()
                self._seconds.observe(time.perf_counter() - start)

        return measured
