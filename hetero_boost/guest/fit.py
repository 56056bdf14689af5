"""The guest's side of one attempt at training. `host/fit.py` is a host's side.

`fit` marks the steps of docs/protocol.md: open, match, name, predict, set up, the rounds, finish.

An attempt is one try at a job; a job that is retried or resumed has several. A consent is the
message with which a host accepts a request. A fingerprint is a keyed hash of a host's table, which
shows whether the table has changed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hetero_boost.callbacks import Callback
from hetero_boost.data.offsets import net_of_offsets
from hetero_boost.doubts.leaks import HostLeakWatch, LabelFit
from hetero_boost.errors import DataError, InvalidArgument
from hetero_boost.evaluation.round_metrics import RoundMetrics
from hetero_boost.evaluation.targets import LabelCoding, Targets
from hetero_boost.guest.checkpoint import COMPARED, Checkpoint, CheckpointWriter
from hetero_boost.guest.column_choices import agree_on_columns, concerns, receive_columns
from hetero_boost.guest.held_classes import require_matched_classes
from hetero_boost.guest.hosts import Hosts, require_hosts
from hetero_boost.guest.joining import join_hosts
from hetero_boost.guest.matching import Matches, match_ids
from hetero_boost.guest.new_version import new_version
from hetero_boost.guest.plan import Plan
from hetero_boost.guest.rounds import RoundLoop
from hetero_boost.guest.session import Session
from hetero_boost.guest.share_proof import share_proofs
from hetero_boost.guest.status import JobTracker
from hetero_boost.guest.withheld import ScoredRows, warn_of_withheld, without_withheld
from hetero_boost.metrics import bands
from hetero_boost.model import Model
from hetero_boost.model.score_cache import Cache
from hetero_boost.protocols.guest_half import (
    Booster,
    GuestHalf,
    JoinedHosts,
    MatchedTable,
    Scorer,
    TrainingGoal,
)
from hetero_boost.records import random_id
from hetero_boost.wire import variables
from hetero_boost.wire.column_names import PublishedColumns
from hetero_boost.wire.column_numbers import ColumnNumbers
from hetero_boost.wire.messages_pb2 import Nothing, Number
from hetero_boost.wire.requests import TrainRequest
from hetero_boost.wire.tuning import TuningOutline
from hetero_transfer.errors import PeerError


@dataclass(frozen=True)
class TrainingJob:
    """What stays the same from one attempt at a training job to the next."""

    plan: Plan
    protocol: GuestHalf[Any]
    cache: Cache
    callback: Callback
    checkpoints: CheckpointWriter
    tuning: TuningOutline | None = None  # what hosts are told, if the job is opened to tune


@dataclass(frozen=True)
class FitResult:
    """A version that every host has committed, and what its summary is made from.

    The sequences have an entry for the training table, and then for any validation table.
    `assessed` has the last table's rows with scores, or is None if there are none to measure.
    """

    model: Model
    last_checkpoint: Checkpoint
    hosts: JoinedHosts
    published: PublishedColumns
    booster: Booster
    matches: Sequence[Matches]
    targets: Sequence[Targets]
    scorers: Sequence[Scorer]  # the last holds the scores of `model`
    assessed: ScoredRows | None


def fit(session: Session, job: TrainingJob, resumed: Checkpoint | None) -> FitResult:
    """Make one attempt at a job, from its start or from a checkpoint.

    Returns the new version once every host has committed it. The guest has yet to store it.
    """
    plan = job.plan
    timer = session.tracker.timer
    # Each attempt has a version id of its own, so that a host never mixes up their checkpoints.
    version_id = random_id()

    # Open and match: the hosts consent, and all parties find the ids that they have in common.
    hosts = open_training(session, job, resumed, version_id)
    with timer.phase("match"):
        matches = [
            match_ids(hosts, number, people, plan.params.min_matched)
            for number, people in enumerate(plan.people)
        ]
    session.tracker.rows = len(matches[variables.MAIN].rows)
    return fit_matched(session, job, hosts, matches, version_id, resumed)


def fit_matched(
    session: Session,
    job: TrainingJob,
    hosts: JoinedHosts,
    matches: Sequence[Matches],
    version_id: str,
    resumed: Checkpoint | None = None,
) -> FitResult:
    """Train a version on rows that are matched already. A tuning job does this many times."""
    plan = job.plan
    with session.tracker.timer.phase("fit"):
        # Name: each host sends its columns' numbers, and the texts that it chooses to publish.
        earlier = resumed.model if resumed else plan.parent
        published, host_columns = receive_columns(hosts, plan.host_choices, earlier)

        tables = _matched_tables(plan, matches)
        fingerprints = hosts.fingerprints(variables.MAIN)
        if resumed is not None:
            resumed = resumed.for_attempt(version_id, fingerprints).with_host_columns(host_columns)
            model = resumed.kept()  # without any rounds that early stopping drops
        else:
            _require_classes_to_train_on(plan, matches)
            model = new_version(
                plan, job.protocol, tables[variables.MAIN], version_id, fingerprints
            ).with_host_columns(host_columns)
        targets = _targets(plan, model, matches)

        # Predict: score each table with the rounds that the model already has.
        scorers = [_start_scores(job, hosts, model, table) for table in tables]

        # Set up the protocol, and then train the rounds.
        rounds = _planned_rounds(plan, resumed) - model.rounds
        leaks = _leak_watch(model, targets[variables.MAIN], published)
        people = matches[variables.MAIN].people
        goal = TrainingGoal(targets, people, plan.gradients, rounds, on_tree=leaks.add_tree)
        booster_dim = Number(value=model.booster_dim)
        hosts.with_each(lambda channel: channel.send(variables.BOOSTER_DIM, booster_dim))
        booster = job.protocol.booster(hosts, model, scorers, goal)

        metrics = booster.measure()  # in a resumed job too, since a host cannot tell one
        first = resumed or _first_checkpoint(session.tracker, plan, hosts, model, booster, metrics)
        loop = RoundLoop(first, hosts, booster, scorers, job.callback)
        last = loop.run(job.checkpoints, session.tracker)

    # Finish. If early stopping has dropped rounds, the last scorer is the validation table's. Only
    # its scores go into the summary, so the training rows are not walked again.
    model = last.kept()
    if model.rounds < scorers[-1].rounds:
        scorers[-1].rewind(model)
    job.callback.on_train_end(loop.progress(model.rounds))
    hosts.with_each(lambda channel: channel.send(variables.COMMIT, Nothing()))
    hosts.with_each(lambda channel: channel.receive(variables.COMMITTED))
    for scorer in scorers[variables.VALIDATION :]:
        scorer.open(model)
    if model.is_sealed:
        assessed = _opened_validation(plan, model, matches, scorers)
        if assessed is not None:
            last = _with_opened_validation(last, assessed)
            model = last.kept()
    else:
        assessed = ScoredRows(matches[-1].rows, targets[-1], scorers[-1].raw_scores())
    for scorer in scorers:
        scorer.remember(job.cache, model)
    return FitResult(model, last, hosts, published, booster, matches, targets, scorers, assessed)


def _opened_validation(
    plan: Plan, model: Model, matches: Sequence[Matches], scorers: Sequence[Scorer]
) -> ScoredRows | None:
    """Return the validation rows whose scores the host of a sealed model has opened, if any."""
    if not plan.has_validation:
        return None
    table = variables.VALIDATION
    scores = scorers[table].raw_scores()
    opened = without_withheld(
        LabelCoding.of(model), plan.tables[table], matches[table].rows, scores
    )
    consequence = "so the held-out figures leave them out"
    if opened is None:
        consequence = "so this version has no held-out figures"
    warn_of_withheld(scores, "validation rows", consequence)
    return opened


def _with_opened_validation(last: Checkpoint, opened: ScoredRows) -> Checkpoint:
    """Add to a sealed job's history what the validation rows show, now that they have scores.

    Their deciles stand in for those of the training scores, which are never opened.
    """
    rounds = last.decision().keep
    earlier = last.metrics_at(rounds)
    # The loss that training has stopped by keeps its value and its place, or the rule for stopping
    # could now name other rounds than those that the host has committed.
    validation = dict(earlier.validation)
    for name, value in opened.targets.metrics(opened.scores).items():
        validation.setdefault(name, value)
    changes = {"validation": validation, "bands": bands(opened.scores)}
    return last.with_metrics_at(rounds, earlier.model_copy(update=changes))


def _planned_rounds(plan: Plan, resumed: Checkpoint | None) -> int:
    """Return how many rounds the model will have if nothing stops training."""
    if resumed is not None:
        decision = resumed.decision()
        if decision.reason is not None:  # it had stopped, and has only to be committed
            return decision.keep
        return resumed.start_round + plan.params.rounds
    if plan.parent is not None and plan.keeps_trees:
        return plan.parent.rounds + plan.params.rounds
    return plan.params.rounds


def open_training(
    session: Session, job: TrainingJob, resumed: Checkpoint | None, version_id: str
) -> JoinedHosts:
    """Ask the hosts to train. A resumed job must find the same hosts and the same data."""
    plan = job.plan
    base, kept_rounds = _starting_point(plan, resumed)
    names, optional = _hosts_to_call(session.hosts, resumed)
    if base is not None:
        require_hosts([host.name for host in base.owners(kept_rounds)], names, optional)
    digest = plan.digest  # reads every cell, so a bad one is found before any host is called
    if resumed is not None and resumed.data != digest:  # `data` is the broken job's digest
        raise DataError("the guest's data has changed since the job began; start it afresh")

    base_version_ids = {host.name: host.version_id for host in base.hosts} if base else {}
    proofs = share_proofs(base, finished=resumed is None) if base and kept_rounds else {}
    requests = {}
    for name in names:
        link = session.hosts[name]
        validation_dataset = link.validation_dataset or link.dataset
        requests[name] = TrainRequest(
            job_id=session.tracker.job_id,
            dataset=link.dataset,
            validation_dataset=validation_dataset if plan.has_validation else None,
            id_columns=link.id_columns_to_send(plan.match_columns),
            model_id=plan.model_id,
            version_id=version_id,
            base_version_id=base_version_ids.get(name),
            start_round=kept_rounds,
            rounds=_planned_rounds(plan, resumed) - kept_rounds,
            depth=plan.params.depth,
            bins=plan.params.bins,
            tuning=job.tuning,
            protocol=job.protocol.training_choice(plan.params),
            share_proof=proofs.get(name),
            repeats=bool(plan.params.match_by),
            column_numbers=base.column_numbers(name) if base else ColumnNumbers(),
            chooses_columns=concerns(plan.host_choices, name),
        )
    hosts = join_hosts(session, job.protocol, requests, optional)
    if resumed is not None:
        _require_same_host_data(resumed.fingerprints, hosts)
    agree_on_columns(hosts, plan.host_choices)
    return hosts


def _starting_point(plan: Plan, resumed: Checkpoint | None) -> tuple[Model | None, int]:
    """Return the model whose shares the hosts build on, and how many of its rounds are kept."""
    if resumed is not None:
        model = resumed.kept()
        return model, model.rounds
    if plan.parent is None:  # a new model
        return None, 0
    if plan.keeps_trees:  # a warm start
        return plan.parent, plan.parent.rounds
    return plan.parent, 0  # a refit keeps only the numbers of the columns


def _hosts_to_call(hosts: Hosts, resumed: Checkpoint | None) -> tuple[list[str], Sequence[str]]:
    """Return the names of the hosts to call, and of those among them that are optional.

    Once ids have been matched, the rows depend on who took part. So a resumed job needs exactly
    the hosts that it had.
    """
    optional = hosts.connecting.optional_host
    if resumed is None:
        return list(hosts), optional
    names = list(resumed.fingerprints)
    require_hosts(names, hosts)
    added = sorted(hosts.keys() - {*names, *optional})
    if added:
        raise InvalidArgument(f"host {added[0]} cannot be added after ids have been matched")
    return names, ()


def _require_same_host_data(earlier: Mapping[str, list[str]], hosts: JoinedHosts) -> None:
    """Refuse to resume if a host's tables have other fingerprints than in the broken attempt."""
    for name, fingerprints in earlier.items():
        if list(hosts.consents[name].fingerprints) != fingerprints:
            raise PeerError(
                name,
                "has other data than when the job began, or has lost its fingerprint key; "
                "start the job afresh",
            )


