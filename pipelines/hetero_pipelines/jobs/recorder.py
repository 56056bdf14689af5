"""Keeps one job's entry in the history up to date, and watches it for a request to abort.

The guest's command line and a host service both record their jobs through this.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from hetero_boost.errors import Aborted, DataError
from hetero_boost.wire import outcomes
from hetero_boost.wire.outcomes import Outcome
from hetero_pipelines.jobs.history import History, JobState

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_POLLS_PER_UPDATE = 5


class JobRecorder:
    """The entry of one running job. A thread of its own watches it until `end`.

    A history that cannot be written is logged, once. It never fails the job.
    """

    def __init__(
        self,
        history: History,
        job_id: str,
        facts: Callable[[], dict[str, Any]],
        abort: Callable[[Aborted], None],
    ) -> None:
        """Create the entry. `facts` says how the job stands, and `abort` stops it.

        The watching thread calls both.
        """
        self._history = history
        self._job_id = job_id
        self._is_running = False
        self._entry_lock = threading.Lock()
        self._facts = facts
        self._abort = abort
        self._has_logged_failure = False
        self._ended = threading.Event()
        self._number: int | None = None  # stays None if the entry cannot be created
        with self._logging_failure():
            self._number = history.create(job_id, facts())
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def start(self) -> None:
        """Record that the job has passed its checks, and is running."""
        self._write(self._facts(), JobState.RUNNING)
        self._is_running = True

    def end(
        self,
        error: BaseException | None,
        describe: Callable[[BaseException], str] = outcomes.describe,
    ) -> dict[str, Any]:
        """Record the job's end, with its error if any. Return its last facts and its state."""
        self._ended.set()
        self._watcher.join()
        if error is None:
            state = JobState.COMPLETED
            ending = {"outcome": Outcome.SUCCESS.value}
        else:
            state = JobState.ABORTED if outcomes.was_aborted(error) else JobState.FAILED
            ending = {
                "outcome": outcomes.outcome_of(error).value,
                "message": describe(error),
            }
        facts = self._facts() | ending
        self._write(facts, state)
        return facts | {"state": state.value}

    def _watch(self) -> None:
        """Until the job ends, poll for a request to abort, and store the facts now and then."""
        if self._number is None:
            return
        polls = 0
        while not self._ended.wait(_POLL_SECONDS):
            with self._logging_failure():
                reason = self._history.abort_reason(self._entry())
                if reason is not None:
                    message = f"it was aborted: {reason}" if reason else "it was aborted"
                    self._abort(Aborted(message))
                    return
            polls += 1
            if polls % _POLLS_PER_UPDATE == 0:
                self._write(self._facts(), state=None)

    def _write(self, facts: dict[str, Any], state: JobState | None) -> None:
        """Update the job's entry in the history, if it has one. A failure is only logged."""
        if self._number is not None:
            with self._logging_failure():
                self._history.update(self._entry(), facts, state)

    def _entry(self) -> int:
        """Return the number of the job's entry, which is made anew if the history has lost it."""
        with self._entry_lock:
            assert self._number is not None
            if not self._history.holds(self._number, self._job_id):
                self._number = self._history.create(self._job_id, self._facts())
                if self._is_running:
                    self._history.update(self._number, self._facts(), JobState.RUNNING)
            return self._number

    @contextmanager
    def _logging_failure(self) -> Iterator[None]:
        """Swallow a failure of the history in this block, and log it if it is the first."""
        try:
            yield
        except (OSError, DataError) as error:
            if not self._has_logged_failure:
                self._has_logged_failure = True
                logger.warning("the job history cannot be kept: %s", error)
