"""Finds leaks: columns that give the labels away, as a copy of them does. It runs at the guest.

A column sorts the rows into groups. It is suspected if its groups alone explain nearly all of the
labels' variance. The guest groups rows by the bins of its own columns. It cannot see a host's
column, but it knows which rows the splits on that column have parted.
"""

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd

from hetero_boost.arrays import Floats, Integers, Rows
from hetero_boost.data.table import Table, Values
from hetero_boost.params import MAX_BINS
from hetero_boost.share import Column
from hetero_boost.tree.binning import bin_table
from hetero_boost.tree.flat import GUEST_PARTY, Tree
from hetero_boost.wire.column_names import PublishedColumn, PublishedColumns
from hetero_boost.wire.column_numbers import ColumnNumbers

_NEAR_PERFECT_FOR_CLASSES = 0.9  # as for a copy of two even classes with 2.5% of its cells wrong
_NEAR_PERFECT_FOR_AMOUNTS = 0.97
_MIN_EXPLAINED = 0.5
_MIN_GROUPS = 4
_MIN_ROWS = 30
_SAMPLED_ROWS = 50_000
_ROWS_PER_BIN = 5
_WATCHED_ROUNDS = 20  # a leak wins the root of a tree as soon as it is offered

_FINDING = "alone predicts the labels almost perfectly, so it may be a leak"
_ADVICE = "if it is a copy of the labels, or is known only after them,"


class LabelFit:
    """Measures how well groups of rows predict the labels, on a sample of a large table.

    Attributes:
        rows: The sampled rows, for which `is_near_perfect` takes the groups.
    """

    def __init__(self, y: Floats, *, are_classes: bool, net: Floats | None = None) -> None:
        """`y` has each row's amount, or the number of its class.

        `net` has the amounts net of their offsets. Groups that predict those are a leak as well.
        """
        self._net_fit = None if net is None else LabelFit(net, are_classes=False)
        self.rows: Rows = np.arange(len(y))
        if len(y) > _SAMPLED_ROWS:
            self.rows = np.sort(np.random.default_rng(0).choice(len(y), _SAMPLED_ROWS, False))
        self._y = y[self.rows]
        self._are_classes = are_classes
        # Bins cannot follow the long tail of skewed amounts, but they can follow their ranks.
        self._ranks: Floats = np.asarray(pd.Series(self._y).rank(), np.float64)

    def is_near_perfect(self, group_of_row: Integers) -> bool:
        """Say whether the groups explain nearly as much of the variance as groups can."""
        if self._net_fit is not None and self._net_fit.is_near_perfect(group_of_row):
            return True
        rows = len(self.rows)
        groups, distinct = pd.factorize(group_of_row)
        if rows < _MIN_ROWS or len(distinct) > rows / 2 or np.ptp(self._y) == 0:
            return False
        # Many small groups fit any labels, for which the adjusted R² allows by this factor.
        adjustment = (rows - 1) / (rows - len(distinct))
        if self._are_classes:
            unexplained = _unexplained_of_classes(groups, self._y.astype(np.intp))
            return 1 - adjustment * unexplained >= _NEAR_PERFECT_FOR_CLASSES

        explained = 1 - adjustment * _unexplained_of_amounts(groups, self._ranks)
        if explained >= _NEAR_PERFECT_FOR_AMOUNTS:
            return True
        if explained < _MIN_EXPLAINED or len(distinct) < _MIN_GROUPS:
            return False
        # Splits on skewed amounts leave most rows in one group. So compare with groups of the same
        # sizes and order, into which the rows are dealt by their labels.
        sizes = np.bincount(groups)
        by_mean = np.argsort(np.bincount(groups, self._ranks) / sizes)
        ideal_groups = np.repeat(by_mean, sizes[by_mean])
        ideal = 1 - adjustment * _unexplained_of_amounts(ideal_groups, np.sort(self._ranks))
        return explained >= _NEAR_PERFECT_FOR_AMOUNTS * ideal


