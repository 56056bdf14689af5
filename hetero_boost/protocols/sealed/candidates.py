"""The candidate splits that a party offers under the sealed protocol. Both parties use this.

Every column has as many candidates as it may have bins, so the count shows nothing of its kind.
Spare places are padding, which sends no row left and so can never win. A column's candidates are:

1. All values left, and missing ones right.
2. For numbers, each cut between two bins. For categories, each one against the rest. The guest has
   the labels, and so first offers the cuts of its categories in order of their mean label.
3. As far as there is room, the same with missing values on their other side.

The *usual* side for missing values is the one with more of the column's rows, or for categories the
rest. In an order by label, they take their place like a category. The other side may be taken only
at a node whose missing values could be a child on their own. So a node that saw no missing value
sends them the usual way, and not by the luck of a tie.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hetero_boost.arrays import Bits, Floats, Integers, Rows
from hetero_boost.share import Split
from hetero_boost.tree.binning import FIRST_VALUE_BIN, MISSING_BIN, BinnedTable

# With this fraction of its cells missing, a column gives up some cuts to try both sides for them.
_MANY_MISSING = 0.01


@dataclass(frozen=True)
class OrderedLabels:
    """The guest's labels, where they are amounts or two classes. Each array is [row]."""

    y: Floats
    weight: Floats


@dataclass(frozen=True)
class Candidates:
    """One party's candidates. They are numbered through, column by column.

    Attributes:
        left: [column, place, bin]: whether the bin goes left.
        needs_missing: [column, place]: whether missing values take their other side.
    """

    binned: BinnedTable
    left: Bits
    needs_missing: Bits

    @property
    def per_column(self) -> int:
        """How many candidates each column has."""
        return int(self.left.shape[1])

    def of_columns(self, columns: Rows) -> Rows:
        """Return the numbers of all the candidates of these columns."""
        return (self.per_column * columns[:, None] + np.arange(self.per_column)).ravel()

    def sides(self, candidates: Rows, rows: slice) -> Bits:
        """Return [candidate, row]: whether each of some training rows goes left."""
        bins = self.binned.bins[:, rows]
        sides = np.empty((len(candidates), bins.shape[1]), bool)
        for goes_left, candidate in zip(sides, candidates.tolist(), strict=True):
            column, place = divmod(candidate, self.per_column)
            goes_left[:] = self.left[column, place].take(bins[column])
        return sides

    def split(self, round: int, candidate: int) -> Split:
        """Return a candidate as the rule that a model stores."""
        column, place = divmod(candidate, self.per_column)
        bins = self.binned.shapes[column].bins
        return self.binned.split(round, column, self.left[column, place, :bins])


def make_candidates(
    binned: BinnedTable, per_column: int, labels: OrderedLabels | None = None
) -> Candidates:
    """List the candidates of a table whose columns have at most `per_column` bins for values."""
    columns = len(binned.shapes)
    bin_count = FIRST_VALUE_BIN + per_column
    left = np.zeros((columns, per_column, bin_count), bool)
    needs_missing = np.zeros((columns, per_column), bool)
    left[:, 0, FIRST_VALUE_BIN:] = True
    room = per_column - 1
    for column, shape in enumerate(binned.shapes):
        rows_in_bin = np.bincount(binned.bins[column], minlength=shape.bins)
        usual = _one_against_rest(shape.bins) if shape.categorical else _cuts(rows_in_bin)
        if shape.categorical and labels is not None:
            usual = _with_cuts_by_label(usual, binned.bins[column], labels)
        other = usual.copy() if shape.has_missing else usual[:0]
        other[:, MISSING_BIN] ^= True
        many_missing = rows_in_bin[MISSING_BIN] >= _MANY_MISSING * rows_in_bin.sum()
        if many_missing and not shape.categorical:
            # Two thirds of the room goes to the usual side, unless the other leaves more.
            usual = _spread_out(usual, max(room - len(other), (2 * room + 2) // 3))
        usual = usual[:room]  # the rarest categories come last
        other = _spread_out(other, room - len(usual))

        chosen = np.concatenate([usual, other])
        left[column, 1 : 1 + len(chosen), : shape.bins] = chosen
        needs_missing[column, 1 + len(usual) : 1 + len(chosen)] = True
    return Candidates(binned, left, needs_missing)


def _cuts(rows_in_bin: Integers) -> Bits:
    """Return [cut, bin] for a column of numbers, with missing values on the fuller side."""
    bins = np.arange(len(rows_in_bin))
    last_left_bins = bins[FIRST_VALUE_BIN:-1]
    left: Bits = bins <= last_left_bins[:, None]
    value_rows = rows_in_bin[FIRST_VALUE_BIN:]
    left[:, MISSING_BIN] = 2 * np.cumsum(value_rows)[:-1] > value_rows.sum()
    return left


def _one_against_rest(bins: int) -> Bits:
    """Return [category, bin], with each category alone on the left."""
    return np.eye(bins, dtype=bool)[FIRST_VALUE_BIN:]


def _with_cuts_by_label(alone: Bits, bin_of_row: NDArray[np.uint8], labels: OrderedLabels) -> Bits:
    """Put the cuts of an order by mean label before the candidates of one category alone."""
    bin_count = alone.shape[1]
    weights = np.bincount(bin_of_row, labels.weight, bin_count)
    totals = np.bincount(bin_of_row, labels.weight * labels.y, bin_count)
    seen = np.flatnonzero(weights)
    order = seen[np.argsort(totals[seen] / weights[seen], kind="stable")]
    if len(order) < 4:  # every cut would set one against the rest
        return alone

    cuts = np.empty((len(order) - 1, bin_count), bool)
    # A bin without weight has no mean, and goes to the heavier side.
    cuts[:] = (2 * np.cumsum(weights[order])[:-1] > weights.sum())[:, None]
    # Cut i sends the first i + 1 bins of the order left.
    cuts[:, order] = np.tri(len(cuts), len(order), dtype=bool)
    is_at_an_end = alone[:, order[0]] | alone[:, order[-1]]  # the first and last cuts have these
    return np.concatenate([cuts, alone[~is_at_an_end]])


def _spread_out(candidates: Bits, most: int) -> Bits:
    """Keep at most so many candidates, evenly spaced."""
    if len(candidates) <= most:
        return candidates
    middles = (np.arange(most) + 0.5) * len(candidates) / max(most, 1)
    return candidates[middles.astype(np.intp)]
