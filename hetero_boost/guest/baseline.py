"""The guest measures what its hosts add, against a model trained on its own columns alone."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from hetero_boost.arrays import Rows
from hetero_boost.callbacks import Callback
from hetero_boost.data.holdout import customers
from hetero_boost.errors import DataError, InvalidArgument
from hetero_boost.evaluation.uplift import compare
from hetero_boost.guest.checkpoint import NoCheckpoints
from hetero_boost.guest.fit import FitResult, TrainingJob, fit
from hetero_boost.guest.hosts import Hosts
from hetero_boost.guest.plan import Plan
from hetero_boost.guest.session import Session
from hetero_boost.guest.status import JobTracker
from hetero_boost.model.score_cache import MemoryScoreCache
from hetero_boost.protocols import DEFAULT_PROTOCOL
from hetero_boost.protocols.guest_half import guest_half
from hetero_boost.records import random_id
from hetero_boost.wire.variables import VALIDATION
from hetero_boost.workers.threads import ThreadWorkers


def gain_over_guest_alone(plan: Plan, joint: FitResult) -> dict[str, Any] | None:
    """Compare the joint model with the guest's own, on the validation rows that have scores.

    Return the summary's `gain`, or None if the guest's rows alone give no comparable model.
    """
    scored = joint.assessed
    if scored is None:
        return None
    try:
        alone = _fit_alone(plan, scored.rows)
    except (DataError, InvalidArgument):  # the joint model is committed, and must not be lost
        alone = None
    if alone is None or alone.model.classes != joint.model.classes:
        warnings.warn("the guest's rows alone give no model to compare with", stacklevel=2)
        return None
    customer_of_row, _ = customers(plan.tables[VALIDATION].ids, plan.customer_part)
    return compare(
        scored.targets,
        customer_of_row[scored.rows],
        scored.scores,
        alone.scorers[VALIDATION].raw_scores(),
    )


def _fit_alone(plan: Plan, validation_rows: Rows) -> FitResult:
    """Train with no hosts and the same settings, and validate on these rows.

    Training uses all of the guest's rows, matched or not, as it would without a partner.
    """
    training, validation = plan.tables
    is_used = np.isin(np.arange(validation.table.rows), validation_rows)
    tables = [training, validation.only(is_used)]
    # With no hosts, this protocol is boosting in the clear.
    params = plan.params.model_copy(update={"protocol": DEFAULT_PROTOCOL})
    job = TrainingJob(
        plan=replace(plan, params=params, tables=tables, parent=None, keeps_trees=False),
        protocol=guest_half(DEFAULT_PROTOCOL),
        cache=MemoryScoreCache(),
        callback=Callback(),
        checkpoints=NoCheckpoints(),
    )
    with Session(JobTracker(random_id()), Hosts({}), ThreadWorkers(1)) as session:
        return fit(session, job, resumed=None)
