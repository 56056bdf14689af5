"""The tables that the guest writes: Parquet, or CSV that a spreadsheet will not run."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hetero_boost.arrays import Bits
from hetero_boost.data.id_text import spell_ids
from hetero_boost.errors import DataError
from hetero_pipelines.storage.files import atomic

# Matches at the start of a text that a spreadsheet would run, such as =A1, @SUM(A1) or -A1.
_FORMULA = re.compile(
    r"""
    (?! [+-]? (?:\d+(?:\.\d*)?|\.\d+) (?:[eE][+-]?\d+)? \Z )  # not a number, such as -5 or +1.5e3
    [\t\r\n]* [=+\-@]
    """,
    re.VERBOSE,
)

_FLAG_COLUMNS = ("matched", "withheld", "own_model")
# The ids that keep their type in a Parquet file, as pandas infers it. Bytes and UUIDs become text.
_KEPT_TYPES = ("date", "datetime", "datetime64", "time", "timedelta64", "period", "decimal")


def write_scores(scores: pd.DataFrame, path: Path) -> None:
    """Write the ids and the scores, as Parquet, TSV or CSV by the path's suffix.

    The file appears whole or not at all.
    """
    if path.suffix.lower() in (".parquet", ".pq"):
        _write_parquet(scores, path)
    else:
        _write_delimited(scores, path)


def write_figures(figures: pd.DataFrame, path: Path) -> None:
    """Write a table that has no ids, as `write_scores` would."""
    if path.suffix.lower() in (".parquet", ".pq"):
        with atomic(path) as file:
            figures.to_parquet(file, index=False)
    else:
        _write_escaped(figures.copy(), path)


def warn_of_escaped_ids(ids: "pd.Index[Any]") -> None:
    """Warn of the ids that a CSV file of scores cannot show as they are."""
    is_escaped = np.zeros(len(ids), bool)
    for level in range(ids.nlevels):
        is_escaped |= _are_formulas(spell_ids(ids.get_level_values(level)))
    _warn_of_apostrophes(int(is_escaped.sum()), "ids")


def _warn_of_apostrophes(count: int, cells: str) -> None:
    if count:
        warnings.warn(
            f"{count:,} {cells} start with =, +, - or @. In a CSV file of scores they gain an "
            "apostrophe, so that no spreadsheet runs them, and then no longer join. "
            "To keep them as they are, write Parquet: give `out` a name that ends in .parquet",
            stacklevel=3,
        )


def _are_formulas(cells: "pd.Index[Any] | pd.Series[Any]") -> Bits:
    """Return for each cell whether a spreadsheet would run it."""
    if pd.api.types.is_numeric_dtype(cells):
        return np.zeros(len(cells), bool)
    return np.array([_FORMULA.match(str(cell)) is not None for cell in cells.tolist()], bool)


def _write_parquet(scores: pd.DataFrame, path: Path) -> None:
    frame = scores.reset_index(allow_duplicates=True)
    if not frame.columns.is_unique:
        raise DataError("an id column is named like a score column, which Parquet cannot hold")
    for level in range(scores.index.nlevels):
        part = scores.index.get_level_values(level)
        if part.inferred_type not in _KEPT_TYPES:
            frame.isetitem(level, spell_ids(part).array)
    frame.attrs = {}  # the job's summary, which pandas would store in the file
    with atomic(path) as file:
        frame.to_parquet(file, index=False)


def _write_delimited(scores: pd.DataFrame, path: Path) -> None:
    """Write CSV or TSV, with texts escaped so that no spreadsheet runs them as formulas."""
    # An id column may be named like a score column, so the columns go by their places.
    frame = scores.reset_index(allow_duplicates=True)
    for level in range(scores.index.nlevels):
        frame.isetitem(level, spell_ids(scores.index.get_level_values(level)).array)
    warn_of_escaped_ids(scores.index)
    if "prediction" in scores:
        _warn_of_apostrophes(int(_are_formulas(scores["prediction"]).sum()), "predicted labels")
    flag_places = scores.index.nlevels + np.flatnonzero(scores.columns.isin(_FLAG_COLUMNS))
    for place in flag_places.tolist():
        frame.isetitem(place, frame.iloc[:, place].map({True: "true", False: "false"}).array)
    _write_escaped(frame, path)


def _write_escaped(frame: pd.DataFrame, path: Path) -> None:
    """Escape the texts of a table in place, and write it as CSV or TSV."""
    for place in range(len(frame.columns)):
        column = frame.iloc[:, place]
        if not pd.api.types.is_numeric_dtype(column):
            frame.isetitem(place, column.map(_escape_formula, na_action="ignore").array)
    header = [_escape_formula(name) for name in frame.columns]
    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    with atomic(path) as file:
        frame.to_csv(file, sep=separator, index=False, header=header)


def _escape_formula(cell: object) -> str:
    """Return a cell as text, behind an apostrophe if a spreadsheet would take it for a formula."""
    text = str(cell)
    return "'" + text if _FORMULA.match(text) else text
