"""One party's half of the trees of a sealed model. The guest and the host each store theirs.

Both halves have the same shapes and owners. Each leaf's value is the sum of the two halves' *secret
shares*, of which either alone is a uniform number.

Pickled models name the classes of this module, so they must stay importable from here.
"""

import hashlib
from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import Field, model_validator

from hetero_boost.params import MAX_DEPTH
from hetero_boost.records import RandomId, Record

# What stands for each kind of node.
GUEST_SPLIT = "g"
HOST_SPLIT = "h"
LEAF = "."

LEAF_SHARE_BITS = 48


def owner_mark(is_guest: bool) -> str:
    """Return what stands for a split of the guest's, or of the host's."""
    return GUEST_SPLIT if is_guest else HOST_SPLIT


class SealedTree(Record):
    """One party's half of one tree.

    Attributes:
        nodes: A character for each node, level by level from the root. The children of the first
            split are the first two nodes after the root, left and right, and so on. A party's
            splits take their rules from its share, in this order.
        leaves: This party's secret share of each leaf's value, in the same order.
    """

    nodes: Annotated[str, Field(pattern=r"^[gh.]+$", max_length=2 << MAX_DEPTH)]
    leaves: list[Annotated[int, Field(ge=0, lt=1 << LEAF_SHARE_BITS)]]

    @model_validator(mode="after")
    def _is_a_tree(self) -> Self:
        if len(self.depths()) != len(self.nodes) or self.nodes.count(LEAF) != len(self.leaves):
            raise ValueError("its nodes do not form a tree")
        return self

    def depths(self) -> list[int]:
        """Return each node's depth. The root's is 0."""
        depths = [0]
        for node, mark in enumerate(self.nodes):
            if node == len(depths):  # no split has this node for a child, as in a damaged file
                break
            if mark != LEAF:
                depths += [depths[node] + 1] * 2
        return depths


class SealedRound(Record):
    """One party's half of one round.

    Attributes:
        id: The same in both halves, and in no other round. Halves that do not belong together
            would give meaningless scores, and this is how they are told apart.
        joint: The host's columns took part. They do not in a round of the guest's alone.
        trees: One for each class.
    """

    id: RandomId
    joint: bool
    trees: Annotated[list[SealedTree], Field(min_length=1)]


def trees_in(rounds: Iterable[SealedRound]) -> list[SealedTree]:
    """Return the trees of some rounds: round by round, and in a round class by class."""
    return [tree for round in rounds for tree in round.trees]


def count_splits(rounds: Iterable[SealedRound], mark: str) -> int:
    """Return how many splits one party owns in some rounds."""
    return sum(tree.nodes.count(mark) for tree in trees_in(rounds))


def rounds_digest(rounds: Iterable[SealedRound]) -> bytes:
    """Hash all that the two halves of some rounds have in common."""
    digest = hashlib.sha256(b"sealed")
    for round in rounds:
        digest.update(" ".join([round.id, *(tree.nodes for tree in round.trees)]).encode())
    return digest.digest()
