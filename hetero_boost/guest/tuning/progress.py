"""The guest logs how far tuning has got, and how long the rest will take."""

import logging
import time
from collections.abc import Sequence
from datetime import timedelta

from hetero_boost.callbacks import Callback, Progress
from hetero_boost.guest.tuning.plan import TuningPlan
from hetero_boost.wire.tuning import Fit

logger = logging.getLogger("hetero_boost.tuning")

_SECONDS_PER_LINE = 5


class TuningProgress(Callback):
    """Follows the fits of one attempt, and logs a line every few seconds.

    The time left takes each planned level of each tree to cost the same.
    """

    def __init__(self, plan: TuningPlan, fits: Sequence[Fit]) -> None:
        self._plan = plan
        self._all_levels = sum(self._levels(fit) for fit in fits)
        self._levels_done = 0  # in the fits that have ended
        self._fit = Fit(0, 0)
        self._started_at = time.monotonic()
        self._last_line_at = self._started_at

    def on_fit_start(self, fit: Fit) -> None:
        """Note which fit the next rounds belong to."""
        self._fit = fit

    def on_round_end(self, progress: Progress) -> None:
        now = time.monotonic()
        if now - self._last_line_at < _SECONDS_PER_LINE:
            return
        self._last_line_at = now
        fit = self._fit
        done = self._levels_done + progress.round * self._plan.params_of(fit.trial).depth
        place = (
            f"trial {fit.trial + 1}/{len(self._plan.trials)}, "
            f"fold {fit.fold + 1}/{self._plan.folds}, "
            f"round {progress.round}/{progress.planned_rounds}"
        )
        logger.info("%s  %s left", place, self._time_left(done))

    def on_train_end(self, progress: Progress) -> None:
        self._levels_done += self._levels(self._fit)

    def on_trial_end(self, trial: int, outcome: str) -> None:
        """Log a trial's outcome."""
        trials = len(self._plan.trials)
        left = self._time_left(self._levels_done)
        logger.info("trial %d/%d: %s  %s left", trial + 1, trials, outcome, left)

    def _levels(self, fit: Fit) -> int:
        params = self._plan.params_of(fit.trial)
        return params.rounds * params.depth

    def _time_left(self, levels_done: int) -> timedelta:
        seconds_per_level = (time.monotonic() - self._started_at) / max(1, levels_done)
        return timedelta(seconds=round(seconds_per_level * (self._all_levels - levels_done)))
