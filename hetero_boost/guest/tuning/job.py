"""The guest runs a job that tunes. `host/tune.py` is a host's side.

An attempt opens the job, matches ids and deals the folds. It tells the hosts of the fits that have
no figures yet, and once all have allowed those, trains each as a new model with a validation table.
The models are then dropped.
"""

import copy
import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hetero_boost.arrays import Bits, Rows
from hetero_boost.callbacks import Callback
from hetero_boost.data.ids import read_ids
from hetero_boost.data.labels import choose_classes
from hetero_boost.errors import DataError, InvalidArgument
from hetero_boost.evaluation.targets import LabelCoding, Targets
from hetero_boost.guest.baseline import fit_alone
from hetero_boost.guest.checkpoint import NoCheckpoints
from hetero_boost.guest.fit import FitResult, TrainingJob, fit_matched, open_training
from hetero_boost.guest.hosts import Hosts
from hetero_boost.guest.matching import Matches, match_ids
from hetero_boost.guest.plan import Plan
from hetero_boost.guest.retry import run_with_retries
from hetero_boost.guest.session import Session
from hetero_boost.guest.status import JobTracker
from hetero_boost.guest.tuning.figures import FigureStore, FitFigures, RememberedFigures
from hetero_boost.guest.tuning.folds import deal_folds
from hetero_boost.guest.tuning.plan import TuningPlan
from hetero_boost.guest.tuning.progress import TuningProgress, logger
from hetero_boost.guest.tuning.result import Tuning, describe_trial, make_tuning, summarise_trial
from hetero_boost.guest.withheld import WHY_WITHHELD
from hetero_boost.metrics import Metrics
from hetero_boost.model.score_cache import MemoryScoreCache
from hetero_boost.params import Params
from hetero_boost.protocols import SEALED
from hetero_boost.protocols.guest_half import JoinedHosts, guest_half
from hetero_boost.records import random_id
from hetero_boost.wire import variables
from hetero_boost.wire.messages_pb2 import Folds
from hetero_boost.wire.tuning import Fit, TrialOutline, TuningOutline
from hetero_boost.workers.interface import Workers
from hetero_boost.workers.threads import ThreadWorkers
from hetero_transfer.arrays import write_array
from hetero_transfer.errors import HeteroBoostError


def tune(
    plan: TuningPlan,
    index: "pd.Index[Any]",
    tracker: JobTracker,
    hosts: Hosts,
    start_workers: Callable[[], Workers],
    store: FigureStore | None,
) -> Tuning:
    """Cross-validate every trial. `index` is that of the user's table.

    When an attempt breaks, the next one goes on from the fits that have ended.
    """
    training = plan.training
    tracker.protocol = training.params.protocol
    protocol = guest_half(training.params.protocol)
    for trial in range(len(plan.trials)):
        protocol.check_training(plan.params_of(trial), len(hosts), training.gradients)
    if hosts.connecting.optional_host:
        protocol.check_optional_hosts()

    # Nothing shows whether a user's function is the one that an earlier job had.
    figures = RememberedFigures(store if training.gradients is None else None)

    def attempt(session: Session) -> Tuning:
        return _open(session, plan, figures).run(index)

    return run_with_retries(tracker, hosts, start_workers, attempt)


def _open(session: Session, plan: TuningPlan, figures: RememberedFigures) -> "_Attempt":
    """Have the hosts consent to all trials, match ids, and deal the folds."""
    training = plan.training
    trials = tuple(_outline(plan.params_of(trial)) for trial in range(len(plan.trials)))
    job = replace(_job(training, Callback()), tuning=TuningOutline(plan.folds, trials))
    hosts = open_training(session, job, resumed=None, version_id=random_id())
    with session.tracker.timer.phase("match"):
        [people] = training.people
        matches = match_ids(hosts, variables.MAIN, people, training.params.min_matched)
    session.tracker.rows = len(matches.rows)
    fold_of_row = _checked_folds(plan, matches.rows)
    return _Attempt(session, plan, figures, _with_validation(hosts), matches, fold_of_row)


def _with_validation(hosts: JoinedHosts) -> JoinedHosts:
    """Return the hosts as a fit sees them: with their one dataset as the validation table's too."""
    consents = copy.deepcopy(hosts.consents)
    for consent in consents.values():
        consent.fingerprints.append(consent.fingerprints[variables.MAIN])
    return replace(hosts, consents=consents)


