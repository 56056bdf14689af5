"""The host service, `hetero-boost serve-host`: starting it, reloading it, and stopping it.

`calls` serves whatever arrives. A *replica* is a further process on the service's state, which
answers only look-ups.
"""

import gc
import threading
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from prometheus_client import CollectorRegistry

from hetero_boost.errors import InvalidArgument
from hetero_boost.wire.outcomes import describe
from hetero_crypto import backends
from hetero_pipelines.accounts.trail import AuditTrail
from hetero_pipelines.hosting.calls import Admission, Calls
from hetero_pipelines.hosting.configuration import Configuration
from hetero_pipelines.hosting.erasure import ErasureTimes
from hetero_pipelines.hosting.guest_account import GuestAccount
from hetero_pipelines.hosting.handles import Handles
from hetero_pipelines.hosting.housekeeping import Housekeeping
from hetero_pipelines.hosting.meters import GuestMeters
from hetero_pipelines.hosting.metrics import HostMetrics, StateCollector
from hetero_pipelines.hosting.served_dataset import ServedDataset
from hetero_pipelines.hosting.service_call import ServiceResources
from hetero_pipelines.hosting.settings import GuestPolicy, ServiceSettings
from hetero_pipelines.hosting.state_lock import lock_state
from hetero_pipelines.jobs.history import History
from hetero_pipelines.logs import log
from hetero_pipelines.operating.expiry_watch import ExpiryWatch
from hetero_pipelines.storage.shares import FingerprintKey, ShareStore
from hetero_transfer.background import run_in_background
from hetero_transfer.server import Server

_LOOKUP_AUDIT_SECONDS = 60
_ROOM_FOR_NEW_GUESTS = 1024  # in calls at once, since gRPC's limit is fixed as it starts


@dataclass(frozen=True)
class Role:
    """What sets one process of a host apart. None of it is in host.toml, which all of them read.

    Attributes:
        replica: Its name, if it is one.
        listen: Its address, in place of the settings'.
        stays_ready: It reads its datasets at once and keeps them read, for a probe to see.
    """

    replica: str | None = None
    listen: str | None = None
    stays_ready: bool = False


