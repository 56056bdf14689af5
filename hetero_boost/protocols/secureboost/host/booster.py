"""A host serves its columns to the guest's grower, tree by tree and level by level.

`guest/host_columns.py` is the other half of this dialogue.

A row's side is whether it goes left or right at a split. With hidden partitions, a host is not told
which rows are in which node. A message's tag is a few integers, such as round and depth, that say
where in the job it belongs.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hetero_boost.arrays import Bits, Rows
from hetero_boost.host.committed_rounds import CommittedRoundStore
from hetero_boost.protocols.secureboost.host.sides import SideServer
from hetero_boost.protocols.secureboost.tags import LevelTag, TreeTag
from hetero_boost.share import Share
from hetero_boost.tree.binning import BinnedTable
from hetero_boost.wire import variables
from hetero_boost.wire.requests import TrainRequest
from hetero_transfer.arrays import read_bits
from hetero_transfer.channel import Channel


@dataclass(frozen=True)
class ServedSample:
    """The part of a host's table that the guest has chosen for one tree."""

    columns: Rows  # their numbers, in order
    rows: Bits  # [matched row]


class SumServer(Protocol):
    """How a host gives the guest its histograms. This is what a SecureBoost protocol supplies."""

    def serve_level(self, tag: LevelTag, sample: ServedSample) -> int:
        """Serve one `SumSource.sums` of the guest's. Return how many nodes' sums were given."""


class ColumnServer:
    """A host's `HostBooster` for SecureBoost. On each level it gives sums, and then sides."""

    def __init__(
        self,
        channel: Channel,
        request: TrainRequest,
        binned: BinnedTable,
        share: Share,
        sum_server: SumServer,
        booster_dim: int,
    ) -> None:
        self._channel = channel
        self._depth = request.depth
        self._hidden = request.protocol.hide_partitions
        self._binned = binned
        self._columns = share.columns
        self._splits = list(share.splits)  # the side server adds to them
        self._sum_server = sum_server
        self._side_server = SideServer(channel, binned, self._splits, hidden=self._hidden)
        self._booster_dim = booster_dim

    @property
    def share(self) -> Share:
        return Share.model_construct(columns=self._columns, splits=self._splits)

    def serve_round(self, round: int) -> int:
        """Serve one round's trees. Return how many nodes' sums the guest was given."""
        nodes = 0
        for class_index in range(self._booster_dim):
            nodes += self._serve_tree(TreeTag(round, class_index))
        return nodes

    def serve_measure(self) -> None:
        """Do nothing: the guest has the scores in the clear."""

    def finish(self, rounds: int, store: CommittedRoundStore) -> Share:
        return self.share.first_rounds(rounds)

    def _serve_tree(self, tree: TreeTag) -> int:
        """Serve every level, even below the tree's last split. Return how many nodes had sums."""
        sample = _receive_sample(self._channel, self._binned, tree, all_rows=self._hidden)
        if sample is None:
            return 0
        nodes = 0
        for depth in range(self._depth):
            tag = tree.at_depth(depth)
            nodes += self._sum_server.serve_level(tag, sample)
            self._side_server.serve_level(tag, sample.columns)
        return nodes


def serve_root(
    channel: Channel, binned: BinnedTable, sum_server: SumServer, table_number: int, root: int
) -> None:
    """Serve one root node of a screening: a tree that has all rows, and that is never split."""
    tree = TreeTag(table_number, root)
    sample = _receive_sample(channel, binned, tree, all_rows=True)
    if sample is not None:
        sum_server.serve_level(tree.at_depth(0), sample)


def _receive_sample(
    channel: Channel, binned: BinnedTable, tree: TreeTag, *, all_rows: bool
) -> ServedSample | None:
    """Receive a tree's sample. Return None if it has none of this host's columns."""
    column_count, row_count = binned.bins.shape
    message = channel.receive(variables.SAMPLE, tree, extra_bytes=row_count // 8)
    columns = np.flatnonzero(read_bits(channel, message.columns, column_count))
    if len(columns) == 0:
        return None
    rows = read_bits(channel, message.rows, row_count)
    enough_rows = rows.all() if all_rows else rows.any()
    channel.require(enough_rows, "it sampled too few rows")
    return ServedSample(columns, rows)
