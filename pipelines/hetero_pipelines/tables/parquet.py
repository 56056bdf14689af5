"""A Parquet file, or a folder of them, read a column at a time.

The guest and each host run it on their own table. Its files are held open, so every column
comes from one state of the table, even if another is renamed over it meanwhile.
"""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from hetero_boost.data.kinds import Kind
from hetero_pipelines.tables import limits
from hetero_pipelines.tables.errors import unreadable
from hetero_pipelines.tables.held_file import HeldFile, changed_while_read, hold_files

# Spark's INT96 timestamps would be read as nanoseconds, which wrap round outside 1677 to 2262.
_FORMAT = ds.ParquetFileFormat(read_options={"coerce_int96_timestamp_unit": "us"})
_ATTEMPTS = 3  # at opening or reading a table whose files are renamed just then
_PYTHON_DAYS = range(-719_162, 2_932_897)  # since 1970: the years 1 to 9999


def is_text(column: Any) -> bool:
    """Return whether an Arrow column, from whatever source, holds text."""
    return column.type in (pa.string(), pa.large_string())


def stamp(path: Path) -> object:
    """Return a value that changes whenever the file does, or any file in the folder."""
    return [(one.st_ino, one.st_size, one.st_mtime_ns, one.st_ctime_ns) for one in _stats(path)]


def last_written(path: Path) -> float:
    """Return when the file, or any file in the folder, was last written. With none, that is 0."""
    return max((one.st_mtime for one in _stats(path)), default=0.0)


def _stats(path: Path) -> list[os.stat_result]:
    return [file.stat() for file in [path, *sorted(path.rglob("*"))] if file.is_file()]


class Parquet:
    """A Parquet table that is open and within the limits, and of which no cell has been read.

    Attributes
    ----------
    rows
        How many rows it has.
    column_names
        Its columns. If pandas saved it with a named index, that comes first, as in a CSV file.
    """

    def __init__(self, path: Path) -> None:
        _register_pandas_types()
        self._files, dataset = _hold_dataset(path)
        footers = [fragment.metadata for fragment in dataset.get_fragments()]  # one for each file
        _require_same_columns(footers)
        self._dataset = ds.FileSystemDataset(
            list(dataset.get_fragments()), _widest_schema(dataset), _FORMAT
        )
        self.rows: int = sum(footer.num_rows for footer in footers)
        _require_within_limits(dataset, self._files, footers, self.rows)

        # pandas saves an index as the last columns. If it is a range, it only notes the bounds,
        # and the first file's bounds say nothing of the other files in a folder.
        index = (dataset.schema.pandas_metadata or {}).get("index_columns", [])
        self._ranges = _named_ranges(index) if len(footers) == 1 else {}
        index_names = [*self._ranges, *(level for level in index if isinstance(level, str))]
        other_names = [name for name in dataset.schema.names if name not in index_names]
        self.column_names: list[str] = [
            name
            for name in index_names + other_names
            if not name.startswith("__index_level_")  # an index that had no name
        ]

    def is_text(self, name: str) -> bool:
        """Return whether `column` gives this column as text."""
        return _is_read_as_text(self._type_of(name))

    def kind_by_type(self, name: str) -> Kind | None:
        """Return what `kind_of` gives for any rows of a column, if its type alone settles that.

        Decimals and dates without a time do not: their kind depends on which cells are missing.
        """
        stored = self._type_of(name)
        if pa.types.is_integer(stored) or pa.types.is_floating(stored):
            return "number"
        if pa.types.is_duration(stored) or pa.types.is_boolean(stored):
            return "number"
        if pa.types.is_timestamp(stored):
            return "date"
        if pa.types.is_dictionary(stored):
            return "category"
        return None

    def column(self, name: str) -> Any:
        """Read one column from disk. Raises DataError if its files have been written into."""
        if name in self._ranges:
            bounds = self._ranges[name]
            return pa.chunked_array([np.arange(bounds.start, bounds.stop, bounds.step)])
        for _ in range(_ATTEMPTS):
            stamps = [file.stamp() for file in self._files]
            self._require_unchanged()
            try:
                # As a bare string, a name with a dot would be taken for a field within a column.
                cells = self._dataset.to_table({name: ds.field(name)}).column(0)
            except (OSError, pa.ArrowException):
                self._require_unchanged()  # the likelier cause
                raise
            if stamps == [file.stamp() for file in self._files]:
                return _as_read(cells)
        raise changed_while_read()

    def _require_unchanged(self) -> None:
        for file in self._files:
            file.require_unchanged()

    def _type_of(self, name: str) -> Any:
        return pa.int64() if name in self._ranges else self._dataset.schema.field(name).type


def _register_pandas_types() -> None:
    """Have pandas tell Arrow of its own types, such as periods, as it does on first use."""
    pa.array(pd.PeriodIndex([], freq="D").array)