def _outline(params: Params) -> TrialOutline:
    """Return what hosts are told of a trial, which is what they would learn by training it."""
    choice = guest_half(params.protocol).training_choice(params)
    return TrialOutline(
        rounds=params.rounds,
        depth=params.depth,
        bins=params.bins,
        guest_rounds=choice.guest_rounds,
        needs_loss=choice.needs_loss,
        row_sample=params.row_sample if params.protocol == SEALED else 0.0,
    )


def _job(plan: Plan, callback: Callback) -> TrainingJob:
    """Return a training job that leaves nothing behind."""
    protocol = guest_half(plan.params.protocol)
    return TrainingJob(plan, protocol, MemoryScoreCache(), callback, NoCheckpoints())


def _checked_folds(plan: TuningPlan, rows: Rows) -> Rows:
    """Deal the folds on these rows. Refuse a fold on which the metric could have no value."""
    training = plan.training
    [table] = training.tables
    fold_of_row = deal_folds(table, rows, training.customer_part, plan.folds, training.params)
    coding = _coding(training, rows)
    for fold in range(plan.folds):
        held_out = rows[fold_of_row[rows] == fold]
        if not table.weight[held_out].any():
            raise DataError(f"every row of fold {fold + 1} has weight zero; give fewer `folds`")
        if plan.metric in ("auc", "ks"):
            targets = Targets(coding, table, held_out)
            if len(np.unique(targets.y[targets.weight > 0])) < 2:
                raise DataError(
                    f"fold {fold + 1} has one class, and so no {plan.metric}; give fewer `folds`, "
                    "or rank the trials with `metrics=logloss`"
                )
    return fold_of_row


def _coding(training: Plan, rows: Rows) -> LabelCoding:
    """Return how a model of these rows takes labels, but for the weights of its classes."""
    classes = choose_classes(training.tables[0].labels.take(rows), training.params)
    return LabelCoding(training.params, classes, [1.0] * len(classes))


