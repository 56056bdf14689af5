"""The guest writes the summary of a training job, after the hosts have committed its version.

A host may publish a column: tell the guest its name, or a text to show as a reason for a score.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np

from hetero_boost.arrays import Floats, Rows
from hetero_boost.data.holdout import customers
from hetero_boost.data.labelled import LabelledTable
from hetero_boost.data.labels import Labels
from hetero_boost.doubts.nothing_learned import AddedRounds, ClearFigures, warn_if_nothing_learned
from hetero_boost.evaluation.curves import assess
from hetero_boost.evaluation.round_metrics import RoundMetrics
from hetero_boost.guest.baseline import Baseline
from hetero_boost.guest.fit import FitResult
from hetero_boost.guest.hosts import Hosts
from hetero_boost.guest.plan import Plan
from hetero_boost.guest.status import JobTracker
from hetero_boost.metrics import Metrics
from hetero_boost.model import Model
from hetero_boost.model.split_counts import importance_by_splits
from hetero_boost.model.summary import (
    ColumnImportance,
    HostSummary,
    LabelProfile,
    TrainingSummary,
)
from hetero_boost.tree.flat import GUEST_PARTY
from hetero_boost.wire.column_names import PublishedColumn, PublishedColumns
from hetero_boost.wire.variables import MAIN

_TABLES = ("train", "validation")


def summarise(
    plan: Plan,
    result: FitResult,
    baseline: Baseline,
    tracker: JobTracker,
    offered_hosts: Hosts,
) -> TrainingSummary:
    """Describe a finished job. `offered_hosts` are all that it could have called."""
    model = result.model
    checkpoint = result.last_checkpoint
    decision = checkpoint.decision()
    before, *rounds = checkpoint.history
    training = plan.tables[MAIN]
    matched_rows = result.matches[MAIN].rows
    unmatched_rows = np.delete(np.arange(training.table.rows), matched_rows)
    assessment = _assessment(plan, result)
    warn_if_nothing_learned(_added_rounds(plan, result))

    status = tracker.status()
    return TrainingSummary(
        model_id=model.model_id,
        version=model.version,
        parent=model.version - 1 if model.parent_id else None,
        objective=str(model.params.objective),
        start_round=checkpoint.start_round,
        rounds=model.rounds,
        input_rows=training.table.rows,
        rows=len(matched_rows),
        loss=_losses(rounds),
        metrics={
            "train": _by_metric([metrics.train for metrics in rounds]),
            "validation": _by_metric([metrics.validation for metrics in rounds]),
        },
        start_metrics={"train": before.train, "validation": before.validation},
        best_round=decision.best,
        stop_reason=str(decision.reason),
        importance=importance(model, result.published),
        labels={
            "matched": _label_profile(model, training, matched_rows),
            "unmatched": _label_profile(model, training, unmatched_rows),
        },
        protocol=model.params.protocol,
        left_out=[name for name in offered_hosts if name not in result.hosts.channels],
        hosts={
            name: HostSummary(
                ids=overlap.host_ids, common=overlap.common_ids, **result.booster.host_facts(name)
            )
            for name, overlap in result.matches[MAIN].overlaps.items()
        },
        assessment=assessment,
        gain=baseline.gain,
        lineage=_lineage(plan, result, offered_hosts),
        has_own_model=baseline.model is not None,
        job_id=status.job_id,
        seconds=status.seconds,
        bytes=status.bytes,
        **result.booster.job_facts(),
        **_people(plan, result),
        **_out_of_time(plan, result),
    )


def _out_of_time(plan: Plan, result: FitResult) -> dict[str, Any]:
    """Say how `validate_from` has cut the table, if it has."""
    if plan.out_of_time is None:
        return {}
    ids = [table.ids for table in plan.tables]
    matched = [found.rows for found in result.matches]
    return {"out_of_time": plan.out_of_time.describe(ids, matched, plan.customer_part)}


def _people(plan: Plan, result: FitResult) -> dict[str, Any]:
    """Count the people behind the training rows, if a person may have several."""
    if not plan.params.match_by:
        return {}
    return {"input_people": len(plan.people[MAIN].keys), "people": result.matches[MAIN].people}


def importance(model: Model, published: PublishedColumns) -> list[ColumnImportance]:
    """Return the feature importance of each column that has a split, by falling total gain."""
    if model.is_sealed:
        return importance_by_splits(model)
    gains: dict[tuple[int, int], float] = defaultdict(float)  # by party and column
    splits: Counter[tuple[int, int]] = Counter()
    for tree in model.trees:
        for party, column, _, gain in tree.splits():
            gains[party, column] += gain
            splits[party, column] += 1
    return [
        ColumnImportance(
            gain=gains[party, column],
            splits=splits[party, column],
            **_column_names(model, published, party, column),
        )
        for party, column in sorted(gains, key=lambda key: -gains[key])
    ]


def _column_names(
    model: Model, published: PublishedColumns, party: int, column: int
) -> dict[str, str]:
    """Return the names of a column and of its owner, with whatever a host has published of it."""
    if party == GUEST_PARTY:
        return {"party": "guest", "column": model.share.columns[column].name}
    host = model.hosts[party - 1].name
    names = {"party": host, "column": f"{host}.{model.column_numbers(host).number_at(column)}"}
    texts = published.get(host, {}).get(column, PublishedColumn())
    if texts.name:
        names["name"] = texts.name
    if texts.reason:
        names["reason"] = texts.reason
    return names


def _added_rounds(plan: Plan, result: FitResult) -> AddedRounds:
    """Gather the rounds that the job has added and kept, with what they were trained on."""
    model = result.model
    checkpoint = result.last_checkpoint
    training = result.targets[MAIN]
    clear = None
    if not model.is_sealed:
        trees = model.trees_of(checkpoint.start_round, model.rounds)
        clear = ClearFigures(
            largest_cover=max((tree.cover[0] for tree in trees), default=0.0),
            loss_before=checkpoint.history[0].loss,
            loss_after=checkpoint.metrics_at(model.rounds).loss,
        )
    return AddedRounds(
        params=model.params,
        start_round=checkpoint.start_round,
        rounds=model.rounds - checkpoint.start_round,
        splits=model.splits_by_party(checkpoint.start_round).total(),
        clear=clear,
        y=training.y,
        weight=training.weight,
        own_table=plan.tables[MAIN].table,
        matched_rows=result.matches[MAIN].rows,
        has_hosts=bool(result.hosts.channels),
        custom_gradients=model.custom_gradients,
    )


def _assessment(plan: Plan, result: FitResult) -> dict[str, Any] | None:
    """Assess the kept model on the validation rows or, if there are none, on the training rows."""
    assessed = result.assessed
    if assessed is None:
        return None
    customer_column = None
    if plan.customer_part < len(plan.id_columns):  # an index need not have names
        customer_column = plan.id_columns[plan.customer_part]
    withheld = {"withheld_rows": assessed.withheld} if assessed.withheld else {}
    return (
        assess(assessed.targets, assessed.scores)
        | withheld
        | _customers_in_both(plan)
        | {
            "table": "validation" if plan.has_validation else "train",
            "input_rows": plan.tables[-1].table.rows,
            "customer": customer_column,
            "ids_in_both": plan.ids_in_both,
        }
    )


def _customers_in_both(plan: Plan) -> dict[str, int]:
    """Count a validation table's customers who are in training too, as for another month."""
    is_given = plan.has_validation and not plan.params.holdout and plan.out_of_time is None
    if not is_given or plan.tables[MAIN].ids.part_count < 2:
        return {}
    training, validation = (customers(table.ids, plan.customer_part)[1] for table in plan.tables)
    return {"customers_in_both": len(set(training).intersection(validation))}


