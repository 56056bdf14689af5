"""The scoring service keeps asking its hosts whether they would answer. It runs at the guest."""

import threading
from collections.abc import Callable

from hetero_boost.guest.online import OnlineScorer
from hetero_boost.wire.outcomes import describe
from hetero_pipelines.logs import log
from hetero_transfer.errors import PeerFailure, PeerUnavailable

_SECONDS_BETWEEN_PROBES = 1.0


class HostProbe:
    """Looks up no ids, again and again, with the version in service.

    Attributes:
        problem: Why requests would fail, as of the last probe. It has nothing of a host's answer.
    """

    def __init__(self, scorer: Callable[[], OnlineScorer], *, has_fallback: bool) -> None:
        """Probe once, and then go on in the background."""
        self._scorer = scorer
        self._has_fallback = has_fallback
        self._stopped = threading.Event()
        self.problem: str | None = None
        self._probe()
        threading.Thread(target=self._repeat, daemon=True).start()

    def stop(self) -> None:
        """Probe no more."""
        self._stopped.set()

    def _repeat(self) -> None:
        while not self._stopped.wait(_SECONDS_BETWEEN_PROBES):
            self._probe()

    def _probe(self) -> None:
        problem = None
        details = ""
        try:
            self._scorer().prepare_hosts()
        except Exception as error:
            details = describe(error)
            if not isinstance(error, PeerFailure):
                problem = "its hosts cannot be asked"
            elif not isinstance(error, PeerUnavailable):
                problem = f"host {error.party} refuses"
            elif not self._has_fallback:
                problem = f"host {error.party} does not answer"
        if problem != self.problem and not self._stopped.is_set():
            log("not ready" if problem else "ready", message=details)
        self.problem = problem