@dataclass
class _Attempt:
    """An attempt at tuning whose ids are matched. `fold_of_row` is as `deal_folds` gives it."""

    session: Session
    plan: TuningPlan
    figures: RememberedFigures
    hosts: JoinedHosts
    matches: Matches
    fold_of_row: Rows

    def run(self, index: "pd.Index[Any]") -> Tuning:
        """Train the fits that have no figures yet, and rank the trials."""
        plan = self.plan
        trials = range(len(plan.trials))
        fits = [Fit(trial, fold) for trial in trials for fold in range(plan.folds)]
        unfinished = [fit for fit in fits if self.figures.load(self._key(fit)) is None]
        self._ask_hosts(unfinished)
        finished = len(fits) - len(unfinished)
        logger.info(
            "%d fits, on folds of %s matched rows%s",
            len(fits),
            f"{len(self.matches.rows):,}",
            f"; {finished} had finished already" if finished else "",
        )

        progress = TuningProgress(plan, unfinished)
        last_folds = {fit.trial: fit.fold for fit in unfinished}
        tracker = self.session.tracker
        rounds = tracker.round or 0
        for fit in unfinished:
            progress.on_fit_start(fit)
            try:
                figures = self._train(fit, progress)
                self.figures.save(figures)
                rounds += figures.rounds
            except HeteroBoostError as error:
                error.add_note(f"That was in trial {fit.trial + 1}, on fold {fit.fold + 1}.")
                raise
            finally:
                tracker.round = rounds  # by which retries know that an attempt has got further
            if fit.fold == last_folds[fit.trial]:
                entry = summarise_trial(plan, fit.trial, self._figures_of(fit.trial))
                progress.on_trial_end(fit.trial, describe_trial(entry, plan.metric))

        by_trial = [self._figures_of(trial) for trial in trials]
        return make_tuning(plan, by_trial, self._folds_by_id(index), self._facts(fits))

    def _ask_hosts(self, fits: Sequence[Fit]) -> None:
        """Tell the hosts of the folds and the fits, and wait until all have allowed those."""
        training = self.plan.training
        rows = self.matches.rows
        classes = _coding(training, rows).classes
        message = Folds(
            fold_of_row=write_array(self.fold_of_row[rows].astype(np.uint8)),
            booster_dim=len(classes) if training.params.objective == "multiclass" else 1,
            fits=[fit.trial * self.plan.folds + fit.fold for fit in fits],
        )
        self.hosts.with_each(lambda channel: channel.send(variables.FOLDS, message))
        self.hosts.with_each(lambda channel: channel.receive(variables.FITS_ALLOWED))

    def _train(self, fit: Fit, callback: Callback) -> FitFigures:
        """Train one fit, without the hosts and with them, and measure both on the held-out fold."""
        training = self.plan.training
        [table] = training.tables
        is_held_out = self.fold_of_row == fit.fold
        held_out = table.only(is_held_out)
        plan = replace(
            training,
            params=self.plan.params_of(fit.trial),
            tables=[table.only(~is_held_out), replace(held_out, table=held_out.table.loaded())],
            model_id=random_id(),
        )
        matches = [self._matches_among(~is_held_out), self._matches_among(is_held_out)]

        # The hosts charge for their part. So it comes last, and its figures are kept at once.
        alone = self._train_alone(plan, matches[variables.VALIDATION].rows)
        joint = fit_matched(self.session, _job(plan, callback), self.hosts, matches, random_id())
        is_comparable = alone is not None and alone.model.classes == joint.model.classes
        return FitFigures(
            key=self._key(fit),
            rounds=joint.model.rounds,
            metrics=_measure(joint, joint),
            guest_alone=_measure(alone, joint) if alone and is_comparable else None,
        )

    def _train_alone(self, plan: Plan, validation_rows: Rows) -> FitResult | None:
        """Train on the guest's columns alone, unless the joint fit is that too, or that fails."""
        if not self.hosts.channels:
            return None
        try:
            return fit_alone(plan, validation_rows, ThreadWorkers(1))
        except (DataError, InvalidArgument) as error:
            logger.warning("the guest's rows alone give no model to compare with: %s", error)
            return None

    def _matches_among(self, kept: Bits) -> Matches:
        """Return the matches of the table that has just the rows for which `kept` is true."""
        rows = self.matches.rows
        new_row_of_old = np.cumsum(kept) - 1
        return replace(self.matches, rows=new_row_of_old[rows[kept[rows]]])

    def _figures_of(self, trial: int) -> list[FitFigures]:
        """Return the figures that there are of a trial's fits, in order of fold."""
        found = [self.figures.load(self._key(Fit(trial, fold))) for fold in range(self.plan.folds)]
        return [figures for figures in found if figures is not None]

    def _key(self, fit: Fit) -> str:
        """Return the `key` of a fit's figures."""
        settings = self.plan.params_of(fit.trial).model_dump(mode="json")
        text = json.dumps([self._data_digest, fit.fold, settings], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    @cached_property
    def _data_digest(self) -> str:
        """A hash of the guest's table, the hosts' tables and noise, and the folds."""
        training = self.plan.training
        [table] = training.tables
        columns = [column.model_dump(mode="json") for column in table.table.columns]
        hosts = [
            [name, list(consent.fingerprints), consent.noise]
            for name, consent in self.hosts.consents.items()
        ]
        text = json.dumps([training.digest, training.id_columns, columns, hosts])
        folds = self.fold_of_row[table.ids.rows_in_id_order].astype(np.int8)
        return hashlib.sha256(text.encode() + folds.tobytes()).hexdigest()

    def _folds_by_id(self, index: "pd.Index[Any]") -> "pd.Series[int]":
        """Return the fold of each matched row, under the ids of the user's table."""
        [table] = self.plan.training.tables
        rows = self.matches.rows
        _, users_rows = read_ids(index).find(table.ids.keys_of(rows))
        return pd.Series(self.fold_of_row[rows] + 1, index[users_rows], name="fold")

    def _facts(self, fits: Sequence[Fit]) -> dict[str, Any]:
        """Return what the summary says of the job, beside its trials."""
        training = self.plan.training
        status = self.session.tracker.status()
        input_rows = training.tables[0].table.rows
        return {
            "job_id": status.job_id,
            "protocol": training.params.protocol,
            "objective": training.params.objective,
            "hosts": list(self.hosts.channels),
            "input_rows": input_rows,
            "rows": len(self.matches.rows),
            "match_rate": len(self.matches.rows) / input_rows,
            "earlier_fits": sum(self._key(fit) in self.figures.from_earlier_jobs for fit in fits),
            "seconds": status.seconds,
            "bytes": status.bytes,
        }


def _measure(result: FitResult, joint: FitResult) -> Metrics:
    """Measure a fit on the held-out rows, weighted as the joint fit weighs them."""
    if joint.assessed is None or joint.assessed.withheld:  # another job has used up their scores
        raise DataError(f"the host withheld the scores of some held-out rows: {WHY_WITHHELD}")
    return joint.assessed.targets.metrics(result.scorers[variables.VALIDATION].raw_scores())