def _matched_tables(plan: Plan, matches: Sequence[Matches]) -> list[MatchedTable]:
    """Cut each of the guest's tables down to its matched rows."""
    return [
        MatchedTable(number, labelled.ids, found.rows, labelled.table.take(found.rows))
        for number, (labelled, found) in enumerate(zip(plan.tables, matches, strict=True))
    ]


def _require_classes_to_train_on(plan: Plan, matches: Sequence[Matches]) -> None:
    """Refuse a new model whose holdout has all the matched rows of a class."""
    if plan.params.holdout and plan.has_validation and not plan.keeps_trees:
        rows = [found.rows for found in matches]
        require_matched_classes(plan.tables, rows, plan.customer_part, plan.params)


def _targets(plan: Plan, model: Model, matches: Sequence[Matches]) -> list[Targets]:
    """Code each table's matched labels for the model. Refuse early stopping with no metric."""
    targets = [
        Targets(LabelCoding.of(model), labelled, found.rows)
        for labelled, found in zip(plan.tables, matches, strict=True)
    ]
    if plan.params.early_stopping_rounds:
        validation = targets[variables.VALIDATION]
        any_scores = np.zeros((len(validation.y), model.booster_dim))
        if all(value is None for value in validation.metrics(any_scores).values()):
            raise DataError("the validation rows have one class, so there is no AUC to stop by")
    return targets


