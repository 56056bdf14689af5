"""The guest scores a table jointly, and then the rows that a host lacks by its own model."""

from dataclasses import replace

import numpy as np

from hetero_boost.guest.hosts import Hosts
from hetero_boost.guest.predict import PredictionJob, PredictionResult, predict
from hetero_boost.guest.session import Session
from hetero_boost.guest.status import JobTracker
from hetero_boost.model.own import own_model, with_own_scores
from hetero_boost.model.score_cache import MemoryScoreCache
from hetero_boost.workers.threads import ThreadWorkers


def predict_with_own(session: Session, job: PredictionJob) -> PredictionResult:
    """Make one attempt at a prediction job that has `unmatched="own"`."""
    own = own_model(job.model)  # if there is none, no host is called
    joint = predict(session, job)
    is_unmatched = np.ones(job.table.rows, bool)
    is_unmatched[joint.prediction.rows] = False
    rows = np.flatnonzero(is_unmatched)
    summary = joint.summary | {"own_model_rows": len(rows)}
    if len(rows) == 0:
        return replace(joint, summary=summary)

    # Early stopping may have left the own model fewer rounds than were asked for.
    rounds = job.settings.rounds
    own_rounds = rounds if rounds and rounds < own.rounds else None
    changes = {"unmatched": "empty", "leaves": False, "rounds": own_rounds}
    settings = job.settings.model_copy(update=changes)
    own_job = job.only(is_unmatched)
    table = replace(own_job.table, columns=own.share.columns)  # it has seen more categories
    own_job = replace(own_job, model=own, table=table, settings=settings, cache=MemoryScoreCache())
    with Session(JobTracker(session.tracker.job_id), Hosts({}), ThreadWorkers(1)) as alone:
        own_prediction = predict(alone, own_job).prediction
    prediction = with_own_scores(joint.prediction, rows, own_prediction)
    return replace(joint, prediction=prediction, summary=summary)