class Service:
    """A host that serves its datasets to several guests. It listens as soon as it is made.

    Its owner calls `sweep` about once a second, and `stop` at the end, both on one thread.

    Attributes:
        address, port: Where it listens.
    """

    def __init__(
        self,
        settings: ServiceSettings,
        folder: Path,
        role: Role | None = None,
        registry: CollectorRegistry | None = None,
    ) -> None:
        """Start the service. Paths in the settings are relative to `folder`."""
        self._role = role = role or Role()
        self._folder = folder
        # All that can be wrong with the settings is found before the state is touched.
        self._configuration = Configuration(settings, folder, is_replica=role.replica is not None)
        self._configuration.require_fit_to_start()

        state = folder / settings.state
        lock_state(state, role.replica)
        self._key = FingerprintKey(state)
        self._key.keep()
        self._history = History(state, settings.kept_jobs)
        self._trail = AuditTrail(state, role.replica)
        self._trail.recover()
        self._housekeeping = None
        if role.replica is None:
            self._trail.close_unfinished(self._history)
            run_in_background(self._trail.fill_ledger)
            self._housekeeping = Housekeeping(state)

        registry = registry or CollectorRegistry()
        self._metrics = HostMetrics(registry)
        self._expiry = ExpiryWatch(registry)
        self._expiry.follow(self._configuration.expiries)
        self._handles = Handles(settings.hold_seconds)
        self._lock = threading.Lock()  # keeps a sweep from seeing half of a reload
        # Each guest's look-ups read this dict, so a reload changes it and never replaces it.
        self._datasets: dict[str, ServedDataset] = {}
        self._datasets |= self._datasets_for(settings)
        # A guest that has lost its policy keeps its account, so that no file has two meters.
        self._accounts: dict[str, GuestAccount] = {}
        self._accounts = self._accounts_for(settings)
        self._follow_policies(settings)
        self._calls = Calls(self._admission(), takes_jobs=role.replica is None)
        registry.register(StateCollector(self._datasets.copy, self._current_guests))
        self._lookups_counted_since = self._collected_at = time.monotonic()
        self._failed_chores: set[str] = set()

        if backends.chosen() == "gmp":
            log("warning", message="training is on the slow path (gmpy2)")
        self.address = role.listen or settings.listen
        self._most_calls = self._configuration.most_calls + _ROOM_FOR_NEW_GUESTS
        self._server = Server(
            self.address,
            self._calls.run_job,
            self._configuration.tls,
            timeout=settings.timeout,
            patience=settings.patience,
            most_calls=self._most_calls,
            answer=self._calls.answer_lookup,
            run_session=self._calls.run_session,
        )
        self.port = self._server.port

    def reload(self, settings: ServiceSettings) -> None:
        """Go over to other settings, and to the certificates as they are now.

        If anything is wrong with them, this raises, and the service goes on as it was.
        """
        is_replica = self._role.replica is not None
        configuration = Configuration(settings, self._folder, is_replica=is_replica)
        configuration.require_same_base(self._configuration)
        if configuration.most_calls > self._most_calls:
            raise InvalidArgument("so many more guests or jobs need a restart")
        datasets = self._datasets_for(settings)
        for name, dataset in datasets.items():
            if dataset is not self._datasets.get(name):
                dataset.check()
        accounts = self._accounts_for(settings)

        with self._lock:
            self._accounts = accounts
            self._configuration = configuration
            self._datasets |= datasets
            self._follow_policies(settings)
            for name in self._datasets.keys() - datasets.keys():
                del self._datasets[name]
            self._handles.hold_seconds = settings.hold_seconds
            self._history.kept = settings.kept_jobs
            self._expiry.follow(configuration.expiries)
            self._calls.admission = self._admission()
            self._server.renew(configuration.tls)
        self._calls.abort_forbidden_jobs()
        self.log_doubts()

    def log_doubts(self) -> None:
        """Warn of what is odd about the settings in use, and of certificates that end soon."""
        for doubt in self._configuration.doubts():
            log("warning", message=doubt)
        self._expiry.warn_if_due()

    def why_not_ready(self) -> str | None:
        """Say why a call would fail now for a reason of ours, or return None."""
        if self._calls.is_stopping:
            return "it is stopping"
        if self._expiry.has_own_expired():
            return "its certificate has expired"
        for name, dataset in self._datasets.copy().items():
            snapshot = dataset.latest
            # Look-ups go on from the last table that could be read, but jobs do not.
            if not dataset.is_readable and (snapshot is None or self._role.replica is None):
                return f"dataset {name} cannot be read"
            if snapshot is None:
                return f"dataset {name} is being read"
            if dataset.is_stale(snapshot):
                return f"dataset {name} is stale"
        for guest in self._current_guests():
            if not guest.lookups.can_hold_rate:
                return f"a replica cannot hold the lookups_per_second of {guest.name}"
            if guest.meters.is_locked_out():
                return f"another process keeps the counts of {guest.name} locked"
        return None

    def sweep(self) -> None:
        """Do the chores that are due. One that fails is logged once, and stops no other."""
        for chore in (
            self._calls.abort_forbidden_jobs,  # as after an end date, or `models --suspend`
            self._expiry.warn_if_due,
            self._let_go_of_old_tables,
            self._keep_books,
            self._keep_house,
        ):
            try:
                chore()
                self._failed_chores.discard(chore.__name__)
            except Exception as error:
                if chore.__name__ not in self._failed_chores:
                    log("error", message=f"a chore has failed, and is retried: {describe(error)}")
                self._failed_chores.add(chore.__name__)

    def stop(self, why: BaseException) -> None:
        """End every job with this error, stop listening, and audit the last look-ups."""
        self._calls.stop(why)
        self._server.stop()
        self._audit_lookups()

    def _datasets_for(self, settings: ServiceSettings) -> dict[str, ServedDataset]:
        """Return the settings' datasets. Those that have not changed are the ones in use."""
        times = ErasureTimes(settings.erase_seconds)
        datasets = {}
        for name, wanted in settings.datasets.items():
            dataset = self._datasets.get(name)
            if dataset is None or (dataset.settings, dataset.times) != (wanted, times):
                dataset = ServedDataset(name, wanted, self._folder, self._key.value, times)
            datasets[name] = dataset
        return datasets

    def _accounts_for(self, settings: ServiceSettings) -> dict[str, GuestAccount]:
        """Return all accounts, with the counts read that the settings' policies need, or raise."""
        accounts = dict(self._accounts)
        for name, policy in settings.guests.items():
            if name not in accounts:
                accounts[name] = self._new_account(name, policy)
            accounts[name].meters.open_for(policy)
        return accounts

    def _new_account(self, name: str, policy: GuestPolicy) -> GuestAccount:
        """Open one guest's shares and meters, which lie in a folder of its name."""
        shares = ShareStore(self._key, name)
        meters = GuestMeters(self._key.folder / name, policy, self._history, self._role.replica)
        observe = partial(self._metrics.count_lookup, name)
        return GuestAccount(name, policy, shares, meters, self._datasets, self._trail, observe)

    def _follow_policies(self, settings: ServiceSettings) -> None:
        for name, policy in settings.guests.items():
            self._accounts[name].follow(policy)

    def _current_guests(self) -> list[GuestAccount]:
        return list(self._calls.admission.guests.values())

    def _admission(self) -> Admission:
        configuration = self._configuration
        settings = configuration.settings
        resources = ServiceResources(
            trail=self._trail,
            metrics=self._metrics,
            history=self._history,
            handles=self._handles,
            sources=self._datasets.copy(),
            callbacks=configuration.callbacks,
            workers=configuration.workers,
            has_cluster=settings.scheduler is not None,
            timeout=settings.timeout,
            patience=settings.patience,
        )
        guests = {name: self._accounts[name] for name in settings.guests}
        return Admission(configuration.tls, guests, resources)

    def _settings_and_datasets(self) -> tuple[ServiceSettings, dict[str, ServedDataset]]:
        with self._lock:
            return self._configuration.settings, self._datasets.copy()

    def _let_go_of_old_tables(self) -> None:
        """Bring every holder of a snapshot up to date, or take the snapshot from it."""
        settings, datasets = self._settings_and_datasets()
        times = ErasureTimes(settings.erase_seconds)
        if time.monotonic() >= self._collected_at + times.collect_seconds:
            self._collected_at = time.monotonic()
            gc.collect()  # a job that has ended leaves cycles, which hold its snapshot
        for dataset in datasets.values():
            dataset.tend(stays_ready=self._role.stays_ready)
        latest = {name: dataset.latest for name, dataset in datasets.items()}
        self._handles.expire()
        self._handles.end_holds(lambda name, held: times.must_go(held, latest.get(name)))
        for guest in self._accounts.values():
            guest.lookups.cache.tend(latest, times.is_too_long_ago)

    def _keep_books(self) -> None:
        """Put the counts of look-ups on the disk, and each minute into the audit file."""
        for guest in self._accounts.values():
            guest.lookups.counts.sync()
        if time.monotonic() >= self._lookups_counted_since + _LOOKUP_AUDIT_SECONDS:
            self._audit_lookups()
            self._trail.recover()

    def _keep_house(self) -> None:
        """Have old checkpoints and leavers' counts deleted, and drop those counts from memory."""
        if self._housekeeping is not None:
            settings, datasets = self._settings_and_datasets()
            self._housekeeping.do_what_is_due(settings, list(datasets.values()))
        for guest in self._accounts.values():
            if not guest.meters.is_locked_out():
                guest.meters.scorings.catch_up()

    def _audit_lookups(self) -> None:
        """Write an audit record for each guest and dataset with look-ups since the last time."""
        now = time.monotonic()
        seconds = {"seconds": {"total": now - self._lookups_counted_since}}
        self._lookups_counted_since = now
        for guest in self._accounts.values():
            guest.lookups.counts.audit(seconds, guest.meters.settle)
