"""A Parquet file, or a folder of them, a column at a time."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from hetero_boost.errors import DataError
from hetero_pipelines.tables import limits


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq") or path.is_dir()


def stamp(path: Path) -> object:
    """It changes when the file does, or any file in the folder."""
    found = [own.stat() for own in [path, *sorted(path.rglob("*"))] if own.is_file()]
    return [(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in found]


class Parquet:
    def __init__(self, path: Path) -> None:
        pa.array(pd.PeriodIndex([], freq="D").array)  # has pandas tell Arrow of its own types
        self._path, self._stamp = path, stamp(path)
        dataset = _open(path)
        facts = [fragment.metadata for fragment in dataset.get_fragments()]
        self.rows, names = sum(own.num_rows for own in facts), dataset.schema.names
        if not facts or any(
            sorted(own.schema.names) != sorted(facts[0].schema.names) for own in facts
        ):
            problem = "its files have different columns" if facts else "it holds no Parquet files"
            raise DataError(problem, "its table cannot be read")
        schemas = [fragment.physical_schema for fragment in dataset.get_fragments()]
        widest = (
            pa.unify_schemas([dataset.schema, *schemas], promote_options="permissive")
            if len(facts) > 1
            else dataset.schema
        )
        self._dataset = _open(path, widest)
        limits.require_shape(self.rows, len(names))
        unpacked = sum(
            own.row_group(n).total_byte_size for own in facts for n in range(own.num_row_groups)
        )
        packed = sum(Path(file).stat().st_size for file in dataset.files)
        limits.require_size(packed, max(unpacked, self.rows * len(names)), limits.MAX_PARQUET_BYTES)

        # pandas saves its index last, or as just a range.
        saved = (dataset.schema.pandas_metadata or {}).get("index_columns", [])
        self._ranges = {
            str(own["name"]): (own["start"], own["stop"], own["step"])
            for own in saved
            if isinstance(own, dict) and own["name"] is not None and len(facts) == 1
        }
        first = [*self._ranges, *(own for own in saved if isinstance(own, str))]
        names = [*first, *(name for name in names if name not in first)]
        self.column_names = [name for name in names if not name.startswith("__index_level_")]

    def is_text(self, name: str) -> bool:
        return name not in self._ranges and _reads_as_text(self._dataset.schema.field(name).type)

    def column(self, name: str) -> Any:
        if name in self._ranges:
            return pa.chunked_array([np.arange(*self._ranges[name])])
        cells = self._dataset.to_table({name: ds.field(name)}).column(0)
        if stamp(self._path) != self._stamp:
            problem = "changed while it was being read; try again"
            raise DataError(f"it {problem}", f"its table {problem}")
        return cells.cast(pa.large_string()) if _reads_as_text(cells.type) else cells


def _reads_as_text(kind: Any) -> bool:
    whole = pa.types.is_decimal(kind) and kind.scale == 0  # long ids are stored so
    return whole or kind in (pa.string(), pa.large_string(), pa.string_view())


def is_text(typed: Any) -> bool:
    return typed.type in (pa.string(), pa.large_string())


def _open(path: Path, schema: Any = None) -> Any:
    """Folders named COLUMN=VALUE give a column of texts."""
    if not path.is_dir():
        return ds.dataset(path, schema, format="parquet")
    keys = {own.name.partition("=")[0] for own in path.rglob("*=*") if own.is_dir()}
    parts = pa.schema([(key, pa.string()) for key in sorted(keys)])
    return ds.dataset(
        path, schema, format="parquet", partitioning=ds.partitioning(parts, flavor="hive")
    )
