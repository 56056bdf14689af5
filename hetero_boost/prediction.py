"""The guest's side of a prediction job, and the scores as users get them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetero_boost import protocol
from hetero_boost.cache import Cache
from hetero_boost.errors import InvalidArgument
from hetero_boost.explain import Explainer, top_reasons
from hetero_boost.ids import Ids
from hetero_boost.job import Job
from hetero_boost.matching import Rows
from hetero_boost.messages_pb2 import Open
from hetero_boost.model import Model
from hetero_boost.objectives import Floats, make_objective
from hetero_boost.params import Scoring
from hetero_boost.plan import require_hosts
from hetero_boost.published import Wording, receive_published
from hetero_boost.scorer import Scorer
from hetero_boost.table import Table, warn_of_unseen_categories
from hetero_boost.tree.forest import Forest, add_up
from hetero_boost.tree.sides import Sides


@dataclass(frozen=True)
class Prediction:
    rows: Rows  # the matched ones
    scores: Floats  # of every row; NaN where there is none
    leaves: NDArray[np.int16] | None  # of the matched rows
    explanation: dict[str, Any]  # columns, for every row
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
            h.name: Open(
                task="predict",
                model_id=model.model_id,
                share_id=h.version_id,
                hide_partitions=model.params.hide_partitions,
            )
            for h in owners
        },
        model.id_columns,
    )
    published = job.each(receive_published)
    rows = job.match(protocol.MAIN, ids, scoring.min_matched, allow_none=average)
    scorer, leaves = Scorer(job, protocol.MAIN, model, ids, table, rows), None
    warn_of_unseen_categories(table if average else scorer.table)
    if scoring.leaves or scoring.explain:
        leaves = np.empty((len(rows), rounds * model.booster_dim), np.int16)
    else:
        scorer.recall(cache, model, rounds)
    start_round = scorer.rounds
    with job.phase("route"):
        scorer.advance(model, rounds, leaves)
    scorer.remember(cache, model)

    scores = np.full((table.rows, model.booster_dim), np.nan)
    scores[rows] = scorer.scores
    explanation = {}
    if average or scoring.explain:
        forest = Forest(model.trees_of(0, rounds))
        others = np.delete(np.arange(table.rows), rows) if average else rows[:0]
        for part, weights in _spread(model, forest, table, others):
            scores[part] = add_up(model.start_scores, forest.averages(weights))
    if scoring.explain and leaves is not None:
        explainer, classes = Explainer(model, forest), scores.argmax(axis=1)
        wordings = explainer.wordings(published)
        parts = np.full((table.rows, len(wordings)), np.nan)
        for batch in forest.batches(len(rows)):
            reached = leaves[batch].T + forest.roots[:, None]
            parts[rows[batch]] = explainer.along(reached, classes[rows[batch]])
        for part, weights in _spread(model, forest, table, others):
            parts[part] = explainer.across(weights, classes[part])
        baseline = np.where(np.isnan(scores[:, 0]), np.nan, explainer.baselines[classes])
        explanation = _explanation(wordings, baseline, parts)
    summary = {
        "model_id": model.model_id,
        "version": model.version,
        "start_round": start_round,
        "rounds": rounds,
        "input_rows": table.rows,
        "rows": len(rows),
    }
    kept = leaves if scoring.leaves else None
    return Prediction(rows, scores, kept, explanation, summary | job.costs())


def _spread(
    model: Model, forest: Forest, table: Table, rows: Rows
) -> Iterator[tuple[Rows, Floats]]:
    sides = Sides(model.share)
    for batch in forest.batches(len(rows)):
        yield rows[batch], forest.spread(sides.left(sides.cells(table, rows[batch])))


def _explanation(wordings: list[Wording], baseline: Floats, parts: Floats) -> dict[str, Any]:
    texts = pd.array([wording.reason for wording in wordings], "str")
    columns: dict[str, Any] = {
        f"reason_{rank}": texts.take(places, allow_fill=True)
        for rank, places in enumerate(top_reasons(parts).T, 1)
    }
    columns["baseline"] = baseline
    return columns | {f"contribution_{w.name}": p for w, p in zip(wordings, parts.T, strict=True)}


def as_frame(model: Model, prediction: Prediction, *, raw: bool) -> pd.DataFrame:
    scores, everyone = prediction.scores, pd.RangeIndex(len(prediction.scores))
    with np.errstate(invalid="ignore"):
        predicted = make_objective(model.params, len(model.classes)).predict(scores)
    suffixes = model.suffixes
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
    if raw or prediction.explanation:
        columns |= {f"raw_score{s}": r for s, r in zip(suffixes, scores.T, strict=True)}
    frame = pd.DataFrame(columns | prediction.explanation)
    if prediction.leaves is not None:
        leaves = pd.DataFrame(prediction.leaves, prediction.rows, dtype="Int16")
        frame = pd.concat([frame, leaves.add_prefix("leaf_").reindex(everyone)], axis=1)
    frame.attrs.update(prediction.summary.items())
    return frame
