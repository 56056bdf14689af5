"""The progress bar of `Guest.fit` in a Jupyter notebook.

It is one output of the cell, which is updated in place. So it needs no widget extension, and its
last state is saved with the notebook.
"""

import html
import math
import sys
import time
from typing import Any

from hetero_boost.callbacks import Callback, Progress
from hetero_boost.progress_text import RoundTimer, describe_round

# Jupyter drops a cell's messages when they come too fast.
_SECONDS_PER_UPDATE = 0.25


def notebook_bars() -> list[Callback]:
    """Return a progress bar if this process is a notebook's kernel, and otherwise none."""
    ipython = sys.modules.get("IPython")  # a kernel has imported it already
    if ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
        return []
    return [_NotebookBar(ipython.display.DisplayHandle())]


class _NotebookBar(Callback):
    """Shows the round, the loss and the time left, through an IPython display handle."""

    def __init__(self, handle: Any) -> None:
        self._handle = handle
        self._is_shown = False
        self._timer = RoundTimer()
        self._shown_at = -math.inf

    def on_train_start(self, progress: Progress) -> None:
        self._timer = RoundTimer(progress.round)
        self._show(progress, f"round {progress.round}/{progress.planned_rounds}")

    def on_round_end(self, progress: Progress) -> None:
        if time.monotonic() - self._shown_at >= _SECONDS_PER_UPDATE:
            self._show(progress, self._timer.describe(progress))

    def on_train_end(self, progress: Progress) -> None:
        self._show(progress, describe_round(progress))

    def _show(self, progress: Progress, text: str) -> None:
        done = progress.round - progress.start_round
        planned = progress.planned_rounds - progress.start_round
        bar = f'<progress value="{done}" max="{planned}"></progress> {html.escape(text)}'
        show = self._handle.update if self._is_shown else self._handle.display
        show({"text/html": bar, "text/plain": text}, raw=True)
        self._is_shown = True
        self._shown_at = time.monotonic()