def _leak_watch(model: Model, training: Targets, published: PublishedColumns) -> HostLeakWatch:
    """Make the watch for a host's column that gives the labels away."""
    net = None
    if training.offsets is not None and not model.classes:
        net = net_of_offsets(model.params.objective, training.y, training.offsets)
    label_fit = LabelFit(training.y, are_classes=bool(model.classes), net=net)
    hosts = {host.name: model.column_numbers(host.name) for host in model.hosts}
    return HostLeakWatch(label_fit, hosts, published, model.booster_dim)


def _start_scores(
    job: TrainingJob, hosts: JoinedHosts, model: Model, table: MatchedTable
) -> Scorer:
    """Score a table with the rounds that the model already has, from the cache where possible."""
    scorer: Scorer = job.protocol.scorer(hosts, model, table)
    scorer.recall(job.cache, model, model.rounds)
    scorer.advance(model, model.rounds)
    return scorer


def _first_checkpoint(
    tracker: JobTracker,
    plan: Plan,
    hosts: JoinedHosts,
    model: Model,
    booster: Booster,
    metrics: RoundMetrics,
) -> Checkpoint:
    """Return the checkpoint of a job that has not trained a round yet."""
    flags: tuple[str, ...] = ()
    if plan.parent is not None:
        flags = ("warm_start",) if plan.keeps_trees else ("refit",)
    if plan.is_compared:
        flags += (COMPARED,)
    return Checkpoint(
        format=model.format,
        job_id=tracker.job_id,
        model=model,
        start_round=model.rounds,
        history=[metrics],
        data=plan.digest,
        fingerprints={name: list(consent.fingerprints) for name, consent in hosts.consents.items()},
        flags=flags,
        least_rounds=booster.least_rounds(model.rounds),
    )
