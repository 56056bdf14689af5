"""Runs every check on a table to train on. A job and `inspect` both do so, at any party.

A table that stays on disk is not read for this. Each column is checked when the job first reads it.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from hetero_boost.arrays import Floats
from hetero_boost.data import kinds
from hetero_boost.data.columns import find_columns, loose_name
from hetero_boost.data.labels import MAX_LIKELY_CLASSES, Labels
from hetero_boost.data.lazy_frame import Frame, cells_of
from hetero_boost.data.offsets import net_of_offsets
from hetero_boost.data.table import Table
from hetero_boost.doubts import stand_ins
from hetero_boost.doubts.categories import respellings, warn_of_categories
from hetero_boost.doubts.leaks import LabelFit, warn_of_own_leak
from hetero_boost.doubts.totals import SumSearch
from hetero_boost.params import MAX_CLASSES, ObjectiveName
from hetero_boost.share import Column


class TableReview:
    """The checks on one frame. The guest gives its labels first, and then any party its columns."""

    def __init__(self, frame: Frame, categorical: Sequence[str], bins: int) -> None:
        """`categorical` names the columns that the user has declared to be so."""
        self._frame = frame
        self._declared = {loose_name(name) for name in categorical}
        self._bins = bins
        self._sums = SumSearch(frame.index)
        self._label_fit: LabelFit | None = None

    def add_labels(
        self, labels: Labels, objective: ObjectiveName | None, offsets: Floats | None = None
    ) -> None:
        """Check the labels, and keep them and any offsets to check the columns against."""
        is_numeric = not any(isinstance(key, str) for key in labels.keys)
        if objective is None:
            are_classes = not is_numeric or len(labels.keys) <= 2
        else:
            are_classes = objective in ("binary", "multiclass")

        if is_numeric:
            amounts = np.array(labels.keys, np.float64)[labels.codes]
            self._sums.add_labels(amounts)
            if not are_classes:
                net = None if offsets is None else net_of_offsets(objective, amounts, offsets)
                self._label_fit = LabelFit(amounts, are_classes=False, net=net)
            if not are_classes and len(labels.keys) > MAX_LIKELY_CLASSES:
                stand_ins.warn_of_stand_in_labels(amounts)
        if are_classes and len(labels.keys) <= MAX_CLASSES:
            self._label_fit = LabelFit(labels.codes.astype(np.float64), are_classes=True)
            problem = respellings(map(str, labels.distinct))
            if problem is not None:
                warnings.warn(f"the column of labels {problem}", stacklevel=2)

    def add_column(self, column: Column, values: Any) -> None:
        """Check one column, whose values are in the order of the frame's rows."""
        name = column.name
        if column.retired:
            return
        if column.kind == "category":
            is_declared = loose_name(name) in self._declared
            warn_of_categories(name, values, self._bins, is_declared=is_declared)
        elif column.kind == "date":
            stand_ins.warn_of_stand_in_dates(name, values, self._bins)
        else:
            stand_ins.warn_of_stand_in_numbers(name, values, self._bins, lambda: self._exact(name))
            self._sums.add_column(values)
        if self._label_fit is not None:
            warn_of_own_leak(column, values, self._label_fit)

    def finish(self) -> None:
        """Give the warnings that take all the columns to decide."""
        self._sums.finish()

    def attached_to(self, table: Table) -> Table:
        """Check a table in memory now. Return one on disk made to be checked as it is read."""
        unchecked = set(range(len(table.columns)))

        def check(place: int, values: Any) -> None:
            if place not in unchecked:
                return
            unchecked.remove(place)
            self.add_column(table.columns[place], values)
            if not unchecked:
                self.finish()

        if table.is_lazy:
            return table.observed(check)
        for place, values in enumerate(table.values):
            check(place, values)
        return table

    def _exact(self, name: str) -> Floats:
        """Read a column of numbers without rounding it to float32."""
        [place] = find_columns(self._frame.columns, [name], "for the model")
        return kinds.as_numbers(cells_of(self._frame, place))
