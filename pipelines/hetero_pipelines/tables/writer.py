"""Scores out, as CSV that a spreadsheet will not run."""

import re
from pathlib import Path

import pandas as pd

from hetero_pipelines.files import atomic

_FORMULA = re.compile(r"^(?![+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\Z)(?=[\t\r\n]*[=+\-@])")


def write_scores(scores: pd.DataFrame, path: Path) -> None:
    frame = scores.reset_index(allow_duplicates=True)
    for place in range(frame.shape[1]):
        column = frame.iloc[:, place]
        if place == scores.index.nlevels + list(scores.columns).index("matched"):
            frame.isetitem(place, column.map({True: "true", False: "false"}).array)
        elif not pd.api.types.is_numeric_dtype(column):
            frame.isetitem(place, column.map(_as_text, na_action="ignore").array)
    with atomic(path) as file:
        frame.to_csv(file, index=False, header=[_as_text(name) for name in frame.columns])


def _as_text(cell: object) -> str:
    return _FORMULA.sub("'", str(cell))
