"""The nodes of several trees in one set of arrays, so that NumPy handles all trees at once.

This runs at the guest, which alone holds the trees.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hetero_boost.arrays import Bits, Floats
from hetero_boost.tree import kernel
from hetero_boost.tree.flat import GUEST_PARTY, Tree

Nodes = NDArray[np.int32]  # numbers of a forest's nodes

_NO_PARTY = -1  # owns the leaves
_MAX_WEIGHTS = 1 << 22  # nodes times rows in one batch of `Forest.spread`
_FEW_ROWS = 128  # up to which a Python step for each tree costs more than the sums themselves


class Forest:
    """Several trees, with their nodes numbered through, tree after tree.

    Attributes
    ----------
    roots : [tree], the number of each tree's first node.
    levels : for each depth, the inner nodes at that depth.
    tree : [node], the tree that holds it.
    is_inner : [node], whether it has a split.
    left : [node], its left child. The right child is the next node. A leaf is its own left child.
    children : [node, 2], its left and its right child, if it is an inner node.
    parent : [node], its parent. A root is its own parent.
    party : [node], who owns its split, or -1 in a leaf.
    column, split : [node], its column and the id of its split, both in that party's share.
    value : [node], what it adds to a raw score as a leaf.
    """

    def __init__(self, trees: Sequence[Tree]) -> None:
        sizes = [len(tree.left) for tree in trees]
        self.roots: Nodes = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
        self.tree = np.repeat(np.arange(len(trees)), sizes)
        self.column = np.concatenate([tree.column for tree in trees])
        self.split = np.concatenate([tree.split for tree in trees])
        self.value: Floats = np.concatenate([tree.value for tree in trees])
        self._cover: Floats = np.concatenate([tree.cover for tree in trees])

        left_in_tree = np.concatenate([tree.left for tree in trees])
        nodes = np.arange(len(left_in_tree))
        self.is_inner = left_in_tree > 0
        left_in_forest = left_in_tree + self.roots[self.tree]
        self.left: Nodes = np.where(self.is_inner, left_in_forest, nodes).astype(np.int32)
        self.children = np.stack([self.left, self.left + 1], axis=1).astype(np.intp)
        owners = np.concatenate([tree.party for tree in trees])
        self.party = np.where(self.is_inner, owners, _NO_PARTY)

        inner = nodes[self.is_inner]
        self.parent = nodes.copy()
        self.parent[self.left[inner]] = inner
        self.parent[self.left[inner] + 1] = inner
        self.levels = list(self._find_levels())

    def _find_levels(self) -> Iterator[Nodes]:
        """Yield the inner nodes at each depth, from the roots down."""
        level = self.roots[self.is_inner[self.roots]]
        while len(level):
            yield level
            children = np.concatenate([self.left[level], self.left[level] + 1])
            level = children[self.is_inner[children]]

    @property
    def leaf_count(self) -> int:
        """The number of leaves in all the trees. Each has one more leaf than inner nodes."""
        return (len(self.left) + len(self.roots)) // 2

    @cached_property
    def cover_shares(self) -> Floats:
        """[node]: its fraction of the cover that it and its sibling have. A root has 1."""
        shares = np.ones(len(self.left))
        left = self.left[self.is_inner]
        shares[left] = self._cover[left] / (self._cover[left] + self._cover[left + 1])
        shares[left + 1] = 1 - shares[left]
        return shares

    def batches(self, rows: int) -> Iterator[slice]:
        """Cut so many rows into batches for which an array of [node, row] stays small."""
        return in_batches(rows, _MAX_WEIGHTS // len(self.left))

    def add_leaf_values(self, scores: Floats, reached: Nodes) -> None:
        """Add to `scores` [row, class] the values of the leaves `reached` [tree, row], in place.

        The trees are added one by one in order, as in training, so that the sums round alike.
        """
        if kernel.is_used() and scores.flags.c_contiguous:
            kernel.native.add_leaf_values(self.value, reached, scores)
            return
        rows, classes = scores.shape
        if rows <= _FEW_ROWS:
            scores[:] = sum_trees(scores, self.value.take(reached))
            return
        for tree, leaves in enumerate(reached):
            scores[:, tree % classes] += self.value[leaves]

    def spread(self, guest_left: Bits) -> Floats:
        """Return [node, row]: the fraction of each row that reaches each node, without the hosts.

        `guest_left` is [guest's split, row]: whether the row goes left there. At a host's split
        a row takes both branches, in proportion to their cover in training.
        """
        rows = guest_left.shape[1]
        weights = np.zeros((len(self.left), rows))
        weights[self.roots] = 1
        for nodes in self.levels:
            left = self.left[nodes]
            right = left + 1
            fraction_left = np.repeat(self.cover_shares[left][:, None], rows, axis=1)
            is_guests = self.party[nodes] == GUEST_PARTY
            fraction_left[is_guests] = guest_left[self.split[nodes[is_guests]]]
            weights[left] = weights[nodes] * fraction_left
            weights[right] = weights[nodes] * (1 - fraction_left)
        return weights

    def averages(self, weights: Floats) -> Floats:
        """Return [tree, row]: each tree's mean leaf value, under the weights from `spread`."""
        leaf_values = np.where(self.is_inner, 0, self.value)
        return np.add.reduceat(weights * leaf_values[:, None], self.roots)


def sum_trees(start: Floats, added: Floats) -> Floats:
    """Return raw scores [row, class]: `start` plus what whole rounds of trees add, [tree, row].

    `start` is [row, class], or [class] if it is the same for all rows.
    """
    classes = start.shape[-1]
    trees, rows = added.shape
    terms = np.empty((1 + trees // classes, classes, rows))  # the start, and then each round
    terms[0].T[:] = start
    terms[1:] = added.reshape(-1, classes, rows)
    # A running sum adds in order, as training does. `sum` may add in pairs, and round otherwise.
    totals: Floats = terms.cumsum(axis=0)[-1]
    return totals.T


def in_batches(count: int, size: int) -> Iterator[slice]:
    """Cut `count` items into consecutive slices of `size` items, or of one if `size` is zero."""
    size = max(1, size)
    for start in range(0, count, size):
        yield slice(start, min(start + size, count))
