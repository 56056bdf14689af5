"""The host's part in adding sealed rounds to a model."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from hetero_boost.arrays import Rows
from hetero_boost.data.table import Table
from hetero_boost.errors import Refusal, TooFewRows
from hetero_boost.host.committed_rounds import CommittedRoundStore
from hetero_boost.host.policy import Policy
from hetero_boost.host.repeats import fewest_people_in_sample, people_in_mean
from hetero_boost.protocols.host_half import JoinedGuest
from hetero_boost.protocols.sealed import sizes
from hetero_boost.protocols.sealed.candidates import make_candidates
from hetero_boost.protocols.sealed.curves import GRIDS
from hetero_boost.protocols.sealed.grower import SampledColumns
from hetero_boost.protocols.sealed.host.scorer import SealedScoreServer
from hetero_boost.protocols.sealed.host.versions import finish_version
from hetero_boost.protocols.sealed.loss import measured_training_rows
from hetero_boost.protocols.sealed.rules import Rules
from hetero_boost.protocols.sealed.trainer import LossInputs, Setup, Trainer, TreeInputs, mean_loss
from hetero_boost.share import Share
from hetero_boost.tree.binning import bin_table
from hetero_boost.wire import variables
from hetero_boost.wire.messages_pb2 import SealedSetup, SealedTerms
from hetero_boost.wire.requests import TrainRequest
from hetero_transfer.arrays import read_bits


class SealedRoundServer:
    """The `HostBooster` of the sealed protocol.

    Attributes:
        share: The host's half of the model, with all rounds served so far.
    """

    def __init__(
        self,
        guest: JoinedGuest,
        request: TrainRequest,
        table: Table,
        share: Share,
        scorers: Sequence[SealedScoreServer],
    ) -> None:
        """Agree on the terms, and exchange the hints. There is a scorer for each table."""
        self._channel = guest.channel
        self._policy = guest.policy
        self._request = request
        self._own_columns = len(table.columns)
        self.share = share.with_own_lists()
        training = scorers[variables.MAIN].shared
        self._offsets = np.zeros_like(training.shares)

        self._theirs = self._receive_setup(table, training.shares.shape[1])
        host_rows = [scorer.host_rows for scorer in scorers]
        require_people_in_sample(guest.policy, host_rows[variables.MAIN], self._theirs.sampled_rows)
        measured = zip(scorers, rows_to_measure(guest.policy, request, host_rows), strict=False)
        self._measured = [(scorer.shared, rows) for scorer, rows in measured]
        terms = SealedTerms(
            columns=self._own_columns,
            min_rounds=guest.policy.min_rounds,
            min_rows=guest.policy.min_rows,
            measured_tables=len(self._measured),
        )
        self._channel.send(variables.SEALED_TERMS, terms)
        setup = Setup(
            self._theirs.objective,
            request.depth,
            request.protocol.guest_rounds,
            self._theirs.columns,
        )
        own = make_candidates(bin_table(table, request.bins), request.bins)
        self._trainer = Trainer(training, setup, own, Rules())

    def serve_round(self, round: int) -> int:
        """Train a round with the guest. It shows no node's sums, and so costs nothing."""
        sealed, splits = self._trainer.add_round(self._offsets, partial(self._start_tree, round))
        self.share.append_round(splits, sealed)
        return 0

    def serve_measure(self) -> None:
        """Open the losses that the policy allows, but never that of some earlier rounds alone."""
        for scores, rows in self._measured:
            is_up_to_date = scores.rounds == len(self.share.sealed_rounds)
            self._channel.require(is_up_to_date, "it asks for the loss of a part of a version")
            offsets = np.zeros_like(scores.shares[rows])
            inputs = LossInputs(offsets, offsets[:, 0], [None] * offsets.shape[1])
            mean_loss(scores, self._theirs.objective, rows, inputs)

    def finish(self, rounds: int, store: CommittedRoundStore) -> Share:
        return finish_version(self._policy, self.share, rounds, store, self._request.model_id)

    def _receive_setup(self, table: Table, booster_dim: int) -> SealedSetup:
        """Hear of the guest's table, and refuse a job that we cannot or may not serve."""
        channel = self._channel
        request = self._request
        theirs = channel.receive(variables.SEALED_SETUP)
        is_known = theirs.objective in ("squared", *GRIDS)
        has_classes = theirs.objective == "multiclass"
        channel.require(is_known and has_classes == (booster_dim > 1), "its objective is unknown")
        fits = sizes.columns_problem(theirs.columns, request.bins) is None
        channel.require(fits, "it has too many columns")

        problem = sizes.rows_problem(table.rows, request.depth)
        problem = problem or sizes.columns_problem(len(table.columns), request.bins)
        if problem is not None:
            raise Refusal(problem)
        return theirs

    def _start_tree(self, round: int, class_index: int) -> TreeInputs:
        """Hear which columns a tree may use. Ours must have a part in every joint round."""
        channel = self._channel
        message = channel.receive(variables.SEALED_COLUMNS, (round, class_index))
        ours = read_bits(channel, message.host, self._own_columns)
        theirs = read_bits(channel, message.guest, self._theirs.columns)
        if round < self._request.protocol.guest_rounds:
            channel.require(not ours.any(), "it names our columns in a round of its own")
        elif self._own_columns:
            channel.require(ours.any(), "it leaves our columns out of a joint round")
        channel.require(theirs.any() or not len(theirs), "it leaves out all of its own columns")
        return TreeInputs(SampledColumns(np.flatnonzero(ours), np.flatnonzero(theirs)))


def require_people_in_sample(policy: Policy, host_rows: Rows, sampled_rows: int) -> None:
    """Refuse a `row_sample` with which a tree could be of fewer people than `min_rows`."""
    min_rows = policy.min_rows
    people = fewest_people_in_sample(host_rows, sampled_rows)
    if people >= min_rows:
        return
    left = f"{sampled_rows:,}"
    if people < sampled_rows:
        left += f", which may be those of only {people:,} people"
    raise TooFewRows(
        f"its policy needs {min_rows:,} rows for each tree, and `row_sample` leaves {left}"
    )


def rows_to_measure(policy: Policy, request: TrainRequest, tables: Sequence[Rows]) -> list[slice]:
    """Given each table's host rows, return the rows of each loss that the guest may see.

    Those are of the job's first tables: with no training loss, there is no validation loss.
    """
    if not policy.open_loss:
        return []
    training_rows = len(tables[variables.MAIN])
    rows_by_kind = {
        "training": measured_training_rows(training_rows, policy.min_rows),
        "validation": slice(None),
    }
    measured = []
    for table, (kind, rows) in zip(tables, rows_by_kind.items(), strict=False):
        host_rows = table[rows]
        if people_in_mean(host_rows) < policy.min_rows:
            if request.protocol.needs_loss:
                raise _too_few_for_a_loss(kind, host_rows, policy.min_rows)
            break
        measured.append(rows)
    return measured


def _too_few_for_a_loss(kind: str, host_rows: Rows, min_rows: int) -> TooFewRows:
    """Return the refusal of a loss over these rows, which are for training or for validation."""
    reason = (
        f"its policy opens a loss over at least {min_rows:,} rows, and "
        f"{len(host_rows):,} {kind} rows match"
    )
    if len(host_rows) >= min_rows:
        reason += f", but one person has more than 1 in {min_rows:,} of them"
    return TooFewRows(reason)
