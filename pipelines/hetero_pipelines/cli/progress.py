"""Shows the guest's user how training goes, while it runs."""

import math
import time

import rich.progress
from rich.console import Console

from hetero_boost.callbacks import Callback, Progress
from hetero_boost.progress_text import RoundTimer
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
        self._timer = RoundTimer()
        self._last_line_at = -math.inf

    def on_train_start(self, progress: Progress) -> None:
        self._timer = RoundTimer(progress.round)
        self._last_line_at = -math.inf
        if self._is_terminal:
            self._bar.start()

    def on_round_end(self, progress: Progress) -> None:
        now = time.monotonic()
        rounds_left = progress.planned_rounds - progress.round
        text = self._timer.describe(progress)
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
