"""Shows the guest's user how training goes: a bar while it runs, and its metrics at the end."""

import math
import time
from collections.abc import Mapping

import rich.progress
from rich.console import Console

from hetero_boost.callbacks import Callback, Progress
from hetero_boost.model import Model
from hetero_pipelines.cli.console import say

_SECONDS_PER_LINE = 5


class ProgressBar(Callback):
    """Shows the round, the loss and the time left, on standard error.

    A terminal gets a bar. Anything else, such as a log file, gets a line every few seconds.
    """

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._is_terminal = console.is_terminal
        self._bar = rich.progress.Progress(
            rich.progress.BarColumn(),
            rich.progress.TextColumn("{task.description}"),
            console=console,
            disable=not self._is_terminal,
            redirect_stdout=False,
            refresh_per_second=2,
        )
        self._task = self._bar.add_task("starting")
        # The pace is measured from the start of the latest attempt at the job.
        self._first_round = 0
        self._started_at = time.monotonic()
        self._last_line_at = -math.inf

    def on_train_start(self, progress: Progress) -> None:
        self._first_round = progress.round
        self._started_at = time.monotonic()
        self._last_line_at = -math.inf
        if self._is_terminal:
            self._bar.start()

    def on_round_end(self, progress: Progress) -> None:
        now = time.monotonic()
        rounds_left = progress.planned_rounds - progress.round
        seconds_per_round = (now - self._started_at) / (progress.round - self._first_round)
        text = f"{_describe_round(progress)}  {_as_clock(rounds_left * seconds_per_round)} left"
        if self._is_terminal:
            done = progress.round - progress.start_round
            self._bar.update(self._task, description=text, completed=done, total=done + rounds_left)
        elif rounds_left == 0 or now - self._last_line_at >= _SECONDS_PER_LINE:
            self._last_line_at = now
            say(text)

    def close(self) -> None:
        """Stop drawing the bar, so that later messages stand below it."""
        if self._is_terminal:
            self._bar.stop()


def describe_metrics(metrics: Mapping[str, float | None]) -> str:
    """Put the metrics that have a value into one line, as in `logloss 0.31, auc 0.92`."""
    return ", ".join(f"{name} {value:.5g}" for name, value in metrics.items() if value is not None)


def final_metrics(model: Model) -> dict[str, dict[str, float | None]]:
    """Return the "train" and "validation" metrics at the last round that the model's job kept.

    If early stopping kept none, they are those from before the job. A table with none is left out.
    Of a sealed model's training rows there is at most the loss.
    """
    summary = model.summary
    kept_rounds = model.rounds - summary["start_round"]
    by_table = {}
    histories = summary["metrics"]
    if not histories["train"] and summary["loss"]:
        histories["train"] = {"loss": summary["loss"]}
    for table, history in histories.items():
        if kept_rounds:
            metrics = {name: values[kept_rounds - 1] for name, values in history.items()}
        else:
            metrics = summary.get("start_metrics", {}).get(table)
        if metrics:
            by_table[table] = metrics
    return by_table


def _describe_round(progress: Progress) -> str:
    """Give the round, the training loss and the first validation metric, if there is one."""
    text = f"round {progress.round}/{progress.planned_rounds}"
    if progress.loss is not None:
        text += f"  loss {progress.loss:.5g}"
    validation = progress.metrics["validation"]
    first_metric = next(iter(validation), None)
    if first_metric is not None and validation[first_metric] is not None:
        text += f"  validation {first_metric} {validation[first_metric]:.5g}"
    return text


def _as_clock(duration: float) -> str:
    """Spell a number of seconds as H:MM:SS."""
    minutes, seconds = divmod(round(duration), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}"
