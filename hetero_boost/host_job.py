"""A host's side of one job. fit.py and prediction.py read the same from the guest's side."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol, get_args

import pandas as pd

from hetero_boost import outcomes, protocol
from hetero_boost.binning import bin_table
from hetero_boost.budget import Budget
from hetero_boost.callbacks import Callback, Progress, notify
from hetero_boost.clock import Clock
from hetero_boost.errors import Refusal
from hetero_boost.matching import Rows
from hetero_boost.messages_pb2 import Consent, Nothing, Number, Open
from hetero_boost.params import MAX_CLASSES, MetricName
from hetero_boost.policy import OPEN, Policy
from hetero_boost.published import publish
from hetero_boost.share import RANDOM_ID, HostShare, Share
from hetero_boost.snapshot import Snapshot
from hetero_boost.table import (
    choose_columns,
    read_columns,
    warn_of_id_like_columns,
    warn_of_unseen_categories,
    with_categories,
)
from hetero_boost.tree.routing import ServedRows
from hetero_boost.tree.serving import ServedColumns, Terms
from hetero_boost.workers import Threads
from hetero_transfer.channel import Channel

NO_SHARE = "it has no share of this version: it has other models, or this one is gone"


class Shares(Protocol):
    """One guest's shares at a host."""

    def load(self, model_id: str, version_id: str) -> HostShare | None:
        """A version, or else a checkpoint."""

    def checkpoint(self, share: HostShare) -> None: ...

    def discard_checkpoint(self, model_id: str, version_id: str) -> None: ...

    def commit(self, share: HostShare) -> None: ...

    def delete(self, model_id: str, version_id: str) -> bool:
        """Whether there was such a version."""


@dataclass(frozen=True)
class Offer:
    """What a host has for one guest."""

    dataset: Callable[[str, Sequence[str]], Snapshot]  # by name, with the likely id columns
    shares: Shares
    workers: int
    guest: str = "local"
    policy: Policy = OPEN
    callbacks: Sequence[Callback] = ()
    release: Callable[[], int] = lambda: 0  # frees the guest's handles, and counts them
    budget: Callable[[str], Budget] = lambda dataset: Budget(OPEN)


