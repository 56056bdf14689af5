"""The one reader, for the guest and for hosts.

It settles spelling only. Numbers stay text, so that a model can read each column as the kind that
it had in training, whatever this file looks like.
"""

import functools
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetero_boost.errors import DataError
from hetero_boost.labels import MOST_LIKELY_CLASSES
from hetero_boost.table import find_columns
from hetero_pipelines.tables import limits
from hetero_pipelines.tables.dates import read_dates
from hetero_pipelines.tables.delimited import read_delimited
from hetero_pipelines.tables.numbers import respell_numbers
from hetero_pipelines.tables.parquet import read_parquet
from hetero_pipelines.tables.settings import Locating, Reading
from hetero_pipelines.tables.workbook import read_workbook


def read_table(
    path: Path, reading: Reading, verbatim: Sequence[str] = (), label: str | None = None
) -> pd.DataFrame:
    """Indexed by id. With no id columns given, the first column is the id."""
    with blaming(path):
        return as_frame(read_cells(path, reading, reading.id), reading, verbatim, label)


def read_cells(path: Path, reading: Locating, known: Sequence[str]) -> Any:
    """An Arrow table of the cells as they were saved. The header has the `known` names."""
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        table = read_parquet(path)
    elif suffix in (".xlsx", ".xlsm"):
        table = read_workbook(path, known, reading.sheet)
    elif suffix in (".xls", ".ods", ".zip", ".bz2", ".xz", ".zst"):
        problem = f"{suffix} files are not read; save it as CSV, xlsx or Parquet"
        raise DataError(problem, "its table cannot be read")
    else:
        table = read_delimited(path, known, reading.encoding)
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if _is_text(cells):
            limits.require_short_cells(name, cells)
    return _without_empty_rows(table)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, pa.ArrowInvalid) as error:
        problem = "there is no such file" if isinstance(error, FileNotFoundError) else error
        raise DataError(f"{path}: {problem}", "its table cannot be read") from None
    except DataError as error:
        raise DataError(f"{path}: {error}", error.shared) from None


def as_frame(
    table: Any, reading: Reading, verbatim: Sequence[str] = (), label: str | None = None
) -> pd.DataFrame:
    """From an Arrow table. `verbatim` names columns of categories, which keep their spelling."""
    # pandas saves an unnamed index as a first column with no name.
    first_is_id = not any(reading.id)
    named = [p for p, name in enumerate(table.column_names) if name or (first_is_id and not p)]
    if any(_filled(c).true_count for place, c in enumerate(table.columns) if place not in named):
        warnings.warn("a column with no name in the header is left out", stacklevel=2)
    table = table.select(named)
    names = table.column_names
    ids = [names[place] for place in find_columns(names, reading.id or names[:1], "for ids")]

    columns = dict(zip(names, table.columns, strict=True))
    text = {n: c for n, c in columns.items() if _is_text(c) and n not in ids}
    blanks = pa.array(["", *(spelling.strip() for spelling in reading.missing)])
    for name, cells in text.items():
        blank = pc.is_in(pc.utf8_trim_whitespace(cells), blanks)
        columns[name] = pc.if_else(blank, None, cells) if pc.any(blank).as_py() else cells
    kept = {name.casefold() for name in verbatim}
    free = {name: columns[name] for name in text if name.casefold() not in kept}
    for name, cells in list(free.items()):
        if label is not None and name.casefold() == label.casefold():
            # A few labels such as 5% or $10 are classes, and are kept as they were written.
            marked = pc.any(pc.match_substring_regex(cells, "[%$€£¥]")).as_py()
            if marked and pc.count_distinct(cells).as_py() <= MOST_LIKELY_CLASSES:
                del free[name]
        elif (dates := read_dates(name, cells, reading.date_order)) is not None:
            columns[name] = dates
            del free[name]
    respelled, commas = respell_numbers(free, reading.decimal)
    columns |= respelled
    stand_ins = pd.to_numeric(pd.Series(reading.missing, dtype=object), errors="coerce").dropna()
    for name, cells in columns.items() if len(stand_ins) else ():
        if name not in ids and (
            pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
        ):
            blank = pc.is_in(
                pc.cast(cells, pa.float64(), safe=False), pa.array(stand_ins, pa.float64())
            )
            columns[name] = pc.if_else(blank, None, cells)
    whole = {
        pa.int64(): pd.Int64Dtype(),
        pa.int32(): pd.Int32Dtype(),
        pa.uint64(): pd.UInt64Dtype(),
    }
    frame: pd.DataFrame = pa.table(columns).to_pandas(types_mapper=whole.get)
    frame = frame.set_index(list(dict.fromkeys(ids)))
    frame.attrs.update({"decimal": ","} if commas else {})
    return frame


def _is_text(column: Any) -> bool:
    return column.type in (pa.string(), pa.large_string())


def _filled(column: Any) -> Any:
    if _is_text(column):
        return pc.not_equal(pc.utf8_trim_whitespace(column), "").fill_null(False).combine_chunks()
    return column.is_valid().combine_chunks()


def _without_empty_rows(table: Any) -> Any:
    if not table.num_columns or not _filled(table.column(0)).false_count:
        return table
    return table.filter(functools.reduce(pc.or_, map(_filled, table.columns)))
