"""The guest's side of a prediction job, and the scores as users get them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetero_boost import protocol
from hetero_boost.cache import Cache
from hetero_boost.errors import InvalidArgument
from hetero_boost.ids import Ids
from hetero_boost.job import Job
from hetero_boost.matching import Rows
from hetero_boost.messages_pb2 import Open
from hetero_boost.model import Model
from hetero_boost.objectives import Floats, make_objective
from hetero_boost.params import Scoring
from hetero_boost.plan import require_hosts
from hetero_boost.scorer import Scorer
from hetero_boost.table import Table
from hetero_boost.tree.local import LocalRouter
from hetero_boost.tree.predictor import add_averages


@dataclass(frozen=True)
class Prediction:
    rows: Rows  # the matched ones
    scores: Floats  # of every row; NaN where there is none
    leaves: NDArray[np.int16] | None  # of the matched rows
    summary: dict[str, Any]


def predict(
    job: Job, model: Model, ids: Ids, table: Table, scoring: Scoring, cache: Cache
) -> Prediction:
    rounds, average = scoring.rounds or model.rounds, scoring.unmatched == "average"
    if rounds > model.rounds:
        raise InvalidArgument(f"rounds: version {model.version} has only {model.rounds}")
    owners = model.owners(rounds)
    require_hosts([host.name for host in owners], job.links)
    job.open(
        {
            h.name: Open(task="predict", model_id=model.model_id, share_id=h.version_id)
            for h in owners
        },
        model.id_columns,
    )
    rows = job.match(protocol.MAIN, ids, scoring.min_matched, allow_none=average)
    scorer, leaves = Scorer(job, protocol.MAIN, model, ids, table, rows), None
    if scoring.leaves:
        leaves = np.empty((len(rows), rounds * model.booster_dim), np.int16)
    else:
        scorer.recall(cache, model, rounds)
    start_round = scorer.rounds
    with job.phase("route"):
        scorer.advance(model, rounds, leaves)
    scorer.remember(cache, model)

    scores = np.full((table.rows, model.booster_dim), np.nan)
    scores[rows] = scorer.scores
    if average:
        others = np.delete(np.arange(table.rows), rows)
        averages = np.tile(model.start_scores, (len(others), 1))
        own = LocalRouter(table.take(others), model.share.splits)
        add_averages(model.trees_of(0, rounds), own, averages)
        scores[others] = averages
    summary = {
        "model_id": model.model_id,
        "version": model.version,
        "start_round": start_round,
        "rounds": rounds,
        "input_rows": table.rows,
        "rows": len(rows),
    }
    return Prediction(rows, scores, leaves, summary | job.costs())


def as_frame(model: Model, prediction: Prediction, *, raw: bool) -> pd.DataFrame:
    scores, everyone = prediction.scores, pd.RangeIndex(len(prediction.scores))
    with np.errstate(invalid="ignore"):
        predicted = make_objective(model.params, len(model.classes)).predict(scores)
    suffixes = [f"_{label}" for label in model.classes] if model.booster_dim > 1 else [""]
    columns: dict[str, Any] = {"prediction": predicted[:, 0]}
    if model.classes:
        best = np.where(np.isnan(scores[:, 0]), -1, predicted.argmax(axis=1))
        labels = pd.Series(model.classes)
        if best.min() < 0 and labels.dtype.kind in "ib":  # they need a type that can be empty
            labels = labels.convert_dtypes()
        columns["prediction"] = labels.array.take(best, allow_fill=best.min() < 0)
        probabilities = predicted[:, -len(suffixes) :].T
        columns |= {f"probability{s}": p for s, p in zip(suffixes, probabilities, strict=True)}
    columns |= {"matched": np.isin(everyone, prediction.rows), "version": model.version}
    if raw:
        columns |= {f"raw_score{s}": r for s, r in zip(suffixes, scores.T, strict=True)}
    frame = pd.DataFrame(columns)
    if prediction.leaves is not None:
        leaves = pd.DataFrame(prediction.leaves, prediction.rows, dtype="Int16")
        frame = pd.concat([frame, leaves.add_prefix("leaf_").reindex(everyone)], axis=1)
    frame.attrs.update(prediction.summary.items())
    return frame