def gives_labels_away(column: Column, values: Values, fit: LabelFit) -> bool:
    """Say whether the bins of one of the guest's columns predict the labels almost perfectly."""
    sample = Table(len(fit.rows), [column], [values[fit.rows]])
    bins = int(np.clip(sample.rows // _ROWS_PER_BIN, 2, MAX_BINS))
    return fit.is_near_perfect(bin_table(sample, bins).bins[0].astype(np.int64))


def warn_of_own_leak(column: Column, values: Values, fit: LabelFit) -> None:
    """Warn if one of the guest's columns gives the labels away."""
    if gives_labels_away(column, values, fit):
        warnings.warn(
            f"column {column.name!r} {_FINDING}; {_ADVICE} leave it out with `ignore`",
            stacklevel=2,
        )


class HostLeakWatch:
    """Watches the trees of a job as they are grown, for a host's column that is a leak."""

    def __init__(
        self,
        fit: LabelFit,
        hosts: Mapping[str, ColumnNumbers],
        published: PublishedColumns,
        booster_dim: int,
    ) -> None:
        """`hosts` are the model's, in the order of their numbers in a tree."""
        self._fit = fit
        self._hosts = list(hosts)
        self._numbers = hosts
        self._published = published
        self._trees_left = _WATCHED_ROUNDS * booster_dim
        self._groups: dict[tuple[int, int], Integers] = {}  # by party and column: [sampled row]
        self._reported: set[tuple[int, int]] = set()

    def add_tree(self, tree: Tree, leaf_of_row: Rows) -> None:
        """Refine the groups of the column at a tree's root, and warn if they fit too well."""
        party = tree.party[0]
        column = tree.column[0]
        if party == GUEST_PARTY or self._trees_left == 0 or (party, column) in self._reported:
            return
        self._trees_left -= 1
        in_this_tree = _last_nodes_of_root_column(tree)[leaf_of_row[self._fit.rows]]
        earlier = self._groups.get((party, column), 0)
        groups, _ = pd.factorize(earlier * len(tree.left) + in_this_tree)
        self._groups[party, column] = groups
        if self._fit.is_near_perfect(groups):
            self._reported.add((party, column))
            self._warn(self._hosts[party - 1], column)

    def _warn(self, host: str, column: int) -> None:
        name = self._published.get(host, {}).get(column, PublishedColumn()).name
        known_as = f" ({name!r})" if name else ""
        label = f"{host}.{self._numbers[host].number_at(column)}"
        warnings.warn(
            f"column {label}{known_as} {_FINDING}; {_ADVICE} its gain is not real: leave it out, "
            f"by giving {label} to `ignore`",
            stacklevel=3,
        )


def _last_nodes_of_root_column(tree: Tree) -> Rows:
    """Return, for each node, the last node on the way to it that the root's column alone picks."""
    last = np.arange(len(tree.left))
    root_column = (tree.party[0], tree.column[0])
    for node, left in enumerate(tree.left):  # a parent comes before its children
        goes_on = last[node] == node and (tree.party[node], tree.column[node]) == root_column
        if left != 0 and not goes_on:
            last[left : left + 2] = last[node]
    return last


def _unexplained_of_amounts(groups: Integers, amounts: Floats) -> float:
    """Return the fraction of the amounts' variance that lies within the groups."""
    means = np.bincount(groups, amounts) / np.bincount(groups)
    return float(np.mean((amounts - means[groups]) ** 2) / amounts.var())


def _unexplained_of_classes(groups: Integers, classes: Rows) -> float:
    """Return the Gini impurity within the groups, as a fraction of that of all rows."""
    class_count = int(classes.max()) + 1
    cells = (int(groups.max()) + 1) * class_count
    counts = np.bincount(groups * class_count + classes, minlength=cells).reshape(-1, class_count)
    rows = len(classes)
    within = rows - ((counts**2).sum(axis=1) / counts.sum(axis=1)).sum()
    overall = rows - (counts.sum(axis=0) ** 2).sum() / rows
    return float(within / overall)
