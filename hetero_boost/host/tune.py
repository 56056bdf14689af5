"""A host's side of tuning, once ids are matched. `guest/tuning/job.py` is the guest's side.

`wire/tuning.py` explains trials and fits. The host first checks that its policy and its caps allow
all of the fits. It then serves each one as it would serve a new model with a validation table, but
keeps the share in memory, and drops it when the fit ends.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from hetero_boost.arrays import Rows
from hetero_boost.errors import TooFewRows
from hetero_boost.host.accepted import AcceptedJob, MatchedSnapshot
from hetero_boost.host.billing import JobAccount
from hetero_boost.host.fit import serve_training
from hetero_boost.host.memory_shares import SharesInMemory
from hetero_boost.host.repeats import count_people
from hetero_boost.params import MAX_CLASSES
from hetero_boost.protocols import SEALED
from hetero_boost.records import random_id
from hetero_boost.wire import variables
from hetero_boost.wire.messages_pb2 import Nothing
from hetero_boost.wire.requests import TrainRequest
from hetero_boost.wire.tuning import Fit, TrialOutline, TuningOutline
from hetero_transfer.arrays import read_array


@dataclass(frozen=True)
class _FoldPlan:
    """The fits that the guest asks for. Those that an earlier job has finished are not among them.

    Attributes:
        fold_of_row: For each matched row, the fold that validates on it.
        training_rows: For each fold, the number of people in all the others.
        validation_rows: For each fold, the number of people in it.
    """

    fits: Sequence[Fit]
    booster_dim: int
    fold_of_row: Rows
    training_rows: Sequence[int]
    validation_rows: Sequence[int]


def check_trials(job: AcceptedJob, request: TrainRequest, outline: TuningOutline) -> None:
    """Before any id is matched, refuse a job with a trial that the policy does not allow."""
    is_new = request.base_version_id is None and request.start_round == 0
    job.guest.channel.require(
        is_new and request.validation_dataset is None, "it tunes more than a new model on one table"
    )
    policy = job.guest.policy
    for trial in outline.trials:
        trial_request = _request_for(request, trial)
        policy.check(trial_request)
        job.protocol.check_request(policy, trial_request)
        job.protocol.check_base(policy, trial_request, base=None)


def serve_tuning(
    job: AcceptedJob, request: TrainRequest, outline: TuningOutline, matched: MatchedSnapshot
) -> None:
    """Hear of the folds, set aside all that the fits may use of the caps, and serve them."""
    plan = _receive_plan(job, outline, matched)
    requests = [_request_for(request, trial) for trial in outline.trials]
    for fit in plan.fits:
        tables = _tables(matched, plan.fold_of_row, fit.fold)
        _require_rows(job, requests[fit.trial], outline.trials[fit.trial].row_sample, tables)
    if request.protocol.name == SEALED:
        fits_of_fold = np.bincount([fit.fold for fit in plan.fits], minlength=outline.folds)
        times = fits_of_fold[plan.fold_of_row]
        job.resources.scorings.require_room(matched.snapshot.ids, matched.rows, times)

    nodes_per_row = [_most_nodes_per_row(job, requests[fit.trial], plan, fit) for fit in plan.fits]
    scored_rows = [plan.validation_rows[fit.fold] for fit in plan.fits]
    meter, reservation = job.account.open(request.dataset)
    meter.reserve_fits(reservation, len(plan.fits), sum(nodes_per_row), sum(scored_rows))
    job.resources.keep_fingerprint_key()  # a repeated job must find the same fingerprints
    job.guest.channel.send(variables.FITS_ALLOWED, Nothing())

    for fit, nodes, rows in zip(plan.fits, nodes_per_row, scored_rows, strict=True):
        meter.hand_back(reservation, nodes, rows)  # the fit reserves its own
        _serve_fit(job, requests[fit.trial], matched, plan, fit)


def _request_for(request: TrainRequest, trial: TrialOutline) -> TrainRequest:
    """Return the request with which a guest would have one trial trained and validated."""
    protocol = replace(
        request.protocol, guest_rounds=trial.guest_rounds, needs_loss=trial.needs_loss
    )
    return replace(
        request,
        validation_dataset=request.dataset,
        rounds=trial.rounds,
        depth=trial.depth,
        bins=trial.bins,
        protocol=protocol,
        tuning=None,
    )


def _receive_plan(job: AcceptedJob, outline: TuningOutline, matched: MatchedSnapshot) -> _FoldPlan:
    """Receive and check the folds, and the fits to serve."""
    channel = job.guest.channel
    rows = matched.rows
    message = channel.receive(variables.FOLDS, extra_bytes=len(rows))
    fold_of_row = read_array(
        channel, message.fold_of_row, np.uint8, (len(rows),), below=outline.folds
    )
    channel.require(0 < message.booster_dim <= MAX_CLASSES, "booster_dim is out of range")
    numbers = list(message.fits)
    are_known = all(number < len(outline.trials) * outline.folds for number in numbers)
    channel.require(are_known and len(set(numbers)) == len(numbers), "its fits are out of range")

    folds = range(outline.folds)
    validation_rows = [count_people(rows[fold_of_row == fold]) for fold in folds]
    channel.require(all(validation_rows), "a fold is empty")
    return _FoldPlan(
        fits=[Fit(*divmod(number, outline.folds)) for number in numbers],
        booster_dim=message.booster_dim,
        fold_of_row=fold_of_row,
        training_rows=[count_people(rows[fold_of_row != fold]) for fold in folds],
        validation_rows=validation_rows,
    )


def _require_rows(
    job: AcceptedJob, request: TrainRequest, row_sample: float, tables: Sequence[MatchedSnapshot]
) -> None:
    """Refuse a fit on these tables, if they have too few people for the policy's `min_rows`."""
    policy = job.guest.policy
    people = tables[variables.MAIN].people
    if people < policy.min_rows:
        raise TooFewRows(
            f"its policy needs {policy.min_rows:,} matched people, and a fold leaves {people:,} to "
            "train on; more `folds` leave more"
        )
    job.protocol.check_rows(policy, request, row_sample, [table.rows for table in tables])


