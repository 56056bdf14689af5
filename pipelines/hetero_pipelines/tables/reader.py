"""The one reader of tables, from a file of any format to a frame that is indexed by id.

The guest and each host run it on their own table. It settles spelling only. Numbers in text stay
text, so that a model can read each column as the kind that it had in training, whatever this file
looks like.

Two arguments recur. `verbatim` names columns of categories, which keep their spelling even where
they look like numbers or dates. `label` names the column of labels, which is never read as dates.
"""

import functools
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetero_boost.data.columns import find_columns, require_distinct_names
from hetero_boost.data.kinds import Kind, kind_of
from hetero_boost.data.lazy_frame import Frame, LazyFrame
from hetero_boost.errors import DataError
from hetero_pipelines.tables import limits
from hetero_pipelines.tables.delimited import read_delimited, separator_of
from hetero_pipelines.tables.errors import blaming
from hetero_pipelines.tables.formats import format_of
from hetero_pipelines.tables.host_dates import WRITTEN_DATES
from hetero_pipelines.tables.missing import missing_as_null
from hetero_pipelines.tables.numbers import respell
from hetero_pipelines.tables.parquet import Parquet, is_text
from hetero_pipelines.tables.parts import read_parts
from hetero_pipelines.tables.settings import FileSettings, ReadSettings
from hetero_pipelines.tables.spelling import SpellingSurvey
from hetero_pipelines.tables.workbook import read_workbook

LOADED_CELLS = 20_000_000  # `open_table` leaves a Parquet table of more cells on disk

# With NumPy's types, one missing cell would turn a column of long ids into rounded floats.
_NULLABLE_INTEGERS = {
    pa.int64(): pd.Int64Dtype(),
    pa.int32(): pd.Int32Dtype(),
    pa.uint64(): pd.UInt64Dtype(),
}


def read_table(
    path: Path, reading: ReadSettings, verbatim: Sequence[str] = (), label: str | None = None
) -> pd.DataFrame:
    """Read a file into a DataFrame that is indexed by the id columns, or else by the first column.

    Raises DataError, with the path in its message, for a file that cannot be read for sure.
    """
    with blaming(path):
        cells = read_cells(path, reading, reading.id)
        return as_frame(cells, reading, verbatim, label)


def open_table(
    path: Path, reading: ReadSettings, verbatim: Sequence[str] = (), label: str | None = None
) -> Frame:
    """Read a file as `read_table` does, except that a large Parquet table stays on disk."""
    with blaming(path):
        if format_of(path) == "parquet":
            source = Parquet(path)
            if source.rows * len(source.column_names) > LOADED_CELLS:
                return _as_lazy_frame(source, path, reading, verbatim, label)
    return read_table(path, reading, verbatim, label)


def read_cells(path: Path, reading: FileSettings, known: Sequence[str]) -> Any:
    """Read a file into an Arrow table of its cells as they were saved, less its empty rows.

    `known` are names of columns that the table has, by which its header is found.
    """
    saved_as = format_of(path)
    if saved_as == "parquet":
        source = Parquet(path)
        require_distinct_names(source.column_names)
        table = pa.table({name: source.column(name) for name in source.column_names})
    elif saved_as == "workbook":
        table = read_workbook(path, known, reading.sheet)
    elif saved_as == "delimited parts":
        table = read_parts(path, known, reading.encoding)
    else:
        table = read_delimited(path, known, reading.encoding)
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if is_text(cells):
            limits.require_short_cells(name, cells)
    return _without_empty_rows(table)


def as_frame(
    table: Any, reading: ReadSettings, verbatim: Sequence[str] = (), label: str | None = None
) -> pd.DataFrame:
    """Turn an Arrow table of cells as they were saved into a DataFrame that is indexed by id.

    Missing values become nulls, dates become times, and numbers in text are spelled plainly.
    """
    table = _without_unnamed_columns(table, first_is_id=not any(reading.id))
    id_names = _id_names(table.column_names, reading)
    columns = {name: table[name] for name in table.column_names}

    survey = SpellingSurvey(reading, verbatim, label)
    for name in table.column_names:
        if name in id_names:
            continue
        columns[name] = missing_as_null(columns[name], reading.missing)
        if is_text(columns[name]):
            columns[name] = survey.add(name, columns[name])
    marks = survey.decimal_marks(columns.__getitem__, separator_of(table))
    for name, mark in marks.items():
        columns[name] = respell(columns[name], mark)

    frame = _to_pandas(columns).set_index(id_names)
    frame.attrs.update(_attrs(marks, survey).items())
    return frame


