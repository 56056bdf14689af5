"""Keeps the scoring service on the model's current version, as versions are promoted.

This runs at the guest, on a thread of the scoring service.

A local host is a host that the guest starts itself, as a child process, instead of calling a
service.
"""

import os
import signal
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from starlette.types import ASGIApp

from hetero_boost.data.date_orders import with_given_order
from hetero_boost.guest.online import JsonRow, OnlineScorer, OnlineScorerWithOwn
from hetero_boost.model import Model
from hetero_boost.model.display import with_display
from hetero_boost.params import DisplaySettings, ReasonSettings, Unmatched
from hetero_boost.wire.outcomes import describe
from hetero_pipelines.logs import log
from hetero_pipelines.scoring.app import make_app
from hetero_pipelines.scoring.replicas import HostReplicas
from hetero_pipelines.storage.models import ModelStore
from hetero_pipelines.tables.settings import ReadSettings
from hetero_transfer.errors import PeerUnavailable

_POLL_SECONDS = 0.1
_RETRY_SECONDS = 2.0  # after a version could not be loaded
_READY_SECONDS = 600  # for a host to read its table


@dataclass(frozen=True)
class ServingSettings:
    """What the service does alike for every version that it serves."""

    model_dir: Path
    unmatched: Unmatched  # what a row gets that some host does not know
    fallback: bool  # go on scoring while a host is down
    has_token: bool  # callers must send a token, which the OpenAPI document then says
    reasons: ReasonSettings = field(default_factory=ReasonSettings)
    display: DisplaySettings = field(default_factory=DisplaySettings)
    count_rows: Callable[[list[JsonRow]], None] = lambda rows: None  # is shown each reply's


class ModelReloader:
    """Holds the app of the version in service, and swaps it when another version is promoted.

    Attributes
    ----------
    app : serves the version in service.
    scorer : the app's.
    version : that version's number.
    lost : why the reloader stopped the service, if the process of a local host ended.
    """

    def __init__(
        self, settings: ServingSettings, hosts: Mapping[str, HostReplicas], reading: ReadSettings
    ) -> None:
        """Load the current version, and start to watch for another.

        Whatever was set in `reading` overrides what the model remembers from training.
        """
        self._settings = settings
        self._hosts = hosts
        self._store = ModelStore(settings.model_dir)
        self._reading = reading.model_dump(
            mode="json", include={"missing", "normalise_ids"}, exclude_unset=True
        )
        self._stopped = threading.Event()
        self.lost: PeerUnavailable | None = None
        self.version = self._store.current()
        self._ids = self._store.files.claimed_ids(self.version)
        self.app, self.scorer = self._load(self.version)
        threading.Thread(target=self._watch, daemon=True).start()

    def stop(self) -> None:
        """Stop watching for versions."""
        self._stopped.set()

    def _watch(self) -> None:
        """Follow promotions until stopped. If a version fails to load, keep the one in service."""
        last_problem = ""
        while not self._stopped.wait(_RETRY_SECONDS if last_problem else _POLL_SECONDS):
            for name, host in self._hosts.items():
                if host.clients[0].has_died():
                    self.lost = PeerUnavailable(name, "was lost: its process ended")
                    os.kill(os.getpid(), signal.SIGTERM)  # the server then shuts down in order
                    return
            try:
                self._switch_to_current()
                last_problem = ""
            except Exception as error:
                problem = describe(error)
                if problem != last_problem:
                    log("error", message=f"staying with version {self.version}: {problem}")
                last_problem = problem

    def _switch_to_current(self) -> None:
        """Put the model's current version in service, unless it is already."""
        version = self._store.current()
        # After a restore, the same number may stand for another version.
        ids = self._store.files.claimed_ids(version)
        if version != self.version or ids != self._ids:
            self.app, self.scorer = self._load(version)
            self._ids = ids
            self.version = version
            log("serving", version=version)

    def _load(self, version: int) -> tuple[ASGIApp, OnlineScorer]:
        """Return a version's app and scorer, once its hosts are ready or are found to be down."""
        stored = self._store.load(version)
        reading = with_given_order(stored.reading, self._reading.get("date_order"))
        model = stored.model_copy(update={"reading": reading | self._reading})
        scorer = self._scorer(with_display(model, self._settings.display))
        settings = self._settings
        app = make_app(
            scorer, settings.reasons, has_token=settings.has_token, count_rows=settings.count_rows
        )
        self._wait_for_hosts(scorer)
        scorer.watch_for_drift()
        return app, scorer

    def _scorer(self, model: Model) -> OnlineScorer:
        """Return the scorer of a version, which treats unmatched rows as the settings ask."""
        unmatched = self._settings.unmatched
        fallback = self._settings.fallback
        if unmatched == "own":
            return OnlineScorerWithOwn(model, self._hosts, fallback=fallback)
        return OnlineScorer(model, self._hosts, average=unmatched == "average", fallback=fallback)

    def _wait_for_hosts(self, scorer: OnlineScorer) -> None:
        """Look up no ids until the hosts answer, which makes them load the version's shares.

        A host that is down is not waited for, since it may come back while the service runs. A
        refusal is raised, and so is a fault in the certificates or a refusal of the proxy.
        """
        deadline = time.monotonic() + _READY_SECONDS
        while time.monotonic() < deadline:
            try:
                scorer.prepare_hosts()
                return
            except PeerUnavailable as failure:
                host_answered = bool(failure.code)
                if not host_answered:
                    distrust = self._hosts[failure.party].clients[0].client.diagnose(failure.party)
                    if distrust and not isinstance(distrust, PeerUnavailable):
                        raise distrust from None
                    return
            time.sleep(_POLL_SECONDS)
