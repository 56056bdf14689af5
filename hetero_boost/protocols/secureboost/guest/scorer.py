"""The guest's raw scores of one table, in the clear, brought up to a model's rounds lazily."""

import numpy as np
from numpy.typing import NDArray

from hetero_boost.arrays import Floats
from hetero_boost.model import Model
from hetero_boost.model.score_cache import Cache
from hetero_boost.protocols.guest_half import JoinedHosts, MatchedTable, OnSides
from hetero_boost.protocols.secureboost.guest.routing import RemoteRouter, add_scores
from hetero_boost.protocols.table_cache import TableCache
from hetero_boost.tree.columns import Router
from hetero_boost.tree.flat import GUEST_PARTY
from hetero_boost.tree.split_table import LocalRouter


class PlainScorer:
    """The guest's `Scorer` for SecureBoost. It asks each host which way rows go at its splits."""

    def __init__(self, hosts: JoinedHosts, model: Model, matched: MatchedTable) -> None:
        self._hosts = hosts
        self._matched = matched
        self._scores = model.starting_scores(len(matched.rows), matched.table.offsets)
        self.cached_table = TableCache(hosts, model, matched)
        self.rounds = 0

    @property
    def row_count(self) -> int:
        """The number of matched rows."""
        return len(self._scores)

    def raw_scores(self) -> Floats:
        return self._scores

    def recall(self, cache: Cache, model: Model, rounds: int) -> None:
        """Start from cached scores, if they are of at most `rounds` of this model's rounds."""
        cached = self.cached_table.recall(cache, model, rounds)
        if cached is not None:
            self._scores = cached.scores.copy()
            self.rounds = cached.rounds

    def open(self, model: Model) -> None:
        """Do nothing: these scores are always in the clear."""

    def remember(self, cache: Cache, model: Model) -> None:
        self.cached_table.remember(cache, model, self.rounds, self._scores)

    def advance(
        self,
        model: Model,
        rounds: int,
        leaves: NDArray[np.int16] | None = None,
        on_sides: OnSides | None = None,
    ) -> None:
        """Walk the trees with the hosts, until the scores include the model's first `rounds`.

        The leaf that each row reaches is written to `leaves`, [row, tree], if that is given.
        """
        host_routers = {
            party: RemoteRouter(self._hosts.channels[host.name], self._matched.number, self.rounds)
            for party, host in enumerate(model.hosts, 1)
            if host.name in self._hosts.channels
        }
        own_router = LocalRouter(self._matched.table, model.share.splits)
        routers: dict[int, Router] = {GUEST_PARTY: own_router, **host_routers}
        add_scores(
            model.trees_of(self.rounds, rounds),
            routers,
            self._hosts.run_in_parallel,
            self._scores,
            leaves,
            hidden=model.params.hide_partitions,
            on_sides=on_sides,
        )
        self.rounds = rounds
        for router in host_routers.values():
            router.finish()

    def rewind(self, model: Model) -> None:
        """Score the rows afresh, with a model that has fewer rounds than the scores include."""
        self._scores[:] = model.starting_scores(self.row_count, self._matched.table.offsets)
        self.rounds = 0
        self.advance(model, model.rounds)

    def add_round(self, leaf_values: Floats) -> None:
        """Add a round without a walk. The grower knows each training row's [row, class] values."""
        self._scores += leaf_values
        self.rounds += 1