def _as_lazy_frame(
    source: Parquet, path: Path, reading: ReadSettings, verbatim: Sequence[str], label: str | None
) -> LazyFrame:
    """Do for a Parquet table what `as_frame` does, holding only the ids and one column in memory.

    The ids and each column of text are read once here, and all that can be learnt from a column is
    noted then. No other column is read until it is used.
    """
    id_names = _id_names(source.column_names, reading)
    names = [name for name in source.column_names if name not in id_names]
    ids = {name: _read_within_limits(source, name) for name in id_names}
    index = _to_pandas(ids).set_index(id_names).index

    def read_unsettled(name: str) -> Any:
        """Read a column with nulls for its missing values, and otherwise as it was saved."""
        return missing_as_null(source.column(name), reading.missing)

    survey = SpellingSurvey(reading, verbatim, label)
    text_kinds = {
        name: _survey_text(source, name, survey, reading) for name in names if source.is_text(name)
    }
    marks = survey.decimal_marks(read_unsettled, separator=None)

    def read(name: str) -> "pd.Series[Any]":
        """Return one column, with the spelling of its dates or numbers settled."""
        with blaming(path):
            cells = read_unsettled(name)
            if name in survey.dates:
                cells = survey.date_reader.read_again(name, cells)
            elif name in marks:
                cells = respell(cells, marks[name])
            return _to_series(name, cells)

    # Respelling may change a column's kind, and numbers that are not all plain may hide a word.
    kinds_by_content = {
        name: kind
        for name, kind in text_kinds.items()
        if name not in marks and (kind == "category" or name in survey.plain_numbers)
    }
    return LazyFrame(
        index,
        pd.Index(names, dtype="str"),
        read,
        attrs=_attrs(marks, survey),
        kinds_by_type=_kinds_by_type(source, names, survey.dates),
        kinds_by_content=kinds_by_content,
    )


def _survey_text(source: Parquet, name: str, survey: SpellingSurvey, reading: ReadSettings) -> Kind:
    """Read a column of text once: check it, add it to the survey, and return its kind as it is."""
    text = missing_as_null(_read_within_limits(source, name), reading.missing)
    cells = survey.add(name, text)
    return kind_of(_to_series(name, cells))


def _kinds_by_type(source: Parquet, names: list[str], dates: list[str]) -> dict[str, Kind]:
    """Return the kinds that follow from the columns' types, where `dates` are read as times."""
    kinds: dict[str, Kind] = {}
    for name in names:
        kind = "date" if name in dates else source.kind_by_type(name)
        if kind is not None:
            kinds[name] = kind
    return kinds


def _read_within_limits(source: Parquet, name: str) -> Any:
    """Read a column as it was saved, refusing text that has too long a cell."""
    cells = source.column(name)
    if is_text(cells):
        limits.require_short_cells(name, cells)
    return cells


def _without_unnamed_columns(table: Any, *, first_is_id: bool) -> Any:
    """Drop the columns that have no name, with a warning if any of them holds something.

    The first is kept if it is the id, since pandas saves an unnamed index so.
    """
    kept = []
    loses_cells = False
    for place, name in enumerate(table.column_names):
        if name or (first_is_id and place == 0):
            kept.append(place)
        elif _is_filled(table.column(place)).true_count > 0:
            loses_cells = True
    if loses_cells:
        warnings.warn("a column with no name in the header is left out", stacklevel=3)
    return table.select(kept)


def _without_empty_rows(table: Any) -> Any:
    """Drop the rows of an Arrow table in which no cell is filled."""
    if table.num_columns == 0:
        return table
    if _is_filled(table.column(0)).false_count == 0:  # the usual case, which spares the others
        return table
    any_is_filled = functools.reduce(pc.or_, map(_is_filled, table.columns))
    return table.filter(any_is_filled)


def _is_filled(cells: Any) -> Any:
    """Return an Arrow array of whether each cell is neither null nor blank text."""
    if is_text(cells):
        is_filled = pc.not_equal(pc.utf8_trim_whitespace(cells), "").fill_null(False)
    else:
        is_filled = cells.is_valid()
    return is_filled.combine_chunks()


def _id_names(names: list[str], reading: ReadSettings) -> list[str]:
    """Return the id columns' names as the table spells them. With none given, it is the first."""
    try:
        places = find_columns(names, reading.id or names[:1], "for ids")
    except DataError as error:
        if set(reading.id).isdisjoint(names):
            raise
        advice = "If a host has only some of the guest's id columns, give those as `match_by`"
        raise DataError(f"{error}. {advice}", shared=error.shared) from None
    return [names[place] for place in dict.fromkeys(places)]


def _attrs(marks: dict[str, str], survey: SpellingSurvey) -> dict[str, Any]:
    """Return a frame's `attrs`: what a model should remember, and any dates that are still text."""
    attrs = {
        "decimal": "," if "," in marks.values() else None,
        "date_orders": survey.date_reader.found,
        WRITTEN_DATES: survey.written_dates,
    }
    return {key: value for key, value in attrs.items() if value}


def _to_pandas(columns: dict[str, Any]) -> pd.DataFrame:
    frame: pd.DataFrame = pa.table(columns).to_pandas(types_mapper=_NULLABLE_INTEGERS.get)
    for name, cells in columns.items():
        if pa.types.is_boolean(cells.type) and cells.null_count:  # objects would be categories
            frame[name] = frame[name].astype("boolean")
    return frame


def _to_series(name: str, cells: Any) -> "pd.Series[Any]":
    return _to_pandas({name: cells})[name]
