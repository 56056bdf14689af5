"""The guest cuts its table in two by time, as `validate_from` asks: out-of-time validation.

The cut comes before anything else is read. From then on the job is the one that two tables would
give, of which the later is the validation table.

A *time column* is one by which this version or an earlier one was cut. No tree splits on it. The
cut-off belongs to one table, so no later version inherits it, but each keeps the column out.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hetero_boost.arrays import Rows
from hetero_boost.data.columns import find_columns, loose_name
from hetero_boost.data.date_orders import DateOrder, DateOrders
from hetero_boost.data.holdout import customers
from hetero_boost.data.id_text import spell_ids
from hetero_boost.data.ids import Ids, read_ids
from hetero_boost.data.labelled import aligned
from hetero_boost.data.lazy_frame import Frame, cells_of
from hetero_boost.data.time_cut import TimeCut, read_cut, split_setting
from hetero_boost.errors import DataError, InvalidArgument
from hetero_boost.model import Model
from hetero_boost.params import Params

Reading = dict[str, str | list[str]]  # as `Model.reading`
LabelledFrame = tuple[Frame, ArrayLike, ArrayLike | None]  # columns, labels and any weights

_TIME_COLUMNS = "time_columns"  # the key under which a model's `reading` lists them


@dataclass(frozen=True)
class OutOfTime:
    """How a table was cut.

    Attributes:
        column: The column or the part of the id, as the table spells it.
    """

    column: str
    cut: TimeCut

    def sides(self, X: Frame, y: ArrayLike, weight: ArrayLike | None) -> list[LabelledFrame]:
        """Return the rows before the cut-off, and the rest."""
        labels = aligned(X, y, "label")
        weights = None if weight is None else aligned(X, weight, "weight")
        is_late = self.cut.is_late
        return [
            (X.take(rows), labels.take(rows), None if weights is None else weights.take(rows))
            for rows in (np.flatnonzero(~is_late), np.flatnonzero(is_late))
        ]

    def describe(
        self, ids: Sequence[Ids], matched: Sequence[Rows], customer_part: int
    ) -> dict[str, Any]:
        """Return the summary's `out_of_time`, from the ids and the matched rows of both sides."""
        names = []
        for side, rows in zip(ids, matched, strict=True):
            customer_of_row, distinct = customers(side, customer_part)
            names.append(set(np.array(distinct, object)[customer_of_row[rows]]))
        trained, validated = names
        return {
            "column": self.column,
            "from": self.cut.spell(self.cut.cut_off),
            "customers": len(validated),
            "customers_in_training": len(validated & trained),
        }


def cut_by_time(X: Frame, setting: str, reading: Reading, parent: Model | None) -> OutOfTime:
    """Read the column that `validate_from` names, and refuse a cut with an empty side."""
    name, value = split_setting(setting)
    read_ids(X.index, repeats=True)  # a blank id is reported by its row in the whole table
    cells = _time_cells(X, name)
    column = str(cells.name)
    cut = read_cut(cells, value, _expected_order(column, reading, parent))
    if cut.is_late.all() or not cut.is_late.any():
        purpose = "train" if cut.is_late.all() else "validate"
        raise DataError(
            f"validate_from: {cut.spell(cut.cut_off)} leaves no row to {purpose} on, since column "
            f"{column!r} runs from {cut.spell(cut.times.min())} to {cut.spell(cut.times.max())}"
        )
    return OutOfTime(column, cut)


def time_columns(reading: Mapping[str, Any]) -> list[str]:
    """Return the names of the time columns that a model's `reading` remembers."""
    return list(reading.get(_TIME_COLUMNS, ()))


def with_time_columns(
    reading: Reading, given: Params, parent: Model | None, out_of_time: OutOfTime | None
) -> Reading:
    """Return the new version's `reading`, with its own time column and those of its parent.

    An empty `validate_from` makes the parent's ordinary columns again.
    """
    reading = {key: value for key, value in reading.items() if key != _TIME_COLUMNS}
    names = time_columns(parent.reading) if parent and given.validate_from != "" else []
    if out_of_time is not None:
        column = out_of_time.column
        names = [name for name in names if loose_name(name) != loose_name(column)] + [column]
        if out_of_time.cut.order is not None:
            found = DateOrders.from_reading(reading).found | {column: out_of_time.cut.order}
            reading |= DateOrders(found=found).as_reading()
    return reading | {_TIME_COLUMNS: names} if names else reading


def ignoring_time_columns(params: Params, X: Frame, reading: Reading) -> Params:
    """Return the rules by which to choose columns: the job's, which also ignore time columns."""
    left_out = set(map(loose_name, time_columns(reading))) - set(map(loose_name, params.ignore))
    present = [str(name) for name in X.columns if loose_name(str(name)) in left_out]
    return params.model_copy(update={"ignore": (*params.ignore, *present)})


def require_no_feature(out_of_time: OutOfTime, warm_start: Model) -> None:
    """Refuse to cut by a column that the kept trees may split on."""
    in_use = [loose_name(column.name) for column in warm_start.share.columns if not column.retired]
    if loose_name(out_of_time.column) in in_use:
        raise InvalidArgument(
            f"validate_from: the model uses column {out_of_time.column!r}, and a warm start cannot "
            "drop it; give `refit`, or a `validation` table"
        )


def warn_of_lapsed_cut_off(given: Params, parent: Model, stacklevel: int) -> None:
    """Say what a job with no validation rows makes of its parent's `validate_from`."""
    if parent.params.validate_from and "validate_from" not in given.model_fields_set:
        warnings.warn(
            f"version {parent.version} was validated from {parent.params.validate_from!r}. A "
            "cut-off is not inherited, so this job trains on all its rows; to validate, give "
            "`validate_from` again",
            stacklevel=stacklevel,
        )


def _time_cells(X: Frame, name: str) -> "pd.Series[Any]":
    """Return the cells of the column, or of the part of the id, that has this name."""
    parts = {str(part): level for level, part in enumerate(X.index.names) if part is not None}
    names = list(dict.fromkeys([*parts, *map(str, X.columns)]))
    [place] = find_columns(names, [name], "for `validate_from`")
    found = names[place]
    if found not in parts:
        return cells_of(X, [str(column) for column in X.columns].index(found))
    part = X.index.get_level_values(parts[found])
    return pd.Series(part if part.dtype.kind == "M" else spell_ids(part), name=found)


def _expected_order(column: str, reading: Reading, parent: Model | None) -> DateOrder | None:
    """Return whether the day or the month comes first, for a column that does not show it."""
    now = DateOrders.from_reading(reading)
    earlier = DateOrders.from_reading(parent.reading if parent else {})
    return earlier.expected(column, now.given) or now.of_column(column)
