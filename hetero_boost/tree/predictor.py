"""Walks all trees together, a level at a time. A set of rows is a row of bits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from hetero_boost.objectives import Floats
from hetero_boost.tree.columns import Packed, Router, Rows
from hetero_boost.tree.flat import Tree
from hetero_boost.tree.grower import Together

MOST_QUESTION_BYTES = 64 << 20  # of bits, for one level of one batch
_MOST_PATHS = 12_000_000  # trees times rows in one batch


@dataclass(frozen=True)
class _Forest:
    """The nodes of several trees, numbered through."""

    roots: NDArray[np.int32]
    left: NDArray[np.int32]  # a leaf points to itself
    tree: Rows
    party: Rows  # -1 in a leaf
    split: Rows
    value: Floats


def _join(trees: Sequence[Tree]) -> _Forest:
    sizes = [len(tree.left) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
    of_tree = np.repeat(np.arange(len(trees)), sizes)
    left, party, split, value = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("left", "party", "split", "value")
    )
    links = np.where(left, left + roots[of_tree], np.arange(len(left))).astype(np.int32)
    return _Forest(roots, links, of_tree, np.where(left, party, -1), split, value)


def add_scores(
    trees: Sequence[Tree],
    routers: Mapping[int, Router],
    together: Together,
    scores: Floats,
    leaves: NDArray[np.int16] | None = None,
) -> None:
    """Add whole rounds to [row, class], tree by tree in order. Note [row, tree] in `leaves`."""
    if not trees:
        return
    forest = _join(trees)
    for rows in _batches(forest, len(scores)):
        reached = _walk(forest, routers, together, rows)
        for place, nodes in enumerate(reached):
            scores[rows, place % scores.shape[1]] += forest.value[nodes]
        if leaves is not None:
            leaves[rows] = (reached - forest.roots[:, None]).T


def _batches(forest: _Forest, rows: int) -> Iterator[slice]:
    widest = (len(forest.left) + len(forest.roots)) // 2  # no level has more nodes than leaves
    size = max(1, min(_MOST_PATHS // len(forest.roots), MOST_QUESTION_BYTES // widest * 8))
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def _walk(
    forest: _Forest, routers: Mapping[int, Router], together: Together, rows: slice
) -> NDArray[np.int32]:
    """[tree, row]: the leaf reached."""
    count = rows.stop - rows.start
    reached = np.repeat(forest.roots[:, None], count, axis=1)
    nodes = forest.roots[forest.party[forest.roots] >= 0]
    waiting = np.tile(np.packbits(np.ones(count, bool)), (len(nodes), 1))
    while len(nodes):
        asked = {p: own for p in routers if (own := forest.party[nodes] == p).any()}
        calls = [
            partial(routers[party].route, rows, forest.split[nodes[own]], waiting[own])
            for party, own in asked.items()
        ]
        left = np.zeros_like(waiting)
        for own, answer in zip(asked.values(), together(calls), strict=True):
            left[own] = answer
        right = waiting & ~left

        trees, starts = np.unique(forest.tree[nodes], return_index=True)
        for tree, part in zip(trees, np.split(right, starts[1:]), strict=True):
            turns = np.unpackbits(np.bitwise_or.reduce(part), count=count)
            np.add(forest.left.take(reached[tree]), turns, out=reached[tree])

        nodes = np.stack([forest.left[nodes], forest.left[nodes] + 1], axis=1).ravel()
        inner = np.flatnonzero(forest.party[nodes] >= 0)
        waiting = np.stack([left, right], axis=1).reshape(len(nodes), -1)[inner]
        occupied = waiting.any(axis=1)
        nodes, waiting = nodes[inner[occupied]], waiting[occupied]
    return reached


def add_averages(trees: Sequence[Tree], own: Router, scores: Floats) -> None:
    """For rows that hosts cannot route: at a host's split, take both branches by their cover."""
    size = 1 << 14
    for start in range(0, len(scores), size):
        rows = slice(start, min(start + size, len(scores)))
        for place, tree in enumerate(trees):
            scores[rows, place % scores.shape[1]] += _average(tree, 0, own, rows)


def _average(tree: Tree, node: int, own: Router, rows: slice) -> Floats:
    child, count = tree.left[node], rows.stop - rows.start
    if not child:
        return np.array(tree.value[node])
    left, right = (_average(tree, child + side, own, rows) for side in (0, 1))
    if tree.party[node]:
        share = tree.cover[child] / (tree.cover[child] + tree.cover[child + 1])
        return share * left + (1 - share) * right
    everyone: Packed = np.packbits(np.ones((1, count), bool), axis=1)
    goes_left = own.route(rows, np.array([tree.split[node]]), everyone)[0]
    return np.where(np.unpackbits(goes_left, count=count), left, right)
