"""A party's own columns, in the clear."""

import functools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hetero_boost.binning import Binned
from hetero_boost.objectives import Floats
from hetero_boost.share import Split
from hetero_boost.table import Table
from hetero_boost.tree.columns import Bits, Choice, Level, Packed, Rows, width
from hetero_boost.tree.gradients import Gradients, sum_by


class LocalColumns:
    def __init__(self, binned: Binned, splits: list[Split]) -> None:
        self.shapes = binned.shapes
        self._binned, self._splits = binned, splits

    def start(self, gradients: Gradients, columns: Rows) -> None:
        self._gradients, self._columns, self._above = gradients, columns, np.empty(0)

    def sums(self, level: Level) -> Floats:
        count, bins = len(level.smaller), width(self.shapes)
        node = level.among(level.smaller)
        rows = np.flatnonzero((node < count) & level.sampled)
        values, first_cell = self._gradients.integers[:, rows], node[rows] * bins
        smaller = np.empty((count, len(self._columns), bins, 2))
        for place, column in enumerate(self._columns):
            cell = first_cell + self._binned.bins[column][rows]
            smaller[:, place] = sum_by(values, cell, count * bins).reshape(count, bins, 2)
        self._above = level.with_siblings(smaller, self._above)
        return self._above

    def split(self, level: Level, choices: Sequence[Choice]) -> tuple[list[int], Bits]:
        node = level.among(np.array([choice.node for choice in choices], np.intp))
        return apply_choices(self._binned, self._splits, self._gradients.tag[0], choices, node)


def apply_choices(
    binned: Binned, splits: list[Split], round: int, choices: Sequence[Choice], choice_of_row: Rows
) -> tuple[list[int], Bits]:
    """Add the choices to a party's splits, and find the side of each row that meets one."""
    first = len(splits)
    left = np.zeros((len(choices), width(binned.shapes)), bool)
    for place, choice in enumerate(choices):
        splits.append(binned.split(round, choice.column, choice.left))
        left[place, : len(choice.left)] = choice.left
    rows = np.flatnonzero(choice_of_row < len(choices))
    met = choice_of_row[rows]
    columns = np.array([choice.column for choice in choices], np.intp)
    return list(range(first, len(splits))), left[met, binned.bins[columns[met], rows]]


class LocalRouter:
    def __init__(self, table: Table, splits: Sequence[Split]) -> None:
        self._values, self._splits = functools.cache(lambda column: table.values[column]), splits

    def route(self, rows: slice | Rows, splits: Rows, waiting: Packed | None) -> Packed:
        sides = (self._goes_left(self._splits[split], rows) for split in splits.tolist())
        left = np.stack([np.packbits(side) for side in sides])
        return left if waiting is None else left & waiting

    def _goes_left(self, split: Split, rows: slice | Rows) -> Bits:
        values = self._values(split.column)
        if isinstance(values, pd.Categorical):
            listed = np.zeros(len(values.categories) + 1, bool)
            listed[values.categories.get_indexer(pd.Index(split.categories))] = True
            listed[-1] = False  # code -1: missing, and categories that this table lacks
            return np.asarray((listed ^ split.missing_left)[values.codes[rows]])
        threshold = np.float32(np.inf if split.threshold is None else split.threshold)
        # A comparison with NaN is false.
        own = values[rows]
        return np.asarray(~(own >= threshold) if split.missing_left else own < threshold)
