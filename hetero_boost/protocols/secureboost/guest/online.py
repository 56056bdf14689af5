"""Online scoring under SecureBoost. One look-up to each host answers all its splits for some ids.

The tree walker and the score pipeline are those of a batch.
"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from hetero_boost.arrays import Floats
from hetero_boost.guest.lookup import Answer, LookupHost, question_for, read_answer
from hetero_boost.guest.share_proof import share_proofs
from hetero_boost.model import HostRecord, Model
from hetero_boost.model.reasons import Explaining
from hetero_boost.model.scores import ScorePipeline, WalkedRows
from hetero_boost.protocols.guest_half import ScoredBatch
from hetero_boost.tree.flat import GUEST_PARTY
from hetero_boost.tree.predictor import AnsweredRouter, add_batch_scores, all_sides
from hetero_boost.tree.split_table import Cells
from hetero_transfer.errors import PeerUnavailable

_Result = TypeVar("_Result")

_LOOKUP_THREADS = ThreadPoolExecutor(256)  # started as they are needed


class PlainRowScorer:
    """The `RowScorer` of the protocols whose leaves the guest holds in the clear."""

    def __init__(
        self, model: Model, hosts: Mapping[str, LookupHost], *, average: bool, fallback: bool
    ) -> None:
        self._model = model
        self._hosts = hosts
        self._average = average
        self._fallback = fallback
        self._pipeline = ScorePipeline(model, model.rounds)
        self._owners = model.owners(model.rounds)
        self._proofs = share_proofs(model)
        forest = self._pipeline.forest
        self._party = {host.name: party for party, host in enumerate(model.hosts, 1)}
        self._splits_needed = {}  # by host: its splits up to the last one that the trees use
        for host in self._owners:
            split_ids = forest.split[forest.party == self._party[host.name]]
            self._splits_needed[host.name] = int(split_ids.max()) + 1

    def prepare_hosts(self) -> None:
        self._look_up([])

    def score(
        self,
        ids: Sequence[bytes],
        cells: Cells,
        offsets: Floats | None,
        explaining: Explaining | None,
    ) -> list[ScoredBatch]:
        # A batch of the forest is also small enough for one answer of a host.
        scored = []
        for batch in self._pipeline.forest.batches(len(ids)):
            of_batch = None if offsets is None else offsets[batch]
            scored.append(self._score_batch(ids[batch], cells[:, batch], of_batch, explaining))
        return scored

    def _look_up(
        self, ids: Sequence[bytes], explaining: Explaining | None = None
    ) -> dict[str, Answer]:
        """Ask every host that owns a split about these encoded ids, all at the same time."""
        if not self._owners:
            return {}
        # This thread asks the first host itself, so that a single host costs no change of thread.
        first, *others = self._owners
        pending = {
            host.name: _LOOKUP_THREADS.submit(self._ask, host, ids, explaining) for host in others
        }
        answers = {first.name: self._ask(first, ids, explaining)}
        for name, answer in pending.items():
            answers[name] = answer.result()
        return answers

    def _ask(self, host: HostRecord, ids: Sequence[bytes], explaining: Explaining | None) -> Answer:
        """Send one host a look-up, and return its checked answer."""
        question = question_for(self._model, host, self._proofs[host.name], ids)
        if explaining is not None:
            question.explain = True
            question.shap = explaining.shap
        data = self._hosts[host.name](question)
        return read_answer(host.name, data, len(ids), self._splits_needed[host.name])

    def _score_batch(
        self,
        ids: Sequence[bytes],
        cells: Cells,
        offsets: Floats | None,
        explaining: Explaining | None,
    ) -> ScoredBatch:
        """Look one batch of rows up, walk the trees, and return the rows' scores."""
        try:
            answers = self._look_up(ids, explaining)
        except PeerUnavailable:
            if not self._fallback:
                raise
            answers = None
        host_is_down = answers is None
        walked = (
            self._no_rows() if answers is None else self._walk(cells, offsets, answers, explaining)
        )
        prediction = self._pipeline.complete(
            walked,
            len(ids),
            lambda rows: cells[:, rows],
            offsets=offsets,
            average=self._average or host_is_down,
            explaining=explaining,
        )
        return ScoredBatch(prediction, is_fallback=host_is_down)

    def _walk(
        self,
        cells: Cells,
        offsets: Floats | None,
        answers: Mapping[str, Answer],
        explaining: Explaining | None,
    ) -> WalkedRows:
        """Walk the trees by the hosts' answers, and keep the rows that every host knows."""
        row_count = cells.shape[1]
        known_to_all = np.ones(row_count, bool)
        guest_left = self._pipeline.guest_splits.route_all(cells)
        routers = {GUEST_PARTY: AnsweredRouter(np.packbits(guest_left, axis=1))}
        for name, answer in answers.items():
            known_to_all &= answer.known
            routers[self._party[name]] = AnsweredRouter(answer.left)

        scores = self._model.starting_scores(row_count, offsets)
        leaves = np.empty((row_count, len(self._model.trees)), np.int16) if explaining else None
        all_rows = slice(0, row_count)
        add_batch_scores(self._pipeline.forest, routers, _run_in_turn, all_rows, scores, leaves)

        matched = known_to_all.nonzero()[0]
        shap = None
        if explaining is not None and explaining.shap:
            sides = all_sides(self._pipeline.forest, routers, all_rows)
            shap = self._pipeline.explainer.shap_values(sides, explaining.classes(scores))[matched]
        return WalkedRows(
            rounds=self._model.rounds,
            rows=matched,
            scores=scores[matched],
            leaves=None if leaves is None else leaves[matched],
            published={name: answer.published for name, answer in answers.items()},
            shap=shap,
        )

    def _no_rows(self) -> WalkedRows:
        """Return the result of a walk in which no row matched."""
        return WalkedRows(
            rounds=self._model.rounds,
            rows=np.empty(0, np.intp),
            scores=np.empty((0, self._model.booster_dim)),
            leaves=np.empty((0, len(self._model.trees)), np.int16),
            published={},
        )


def _run_in_turn(calls: Sequence[Callable[[], _Result]]) -> list[_Result]:
    """Make the walker's calls one after another, since routers that hold answers never wait."""
    return [call() for call in calls]
