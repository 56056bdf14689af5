"""The host service, `hetero-boost serve-host`: starting it, admitting calls, and stopping it.

A call is admitted by its certificate. `service_call` then runs it if it is a job, and `lookups`
answers it if it is a look-up. `lookup_sessions` holds the calls that carry many look-ups.
"""

import contextlib
import fcntl
import os
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from hetero_boost.errors import InvalidArgument, Refusal, Unavailable
from hetero_boost.wire import outcomes
from hetero_boost.wire.messages_pb2 import LookedUp
from hetero_boost.wire.requests import Task
from hetero_crypto import backends
from hetero_pipelines.connecting.dask import workers_for
from hetero_pipelines.hosting.datasets import DatasetSource
from hetero_pipelines.hosting.handles import Handles
from hetero_pipelines.hosting.lookup_cache import LookupCache, reply_frame
from hetero_pipelines.hosting.lookup_sessions import MOST_SESSIONS, LookupSessions
from hetero_pipelines.hosting.lookups import GuestLookups
from hetero_pipelines.hosting.meters import GuestMeters
from hetero_pipelines.hosting.service_call import GuestAccount, ServiceCall, ServiceResources
from hetero_pipelines.hosting.settings import GuestPolicy, ServiceSettings
from hetero_pipelines.jobs.history import History
from hetero_pipelines.logs import audit, log
from hetero_pipelines.settings_file import resolve_callback
from hetero_pipelines.storage.permissions import make_private_folder
from hetero_pipelines.storage.shares import FingerprintKey, ShareStore, delete_old_checkpoints
from hetero_pipelines.tables.settings import Dataset
from hetero_pipelines.tables.sql import database_url
from hetero_transfer.certificates import Certificates
from hetero_transfer.channel import Channel
from hetero_transfer.server import Caller, Server
from hetero_transfer.tls import HostTls
from hetero_transfer.wire_pb2 import Frame

_SPARE_CALLS = 8  # for each guest, beyond its jobs: checks, releases, attempts that are ending
_LOOKUP_CALLS = 64  # at once, for each guest that may make them
_OTHER_CALLS = 64  # at once, beyond all the guests' own
_LOOKUP_AUDIT_SECONDS = 60
_CLEAN_UP_SECONDS = 3600
_STOP_SECONDS = 1.0  # that running jobs get to tell their guests why they end
_SECONDS_PER_DAY = 86400
_NO_POLICY = "it has no policy for the guest with this certificate"


class Service:
    """A host that serves its datasets to several guests. It listens as soon as it is made.

    Its owner calls `sweep` about once a second, and `stop` at the end.

    Attributes:
        port: The port that it listens on.
    """

    def __init__(self, settings: ServiceSettings, folder: Path) -> None:
        """Start the service. Paths in the settings are relative to `folder`."""
        # All that can be wrong with the settings is found before the state is touched.
        tls = _host_tls(settings, folder)
        _check_datasets(settings.datasets, folder)
        callbacks = {
            name: [resolve_callback(callback) for callback in dataset.callbacks]
            for name, dataset in settings.datasets.items()
        }
        workers = workers_for(settings, folder)

        state = folder / settings.state
        _lock_state(state)
        key = FingerprintKey(state)
        key.keep()
        history = History(state, settings.kept_jobs)
        for entry in history.close_unfinished():
            audit(state, entry)
        sources = {
            name: DatasetSource(dataset, folder, key.value)
            for name, dataset in settings.datasets.items()
        }
        self._resources = ServiceResources(
            state=state,
            history=history,
            handles=Handles(settings.hold_seconds),
            sources=sources,
            callbacks=callbacks,
            workers=workers,
            has_cluster=settings.scheduler is not None,
            timeout=settings.timeout,
            patience=settings.patience,
        )
        self._guests = {
            name: _open_account(name, policy, key, sources, history)
            for name, policy in settings.guests.items()
        }
        self._open_calls = _OpenCalls()
        self._sessions = LookupSessions(settings.timeout)
        self._checkpoint_seconds = _SECONDS_PER_DAY * settings.checkpoint_days
        self._next_clean_up = 0.0
        self._lookups_counted_since = time.monotonic()

        if backends.chosen() == "gmp":
            log("warning", message="training is on the slow path (gmpy2)")
        self._server = Server(
            settings.listen,
            self._run_job,
            tls,
            timeout=settings.timeout,
            patience=settings.patience,
            most_calls=_most_calls(settings.guests.values()),
            answer=self._answer_lookup,
            run_session=self._run_session,
        )
        self.port = self._server.port

    def sweep(self) -> None:
        """Do the chores that are due: expire handles, audit look-ups, delete old checkpoints."""
        self._resources.handles.expire()
        if time.monotonic() >= self._lookups_counted_since + _LOOKUP_AUDIT_SECONDS:
            self._audit_lookups()
        if time.monotonic() >= self._next_clean_up:
            self._next_clean_up = time.monotonic() + _CLEAN_UP_SECONDS
            delete_old_checkpoints(self._resources.state, self._checkpoint_seconds)

    def stop(self, why: BaseException) -> None:
        """End every job with this error, stop listening, and audit the last look-ups."""
        self._resources.handles.close(why)
        self._sessions.close()
        self._open_calls.wait_for_none(_STOP_SECONDS)
        self._server.stop()
        self._audit_lookups()

    def _run_job(self, channel: Channel, caller: Caller) -> None:
        """Serve a call that opens a job, or refuse it. Each such call has a thread of its own."""
        with self._open_calls.counted(caller.guest) as open_calls:
            if caller.guest is None:
                _refuse(channel, caller, Refusal(_NO_POLICY))
                return
            guest = self._guests[caller.guest]
            if open_calls > guest.policy.max_jobs + _SPARE_CALLS:
                _refuse(channel, caller, Unavailable("this guest has too many calls open"))
                return
            ServiceCall(self._resources, guest, channel, caller.certificate).run()

    def _run_session(self, channel: Channel, caller: Caller) -> None:
        """Serve a call that opens a look-up session, or refuse it."""
        if caller.guest is None:
            _refuse(channel, caller, Refusal(_NO_POLICY))
            return
        guest = self._guests[caller.guest]
        try:
            self._sessions.serve(channel, guest.name, guest.policy, guest.lookups.admit)
        except Refusal:
            guest.lookups.count_refused_session()
        except Exception as error:
            log("warning", guest=guest.name, message=f"a look-up session broke: {error!r}")

    def _answer_lookup(self, question: bytes, caller: Caller) -> Frame:
        """Return the reply to a look-up: its answer, or why there is none."""

        def answer() -> LookedUp:
            if caller.guest is None:
                raise Refusal(_NO_POLICY)
            return self._guests[caller.guest].lookups.answer(question)

        return reply_frame(answer)

    def _audit_lookups(self) -> None:
        """Write an audit record for each guest and dataset with look-ups since the last time."""
        now = time.monotonic()
        seconds = now - self._lookups_counted_since
        self._lookups_counted_since = now
        for guest in self._guests.values():
            for counts in guest.lookups.take_counts():
                record = {
                    "guest": guest.name,
                    "task": Task.LOOKUP.value,
                    **counts,
                    "seconds": {"total": seconds},
                    **guest.meters.settle(),
                }
                audit(self._resources.state, record)


