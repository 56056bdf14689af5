"""A host service's record of which jobs are running, and of the snapshots that each one holds.

A job that breaks, as when its guest is lost, keeps its handle for a while. If the job comes back,
it goes on with the same snapshots, even though the host's tables have changed meanwhile.

A snapshot is a host's table, held fixed while it is in use. An attempt is one try at a job; a job
that is retried or resumed has several.
"""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from hetero_boost.errors import Aborted, Refusal, Unavailable
from hetero_boost.host.snapshot import Snapshot

Abort = Callable[[BaseException], None]  # ends a job's attempt, with this error as the reason


@dataclass
class Handle:
    """One job's hold on its snapshots."""

    abort: Abort | None  # stops the attempt that is running; None while the job is broken
    snapshots: dict[str, Snapshot] = field(default_factory=dict)  # by dataset
    expires: float = 0  # when a broken job loses the handle, by the monotonic clock

    @property
    def is_running(self) -> bool:
        return self.abort is not None


class Handles:
    """The handles of all jobs at a service. Several threads may use it at once.

    They are filed by guest, so that no guest can reach another's, whatever job id it gives.
    """

    def __init__(self, hold_seconds: float) -> None:
        self.hold_seconds = hold_seconds
        self._by_guest: dict[str, dict[str, Handle]] = {}  # then by job id, oldest first
        self._why_closed: BaseException | None = None
        self._lock = threading.Lock()

    def take(self, guest: str, job_id: str, max_jobs: int, abort: Abort) -> Handle:
        """Give an attempt at a job its handle, or refuse if the guest runs `max_jobs` others.

        A job that comes back gets its snapshots again, and replaces its earlier attempt.
        """
        with self._lock:
            if self._why_closed is not None:
                raise self._why_closed
            jobs = self._by_guest.setdefault(guest, {})
            others = [job for other_id, job in jobs.items() if other_id != job_id]
            if len([job for job in others if job.is_running]) >= max_jobs:
                allowed = "one job at a time" if max_jobs == 1 else f"{max_jobs} jobs at once"
                raise Unavailable(f"its policy allows this guest {allowed}")
            earlier = jobs.pop(job_id, Handle(abort=None))
            # Broken jobs are limited too, or a guest could pin one snapshot after another.
            _drop_oldest_broken(jobs, keep=max_jobs)
            handle = Handle(abort, dict(earlier.snapshots))
            jobs[job_id] = handle
        _abort_running([earlier], Unavailable("a new attempt has replaced this one"))
        return handle

    def give_back(self, guest: str, job_id: str, handle: Handle, *, broken: bool) -> None:
        """Record that an attempt has ended. Only a `broken` job keeps its handle."""
        with self._lock:
            handle.abort = None
            handle.expires = time.monotonic() + self.hold_seconds
            jobs = self._by_guest[guest]
            # The job's id may belong to a newer attempt by now.
            if not broken and jobs.get(job_id) is handle:
                del jobs[job_id]

    def release(self, guest: str) -> int:
        """End all of one guest's jobs and drop their handles. Return how many there were."""
        with self._lock:
            released = list(self._by_guest.get(guest, {}).values())
            self._by_guest[guest] = {}
        _abort_running(released, Aborted("the guest released its handles"))
        return len(released)

    def expire(self) -> None:
        """Drop the handles of the broken jobs that have not come back in time."""
        with self._lock:
            now = time.monotonic()
            for jobs in self._by_guest.values():
                for job_id, handle in list(jobs.items()):
                    if not handle.is_running and handle.expires <= now:
                        del jobs[job_id]

    def end_holds(self, must_go: Callable[[str, Snapshot], bool]) -> None:
        """End the jobs that hold a dataset's snapshot which must go, and drop their handles."""
        with self._lock:
            held = [
                (jobs, job_id, handle)
                for jobs in self._by_guest.values()
                for job_id, handle in jobs.items()
            ]
        why = "it can no longer keep the table that this job began with; start the job afresh"
        for jobs, job_id, handle in held:
            snapshots = handle.snapshots.copy()  # the job may be adding one
            if any(must_go(dataset, snapshot) for dataset, snapshot in snapshots.items()):
                with self._lock:
                    if jobs.get(job_id) is handle:
                        del jobs[job_id]
                _abort_running([handle], Refusal(why))

    def close(self, why: BaseException) -> None:
        """End every running job with this error, and refuse every later job with it."""
        with self._lock:
            self._why_closed = why
            handles = [handle for jobs in self._by_guest.values() for handle in jobs.values()]
        _abort_running(handles, why)


def _drop_oldest_broken(jobs: dict[str, Handle], keep: int) -> None:
    """Forget the oldest jobs that are not running, until at most `keep` of them are left."""
    broken_ids = [job_id for job_id, handle in jobs.items() if not handle.is_running]
    while len(broken_ids) > keep:
        del jobs[broken_ids.pop(0)]


def _abort_running(handles: Iterable[Handle], why: BaseException) -> None:
    """Abort those of the handles' attempts that are running. Call it without the lock."""
    for handle in handles:
        abort = handle.abort  # read once, as the attempt may end at any moment
        if abort is not None:
            abort(why)
