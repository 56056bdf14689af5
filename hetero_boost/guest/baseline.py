"""The guest trains its own model: a version's counterpart on the guest's columns alone.

It shows what the hosts add, and it is kept with the version, to score people whom a host does not
know. It is trained in the clear, on all of the guest's rows, as it would be without a partner.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hetero_boost.arrays import Rows
from hetero_boost.callbacks import Callback
from hetero_boost.data.holdout import customers
from hetero_boost.data.labelled import LabelledTable
from hetero_boost.errors import DataError, InvalidArgument
from hetero_boost.evaluation.uplift import Difference, compare
from hetero_boost.guest.checkpoint import NoCheckpoints
from hetero_boost.guest.column_names import without_choices
from hetero_boost.guest.fit import FitResult, TrainingJob, fit
from hetero_boost.guest.hosts import Hosts
from hetero_boost.guest.plan import Plan
from hetero_boost.guest.session import Session
from hetero_boost.guest.status import JobTracker
from hetero_boost.model import Model
from hetero_boost.model.score_cache import MemoryScoreCache
from hetero_boost.params import SECURE_KEY_BITS
from hetero_boost.protocols import DEFAULT_PROTOCOL
from hetero_boost.protocols.guest_half import guest_half
from hetero_boost.records import random_id
from hetero_boost.wire.variables import MAIN, VALIDATION
from hetero_boost.workers.interface import Workers


@dataclass(frozen=True)
class Baseline:
    """What the guest's columns do alone.

    Attributes:
        model: The model to keep with the version, if there is one.
        gain: The summary's `gain`, if the job measures it.
    """

    model: Model | None = None
    gain: dict[str, Any] | None = None


def train_baseline(
    plan: Plan, joint: FitResult, start_threads: Callable[[], Workers], *, keep: bool
) -> Baseline:
    """Train the guest's own model for a joint version, to `keep` it or to measure the gain.

    A warm start adds rounds to its parent's own model. If the parent has none, neither has the new
    version: the job's rows may be only the last few, and would give a poor model.
    """
    starts_afresh = joint.last_checkpoint.start_round == 0
    parent = None if starts_afresh else joint.model.own
    scored = joint.assessed if plan.has_validation else None
    measures_gain = starts_afresh and scored is not None and bool(joint.hosts.channels)
    if plan.ids_in_both:  # a model that knows the rows would flatter whoever has more columns
        measures_gain = False
    # A user's function may be written for the matched rows, so it is not given others unasked.
    can_keep = plan.gradients is None and (starts_afresh or parent is not None)
    if not (measures_gain or (keep and can_keep)):
        return Baseline()

    plan = _up_to_a_callbacks_stop(plan, joint)
    try:
        alone = fit_alone(
            plan,
            None if scored is None else scored.rows,
            start_threads(),
            parent,
        )
    except (DataError, InvalidArgument):  # the joint model is committed, and must not be lost
        alone = None
    if alone is None or alone.model.classes != joint.model.classes:
        uses = ["to compare with"] if measures_gain else []
        uses += ["for `unmatched=own`"] if keep else []
        why = "" if alone is None else ", since the unmatched rows have a class of their own"
        warnings.warn(
            f"the guest's rows alone give no model {' or '.join(uses)}{why}", stacklevel=2
        )
        return Baseline()
    gain = _gain(plan, joint, alone, start_threads) if measures_gain else None
    return Baseline(alone.model if keep else None, gain)


def fit_alone(
    plan: Plan, validation_rows: Rows | None, workers: Workers, parent: Model | None = None
) -> FitResult:
    """Train with no hosts and the same settings, from no trees or from those of `parent`.

    Of a validation table, only the `validation_rows` are used, if they are given.
    """
    training, *validation = plan.tables
    if validation_rows is not None:
        [whole] = validation
        validation = [whole.only(np.isin(np.arange(whole.table.rows), validation_rows))]
    if parent is not None:
        training = _with_categories_of(parent, training)
    # With no hosts, this protocol is boosting in the clear. It makes no key, but checks its length.
    params = without_choices(plan.params, plan.host_choices)
    params = params.model_copy(update={"protocol": DEFAULT_PROTOCOL, "key_bits": SECURE_KEY_BITS})
    job = TrainingJob(
        plan=replace(
            plan,
            params=params,
            tables=[training, *validation],
            parent=parent,
            keeps_trees=parent is not None,
            host_choices=(),
        ),
        protocol=guest_half(DEFAULT_PROTOCOL),
        cache=MemoryScoreCache(),
        callback=Callback(),
        checkpoints=NoCheckpoints(),
    )
    with Session(JobTracker(random_id()), Hosts({}), workers) as session:
        return fit(session, job, resumed=None)


def _up_to_a_callbacks_stop(plan: Plan, joint: FitResult) -> Plan:
    """Return the plan with only as many rounds as a callback has let the joint job train."""
    last = joint.last_checkpoint
    if last.decision().reason != "callback":
        return plan
    return replace(plan, params=plan.params.model_copy(update={"rounds": last.trained_rounds}))


def _with_categories_of(parent: Model, labelled: LabelledTable) -> LabelledTable:
    """Return the table with the categories that `parent` has seen, in unmatched rows too."""
    columns = [
        column.model_copy(update={"categories": known.categories})
        for column, known in zip(labelled.table.columns, parent.share.columns, strict=True)
    ]
    return replace(labelled, table=replace(labelled.table, columns=columns))


def _gain(
    plan: Plan, joint: FitResult, alone: FitResult, start_threads: Callable[[], Workers]
) -> dict[str, Any] | None:
    """Compare the joint model with the guest's own, on the validation rows that have joint scores.

    The joint model has more columns, but only the matched rows. To tell the two effects apart, it
    is also compared with a model of the guest's columns on those same rows.
    """
    scored = joint.assessed
    assert scored is not None
    customer_of_row, _ = customers(plan.tables[VALIDATION].ids, plan.customer_part)

    def against(other: FitResult) -> Difference | None:
        scores = other.scorers[VALIDATION].raw_scores()
        return compare(scored.targets, customer_of_row[scored.rows], scored.scores, scores)

    overall = against(alone)
    if overall is None:
        return None
    gain = {"metric": overall.metric, "joint": overall.first, **_as_figures(overall)}
    gain |= {"rows": len(scored.rows), "draws": overall.draws}

    training, validation = plan.tables
    is_matched = np.isin(np.arange(training.table.rows), joint.matches[MAIN].rows)
    like_for_like: Difference | None = overall
    if not is_matched.all():
        on_matched = replace(plan, tables=[training.only(is_matched), validation])
        try:
            like_for_like = against(fit_alone(on_matched, scored.rows, start_threads()))
        except (DataError, InvalidArgument):
            like_for_like = None
    return gain | {"same_rows": None if like_for_like is None else _as_figures(like_for_like)}


def _as_figures(difference: Difference) -> dict[str, float]:
    return {
        "guest_alone": difference.second,
        "gain": difference.gain,
        "low": difference.low,
        "high": difference.high,
    }
