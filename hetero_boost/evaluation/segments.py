"""A back-test by segment: each group's match rate and metrics, with 95% intervals.

It runs at the guest, and hosts are told nothing of the groups.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hetero_boost.arrays import Floats, Rows
from hetero_boost.data import kinds
from hetero_boost.data.columns import find_columns
from hetero_boost.data.id_text import spell_ids
from hetero_boost.data.labelled import aligned
from hetero_boost.data.lazy_frame import Frame, cells_of
from hetero_boost.errors import DataError
from hetero_boost.evaluation.bootstrap import interval, resampled_weights, weighted_metric
from hetero_boost.evaluation.targets import Targets

MAX_SEGMENTS = 200
_MIN_CUSTOMERS = 10  # resamples of fewer are too alike, and would give a falsely narrow interval
_NORMAL_QUANTILE = 1.959964  # for 95%


@dataclass(frozen=True)
class Segments:
    """A table's rows in groups.

    Attributes:
        names: In order. A last one of None has the rows with no value.
        of_row: [row]: its group's place among those.
    """

    column: str
    names: list[str | None]
    of_row: Rows


def read_segments(X: Frame, by: Any) -> Segments:
    """Group rows by a column, a part of the id, or a value for each row. Dates group by month."""
    cells = _cells_named(X, by) if isinstance(by, str) else aligned(X, by, "segment")
    if kinds.kind_of(cells) == "date":
        days = pd.to_datetime(kinds.as_days(cells), unit="D")
        texts = pd.Series(days.strftime("%Y-%m"))
    else:
        texts = pd.Series(kinds.as_categories(cells))
    codes, distinct = pd.factorize(texts.astype("str"))
    if len(distinct) > MAX_SEGMENTS:
        raise DataError(
            f"by: {cells.name!r} has {len(distinct):,} values, and a back-test takes at most "
            f"{MAX_SEGMENTS} segments; group them first"
        )
    found = distinct.tolist()
    as_numbers = pd.to_numeric(pd.Series(found), errors="coerce")
    order = np.argsort(found if as_numbers.isna().any() else as_numbers, kind="stable")
    names: list[str | None] = [found[place] for place in order]
    if (codes < 0).any():
        names.append(None)
    place_of_code = np.append(np.argsort(order), len(order))  # a missing value has the code -1
    return Segments(str(cells.name), names, place_of_code[codes])


def _cells_named(X: Frame, name: str) -> "pd.Series[Any]":
    columns = [str(column) for column in X.columns]
    parts = {str(part): level for level, part in enumerate(X.index.names) if part is not None}
    names = list(dict.fromkeys([*columns, *parts]))
    [place] = find_columns(names, [name], "to group by")
    if place < len(columns):
        return cells_of(X, place)
    part = X.index.get_level_values(parts[names[place]])
    return pd.Series(part if part.dtype.kind == "M" else spell_ids(part), name=names[place])


def match_rate_interval(matched: int, rows: int, people: int) -> list[float]:
    """Return Wilson's score interval. Rows of one person match together, so people count."""
    rate = matched / rows
    spread = _NORMAL_QUANTILE**2 / people
    reach = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4)
    low, high = ((rate + spread / 2 + side * reach) / (1 + spread) for side in (-1, 1))
    return [min(rate, max(0.0, low)), max(rate, min(1.0, high))]


def metric_intervals(
    targets: Targets, scores: Floats, customer: Rows, all_rows: int
) -> dict[str, list[float] | None]:
    """Return an interval for each metric of one segment of a table that has `all_rows`."""
    names = targets.objective.metrics
    if len(np.unique(customer)) < _MIN_CUSTOMERS:
        return dict.fromkeys(names)
    metrics = [weighted_metric(name, targets, scores) for name in names]
    with np.errstate(all="ignore"):  # a resample may have no weight at all
        draws = resampled_weights(targets.weight, customer, all_rows)
        values = [[metric(weight) for metric in metrics] for weight in draws]
    bounds = map(interval, zip(*values, strict=True))
    return {
        name: None if ends is None else list(ends) for name, ends in zip(names, bounds, strict=True)
    }
