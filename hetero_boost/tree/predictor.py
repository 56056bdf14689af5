"""The tree walker: it takes rows down all trees together, a level at a time.

This runs at the guest, for batch and online scoring alike. It never sees a cell. At each level it
asks each party's router once, about all of that party's splits at which some row waits. A set of
rows is a row of packed bits, which is also what crosses the wire when the router is a host's.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from hetero_boost.arrays import Floats, PackedBits, Rows
from hetero_boost.tree import kernel
from hetero_boost.tree.columns import Router
from hetero_boost.tree.forest import Forest, Nodes, in_batches
from hetero_boost.tree.grower import RunInParallel

MAX_QUESTION_BYTES = 64 << 20  # of packed bits, for one level of one batch
_MAX_PATHS = 12_000_000  # trees times rows in one batch
_PATHS_AT_ONCE = 1 << 16  # trees times rows that step down together, to stay in cache


@dataclass(frozen=True)
class AnsweredRouter:
    """A router for one batch of rows, for which a party has answered its splits in advance."""

    left: PackedBits  # [split, bit per row]
    splits: Rows | None = None  # their ids, sorted; None if they are all, in order of id

    def route(self, rows: slice, splits: Rows, waiting: PackedBits | None) -> PackedBits:
        """Return [split, bit per row]: which of the waiting rows go left at these splits."""
        places = splits if self.splits is None else self.splits.searchsorted(splits)
        left = self.left.take(places, axis=0)
        return left if waiting is None else left & waiting


def batch_size(trees: int, splits_at_once: int) -> int:
    """Return how many rows to walk together, if a question can hold so many splits."""
    within_memory = _MAX_PATHS // trees
    within_question = MAX_QUESTION_BYTES // splits_at_once * 8
    return min(within_memory, within_question)


def add_batch_scores(
    forest: Forest,
    routers: Mapping[int, Router],
    run_in_parallel: RunInParallel,
    rows: slice,
    scores: Floats,
    leaves: NDArray[np.int16] | None,
) -> None:
    """Walk one batch of rows through whole rounds of trees, and add what their leaves give.

    `scores` is [row, class], and its `rows` are added to in place. If `leaves` [row, tree] is
    given, its `rows` get the leaf that they reached, numbered within its own tree.
    """
    reached = walk(forest, routers, run_in_parallel, rows)
    forest.add_leaf_values(scores[rows], reached)
    if leaves is not None:
        leaves[rows] = (reached - forest.roots[:, None]).T


def walk(
    forest: Forest, routers: Mapping[int, Router], run_in_parallel: RunInParallel, rows: slice
) -> Nodes:
    """Return [tree, row]: the leaf that each row reaches. `routers` are by party."""
    row_count = rows.stop - rows.start
    reached = forest.roots[:, None].repeat(row_count, axis=1)
    if kernel.is_used() and (answers := _complete_answers(routers, row_count)) is not None:
        kernel.native.walk_answered(
            forest.roots, forest.left, forest.party, forest.split, answers, reached
        )
        return reached

    # `nodes` are the inner nodes of this level at which some row waits, in ascending order.
    # `waiting` is [one of those nodes, bit per row].
    nodes: Rows = forest.roots[forest.is_inner[forest.roots]].astype(np.intp)
    all_rows = np.packbits(np.ones((1, row_count), bool), axis=1)
    waiting = all_rows.repeat(len(nodes), axis=0)
    while len(nodes):
        left = _ask_owners(forest, routers, run_in_parallel, rows, nodes, waiting)
        right = waiting & ~left
        children = forest.children.take(nodes, axis=0).ravel()
        arrived = np.concatenate([left, right], axis=1).reshape(len(children), -1)
        if kernel.is_used():
            _mark_leaves(forest, reached, children, arrived)
        else:
            _step_down(forest, reached, nodes, right)
        nodes, waiting = _next_level(forest, children, arrived)
    return reached


def all_sides(forest: Forest, routers: Mapping[int, Router], rows: slice) -> PackedBits:
    """Return [node, bit per row]: which rows go left at every split, whether or not they reach it.

    The routers must answer without asking anyone. A party that has none keeps zeros.
    """
    sides = np.zeros((len(forest.left), (rows.stop - rows.start + 7) // 8), np.uint8)
    for party, router in routers.items():
        nodes = np.flatnonzero(forest.party == party)
        if len(nodes):
            sides[nodes] = router.route(rows, forest.split[nodes], None)
    return sides


def _complete_answers(routers: Mapping[int, Router], rows: int) -> list[PackedBits] | None:
    """Return each party's answers to all its splits, or None if some party must still be asked."""
    no_splits = np.empty((0, (rows + 7) // 8), np.uint8)
    answers = [no_splits] * (max(routers, default=0) + 1)
    for party, router in routers.items():
        if not isinstance(router, AnsweredRouter) or router.splits is not None:
            return None
        answers[party] = router.left
    return answers


def _mark_leaves(forest: Forest, reached: Nodes, children: Rows, arrived: PackedBits) -> None:
    """Note in `reached` [tree, row] the rows that have `arrived` at a child that is a leaf."""
    places = np.flatnonzero(~forest.is_inner[children])
    leaves = children[places]
    kernel.native.mark_leaves(leaves, forest.tree[leaves], arrived.take(places, axis=0), reached)


def _ask_owners(
    forest: Forest,
    routers: Mapping[int, Router],
    run_in_parallel: RunInParallel,
    rows: slice,
    nodes: Rows,
    waiting: PackedBits,
) -> PackedBits:
    """Return [node, bit per row]: the waiting rows that go left, as each node's owner says."""
    owners = forest.party[nodes]
    splits = forest.split[nodes]
    asked = []  # for each call, the places of its nodes
    calls = []
    for party, router in routers.items():
        places = (owners == party).nonzero()[0]
        if len(places):
            asked.append(places)
            calls.append(partial(router.route, rows, splits[places], waiting.take(places, axis=0)))
    left = np.zeros(waiting.shape, np.uint8)
    for places, answer in zip(asked, run_in_parallel(calls), strict=True):
        left[places] = answer
    return left


def _step_down(forest: Forest, reached: Nodes, nodes: Rows, right: PackedBits) -> None:
    """Move each row in `reached` [tree, row] to a child, in the trees that hold these nodes.

    `right` is [node, bit per row]. A row waits at no more than one node of a tree, so the union
    over a tree's nodes says whether the row turns right in that tree. A row that is in a leaf
    already turns nowhere, and stays, since a leaf is its own left child.
    """
    tree_of_node = forest.tree[nodes]
    differs_from_previous = tree_of_node[1:] != tree_of_node[:-1]
    first_nodes = np.concatenate([[True], differs_from_previous]).nonzero()[0]
    trees = tree_of_node[first_nodes]
    turns_right = _union_of_runs(right, first_nodes)  # [one of `trees`, bit per row]

    row_count = reached.shape[1]
    for step in in_batches(len(trees), _PATHS_AT_ONCE // row_count):
        children = forest.left.take(reached.take(trees[step], axis=0))
        children += np.unpackbits(turns_right[step], axis=1, count=row_count)
        reached[trees[step]] = children


def _union_of_runs(row_sets: PackedBits, starts: Rows) -> PackedBits:
    """Return the union of each run of consecutive row sets, given where the runs start."""
    sets, width = row_sets.shape
    if width < 8:
        return np.bitwise_or.reduceat(row_sets, starts)
    # NumPy takes one element at a time here, so give it 64 rows in each, and not 8.
    words = np.zeros((sets, (width + 7) // 8), np.uint64)
    words.view(np.uint8)[:, :width] = row_sets
    return np.bitwise_or.reduceat(words, starts).view(np.uint8)


def _next_level(forest: Forest, children: Rows, arrived: PackedBits) -> tuple[Rows, PackedBits]:
    """Return the children that have a split and at which a row has arrived, and those rows."""
    occupied = np.bitwise_or.reduce(arrived, axis=1).astype(bool)
    kept = (occupied & forest.is_inner[children]).nonzero()[0]
    return children[kept], arrived.take(kept, axis=0)