class HostJob:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.phase = Clock()
        self.fingerprints: list[str] = []
        self.rows: int | None = None
        self.round: int | None = None
        self.metrics: dict[str, dict[str, float]] = {}  # by table, if the guest shares them

    def run(
        self, offer: Callable[[Open], Offer], report: Callable[[BaseException], None] | None = None
    ) -> HostShare | None:
        """Returns the share that training made.

        A failure goes whole to `report`, then to the guest as a bare reason, and is then raised.
        """
        try:
            request = self._read_request()
            self._offer = offer(request)
            with closing(Threads(self._offer.workers)) as self._workers:
                self._channel.watch(self._workers.close)
                return self._run(request)
        except BaseException as error:
            if report is not None:
                report(error)
            outcomes.abort(self._channel, error)
            raise

    def _read_request(self) -> Open:
        request = self._channel.receive(protocol.OPEN)
        protocol.require_version(request.protocol)
        tasks = {"train": [0, 1, 3], "predict": [0, 1, 2], "prune": [0, 1], "release": [0]}
        self._channel.require(request.task in tasks, "an unknown task")
        ids = [request.job_id, request.model_id, request.share_id, request.training.version_id]
        needed = {*tasks[request.task], *range(len(ids), len(ids) + len(request.pruned))}
        ids += request.pruned
        self._channel.require(
            all(re.fullmatch(RANDOM_ID, i) for n, i in enumerate(ids) if i or n in needed),
            "an id is malformed",
        )
        return request

    def _run(self, request: Open) -> HostShare | None:
        if request.task == "release":
            self._channel.send(protocol.RELEASED, Number(value=self._offer.release()))
            return None
        if request.task == "prune":
            self._offer.policy.require("train")
            gone = [self._offer.shares.delete(request.model_id, v) for v in request.pruned]
            self._channel.send(protocol.RELEASED, Number(value=sum(gone)))
            return None
        with self.phase("open"):
            stored, snapshots = self._consent(request)
        if request.check_only:
            return None
        if request.task == "predict" and stored is not None:
            self._channel.send(
                protocol.PUBLISHED, publish(snapshots[0].rules, stored.share.columns)
            )
        with self.phase("match"):
            rows = [self._match(request, *entry) for entry in enumerate(snapshots)]
        self.rows = len(rows[0])
        if request.task == "train":
            with self.phase("fit"):
                frames = [s.frame.take(own) for s, own in zip(snapshots, rows, strict=True)]
                return self._fit(request, stored, snapshots[0], frames)
        if stored is not None:
            with self.phase("route"):
                # A row may be named many times. Copy it once, or a guest could fill our memory.
                order, distinct = pd.factorize(rows[0])
                table = read_columns(snapshots[0].frame.take(distinct), stored.share.columns)
                warn_of_unseen_categories(table)
                repeats = order if len(distinct) < len(order) else None
                budget, hidden = self._offer.budget(request.dataset), request.hide_partitions
                served = ServedRows(
                    self._channel, protocol.MAIN, table, budget, hidden=hidden, order=repeats
                )
                served.serve(stored.share.splits)
        return None

    def _consent(self, request: Open) -> tuple[HostShare | None, list[Snapshot]]:
        offer, training, stored = self._offer, request.training, None
        offer.policy.check(request)
        if request.share_id and not request.check_only:
            stored = offer.shares.load(request.model_id, request.share_id)
            if stored is None and (request.task == "predict" or training.start_round):
                raise Refusal(NO_SHARE)
        if request.task == "train" and offer.shares.load(request.model_id, training.version_id):
            raise Refusal("it has that version already")
        names = [request.dataset]
        if request.task == "train" and training.HasField("validation_dataset"):
            names.append(training.validation_dataset)
        known = stored.id_columns if stored else []
        id_columns = known if len(request.id_columns) in (0, len(known)) else request.id_columns
        snapshots = [offer.dataset(name, id_columns) for name in names]
        self.fingerprints = [snapshot.fingerprint for snapshot in snapshots]
        consent = Consent(
            fingerprints=self.fingerprints,
            hide_partitions=request.hide_partitions,
            noise=offer.policy.noise if request.task == "train" else 0,
        )
        self._channel.send(protocol.CONSENT, consent)
        return stored, snapshots

    def _match(self, request: Open, which: int, snapshot: Snapshot) -> Rows:
        policy, training = self._offer.policy, request.task == "train"
        rows = snapshot.blinded[self._offer.guest].match(
            self._channel, self._workers, which, policy.max_ids, repeats=not training
        )
        if training and which == protocol.MAIN and len(rows) < policy.min_rows:
            raise Refusal(f"its policy needs {policy.min_rows:,} matched rows, not {len(rows):,}")
        return rows

    def _fit(
        self,
        request: Open,
        stored: HostShare | None,
        snapshot: Snapshot,
        frames: list[pd.DataFrame],
    ) -> HostShare:
        channel, shares, training = self._channel, self._offer.shares, request.training
        start, planned = training.start_round, training.start_round + training.rounds
        known = stored.share.first_rounds(start) if stored else Share(columns=[], splits=[])
        afresh = not (stored and start)
        columns = choose_columns(frames[0], snapshot.rules, known.columns, afresh=afresh)
        tables, splits = [read_columns(frame, columns) for frame in frames], list(known.splits)
        frames.clear()
        warn_of_id_like_columns(tables[0])
        columns = with_categories(tables[0])
        channel.send(protocol.PUBLISHED, publish(snapshot.rules, columns))

        def share(rounds: int) -> HostShare:
            kept = Share(columns=columns, splits=splits).first_rounds(rounds)
            return HostShare(
                model_id=request.model_id,
                version_id=training.version_id,
                rounds=rounds,
                id_columns=snapshot.id_columns,
                share=kept,
                split_counts=kept.split_counts(),
            )

        def tell(event: str, rounds: int) -> None:
            notify(
                self._offer.callbacks, event, Progress(rounds, start, planned, None, self.metrics)
            )

        hidden, rows = request.hide_partitions, tables[0].rows
        names = [request.dataset, training.validation_dataset][: len(tables)]
        budgets = [self._offer.budget(name) for name in names]
        scored = [
            ServedRows(channel, n, tables[n], own, hidden=hidden) for n, own in enumerate(budgets)
        ]
        scored.pop(0).serve(splits)
        for validation in scored:
            validation.serve(splits)
        binned = bin_table(tables.pop(0), training.bins)
        booster_dim = channel.receive(protocol.BOOSTER_DIM).value
        channel.require(0 < booster_dim <= MAX_CLASSES, "booster_dim is out of range")
        budgets[0].require_rounds(training.rounds, booster_dim << training.depth - 1, rows)
        terms = Terms(training.key_bits, hidden, self._offer.policy.noise, budgets[0])
        served = ServedColumns(channel, self._workers, binned, splits, terms)
        tell("train_start", start)
        for round in itertools.count(start):
            channel.check()  # an attempt that was given up must not write
            shares.checkpoint(share(round))
            self.round = round
            channel.send(protocol.SAVED, Nothing(), (round,))
            flag = channel.receive(protocol.STOP_FLAG, (round,))
            if stored and round == start:  # the guest's checkpoint now names the new one
                shares.discard_checkpoint(stored.model_id, stored.version_id)
            if flag.stop:
                break
            channel.require(round < planned, "it went past the rounds that it declared")
            tell("round_start", round)
            for k in range(booster_dim):
                served.serve_tree((round, k), training.depth)
            for validation in scored:
                validation.serve(splits)
            tell("round_end", round + 1)
        channel.require(flag.rounds <= round, "it keeps rounds that were never trained")
        for validation in scored if flag.rounds < round else ():  # as the kept rounds score it
            validation.serve(splits)
        for table_name, name in itertools.product(("train", "validation"), get_args(MetricName)):
            if math.isfinite(value := flag.metrics.get(f"{table_name} {name}", math.nan)):
                self.metrics.setdefault(table_name, {})[name] = value
        tell("train_end", flag.rounds)
        channel.receive(protocol.COMMIT)
        shares.commit(kept := share(flag.rounds))
        channel.send(protocol.COMMITTED, Nothing())
        return kept
