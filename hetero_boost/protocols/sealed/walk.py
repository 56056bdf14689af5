"""Scores rows with sealed trees. Both parties run this, and each gets a share of every score.

Nobody learns which leaf a row reaches. Every row gets a value at every node, from the leaves up: a
split's value is its right child's, plus the row's side times the difference of its children's. Only
the split's owner knows that side, so the product takes one oblivious transfer.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hetero_boost.arrays import Bits, Rows
from hetero_boost.protocols.sealed.fixed_point import SCORE_WIDTH
from hetero_boost.sealed_trees import LEAF, SealedTree, owner_mark
from hetero_crypto.secret_sharing.arithmetic import cross_products
from hetero_crypto.secret_sharing.link import Words
from hetero_crypto.secret_sharing.transfers import Transfers

# Gives [split, row]: whether some rows go left at each of our own splits in the forest, in order.
OwnSides = Callable[[slice], Bits]

_CELLS_AT_ONCE = 1 << 20  # splits times rows


@dataclass(frozen=True)
class _Level:
    """The nodes at one depth of all the trees. The level below has each split's two children."""

    is_split: Bits  # [node]
    leaves: Words  # [leaf]
    is_ours: Bits  # [split]
    our_splits: Rows  # [our split]: its place among all of ours in the forest


class SealedForest:
    """One party's half of some whole rounds, laid out so that all trees are walked at once.

    Attributes:
        own_splits: How many of the splits are this party's.
    """

    def __init__(self, trees: Sequence[SealedTree], booster_dim: int, *, is_guest: bool) -> None:
        """`trees` are round by round, and in a round class by class."""
        self._booster_dim = booster_dim
        marks = np.frombuffer("".join(tree.nodes for tree in trees).encode(), "S1")
        depths = np.array([depth for tree in trees for depth in tree.depths()], np.intp)
        is_split = marks != LEAF.encode()
        is_ours = marks == owner_mark(is_guest).encode()
        leaves = np.array([share for tree in trees for share in tree.leaves], np.uint64)
        self.own_splits = int(is_ours.sum())
        self._splits = int(is_split.sum())
        self._levels = [
            _Level(
                is_split=is_split[depths == depth],
                leaves=leaves[depths[~is_split] == depth],
                is_ours=is_ours[is_split & (depths == depth)],
                our_splits=np.flatnonzero(depths[is_ours] == depth),
            )
            for depth in range(depths.max(initial=-1) + 1)
        ]

    def score(self, transfers: Transfers, row_count: int, own_sides: OwnSides) -> Words:
        """Return shares of what the trees add to each row's scores, [row, class]."""
        scores = np.zeros((row_count, self._booster_dim), np.uint64)
        if self._levels:
            for rows in row_batches(self._splits + len(self._levels[0].is_split), row_count):
                roots = self._root_values(transfers, own_sides(rows))
                scores[rows] = roots.reshape(-1, self._booster_dim, roots.shape[1]).sum(axis=0).T
        return scores

    def _root_values(self, transfers: Transfers, own_sides: Bits) -> Words:
        """Return shares of each tree's value for some rows, [tree, row]."""
        row_count = own_sides.shape[1]
        below = np.empty((0, row_count), np.uint64)
        for level in reversed(self._levels):
            values = np.empty((len(level.is_split), row_count), np.uint64)
            values[~level.is_split] = level.leaves[:, None]
            if len(below):
                lefts = below[0::2]
                rights = below[1::2]
                sides = own_sides[level.our_splits]
                steps = times_sides(transfers, lefts - rights, level.is_ours, sides, SCORE_WIDTH)
                values[level.is_split] = rights + steps
            below = values
        return below


def times_sides(
    transfers: Transfers, shares: Words, is_ours: Bits, our_sides: Bits, width: int
) -> Words:
    """Keep each shared value, [split, row], where the row goes left, and make it zero elsewhere.

    `is_ours` says which splits are ours, and `our_sides` is [our split, row].
    """
    at_their_splits = shares[~is_ours]
    by_our_sides, by_their_sides = cross_products(
        transfers, our_sides.ravel(), at_their_splits.reshape(-1, 1), width
    )
    products = np.empty(shares.shape, np.uint64)
    products[is_ours] = our_sides * shares[is_ours] + by_our_sides.reshape(our_sides.shape)
    products[~is_ours] = by_their_sides.reshape(at_their_splits.shape)
    return products


def row_batches(cells_per_row: int, row_count: int) -> Iterator[slice]:
    """Cut some rows into batches, so that an exchange needs a bounded amount of memory."""
    size = max(1, _CELLS_AT_ONCE // cells_per_row)
    for start in range(0, row_count, size):
        yield slice(start, min(start + size, row_count))
