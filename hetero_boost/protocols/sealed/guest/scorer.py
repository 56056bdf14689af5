"""The guest's scores of one table under a sealed model. They are shared until they are opened."""

import numpy as np
from numpy.typing import NDArray

from hetero_boost.arrays import Floats
from hetero_boost.model import Model
from hetero_boost.model.score_cache import Cache, CachedScores
from hetero_boost.protocols.guest_half import JoinedHosts, MatchedTable, OnSides
from hetero_boost.protocols.sealed import opening
from hetero_boost.protocols.sealed.fixed_point import encode_scores
from hetero_boost.protocols.sealed.guest.margins import raw_scores_of, unit_of
from hetero_boost.protocols.sealed.shared_scores import SharedScores
from hetero_boost.protocols.table_cache import TableCache
from hetero_boost.wire import variables
from hetero_boost.wire.messages_pb2 import SealedWalk
from hetero_crypto.numbers import Malformed
from hetero_transfer.arrays import read_bits


class SealedScorer:
    """The guest's `Scorer` for the sealed protocol.

    Cached scores were opened before. They become the guest's shares, and the host's are zero.

    Attributes:
        shared: The scores, as the guest's shares.
        cached_table: The table, as the cache knows it.
    """

    def __init__(self, hosts: JoinedHosts, model: Model, matched: MatchedTable) -> None:
        [self._channel] = hosts.channels.values()
        self._table_number = matched.number
        self.cached_table = TableCache(hosts, model, matched)
        self.shared = SharedScores(self._channel, matched.number, matched.table)
        self._starting_scores = model.starting_scores(len(matched.rows), matched.table.offsets)
        self._start = CachedScores(0, "", self._starting_scores)
        self._opened: Floats | None = None
        self._restart(model)

    @property
    def rounds(self) -> int:
        return self.shared.rounds

    def recall(self, cache: Cache, model: Model, rounds: int) -> None:
        cached = self.cached_table.recall(cache, model, rounds)
        if cached is not None:
            self._start = cached
            self._restart(model)

    def advance(
        self,
        model: Model,
        rounds: int,
        leaves: NDArray[np.int16] | None = None,
        on_sides: OnSides | None = None,
    ) -> None:
        assert leaves is None and on_sides is None  # `check_prediction` has refused them
        walk = SealedWalk(start_round=self.rounds, rounds=rounds, booster_dim=model.booster_dim)
        self._channel.send(variables.SEALED_WALK, walk, (self._table_number,))
        self.shared.walk(model.share, rounds)

    def rewind(self, model: Model) -> None:
        self._restart(model)
        self.advance(model, model.rounds)

    def open(self, model: Model) -> None:
        """Have the host open the scores. Those that its policy withholds become NaN."""
        if self.rounds == self._start.rounds:  # the cache had them
            self._opened = self._start.scores
            return
        channel = self._channel
        row_count = self.shared.row_count
        message = channel.receive(variables.SCORED, (self._table_number,), extra_bytes=row_count)
        is_scored = read_bits(channel, message, row_count)
        opened = opening.open_scores(self.shared.link, self.shared.shares[is_scored])
        self._opened = np.full(self.shared.shares.shape, np.nan)
        try:
            self._opened[is_scored] = raw_scores_of(model, self._starting_scores[is_scored], opened)
        except Malformed as error:
            raise channel.broke(str(error)) from None

    def remember(self, cache: Cache, model: Model) -> None:
        """Cache the scores, if all of them have been opened."""
        if self._opened is not None and not np.isnan(self._opened).any():
            self.cached_table.remember(cache, model, self.rounds, self._opened)

    def raw_scores(self) -> Floats:
        assert self._opened is not None, "the scores are still shared"
        return self._opened

    def _restart(self, model: Model) -> None:
        """Go back to the scores that the guest knows without the host."""
        in_units = (self._start.scores - self._starting_scores) / unit_of(model)
        self.shared.restart(model.share, self._start.rounds, encode_scores(in_units))
