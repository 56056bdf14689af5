"""A host service admits each call by its certificate, and keeps track of those that are open.

`service_call` then runs the call if it is a job, and `lookups` answers it if it is a look-up.
`lookup_sessions` holds the calls that carry many look-ups.
"""

import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from hetero_boost.errors import Refusal, Unavailable
from hetero_boost.host.lookup_session import AdmittedLookup
from hetero_boost.wire import outcomes
from hetero_boost.wire.messages_pb2 import LookedUp, Lookup
from hetero_pipelines.hosting.configuration import SPARE_CALLS
from hetero_pipelines.hosting.guest_account import GuestAccount
from hetero_pipelines.hosting.lookup_cache import reply_frame
from hetero_pipelines.hosting.lookup_counts import REFUSED
from hetero_pipelines.hosting.lookup_sessions import LookupSessions
from hetero_pipelines.hosting.service_call import ServiceCall, ServiceResources
from hetero_pipelines.logs import log
from hetero_transfer.channel import Channel
from hetero_transfer.server import Caller
from hetero_transfer.tls import HostTls
from hetero_transfer.wire_pb2 import Frame

_JOB_STOP_SECONDS = 1.0  # that running jobs get to tell their guests why they end
_LOOKUP_STOP_SECONDS = 5.0  # that look-ups under way get to finish
_LAST_ANSWER_SECONDS = 0.2  # for a session's last answer to be read before the session ends
_NO_POLICY = "it has no policy for the guest with this certificate"
_JOBS = "jobs"
_LOOKUPS = "look-ups"


@dataclass(frozen=True)
class Admission:
    """Whom a service admits, and to what. A reload replaces all of it at once."""

    tls: HostTls
    guests: Mapping[str, GuestAccount]
    resources: ServiceResources


class Calls:
    """Serves the calls that the server brings, each on a thread of its own."""

    def __init__(self, admission: Admission, *, takes_jobs: bool) -> None:
        self.admission = admission
        self.is_stopping = False
        self._takes_jobs = takes_jobs
        self._metrics = admission.resources.metrics
        self._sessions = LookupSessions(admission.resources.timeout)
        self._changed = threading.Condition()  # guards the two below
        self._open: Counter[tuple[str, str | None]] = Counter()  # by kind, and by guest if known
        self._jobs: set[ServiceCall] = set()
        self._metrics.open_jobs.set_function(lambda: len(self._jobs))

    def run_job(self, channel: Channel, caller: Caller) -> None:
        """Serve a call that opens a job, or refuse it."""
        with self._counted(_JOBS, caller.guest) as open_calls:
            try:
                guest = self._guest_of(caller)
                if not self._takes_jobs:
                    raise Refusal("this address is a replica's, which answers only look-ups")
                if open_calls > guest.policy.max_jobs + SPARE_CALLS:
                    raise Unavailable("this guest has too many calls open")
            except Refusal as refusal:
                _refuse(channel, caller, refusal)
                return
            job = ServiceCall(self.admission.resources, guest, channel, caller)
            with self._changed:
                self._jobs.add(job)
            try:
                job.run()
            finally:
                with self._changed:
                    self._jobs.remove(job)

    def run_session(self, channel: Channel, caller: Caller) -> None:
        """Serve a call that opens a look-up session, or refuse it."""
        try:
            guest = self._guest_of(caller)
        except Refusal as refusal:
            _refuse(channel, caller, refusal)
            return
        try:
            self._sessions.serve(channel, guest.name, guest.policy, partial(self._admit, caller))
        except Refusal:
            guest.lookups.counts.add(None, REFUSED)
        except Exception as error:
            log("warning", guest=guest.name, message=f"a look-up session broke: {error!r}")

    def answer_lookup(self, question: bytes, caller: Caller) -> Frame:
        """Return the reply to a look-up: its answer, or why there is none."""

        def answer() -> LookedUp:
            with self._lookup_by(caller) as guest:
                return guest.lookups.answer(question)

        return reply_frame(answer)

    def abort_forbidden_jobs(self) -> None:
        """End each running job whose guest has lost the right to it."""
        with self._changed:
            jobs = list(self._jobs)
        for job in jobs:
            # A certificate that has only expired since the job began does not end it.
            if self.admission.tls.guest_of(job.caller.pem) != job.caller.guest:
                job.abort(Refusal(_NO_POLICY))
            else:
                job.abort_unless_allowed()

    def stop(self, why: BaseException) -> None:
        """End every job with this error, let the look-ups under way finish, and refuse others."""
        self.is_stopping = True
        self.admission.resources.handles.close(why)
        self._wait_for_none(_LOOKUPS, _LOOKUP_STOP_SECONDS)
        if self._sessions.are_open:
            time.sleep(_LAST_ANSWER_SECONDS)
        self._sessions.close()
        self._wait_for_none(_JOBS, _JOB_STOP_SECONDS)

    def _guest_of(self, caller: Caller) -> GuestAccount:
        """Return the caller's account, by the certificates that are trusted now, or refuse."""
        admission = self.admission
        name, _ = admission.tls.identify(caller.pem)
        if name is None or name != caller.guest:
            raise Refusal(_NO_POLICY)
        return admission.guests[name]

    @contextmanager
    def _admit(self, caller: Caller, question: Lookup) -> Iterator[AdmittedLookup]:
        """Enclose one look-up of a session."""
        with self._lookup_by(caller) as guest, guest.lookups.admit(question) as lookup:
            yield lookup

    @contextmanager
    def _lookup_by(self, caller: Caller) -> Iterator[GuestAccount]:
        """Enclose and time one look-up, unless its caller is unknown or the service is stopping."""
        guest = self._guest_of(caller)
        with self._counted(_LOOKUPS, guest.name):
            if self.is_stopping:
                raise Unavailable("it is stopping")
            with self._metrics.lookup_seconds.labels(guest.name).time():
                yield guest

    @contextmanager
    def _counted(self, kind: str, guest: str | None) -> Iterator[int]:
        """Count a call while it lasts. Yield how many of its kind the guest has, with this one."""
        with self._changed:
            self._open[kind, guest] += 1
            count = self._open[kind, guest]
        try:
            yield count
        finally:
            with self._changed:
                self._open[kind, guest] -= 1
                self._changed.notify_all()

    def _wait_for_none(self, kind: str, seconds: float) -> None:
        """Wait until no call of a kind is open, but for no longer than this."""

        def is_none_open() -> bool:
            return not any(count for (its, _), count in self._open.items() if its == kind)

        with self._changed:
            self._changed.wait_for(is_none_open, seconds)


def _refuse(channel: Channel, caller: Caller, refusal: Refusal) -> None:
    """Log a call that is refused before its request is read, and tell the caller why."""
    log("refused", guest=caller.guest, certificate=caller.certificate, message=str(refusal))
    outcomes.abort(channel, refusal)
