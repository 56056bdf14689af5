"""The one reader, for the guest and for hosts.

It settles spelling only. Numbers stay text, so that a model can read each column as the kind that
it had in training, whatever this file looks like.
"""

import functools
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetero_boost.errors import DataError
from hetero_boost.table import find_columns
from hetero_pipelines.tables.dates import read_dates
from hetero_pipelines.tables.delimited import read_delimited
from hetero_pipelines.tables.numbers import respell_numbers
from hetero_pipelines.tables.settings import Reading


def read_table(
    path: Path, reading: Reading, verbatim: Sequence[str] = (), label: str | None = None
) -> pd.DataFrame:
    """Indexed by id. With no id columns given, the first column is the id."""
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            frame = pd.read_parquet(path, dtype_backend="numpy_nullable")
            frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
            table = pa.Table.from_pandas(frame, preserve_index=False)
        else:
            table = read_delimited(path, reading.id, reading.encoding)
        return as_frame(table, reading, verbatim, label)
    except (OSError, pa.ArrowInvalid) as error:
        problem = "there is no such file" if isinstance(error, FileNotFoundError) else error
        raise DataError(f"{path}: {problem}", "its table cannot be read") from None
    except DataError as error:
        raise DataError(f"{path}: {error}", error.shared) from None


def as_frame(
    table: Any, reading: Reading, verbatim: Sequence[str] = (), label: str | None = None
) -> pd.DataFrame:
    """From an Arrow table. `verbatim` names columns of categories, which keep their spelling."""
    table = _without_empty_rows(table)
    named = [place for place, name in enumerate(table.column_names) if name]
    if any(
        _filled(c).true_count
        for n, c in zip(table.column_names, table.columns, strict=True)
        if not n
    ):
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
    for name in list(free):
        is_label = label is not None and name.casefold() == label.casefold()
        if not is_label and (dates := read_dates(name, free[name], reading.date_order)) is not None:
            columns[name] = dates
            del free[name]
    columns |= respell_numbers(free, reading.decimal)
    whole = {
        pa.int64(): pd.Int64Dtype(),
        pa.int32(): pd.Int32Dtype(),
        pa.uint64(): pd.UInt64Dtype(),
    }
    frame: pd.DataFrame = pa.table(columns).to_pandas(types_mapper=whole.get)
    return frame.set_index(list(dict.fromkeys(ids)))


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