def _losses(rounds: Sequence[RoundMetrics]) -> list[float]:
    """Return the training loss after each round, or nothing unless every round has one.

    The host of a sealed job may have changed its policy's `open_loss` between two attempts.
    """
    losses = [metrics.loss for metrics in rounds if metrics.loss is not None]
    return losses if len(losses) == len(rounds) else []


def _by_metric(rounds: Sequence[Metrics]) -> dict[str, list[float | None]]:
    """Turn the metrics of each round into a list of values for each metric."""
    names = dict.fromkeys(name for metrics in rounds for name in metrics)
    return {name: [metrics.get(name) for metrics in rounds] for name in names}


def _label_profile(model: Model, training: LabelledTable, rows: Rows) -> LabelProfile:
    """Describe some rows' labels, so that a user can see whether matching has biased them."""
    if len(rows) == 0:
        return LabelProfile(rows=0)
    labels = training.labels.take(rows)
    weight = training.weight[rows]
    is_weighted = (training.weight != 1).any() and weight.any()
    figures: dict[str, Any] = {}
    if model.classes:
        figures["shares"] = _class_shares(labels, np.ones(len(rows)))
        if is_weighted:
            figures["weighted_shares"] = _class_shares(labels, weight)
    else:
        amounts = np.array(labels.keys, float)[labels.codes]
        figures["mean"] = float(amounts.mean())
        if is_weighted:
            figures["weighted_mean"] = float(np.average(amounts, weights=weight))
    return LabelProfile(rows=len(rows), **figures)


def _class_shares(labels: Labels, weight: Floats) -> dict[str, float]:
    fractions = np.bincount(labels.codes, weight) / weight.sum()
    return {str(labels.distinct[code]): float(fractions[code]) for code in labels.present}


def _lineage(plan: Plan, result: FitResult, hosts: Hosts) -> dict[str, Any]:
    """Say what the version was made from. The command line adds its command and its files."""
    snapshots = {}
    for name, consent in result.hosts.consents.items():
        link = hosts[name]
        datasets = [link.dataset, link.validation_dataset or link.dataset]
        snapshots[name] = [
            {
                "table": table,
                "dataset": dataset if link.service else None,
                "fingerprint": fingerprint,
            }
            for table, dataset, fingerprint in zip(
                _TABLES, datasets, consent.fingerprints, strict=False
            )
        ]
    return {
        "trained_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "release": version("hetero-boost"),
        "version_id": result.model.version_id,
        "parent_id": result.model.parent_id,
        "command": None,
        "files": [],
        "rows_digest": plan.digest,
        "snapshots": snapshots,
    }
