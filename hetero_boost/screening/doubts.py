"""Warnings of a screening's figures that should not be taken at face value."""

import warnings

import numpy as np

from hetero_boost.arrays import Floats
from hetero_boost.errors import quote_first
from hetero_boost.screening.addends import Figures

_LEAKING_INFORMATION_VALUE = 4.0  # a copy of two even classes has this with 12% of its cells wrong
_LEAKING_ETA_SQUARED = 0.8  # deciles of normal amounts explain 96% of their own variance
_ROWS_PER_BIN = 5  # with fewer, a high figure may be chance


def warn_of_doubtful_figures(summary: Figures, y: Floats) -> None:
    """Warn of noise, of too few rows, and of leaks. `y` has the matched rows' labels as numbers."""
    for name, host in summary["hosts"].items():
        if host["noise"] and host["columns"]:
            warnings.warn(
                f"host {name} adds noise to its sums, so the figures of its columns are noisy; "
                "noise tends to raise a column's information value and PSI",
                stacklevel=2,
            )
    bins = max((len(column["bins"]) for column in summary["columns"]), default=0)
    if summary["classes"]:
        places, rows = np.unique(y, return_counts=True)
        if rows.min() < bins:
            rarest = summary["classes"][int(places[rows.argmin()])]
            warnings.warn(
                f"class {rarest!r} has {rows.min():,} matched rows, too few for {bins} bins, so "
                "its information values are overstated; lower `bins`, or screen more rows",
                stacklevel=2,
            )
            if len(rows) == 2:  # with more classes, a rare one has little weight in the mean
                return
    leaks = [column["column"] for column in summary["columns"] if _is_near_perfect(column)]
    if leaks and len(y) >= _ROWS_PER_BIN * bins:
        subject = "column" if len(leaks) == 1 else "each of the columns"
        warnings.warn(
            f"{subject} {quote_first(leaks)} alone predicts the labels so well that it may be a "
            "leak; check that it is no copy of the labels, and is known before them",
            stacklevel=2,
        )


def _is_near_perfect(column: Figures) -> bool:
    if column["iv"] is None:
        return bool(column["eta_squared"] >= _LEAKING_ETA_SQUARED)
    return bool(column["iv"] >= _LEAKING_INFORMATION_VALUE)
