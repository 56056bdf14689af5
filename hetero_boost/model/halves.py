"""Joins the two halves of a sealed model into trees in the clear.

This runs at the guest, and only on a half that the host has handed over, or that a local host keeps
in the model's directory.

Neither half has a gain, a cover or an inner node's value, so the joined trees have stand-ins. Every
gain is 0. The root's cover is 1, and each child has half of its parent's. An inner node's value is
the mean of its children's. No score depends on any of these.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from hetero_boost.errors import DataError
from hetero_boost.model.model import Model
from hetero_boost.protocols.sealed.fixed_point import MAX_LEAF, decode_scores
from hetero_boost.sealed_trees import GUEST_SPLIT, HOST_SPLIT, LEAF, SealedTree, rounds_digest
from hetero_boost.share import Share, Split
from hetero_boost.tree.flat import GUEST_PARTY, Tree

_PARTY_OF_MARK = {GUEST_SPLIT: GUEST_PARTY, HOST_SPLIT: GUEST_PARTY + 1}


def join_halves(model: Model, host_share: Share) -> list[Tree]:
    """Return a sealed model's trees. Raise `DataError` unless the halves belong together."""
    ours = model.share.sealed_rounds
    theirs = host_share.sealed_rounds
    if rounds_digest(ours) != rounds_digest(theirs):
        raise DataError("the host's share is not the other half of this version")
    unit = model.score_unit
    assert unit is not None
    unused_splits = {
        GUEST_SPLIT: enumerate(model.share.splits),
        HOST_SPLIT: enumerate(host_share.splits),
    }
    trees = []
    for our_round, their_round in zip(ours, theirs, strict=True):
        for our_half, their_half in zip(our_round.trees, their_round.trees, strict=True):
            leaves = [unit * leaf for leaf in _leaves_in_units(our_half, their_half)]
            trees.append(_clear_tree(our_half, leaves, unused_splits))
    return trees


def _leaves_in_units(ours: SealedTree, theirs: SealedTree) -> list[float]:
    """Add up the secret shares of a tree's leaves. Refuse a sum that no training can give."""
    leaves = decode_scores(np.array(ours.leaves, np.uint64) + np.array(theirs.leaves, np.uint64))
    if np.abs(leaves).max() > MAX_LEAF + 1:  # a clipped leaf's division is not exact
        raise DataError(
            "the guest's and the host's shares of a leaf do not add up to a leaf, so one of their "
            "files has been changed; restore both from a backup"
        )
    return [float(leaf) for leaf in leaves]


def _clear_tree(
    shape: SealedTree, leaves: list[float], unused_splits: Mapping[str, Iterator[tuple[int, Split]]]
) -> Tree:
    """Lay out one tree. Each split takes the next id and rule of its owner's."""
    nodes = len(shape.nodes)
    left = [0] * nodes
    party = [0] * nodes
    column = [0] * nodes
    split_id = [0] * nodes
    value = [0.0] * nodes
    unused_leaves = iter(leaves)
    next_child = 1
    for node, mark in enumerate(shape.nodes):
        if mark == LEAF:
            value[node] = next(unused_leaves)
            continue
        split_id[node], split = next(unused_splits[mark])
        party[node] = _PARTY_OF_MARK[mark]
        column[node] = split.column
        left[node] = next_child
        next_child += 2
    for node in reversed(range(nodes)):
        if left[node]:
            value[node] = (value[left[node]] + value[left[node] + 1]) / 2
    return Tree(
        left=left,
        party=party,
        column=column,
        split=split_id,
        gain=[0.0] * nodes,
        value=value,
        cover=[0.5**depth for depth in shape.depths()],
    )
