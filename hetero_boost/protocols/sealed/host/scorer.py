"""The host's part in scoring one table under a sealed model."""

import numpy as np

from hetero_boost.params import MAX_CLASSES
from hetero_boost.protocols.host_half import ScoredTable
from hetero_boost.protocols.sealed import opening
from hetero_boost.protocols.sealed.shared_scores import SharedScores
from hetero_boost.share import Share
from hetero_boost.wire import variables
from hetero_boost.wire.messages_pb2 import SealedWalk
from hetero_transfer.arrays import write_bits
from hetero_transfer.channel import Channel


class SealedScoreServer:
    """The `HostScorer` of the sealed protocol. It opens the scores of whole versions only.

    Attributes:
        shared: The scores, as the host's shares.
        host_rows: For each scored row, the person's row in the host's dataset.
    """

    def __init__(self, channel: Channel, table: ScoredTable) -> None:
        self._channel = channel
        self._table = table
        self.shared = SharedScores(channel, table.number, table.table, table.row_of_match)
        self.host_rows = table.host_rows
        self._start_round: int | None = None  # the guest has the scores up to here in the clear

    def serve(self, share: Share) -> None:
        """Walk the rounds that the guest names. They follow on, or follow an earlier version."""
        channel = self._channel
        walk = channel.receive(variables.SEALED_WALK, (self._table.number,))
        in_range = walk.start_round <= walk.rounds <= len(share.sealed_rounds)
        channel.require(in_range, "it asks for rounds that the model lacks")
        if self._start_round is None or walk.start_round != self.shared.rounds:
            self._restart(share, walk)
        self.shared.walk(share, walk.rounds)

    def open(self, share: Share) -> None:
        """Show the guest the scores, but for the rows that the policy withholds."""
        shared = self.shared
        is_whole = shared.rounds == len(share.sealed_rounds)
        self._channel.require(is_whole, "it asks for the scores of a part of a version")
        if shared.rounds == self._start_round:  # the guest has had them before
            return
        self._table.charge()
        is_scored = self._table.admit()
        self._channel.send(variables.SCORED, write_bits(is_scored), (self._table.number,))
        opening.open_scores(shared.link, shared.shares[is_scored])

    def _restart(self, share: Share, walk: SealedWalk) -> None:
        """Start from zeros, after a version whose scores the guest has."""
        channel = self._channel
        follows_a_version = walk.start_round in (0, *share.version_ends)
        channel.require(follows_a_version, "it asks for the scores of a part of a version")
        trees_per_round = {len(round.trees) for round in share.sealed_rounds}
        fits = 0 < walk.booster_dim <= MAX_CLASSES and trees_per_round <= {walk.booster_dim}
        channel.require(fits, "booster_dim is out of range")
        self._start_round = walk.start_round
        zeros = np.zeros((self.shared.row_count, walk.booster_dim), np.uint64)
        self.shared.restart(share, walk.start_round, zeros)
