"""The cells of a query's result, in the database's own types. The guest and hosts both use it.

Text stays text, and so is a column of categories whatever it looks like. There are three
exceptions. SQLite has no type for dates, so there a column of ISO 8601 is dates. It also lets one
column hold numbers and text, which is then read as a CSV file's would be. And a model that has a
column of text as numbers or dates goes on reading it so.
"""

import datetime
import decimal
import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetero_boost.data import kinds
from hetero_boost.data.columns import loose_name, require_distinct_names
from hetero_boost.data.id_text import typed_text
from hetero_boost.share import Column
from hetero_pipelines.tables.missing import missing_as_null
from hetero_pipelines.tables.reader import as_frame
from hetero_pipelines.tables.settings import Dataset

_ISO_DATE = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?$"
_NUMBERS = {int, float, decimal.Decimal}
_ARROW_KEEPS = (int, bool, datetime.date, datetime.datetime, datetime.timedelta)


class QueryResult:
    """The rows that a query gave. `add` them in batches, and then ask for a `frame`."""

    def __init__(
        self, names: list[str], dataset: Dataset, verbatim: Sequence[str], *, has_dates: bool
    ) -> None:
        """`has_dates` says whether the database has a type for dates."""
        require_distinct_names(names)
        self.rows = 0
        self._dataset = dataset
        self._verbatim = list(verbatim)
        self._has_dates = has_dates
        self._ids = {loose_name(name) for name in dataset.id or names[:1]}
        self._chunks: dict[str, list[Any]] = {name: [] for name in names}
        self._types: dict[str, set[type]] = {name: set() for name in names}  # as Python has them

    def add(self, rows: Sequence[Sequence[object]]) -> None:
        """Keep a batch of rows, as Arrow arrays."""
        self.rows += len(rows)
        verbatim = {loose_name(name) for name in self._verbatim}
        for name, cells in zip(self._chunks, zip(*rows, strict=True), strict=True):
            types = set(map(type, cells)) - {type(None)}
            self._types[name] |= types
            if loose_name(name) in self._ids:
                chunk = _as_id_text(cells)
            elif loose_name(name) in verbatim and decimal.Decimal in types:
                chunk = _as_text(cells)  # the category 1.50 is not 1.5
            else:
                chunk = _as_typed(cells, types)
            self._chunks[name].append(chunk)

    def frame(
        self, known: Sequence[Column] | None = None, label: str | None = None
    ) -> pd.DataFrame:
        """Return the result, indexed by id, for a model that has the `known` columns, if any.

        `label` names the guest's column of labels, which is never read as dates or categories.
        """
        known_kinds = {loose_name(column.name): column.kind for column in known or ()}
        columns = {name: _joined(chunks) for name, chunks in self._chunks.items()}
        labels = set() if label is None else {loose_name(label)}
        categories = []
        for name, cells in columns.items():
            kind = known_kinds.get(loose_name(name))
            if loose_name(name) in self._ids | labels or kind in ("number", "date"):
                continue
            if kind == "category" and pa.types.is_duration(cells.type):
                columns[name] = _as_text(cells.to_pylist())
            elif kind == "category" or self._is_text(name, cells):
                categories.append(name)
        # Python has written any numbers that stand among text, with a decimal point.
        reading = self._dataset.model_copy(update={"decimal": self._dataset.decimal or "."})
        frame = as_frame(pa.table(columns), reading, self._verbatim + categories, label)
        for name in frame.columns.intersection(categories):
            frame[name] = frame[name].astype("category")
        return frame

    def digest(self) -> str:
        """Return a hash of the rows, in any order, by which a later run knows the same result."""
        row_hashes = np.zeros(self.rows, np.uint64)
        for chunks in self._chunks.values():
            cells = _joined(chunks).to_pandas()
            hashes = pd.util.hash_pandas_object(cells, index=False).to_numpy()
            row_hashes = pd.util.hash_array(row_hashes ^ hashes)
        names = repr(list(self._chunks)).encode()
        return hashlib.sha256(names + np.sort(row_hashes).tobytes()).hexdigest()

    def _is_text(self, name: str, cells: Any) -> bool:
        """Return whether the database has a column as text, and not as a stand-in for dates."""
        if self._types[name] != {str}:
            return False
        if self._has_dates:
            return True
        distinct = pc.unique(missing_as_null(cells, self._dataset.missing)).drop_null()
        is_blank = pc.is_in(pc.utf8_lower(distinct), pa.array(kinds.MISSING_NUMBER))
        filled = distinct.filter(pc.invert(is_blank))
        return 2 * kinds.count_matches(filled, _ISO_DATE) <= len(filled)


def _as_typed(cells: Sequence[Any], types: set[type]) -> Any:
    """Return one batch of a column as an Arrow array. `types` are those of its filled cells."""
    if not types:
        return pa.nulls(len(cells))
    if len(types) == 1 and types.issubset(_ARROW_KEEPS):
        try:
            return pa.array(cells)
        except OverflowError:  # an integer of over 64 bits, or a duration of 300,000 years
            pass
    if types <= _NUMBERS:
        return pa.array([None if cell is None else float(cell) for cell in cells], pa.float64())
    if types <= {bytes, bytearray, memoryview}:
        return pa.array(cells, pa.large_binary())
    return _as_text(cells)  # such as UUIDs, and times of day


def _as_text(cells: Sequence[object]) -> Any:
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.large_string())


def _as_id_text(cells: Sequence[object]) -> Any:
    """Spell each id on its own, so that a timestamp keeps its 00:00:00, as in a database's CSV."""
    texts = map(typed_text, cells)
    return _as_text([cell if t is None else t for cell, t in zip(cells, texts, strict=True)])


def _joined(chunks: list[Any]) -> Any:
    """Join the batches of a column, in a type that holds them all."""
    types = {chunk.type for chunk in chunks} - {pa.null()}
    if len(types) == 1:
        [joint] = types
    elif types == {pa.int64(), pa.float64()}:
        joint = pa.float64()
    elif types and all(map(pa.types.is_timestamp, types)):  # in several zones
        joint = pa.timestamp("us", "UTC")
    else:
        return pa.chunked_array([_as_text(c.to_pylist()) for c in chunks], pa.large_string())
    return pa.chunked_array([chunk.cast(joint, safe=False) for chunk in chunks])
