"""Puts the state of training into words, for the guest's terminal or notebook."""

import time

from hetero_boost.callbacks import Progress


class RoundTimer:
    """Times the rounds of one attempt at a job, from when it is made."""

    def __init__(self, first_round: int = 0) -> None:
        self._first_round = first_round
        self._started_at = time.monotonic()

    def describe(self, progress: Progress) -> str:
        """Give the round that has just ended, its figures, and the time left at this pace."""
        seconds = time.monotonic() - self._started_at
        seconds_per_round = seconds / (progress.round - self._first_round)
        rounds_left = progress.planned_rounds - progress.round
        return f"{describe_round(progress)}  {as_clock(rounds_left * seconds_per_round)} left"


def describe_round(progress: Progress) -> str:
    """Give the round, the training loss and the first validation metric, if there is one."""
    text = f"round {progress.round}/{progress.planned_rounds}"
    if progress.loss is not None:
        text += f"  loss {progress.loss:.5g}"
    validation = progress.metrics.get("validation", {})
    first_metric = next(iter(validation), None)
    if first_metric is not None and validation[first_metric] is not None:
        text += f"  validation {first_metric} {validation[first_metric]:.5g}"
    return text


def as_clock(duration: float) -> str:
    """Spell a number of seconds as H:MM:SS."""
    minutes, seconds = divmod(round(duration), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}"
