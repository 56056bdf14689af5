"""A host's side of a prediction job. `guest/predict.py` is the guest's side."""

from functools import partial

import pandas as pd

from hetero_boost.data.categories import warn_of_unseen_categories
from hetero_boost.data.table import read_columns
from hetero_boost.host.accepted import AcceptedJob, MatchedSnapshot
from hetero_boost.host.billing import ScoringCharge
from hetero_boost.protocols.host_half import ScoredTable
from hetero_boost.share import Share
from hetero_boost.wire.requests import PredictRequest


def serve_prediction(
    job: AcceptedJob, request: PredictRequest, share: Share, matched: MatchedSnapshot
) -> None:
    """Read the matched rows as the share's columns, and serve the guest's walk of its trees."""
    # The guest may name a row many times. It is read once, or a guest could fill our memory.
    row_of_match, distinct_rows = pd.factorize(matched.rows)
    has_repeats = len(distinct_rows) < len(matched.rows)
    orders = job.resources.shares.date_orders(request.model_id)
    frame = matched.snapshot.frame_to_score(share.columns, orders)
    table = read_columns(frame.take(distinct_rows), share.columns, share.splits)
    warn_of_unseen_categories(table)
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
