"""A host's side of training, once ids are matched. `guest/fit.py` is the guest's side.

The steps are those of docs/protocol.md: name, predict, set up, the rounds, and finish.

A snapshot is a host's table, held fixed while it is in use. An attempt is one try at a job; a job
that is retried or resumed has several.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import get_args

import numpy as np

from hetero_boost.callbacks import CallbackList, Progress
from hetero_boost.data.categories import with_categories
from hetero_boost.data.table import Table, read_columns
from hetero_boost.doubts.review import TableReview
from hetero_boost.doubts.totals import warn_of_named_totals
from hetero_boost.drift.next_profile import next_profile
from hetero_boost.drift.profile import Profile
from hetero_boost.host.accepted import AcceptedJob, MatchedSnapshot
from hetero_boost.host.billing import RoundBilling, ScoringCharge, rows_already_paid
from hetero_boost.host.column_choices import chosen_columns, name_columns
from hetero_boost.params import MAX_CLASSES, MetricName
from hetero_boost.protocols import SEALED
from hetero_boost.protocols.host_half import HostBooster, HostScorer, ScoredTable
from hetero_boost.share import CheckpointStep, HostShare, Share, stored_format
from hetero_boost.wire import variables
from hetero_boost.wire.messages_pb2 import Nothing, StopFlag
from hetero_boost.wire.requests import TrainRequest


def serve_training(
    job: AcceptedJob,
    request: TrainRequest,
    base: HostShare | None,
    matched: Sequence[MatchedSnapshot],
) -> HostShare:
    """Serve a training job, and return the share that it commits.

    `base` is the share that the job builds on. `matched` has the training table, and then any
    validation table.
    """
    channel = job.guest.channel
    training = matched[variables.MAIN]
    billing = RoundBilling(job.account, request, base, training.digest, training.people)
    # The number of classes comes later. Reserve the least cost now, before any row is answered.
    billing.reserve_rounds(job.protocol.max_round_cost(request, booster_dim=1))
    charges = [_scoring_charge(job, request, base, rows) for rows in matched]
    for charge in charges[variables.VALIDATION :]:
        charge.reserve()

    # Name.
    share, tables = _read_tables(job, request, base, matched)
    published = name_columns(job, request, base, training.snapshot, share.columns)
    channel.send(variables.PUBLISHED, published)

    # Predict: the guest scores each table with the rounds that are already there.
    scored_tables = [
        ScoredTable(
            rows.number,
            table,
            row_of_match=None,
            host_rows=rows.rows,
            charge=charge,
            admit=partial(job.admit_scorings, rows),
        )
        for rows, table, charge in zip(matched, tables, charges, strict=True)
    ]
    scorers = [job.protocol.scorer(job.guest, request, table) for table in scored_tables]
    for scorer in scorers:
        scorer.serve(share)

    # Set up.
    booster_dim = channel.receive(variables.BOOSTER_DIM).value
    channel.require(0 < booster_dim <= MAX_CLASSES, "booster_dim is out of range")
    max_round_cost = job.protocol.max_round_cost(request, booster_dim)
    billing.reserve_rounds(max_round_cost)
    validation = None
    if request.validation_dataset is not None:
        validation = scorers[variables.VALIDATION]
        charges[variables.VALIDATION]()  # the share will record these rows as paid for
    booster = job.protocol.booster(
        job.guest, request, tables[variables.MAIN], share, booster_dim, scorers
    )

    _, first_row_of_person = np.unique(training.rows, return_index=True)
    earlier = job.resources.shares.profile(base) if base and request.start_round else None
    profile = next_profile(earlier, tables[variables.MAIN], first_row_of_person)

    return _RoundServer(
        job, request, base, matched, booster, validation, billing, max_round_cost, profile
    ).run()


def _read_tables(
    job: AcceptedJob,
    request: TrainRequest,
    base: HostShare | None,
    matched: Sequence[MatchedSnapshot],
) -> tuple[Share, list[Table]]:
    """Choose the host's columns, and read each table's matched rows as those columns.

    Return the share that training starts from, and the tables.
    """
    training = matched[variables.MAIN]
    rules = training.snapshot.rules
    keeps_rounds = base is not None and request.start_round > 0
    # A refit keeps only the numbers of the columns, and may take another protocol.
    kept = Share(
        columns=base.share.columns if base is not None else [],
        splits=[],
        sealed=[] if request.protocol.name == SEALED else None,
    )
    if base is not None and keeps_rounds:
        kept = base.share.first_rounds(request.start_round)

    shares = job.resources.shares
    kept_columns = kept.columns if keeps_rounds else None
    whole_frame = training.snapshot.frame_to_train(
        kept_columns, shares, request.model_id, job.choices.ignore
    )
    frame = whole_frame.take(training.rows)
    columns = chosen_columns(job, frame, rules, kept.columns, afresh=not keeps_rounds)
    # Binning reads this table just once, and the review takes no pass of its own.
    training_table = read_columns(frame, columns, kept.splits, lazily=True, training=True)
    warn_of_named_totals(training.snapshot.frame.index)
    training_table = TableReview(frame, rules.categorical, request.bins).attached_to(training_table)
    tables = [training_table]
    for validation in matched[variables.VALIDATION :]:
        frame = validation.snapshot.frame_to_score(columns, shares.date_orders(request.model_id))
        tables.append(read_columns(frame.take(validation.rows), columns, kept.splits))
    return kept.with_columns(with_categories(training_table)), tables


def _scoring_charge(
    job: AcceptedJob, request: TrainRequest, base: HostShare | None, matched: MatchedSnapshot
) -> ScoringCharge:
    """Return the charge for scoring a table, which an earlier job may have paid."""
    paid = rows_already_paid(request, base, matched.digest)
    return ScoringCharge(job.account, matched.dataset, matched.digest, matched.people, paid=paid)


@dataclass
class _RoundServer:
    """A host that is set up for training. It serves rounds until the guest stops, and commits."""

    job: AcceptedJob
    request: TrainRequest
    base: HostShare | None
    matched: Sequence[MatchedSnapshot]
    booster: HostBooster
    validation: HostScorer | None
    billing: RoundBilling
    max_round_cost: int
    profile: Profile
    _stored_splits: int | None = None  # in this attempt's checkpoint, once there is one

    def run(self) -> HostShare:
        """Serve rounds until the guest says to stop. Commit the share, and return it."""
        channel = self.job.guest.channel
        request = self.request
        callbacks = CallbackList(self.job.resources.callbacks)

        self.booster.serve_measure()
        callbacks.on_train_start(self._progress(request.start_round))
        for round in itertools.count(request.start_round):
            self._checkpoint(round)
            flag = self._exchange_stop_flag(round)
            if flag.stop:
                self.job.account.close()
                break
            within_plan = round < request.planned_rounds
            channel.require(within_plan, "it went past the rounds that it declared")
            callbacks.on_round_start(self._progress(round))
            self.billing.serve_round(round, self.max_round_cost, self.booster.serve_round)
            self._serve_validation()
            self.booster.serve_measure()
            callbacks.on_round_end(self._progress(round + 1))

        # After early stopping the guest keeps fewer rounds, and scores the validation rows again.
        channel.require(flag.rounds <= round, "it keeps rounds that were never trained")
        if flag.rounds < round:
            self._serve_validation()
        callbacks.on_train_end(self._progress(flag.rounds))
        committed = self._commit(flag.rounds)
        if self.validation is not None:
            self.validation.open(committed.share)
        return committed

    def _serve_validation(self) -> None:
        """Serve the guest's walk over the validation rows, if there are any."""
        if self.validation is not None:
            self.validation.serve(self.booster.share)

    def _checkpoint(self, rounds: int) -> None:
        """Store the rounds so far, for the guest to resume from. Only what is new is written."""
        self.job.guest.channel.check()  # an attempt that was given up must not write
        shares = self.job.resources.shares
        share = self.booster.share
        splits = share.splits
        if self._stored_splits is None:
            shares.checkpoint(self._host_share(share.first_rounds(rounds), rounds, rounds))
            shares.keep_profile(self.request.model_id, self.request.version_id, self.profile)
        else:
            step = CheckpointStep(
                rounds=rounds,
                paid_rounds=rounds,
                splits=splits[self._stored_splits :],
                sealed=share.sealed[-1] if share.sealed else None,
            )
            shares.extend_checkpoint(self.request.model_id, self.request.version_id, step)
        self._stored_splits = len(splits)
        self.job.status.round = rounds

    def _exchange_stop_flag(self, rounds: int) -> StopFlag:
        """Tell the guest that so many rounds are stored, and hear whether another follows."""
        channel = self.job.guest.channel
        channel.send(variables.SAVED, Nothing(), (rounds,))
        flag = channel.receive(variables.STOP_FLAG, (rounds,))
        if self.base is not None and rounds == self.request.start_round:
            # The guest's checkpoint names this attempt's now, so the last attempt's can go.
            self.job.resources.shares.discard_checkpoint(self.base.model_id, self.base.version_id)
        if flag.metrics:
            self.job.status.metrics = _shared_metrics(flag)
        return flag

    def _commit(self, rounds: int) -> HostShare:
        """When the guest says so, store the first rounds as a finished version."""
        channel = self.job.guest.channel
        channel.receive(variables.COMMIT)
        shares = self.job.resources.shares
        share = self._host_share(self.booster.finish(rounds, shares), rounds, paid_rounds=0)
        shares.commit(share)
        self.job.status.trained_rows = self.job.status.rows or 0
        self.job.resources.record_use()
        channel.send(variables.COMMITTED, Nothing())
        return share

    def _host_share(self, share: Share, rounds: int, paid_rounds: int) -> HostShare:
        """Return the record that stores a share of the version in training."""
        return HostShare(
            format=stored_format(share),
            model_id=self.request.model_id,
            version_id=self.request.version_id,
            rounds=rounds,
            id_columns=self.matched[variables.MAIN].snapshot.id_columns,
            share=share,
            split_counts=share.split_counts(),
            matched=tuple(table.digest for table in self.matched),
            paid_rounds=paid_rounds,
        )

    def _progress(self, rounds: int) -> Progress:
        """Return what the host's callbacks are told when the model has so many rounds."""
        return Progress(
            round=rounds,
            start_round=self.request.start_round,
            planned_rounds=self.request.planned_rounds,
            metrics=self.job.status.metrics,
        )


def _shared_metrics(flag: StopFlag) -> dict[str, dict[str, float]]:
    """Return the metrics that the guest sent, by table. Only known, finite ones count."""
    metrics: dict[str, dict[str, float]] = {}
    for table in ("train", "validation"):
        for name in get_args(MetricName):
            value = flag.metrics.get(f"{table} {name}", math.nan)
            if math.isfinite(value):
                metrics.setdefault(table, {})[name] = value
    return metrics
