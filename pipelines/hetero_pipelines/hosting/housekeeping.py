"""The chores on a host's state that the service does in the background, and no replica does."""

import time
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from hetero_boost.wire.outcomes import describe
from hetero_pipelines.hosting.datasets import DatasetSource
from hetero_pipelines.hosting.erasure import ErasureTimes, erase_scorings
from hetero_pipelines.hosting.settings import ServiceSettings
from hetero_pipelines.logs import log
from hetero_pipelines.storage.scorings_file import SCORINGS_FILE
from hetero_pipelines.storage.shares import delete_old_checkpoints
from hetero_transfer.background import run_in_background

_CLEAN_UP_SECONDS = 3600
_RETRY_SECONDS = 60  # after a pass that failed
_SECONDS_PER_DAY = 86400


class Housekeeping:
    """Deletes old checkpoints, and erases the counts of people who have left."""

    def __init__(self, state: Path) -> None:
        self._state = state
        self._next_clean_up = 0.0
        self._last_pass = -float("inf")  # when it began
        self._pass: Future[bool] | None = None

    def do_what_is_due(self, settings: ServiceSettings, sources: Sequence[DatasetSource]) -> None:
        """Do each chore whose time has come. The first call does them all."""
        now = time.monotonic()
        if now >= self._next_clean_up:
            self._next_clean_up = now + _CLEAN_UP_SECONDS
            delete_old_checkpoints(self._state, _SECONDS_PER_DAY * settings.checkpoint_days)

        interval = ErasureTimes(settings.erase_seconds).pass_seconds
        if self._pass is not None:
            if not self._pass.done():
                return
            if not self._pass.result():
                interval = min(interval, _RETRY_SECONDS)
        if now >= self._last_pass + interval:
            self._last_pass = now
            self._pass = run_in_background(partial(self._erase, sources))

    def _erase(self, sources: Sequence[DatasetSource]) -> bool:
        """Go through every guest's counts, even one's with no policy. Say whether that worked."""
        has_worked = True
        for path in sorted(self._state.glob(f"*/{SCORINGS_FILE}")):
            try:
                erase_scorings(path, sources)
            except Exception as error:
                has_worked = False
                problem = f"the counts of people who have left cannot be erased: {describe(error)}"
                log("error", guest=path.parent.name, message=problem)
        return has_worked