def _hold_dataset(path: Path) -> tuple[list[HeldFile], Any]:
    """Open the files of one state of a table. Return them, and an Arrow dataset of them."""
    for _ in range(_ATTEMPTS):
        before = stamp(path)
        found = _find_dataset(path)
        files = hold_files(found.files)
        fragments = [
            _FORMAT.make_fragment(file.source, partition_expression=part.partition_expression)
            for file, part in zip(files, found.get_fragments(), strict=True)
        ]
        for fragment in fragments:
            fragment.ensure_complete_metadata()
        if stamp(path) == before:
            return files, ds.FileSystemDataset(fragments, found.schema, _FORMAT)
    raise changed_while_read()


def _find_dataset(path: Path) -> Any:
    """Open a file or folder as an Arrow dataset. Folders named COLUMN=VALUE give a text column."""
    if not path.is_dir():
        return ds.dataset(path, format=_FORMAT)
    names = {folder.name.split("=")[0] for folder in path.rglob("*=*") if folder.is_dir()}
    folder_columns = pa.schema([(name, pa.string()) for name in sorted(names)])
    partitioning = ds.partitioning(folder_columns, flavor="hive")
    return ds.dataset(path, format=_FORMAT, partitioning=partitioning)


def _require_same_columns(footers: list[Any]) -> None:
    """Refuse a folder of no files, or of files whose columns differ in more than their order."""
    if not footers:
        raise unreadable("it holds no Parquet files")
    sets_of_names = {tuple(sorted(footer.schema.names)) for footer in footers}
    if len(sets_of_names) > 1:
        raise unreadable("its files have different columns")


def _widest_schema(dataset: Any) -> Any:
    """Return types that hold the cells of every file, where Arrow would take the first file's."""
    schemas = [fragment.physical_schema for fragment in dataset.get_fragments()]
    if len(schemas) == 1:
        return dataset.schema
    widest = pa.unify_schemas([dataset.schema, *schemas], promote_options="permissive")
    # Of two units of time Arrow takes the finer, but nanoseconds cannot hold a far date.
    for place, field in enumerate(widest):
        is_nanoseconds = pa.types.is_timestamp(field.type) and field.type.unit == "ns"
        if is_nanoseconds and any(_has_far_dates(part, field) for part in dataset.get_fragments()):
            widest = widest.set(place, field.with_type(pa.timestamp("us", field.type.tz)))
    return widest


def _has_far_dates(fragment: Any, nanoseconds: Any) -> bool:
    """Return whether one file's column has a time that the field `nanoseconds` cannot hold."""
    if fragment.physical_schema.field(nanoseconds.name).type == nanoseconds.type:
        return False
    try:
        fragment.to_table(columns={"time": ds.field(nanoseconds.name)})[0].cast(nanoseconds.type)
    except pa.ArrowInvalid:
        return True
    return False


def _require_within_limits(
    dataset: Any, files: list[HeldFile], footers: list[Any], rows: int
) -> None:
    """Refuse a table that is too large, by what the footers of its files say."""
    columns = len(dataset.schema.names)
    limits.require_shape(rows, columns)
    packed = sum(file.size for file in files)
    encoded = sum(
        footer.row_group(group).total_byte_size
        for footer in footers
        for group in range(footer.num_row_groups)
    )
    # A run of equal cells is encoded in next to nothing, but each takes a byte or more in memory.
    unpacked = max(encoded, rows * columns)
    limits.require_size(packed, unpacked, limits.MAX_PARQUET_BYTES)


def _named_ranges(index: list[Any]) -> dict[str, range]:
    """Return the levels of pandas' saved index that are ranges and have a name, by that name."""
    return {
        str(level["name"]): range(level["start"], level["stop"], level["step"])
        for level in index
        if isinstance(level, dict) and level["name"] is not None
    }


def _as_read(cells: Any) -> Any:
    """Return a column in a type that pandas holds without loss, and spells as an export does."""
    if cells.type == pa.uuid():
        texts = [cell and str(cell) for cell in cells.to_pylist()]
        return pa.chunked_array([texts], pa.large_string())
    if _is_read_as_text(cells.type):
        return cells.cast(pa.large_string())
    if cells.type == pa.binary_view():  # few of Arrow's functions take views
        return cells.cast(pa.large_binary())
    if pa.types.is_date32(cells.type):
        extremes = pc.min_max(cells.cast(pa.int32())).as_py().values()
        if any(day is not None and day not in _PYTHON_DAYS for day in extremes):
            return cells.cast(pa.timestamp("s"))
    return cells


def _is_read_as_text(stored: Any) -> bool:
    """Return whether an Arrow type is text, UUIDs, or the whole decimals that hold long ids."""
    if pa.types.is_decimal(stored):
        return bool(stored.scale == 0)
    return stored in (pa.string(), pa.large_string(), pa.string_view(), pa.uuid())