class _OpenCalls:
    """Counts the calls that each guest has open. Unknown callers are counted under None."""

    def __init__(self) -> None:
        self._counts: Counter[str | None] = Counter()
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def counted(self, guest: str | None) -> Iterator[int]:
        """Count a call while it lasts. Yield how many the guest has open, this one included."""
        with self._changed:
            self._counts[guest] += 1
            count = self._counts[guest]
        try:
            yield count
        finally:
            with self._changed:
                self._counts[guest] -= 1
                self._changed.notify_all()

    def wait_for_none(self, seconds: float) -> None:
        """Wait until no call is open, but for no longer than this."""
        with self._changed:
            self._changed.wait_for(lambda: self._counts.total() == 0, seconds)


def _host_tls(settings: ServiceSettings, folder: Path) -> HostTls:
    """Load the service's key and certificate, and the certificate that each guest is known by."""
    certificate_names = {
        guest: policy.certificate_name or guest for guest, policy in settings.guests.items()
    }
    return HostTls(Certificates(folder / settings.certs), certificate_names)


def _check_datasets(datasets: Mapping[str, Dataset], folder: Path) -> None:
    """Refuse a missing file or database URL now, so that the first job does not fail on it."""
    for name, dataset in datasets.items():
        if dataset.path and not (folder / dataset.path).exists():
            raise InvalidArgument(f"datasets.{name}: there is no file {folder / dataset.path}")
        if dataset.query:
            database_url(dataset)


def _lock_state(state: Path) -> None:
    """Make the state folder if need be, and keep other services out until this process ends."""
    state.parent.mkdir(parents=True, exist_ok=True)
    make_private_folder(state)
    descriptor = os.open(state, os.O_RDONLY)  # never closed, as that would free the lock
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InvalidArgument(f"another service is using {state}") from None


def _open_account(
    name: str,
    policy: GuestPolicy,
    key: FingerprintKey,
    sources: Mapping[str, DatasetSource],
    history: History,
) -> GuestAccount:
    """Open one guest's shares and meters, which lie beside the key in a folder of its name."""
    shares = ShareStore(key, name)
    meters = GuestMeters(key.folder / name, policy, history)
    lookups = GuestLookups(policy, LookupCache(sources, shares), meters)
    return GuestAccount(name, policy, shares, meters, lookups)


def _most_calls(policies: Iterable[GuestPolicy]) -> int:
    """Return how many calls the server takes at once: enough for every guest's full allowance."""
    calls = _OTHER_CALLS
    for policy in policies:
        # The second lot of spare calls is room in which to refuse those over the limit.
        calls += policy.max_jobs + 2 * _SPARE_CALLS
        if Task.LOOKUP in policy.tasks:
            calls += _LOOKUP_CALLS + MOST_SESSIONS
    return calls


def _refuse(channel: Channel, caller: Caller, refusal: Refusal) -> None:
    """Log a call that is refused before its request is read, and tell the caller why."""
    log("refused", guest=caller.guest, certificate=caller.certificate, message=str(refusal))
    outcomes.abort(channel, refusal)