def _tables(matched: MatchedSnapshot, fold_of_row: Rows, fold: int) -> list[MatchedSnapshot]:
    """Return the table to train on without a fold, and the fold's own to validate on."""
    is_held_out = fold_of_row == fold
    return [
        replace(matched, number=variables.MAIN, rows=matched.rows[~is_held_out]),
        replace(matched, number=variables.VALIDATION, rows=matched.rows[is_held_out]),
    ]


def _most_nodes_per_row(
    job: AcceptedJob, request: TrainRequest, plan: _FoldPlan, fit: Fit
) -> float:
    """Return what a fit counts towards `max_nodes_per_row` if all of its trees are full."""
    nodes = request.rounds * job.protocol.max_round_cost(request, plan.booster_dim)
    return nodes / plan.training_rows[fit.fold]


def _serve_fit(
    job: AcceptedJob, request: TrainRequest, matched: MatchedSnapshot, plan: _FoldPlan, fit: Fit
) -> None:
    """Serve one fit, and put it on record."""
    tables = _tables(matched, plan.fold_of_row, fit.fold)
    entry = {
        "trial": fit.trial + 1,
        "fold": fit.fold + 1,
        "rows": plan.training_rows[fit.fold],
        "validation_rows": plan.validation_rows[fit.fold],
        "rounds": request.rounds,
        "depth": request.depth,
        "bins": request.bins,
    }
    job.status.fits.append(entry)

    # The meter knows each fit as a job of its own. Otherwise it would take a second trial on the
    # same rows for a repeat after a break, and count nothing for it.
    request = replace(request, job_id=random_id())
    with closing(
        JobAccount(job.resources.meter, request.job_id, job.account.note_scored)
    ) as account:
        job.guest.channel.watch(account.close)
        resources = replace(job.resources, shares=SharesInMemory())
        serve_training(replace(job, resources=resources, account=account), request, None, tables)
