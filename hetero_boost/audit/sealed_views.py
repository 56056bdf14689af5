"""What each party can work out from its half of a sealed model. Only the auditor uses this.

Training shows a party the trees' shapes, who owns each split, and the rules of its own splits. So
for any row of its own columns, it can tell which nodes the row *may reach*: those to which its own
splits do not bar the way.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hetero_boost.arrays import Bits, Floats, Rows
from hetero_boost.audit.views import Partitions, refine_partition
from hetero_boost.data.table import Table
from hetero_boost.model import Model
from hetero_boost.protocols.sealed.fixed_point import decode_scores
from hetero_boost.protocols.secureboost.tags import TreeTag
from hetero_boost.sealed_trees import GUEST_SPLIT, HOST_SPLIT, LEAF, SealedTree
from hetero_boost.share import Share
from hetero_boost.tree.split_table import LocalRouter


@dataclass(frozen=True)
class Reach:
    """The nodes of one tree that some rows may reach, as far as one party knows."""

    tag: TreeTag
    tree: SealedTree
    nodes: Bits  # [node, row], with the nodes in the order of `SealedTree.nodes`

    @property
    def leaves(self) -> Bits:
        """[leaf, row], from the leaves alone."""
        return self.nodes[[mark == LEAF for mark in self.tree.nodes]]


def reach_in_trees(share: Share, table: Table, own_mark: str) -> Iterator[Reach]:
    """Yield each tree's `Reach` for a party's rows, from that party's half of the model."""
    router = LocalRouter(table, share.splits)
    first_split = 0
    for round, sealed in enumerate(share.sealed_rounds):
        for class_index, tree in enumerate(sealed.trees):
            splits = first_split + np.arange(tree.nodes.count(own_mark))
            first_split += len(splits)
            packed = router.route(slice(0, table.rows), splits, waiting=None)
            sides = iter(np.unpackbits(packed, axis=1, count=table.rows).astype(bool))
            nodes = [np.ones(table.rows, bool)]
            for node, mark in enumerate(tree.nodes):
                if mark == own_mark:
                    goes_left = next(sides)
                    nodes += [nodes[node] & goes_left, nodes[node] & ~goes_left]
                elif mark != LEAF:
                    nodes += [nodes[node], nodes[node]]
            yield Reach(TreeTag(round, class_index), tree, np.array(nodes))


def host_partitions(share: Share, table: Table) -> Partitions:
    """Group any rows of the host's by the nodes that they may reach, in the job or not."""
    partitions: dict[TreeTag, list[Rows]] = {}
    for reach in reach_in_trees(share, table, HOST_SPLIT):
        depths = reach.tree.depths()
        splits = [node for node, mark in enumerate(reach.tree.nodes) if mark != LEAF]
        for place, node in enumerate(splits):
            if reach.tree.nodes[node] == HOST_SPLIT:
                left_child = 1 + 2 * place
                # Three kinds of row: those that cannot get here, that go right, and that go left.
                kind_of_row = reach.nodes[node].astype(np.intp) + reach.nodes[left_child]
                refine_partition(partitions, reach.tag, depths[node], kind_of_row)
    return partitions


class ScoreOracle:
    """Gives the raw scores that a joint prediction would open to the guest.

    It puts both halves together in the clear, which no party can do. An attack gets only its
    results. `sealed_attacks.py` checks them against the scores that the job really opened. They
    are without any offset, which the guest knows and would take off.
    """

    def __init__(self, model: Model, host_share: Share) -> None:
        self._model = model
        self._host_share = host_share

    def scores(self, guest_table: Table, host_table: Table) -> Floats:
        """Return [row, class]. A guest's table of one row is paired with every row of the host."""
        model = self._model
        assert model.score_unit is not None
        sums = np.zeros((host_table.rows, model.booster_dim))
        guests = reach_in_trees(model.share, guest_table, GUEST_SPLIT)
        hosts = reach_in_trees(self._host_share, host_table, HOST_SPLIT)
        for guest, host in zip(guests, hosts, strict=True):
            shares = np.array([guest.tree.leaves, host.tree.leaves], np.uint64)
            leaf_values = decode_scores(shares.sum(axis=0))
            sums[:, guest.tag.class_index] += leaf_values @ (guest.leaves & host.leaves)
        return np.asarray(model.start_scores + model.score_unit * sums)
