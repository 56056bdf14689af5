"""Online scoring under a sealed model. The guest and the host walk all of its trees on shares.

Only each row's final score is opened.
"""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from hetero_boost.arrays import Bits, Floats
from hetero_boost.guest.lookup import LookupHost, question_for
from hetero_boost.guest.lookup_sessions import LookupSession, SessionProtocol
from hetero_boost.guest.share_proof import share_proofs
from hetero_boost.model import Model
from hetero_boost.model.reasons import Explaining
from hetero_boost.model.scores import Prediction
from hetero_boost.protocols import SEALED
from hetero_boost.protocols.guest_half import ScoredBatch
from hetero_boost.protocols.sealed import opening
from hetero_boost.protocols.sealed.guest.margins import raw_scores_of
from hetero_boost.protocols.sealed.link import session_transfers
from hetero_boost.protocols.sealed.walk import SealedForest
from hetero_boost.sealed_trees import GUEST_SPLIT, HOST_SPLIT, count_splits, trees_in
from hetero_boost.tree.split_table import Cells, SplitTable
from hetero_crypto.secret_sharing.transfers import Transfers

_SESSIONS = SessionProtocol(SEALED, session_transfers, set_up_bytes=110_000)
_BYTES_PER_SPLIT = 10  # and row: a transfer, and a masked share


class SealedRowScorer:
    """The `RowScorer` of the sealed protocol.

    All the rows of a call go into one look-up. So a call that fails has not spent some rows'
    scorings on scores that nobody gets, unless it fails in the very last exchange.
    """

    def __init__(self, model: Model, hosts: Mapping[str, LookupHost]) -> None:
        self._model = model
        [self._host] = model.hosts
        self._sessions = hosts[self._host.name].sessions(_SESSIONS)
        self._proof = share_proofs(model)[self._host.name]
        rounds = model.share.sealed_rounds
        self._forest = SealedForest(trees_in(rounds), model.booster_dim, is_guest=True)
        self._splits = SplitTable(model.share.columns, model.share.splits)
        split_count = count_splits(rounds, GUEST_SPLIT) + count_splits(rounds, HOST_SPLIT)
        self._bytes_per_row = _BYTES_PER_SPLIT * split_count

    def prepare_hosts(self) -> None:
        no_cells = np.empty((len(self._model.share.columns), 0), np.float32)
        no_offsets = None if self._model.params.offset is None else np.empty(0)
        self.score([], no_cells, no_offsets, explaining=None)

    def score(
        self,
        ids: Sequence[bytes],
        cells: Cells,
        offsets: Floats | None,
        explaining: Explaining | None,
    ) -> list[ScoredBatch]:
        assert explaining is None  # `check_prediction` has refused it
        question = question_for(self._model, self._host, self._proof, ids)
        size = len(ids) * self._bytes_per_row
        walk = partial(self._walk, cells, self._model.starting_scores(len(ids), offsets))
        return [ScoredBatch(self._sessions.look_up(question, size, walk))]

    def _walk(
        self, cells: Cells, starting_scores: Floats, session: LookupSession[Transfers], known: Bits
    ) -> Prediction:
        """Score the rows that the host knows. Those that its policy withholds get NaN."""
        model = self._model
        transfers = session.state
        matched = np.flatnonzero(known)
        shares = self._forest.score(
            transfers, len(matched), lambda rows: self._splits.route_all(cells[:, matched[rows]])
        )
        is_scored = session.ask_for_scores(len(matched))
        opened = opening.open_scores(transfers.link, shares[is_scored])
        scores = np.full((len(known), model.booster_dim), np.nan)
        scored = matched[is_scored]
        scores[scored] = raw_scores_of(model, starting_scores[scored], opened)
        return Prediction(matched, scores)
