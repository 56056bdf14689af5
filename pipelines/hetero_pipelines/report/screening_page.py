"""Fills the page of a screening from its summary. This runs at the guest.

A table can have thousands of columns, so the template draws each chart itself, as a few rectangles.
"""

from dataclasses import dataclass

from hetero_pipelines.report.screening_tables import (
    Summary,
    describe_bin,
    describe_labels,
    ranked_columns,
    strength_key,
)
from hetero_pipelines.report.templating import load_template


@dataclass(frozen=True)
class _Bar:
    """One bin in a column's chart. `top` and `height` are fractions of the chart's height."""

    top: float
    height: float


def render(summary: Summary, label: str) -> str:
    """Return the figures of a screening as HTML, with its charts inside it."""
    strength = strength_key(summary)
    columns = ranked_columns(summary)
    charted = _charted_key(summary)
    return load_template("screening.html").render(
        summary=summary,
        label=label,
        strength=strength,
        strongest=max((column[strength] for column in columns), default=0),
        charted=charted,
        columns=[column | {"bars": _bars(column, charted)} for column in columns],
        describe_bin=describe_bin,
        describe_labels=describe_labels,
    )


def _charted_key(summary: Summary) -> str:
    """Return the key of the figure that a column's chart shows for each bin."""
    if summary["objective"] == "binary":
        return "woe"
    return "rows" if summary["classes"] else "mean"


def _bars(column: Summary, charted: str) -> list[_Bar]:
    """Scale a column's bars, which go up or down from zero."""
    values = [entry[charted] or 0 for entry in column["bins"]]
    highest = max([0, *values])
    span = (highest - min([0, *values])) or 1
    return [_Bar((highest - max(value, 0)) / span, abs(value) / span) for value in values]
