"""Exact SHAP values of a forest, from each row's side at every split. This runs at the guest.

They are those of path-dependent TreeSHAP (Lundberg, Erion and Lee, arXiv 1802.03888), as XGBoost
has them: a column that is left out takes both branches of its splits, in proportion to their cover.

A tree is the sum of its leaves, so each leaf is a game of its own. Its players are the columns on
its path. With column j, a row keeps the share o_j of the leaf's value: 1 if it follows the path at
all of j's splits, and else 0. Without j it keeps z_j, the product of the path's shares of the cover
at those splits. Shapley's weights are integrals of t^s (1 - t)^(d - s - 1), so column i gets

    value * (o_i - z_i) * integral from 0 to 1 of the product over j != i of (z_j + t (o_j - z_j)).

That is a polynomial in t, which Gauss-Legendre quadrature integrates exactly.
"""

import numpy as np

from hetero_boost.arrays import Bits, Floats, PackedBits, Rows
from hetero_boost.tree import kernel
from hetero_boost.tree.forest import Forest

_NO_NODE = -1


class LeafPaths:
    """The path to each leaf of a forest. Arrays are [leaf, step], with the steps from the leaf up.

    The first step with a column stands for that column. Every later one is a player whose two
    shares are both 1, which changes nobody's value. So is a step that a short path lacks.

    Attributes:
        expected: [class]: what the trees add when no column is known.
    """

    def __init__(
        self, forest: Forest, column_of_node: Rows, classes: int, is_known: Bits | None = None
    ) -> None:
        """`column_of_node` numbers all parties' columns together, and is read at inner nodes.

        At a node that is not `is_known`, every row takes both branches, and no column is credited.
        """
        leaves = np.flatnonzero(~forest.is_inner)
        shape = (len(leaves), max(1, len(forest.levels)))
        self._class = forest.tree[leaves] % classes
        self._value = forest.value[leaves].copy()
        self._node = np.full(shape, _NO_NODE)
        self._turns_left = np.zeros(shape, bool)
        self._column = np.zeros(shape, np.intp)
        self._player = np.tile(np.arange(shape[1]), (len(leaves), 1))
        self._cover_share = np.ones(shape)  # z, at each player's own step

        child = leaves
        for step in range(shape[1]):
            parent = forest.parent[child]
            has_step = parent != child
            share = np.where(has_step, forest.cover_shares[child], 1)
            if is_known is not None:
                self._value *= np.where(is_known[parent], 1, share)
                share = np.where(is_known[parent], share, 1)
                has_step &= is_known[parent]
            self._node[has_step, step] = parent[has_step]
            self._column[has_step, step] = column_of_node[parent[has_step]]
            self._turns_left[:, step] = forest.left[parent] == child
            self._join_earlier_player(step, has_step)
            self._cover_share[np.arange(len(leaves)), self._player[:, step]] *= share
            child = parent

        reached = self._value * self._cover_share.prod(axis=1)
        self.expected = np.bincount(self._class, reached, minlength=classes).astype(np.float64)
        points, weights = np.polynomial.legendre.leggauss((shape[1] + 1) // 2)
        self._points = (points + 1) / 2
        self._weights = weights / 2

    def _join_earlier_player(self, step: int, has_step: Bits) -> None:
        """Give this step to the first one that has its column, if any does."""
        for earlier in reversed(range(step)):
            is_same = has_step & (self._node[:, earlier] != _NO_NODE)
            is_same &= self._column[:, earlier] == self._column[:, step]
            self._player[is_same, step] = earlier

    def shap_values(self, goes_left: PackedBits, class_of_row: Rows, columns: int) -> Floats:
        """Return [row, column], for each row's raw score of one class.

        `goes_left` is [node, bit per row], and is read only at known inner nodes.
        """
        values = np.zeros((columns, len(class_of_row)))
        if kernel.is_used():
            kernel.native.add_shap_values(
                self._node,
                self._turns_left,
                self._player,
                self._column,
                self._cover_share,
                self._value,
                self._class,
                self._points,
                self._weights,
                goes_left,
                class_of_row,
                values,
            )
        else:
            sides = np.unpackbits(goes_left, axis=1, count=len(class_of_row)).view(bool)
            for leaf in range(len(self._value)):
                self._add_leaf(leaf, sides, class_of_row == self._class[leaf], values)
        return values.T

    def _add_leaf(self, leaf: int, goes_left: Bits, is_explained: Bits, values: Floats) -> None:
        """Add one leaf's game to `values`, [column, row], in NumPy."""
        steps = np.flatnonzero(self._node[leaf] != _NO_NODE)
        follows = np.ones((self._node.shape[1], len(is_explained)))  # o, as [player, row]
        for step in steps:
            is_on_path = goes_left[self._node[leaf, step]] == self._turns_left[leaf, step]
            follows[self._player[leaf, step]] *= is_on_path
        without = self._cover_share[leaf][:, None]
        factors = without + self._points[:, None, None] * (follows - without)  # [t, player, row]
        for player in np.unique(self._player[leaf, steps]):
            integral = self._weights @ np.delete(factors, player, axis=1).prod(axis=1)
            value = self._value[leaf] * (follows[player] - without[player]) * integral
            values[self._column[leaf, player]] += value * is_explained
