"""A host service's dataset, which follows its table even while no guest calls.

So an old snapshot, and anybody who has since been removed, stays in memory for a bounded time.
`erasure.py` has the times.
"""

import time
from concurrent.futures import Future
from pathlib import Path

from hetero_boost.data.columns import choose_columns
from hetero_boost.errors import DataError, InvalidArgument, Refusal
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.wire.outcomes import describe
from hetero_pipelines.hosting.datasets import DatasetSource
from hetero_pipelines.hosting.erasure import ErasureTimes
from hetero_pipelines.hosting.settings import ServiceDataset
from hetero_pipelines.logs import log
from hetero_transfer.background import run_in_background

SECONDS_PER_HOUR = 3600
_CLOCK_SKEW_HOURS = 1  # by which the machine that wrote a file may be ahead of ours
_RETRY_SECONDS = 10  # after a failed read of a table that shows no change
_MIN_QUERY_SECONDS = 60  # between two runs of a query that only readiness asks for


class ServedDataset(DatasetSource):
    """One dataset of a service. Its owner calls `tend` about once a second.

    Attributes:
        settings: As host.toml has them.
        is_readable: False while the latest read in the background has failed.
    """

    def __init__(
        self, name: str, settings: ServiceDataset, folder: Path, key: bytes, times: ErasureTimes
    ) -> None:
        """Prepare to read a dataset whose path is relative to `folder`. Nothing is read yet."""
        self.settings = settings
        self.times = times
        self.is_readable = True
        self._name = name
        self._idle_seconds = times.pass_seconds  # for which a query's result may lie unchecked
        if settings.max_age_hours is not None:
            half_the_age = settings.max_age_hours * SECONDS_PER_HOUR / 2
            self._idle_seconds = min(self._idle_seconds, half_the_age)
        refresh_seconds = min(settings.refresh_seconds, self._idle_seconds)
        super().__init__(
            settings.model_copy(update={"refresh_seconds": refresh_seconds}), folder, key
        )
        self._tending: Future[None] | None = None
        self._problem = ""  # as last logged
        self._failed_stamp: object = None
        self._retry_at = 0.0

    @property
    def latest(self) -> Snapshot | None:
        """The snapshot from the last read that succeeded, unless it has been let go."""
        last = self._last_read
        return None if last is None else last.snapshot

    def is_stale(self, snapshot: Snapshot) -> bool:
        """Say whether a snapshot is older than the dataset's greatest age, or its date is wrong."""
        hours = self.settings.max_age_hours
        age = (time.time() - snapshot.dated) / SECONDS_PER_HOUR
        return hours is not None and not -_CLOCK_SKEW_HOURS <= age <= hours

    def require_fresh(self, snapshot: Snapshot) -> None:
        """Refuse a snapshot that is too old to serve."""
        if self.is_stale(snapshot):
            raise Refusal(
                f"its dataset {self._name!r} is stale: it is over {self.settings.max_age_hours:g} "
                "hours old or dated in the future, and its owner has to renew it"
            )

    def check(self) -> Snapshot:
        """Read the table, and its columns as a new model would. An error names the dataset."""
        try:
            snapshot = self.snapshot()
            frame, _ = snapshot.frame_to_screen()
            choose_columns(frame, snapshot.rules)
        except (DataError, InvalidArgument) as error:
            kind = InvalidArgument if isinstance(error, InvalidArgument) else DataError
            raise kind(f"datasets.{self._name}: {error}") from None
        return snapshot

    def tend(self, *, stays_ready: bool) -> None:
        """Let go of an old snapshot, and read a changed table in the background.

        Unless the dataset `stays_ready`, it is read only once something else has asked for it.
        """
        with self._background_lock:
            if self._background_read is not None and self._background_read.done():
                self._background_read = None  # which holds its snapshot too
        latest = self.latest
        if latest is not None and self.times.has_outlasted(latest):
            self._last_read = None
        is_tending = self._tending is not None and not self._tending.done()
        if not is_tending and self._is_due(latest, stays_ready=stays_ready):
            self._tending = run_in_background(self._follow_table)

    def _is_due(self, latest: Snapshot | None, *, stays_ready: bool) -> bool:
        """Say whether to look at the table now. For an unchanged file that costs little."""
        if latest is None:
            return stays_ready
        if self._dataset.path or not self.is_readable:
            return True
        interval = self._idle_seconds
        if stays_ready:
            interval = min(interval, max(self._dataset.refresh_seconds, _MIN_QUERY_SECONDS))
        return time.monotonic() >= latest.checked_at + interval

    def _follow_table(self) -> None:
        """Read the table if it has changed. Log a problem once, as it begins."""
        stamp = None
        try:
            stamp = self._file_stamp()
            if stamp == self._failed_stamp and time.monotonic() < self._retry_at:
                return
            snapshot = self.snapshot()
        except Exception as error:
            self._failed_stamp = stamp
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            self.is_readable = False
            self._note(f"cannot be read: {describe(error)}")
        else:
            self.is_readable = True
            is_stale = self.is_stale(snapshot)
            self._note("is stale by its max_age_hours, and is refused" if is_stale else "")

    def _note(self, problem: str) -> None:
        if problem and problem != self._problem:
            log("warning", message=f"dataset {self._name!r} {problem}")
        self._problem = problem
