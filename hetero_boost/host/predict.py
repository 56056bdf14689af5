"""A host's side of a prediction job. `guest/predict.py` is the guest's side."""

import logging
import warnings
from functools import partial

import numpy as np
import pandas as pd

from hetero_boost.data.categories import warn_of_unseen_categories
from hetero_boost.data.table import Table, read_columns
from hetero_boost.drift.compare import MIN_PEOPLE, compare
from hetero_boost.host.accepted import AcceptedJob, MatchedSnapshot
from hetero_boost.host.billing import ScoringCharge
from hetero_boost.protocols.host_half import ScoredTable
from hetero_boost.share import HostShare
from hetero_boost.wire import variables
from hetero_boost.wire.messages_pb2 import Drift
from hetero_boost.wire.requests import PredictRequest

logger = logging.getLogger(__name__)


def serve_prediction(
    job: AcceptedJob, request: PredictRequest, stored: HostShare, matched: MatchedSnapshot
) -> None:
    """Read the matched rows as the share's columns, and serve the guest's walk of its trees."""
    share = stored.share
    # The guest may name a row many times. It is read once, or a guest could fill our memory.
    row_of_match, distinct_rows = pd.factorize(matched.rows)
    has_repeats = len(distinct_rows) < len(matched.rows)
    orders = job.resources.shares.date_orders(request.model_id)
    frame = matched.snapshot.frame_to_score(share.columns, orders)
    table = read_columns(frame.take(distinct_rows), share.columns, share.splits)
    warn_of_unseen_categories(table)
    drifted = _check_drift(job, stored, matched.dataset, table)
    job.status.drifted_columns = drifted
    if tells_drift(job, request):
        job.guest.channel.send(variables.DRIFT, Drift(columns=drifted))
    scored = ScoredTable(
        number=matched.number,
        table=table,
        row_of_match=row_of_match if has_repeats else None,
        host_rows=matched.rows,
        charge=ScoringCharge(job.account, matched.dataset, matched.digest, table.rows),
        admit=partial(job.admit_scorings, matched),
    )
    scorer = job.protocol.scorer(job.guest, request, scored)
    scorer.serve(share)
    scorer.open(share)


def tells_drift(job: AcceptedJob, request: PredictRequest) -> bool:
    """Say whether the guest is told how many of our columns have drifted."""
    return request.wants_drift and job.guest.policy.share_drift


def _check_drift(job: AcceptedJob, stored: HostShare, dataset: str, table: Table) -> int | None:
    """Warn the host's owner of each column that has drifted. Return how many, if we can tell."""
    subject = describe_version(stored, dataset)
    profile = job.resources.shares.profile(stored)
    if profile is None:
        logger.warning("%s has no profile, so the check for drift is not available", subject)
        return None
    if table.rows < MIN_PEOPLE:
        return None
    columns = compare(profile, table, np.arange(table.rows))
    drifted = [drift for drift in columns if drift.problem is not None]
    for drift in drifted:
        text = drift.describe(f"the {table.rows:,} matched people's rows")
        warnings.warn(f"drift in {subject}: {text}", stacklevel=2)
    return len(drifted)


def describe_version(stored: HostShare, dataset: str) -> str:
    """Name a version in the host's log, by the starts of its ids."""
    subject = f"version {stored.version_id[:8]} of model {stored.model_id[:8]}"
    return f"{subject} on dataset {dataset!r}" if dataset else subject
