"""A party's columns as values, in the order and the kinds that its share of the model gives.

The guest and each host read their own frame into a `Table`, to bin it or to score it. A table
is in memory, or is lazy: it then holds one column at a time, and reads it anew at every use.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetero_boost.arrays import Floats, Rows
from hetero_boost.data import kinds
from hetero_boost.data.columns import find_columns
from hetero_boost.data.lazy_frame import Frame, LazyFrame, cells_of, checked_kind
from hetero_boost.data.precision import warn_of_merged_values
from hetero_boost.data.unicode_form import columns_read_as_spelt, composed_categories
from hetero_boost.share import Column, Split

LARGEST_FLOAT32 = float(np.finfo(np.float32).max)  # infinity counts as this

_STRAY_CELL_ADVICE = "correct it, list it as `missing`, or train the column as `categorical`"

# One column, with an entry for each row. Dates are days since 1970, and NaN is a missing number.
Values: TypeAlias = "NDArray[np.float32] | pd.Categorical[str]"


@dataclass(frozen=True)
class _LazyColumns(Sequence[Values]):
    """A list of columns, each of which is read when it is asked for, and is not kept."""

    read: Callable[[int], Values]
    length: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, place: Any) -> Any:
        places = range(self.length)  # treats a negative or too large place as a list does
        return self.read(places[place])

    def __iter__(self) -> Iterator[Values]:
        # The inherited method would take an IndexError inside `read` for the end of the list.
        return map(self.read, range(self.length))


@dataclass(frozen=True)
class Table:
    """A party's columns, each read as numbers or as categories."""

    rows: int  # how many
    columns: Sequence[Column]
    values: Sequence[Values]  # [column][row]
    offsets: Floats | None = None  # [row], at the guest, if the model has an offset

    @property
    def is_lazy(self) -> bool:
        """Whether a column is read anew at every use."""
        return isinstance(self.values, _LazyColumns)

    def take(self, rows: Rows) -> "Table":
        """Return the table of these rows, in this order. A lazy table stays lazy."""

        def read(place: int) -> Values:
            return self.values[place][rows]

        offsets = None if self.offsets is None else self.offsets[rows]
        taken = Table(len(rows), self.columns, _LazyColumns(read, len(self.columns)), offsets)
        return taken if self.is_lazy else taken.loaded()

    def loaded(self) -> "Table":
        """Return this table with all of its columns in memory."""
        return replace(self, values=list(self.values))

    def observed(self, observer: Callable[[int, Values], None]) -> "Table":
        """Return this table, made to call `observer(place, values)` whenever a column is read.

        That lets a second job, such as a `TableDigest`, use the reads of a first.
        """

        def read(place: int) -> Values:
            values = self.values[place]
            observer(place, values)
            return values

        return replace(self, values=_LazyColumns(read, len(self.columns)))

    def digest(self) -> str:
        """Return a SHA-256 digest of the values and offsets, which depends on the rows' order."""
        return TableDigest(self).hexdigest()


class TableDigest:
    """The digest of a table, fed by another pass over its columns so that each is read once.

    For example, with `digest = TableDigest(table)`, bin `table.observed(digest.add)`. Then
    `digest.hexdigest()` equals `table.digest()`, and reads nothing.

    Checkpoints and cached scores are stored under these digests, so what is hashed is fixed.
    """

    def __init__(self, table: Table) -> None:
        self._table = table
        self._hash = hashlib.sha256(str(table.rows).encode())
        if table.offsets is not None:
            self._hash.update(table.offsets.tobytes())
        self._next_place = 0

    def add(self, place: int, values: Values) -> None:
        """Hash the column at `place`, if it is the next in order. Any other is passed over."""
        if place != self._next_place:
            return
        if isinstance(values, pd.Categorical):
            self._hash.update(repr(values.categories.tolist()).encode())
            self._hash.update(values.codes.tobytes())
        else:
            self._hash.update(values.tobytes())
        self._next_place += 1

    def hexdigest(self) -> str:
        """Return the digest of the whole table, first reading the columns that were not added."""
        for place in range(self._next_place, len(self._table.columns)):
            self.add(place, self._table.values[place])
        return self._hash.hexdigest()


def read_columns(
    frame: Frame,
    columns: Sequence[Column],
    splits: Sequence[Split] = (),
    *,
    lazily: bool = False,
    training: bool = False,
    offsets: Floats | None = None,
) -> Table:
    """Find the `columns` in a frame by their names, and read each as its kind.

    A retired column need not be in the frame, and is all missing. With `lazily`, a frame that is
    on disk gives a lazy table. In `training`, the first read of a column warns if float32 merges
    many of its values. `splits` are those that the model already has on these columns. The table
    carries the `offsets`, which are from `read_offsets`.

    Raises DataError if a column is absent, or has a cell that is not of its kind.
    """
    names = [column.name for column in columns if not column.retired]
    places = find_columns(frame.columns, names, "for the model")
    place_in_frame = dict(zip(names, places, strict=True))
    read_as_spelt = columns_read_as_spelt(columns, splits)

    unchecked = set(names) if training else set()

    def read(place: int) -> Values:
        column = columns[place]
        if column.retired:
            return np.full(len(frame), np.nan, np.float32)
        cells = cells_of(frame, place_in_frame[column.name])
        if column.kind == "category":
            categories = kinds.as_categories(cells)
            return categories if place in read_as_spelt else composed_categories(categories)
        numbers = _as_float64(column.kind, cells)
        if column.name in unchecked:
            unchecked.discard(column.name)
            warn_of_merged_values(cells, numbers, column.kind)
        return as_float32(numbers)

    table = Table(len(frame), columns, _LazyColumns(read, len(columns)), offsets)
    if not (lazily and isinstance(frame, LazyFrame)):
        return table.loaded()

    # A stray cell must be reported here, and not in the middle of a job. So each column that could
    # have one is read once. Any cell can be a category.
    for place, column in enumerate(columns):
        if column.retired or column.kind == "category":
            continue
        if checked_kind(frame, place_in_frame[column.name]) != column.kind:
            read(place)
    return table


def _as_float64(kind: kinds.Kind, cells: "pd.Series[Any]") -> Floats:
    """Return the cells of a column of numbers or dates. Dates become counts of days."""
    if kind == "date":
        return kinds.as_days(cells)
    return kinds.as_numbers(cells, _STRAY_CELL_ADVICE)


def as_float32(numbers: Floats) -> NDArray[np.float32]:
    """Round numbers to the float32 values that trees compare, none of which is infinite or -0."""
    finite = numbers.clip(-LARGEST_FLOAT32, LARGEST_FLOAT32).astype(np.float32)
    return np.asarray(finite + np.float32(0))  # adding zero turns -0 into 0
