"""The score pipeline: from the rows that were walked to what users get, in batch and online alike.

This runs at the guest, after the hosts have answered. It gives averages to rows that no host could
route, explains scores, and turns raw scores into probabilities and predictions.

A host may publish a column: tell the guest its name, or a text to show as a reason for a score.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetero_boost.arrays import Bits, Floats, Rows
from hetero_boost.data.table import Table
from hetero_boost.model import Model
from hetero_boost.model.explain import Explainer, Explanation, top_reasons
from hetero_boost.objectives import make_objective
from hetero_boost.params import PredictSettings
from hetero_boost.tree.forest import Forest, sum_trees
from hetero_boost.tree.split_table import Cells, SplitTable
from hetero_boost.wire.column_names import PublishedColumns

_NO_CLASS = -1  # which pandas' `take` fills with a missing value


@dataclass(frozen=True)
class WalkedRows:
    """What a joint walk of a model's first rounds found out about the matched rows."""

    rounds: int
    rows: Rows  # the matched rows of the guest's table
    scores: Floats  # [matched row, class]: raw scores
    leaves: NDArray[np.int16] | None  # [matched row, tree], for `leaves` or `explain`
    published: PublishedColumns


@dataclass(frozen=True)
class Prediction:
    """The raw scores of all the rows of the guest's table, with whatever else was asked for."""

    rows: Rows  # the matched ones
    scores: Floats  # [row, class]; NaN where a row has none
    leaves: NDArray[np.int16] | None = None  # [matched row, tree]
    explanation: Explanation | None = None


@dataclass(frozen=True)
class Outputs:
    """What raw scores mean in the label's terms. A row with no score has NaN, and class -1."""

    scored: Bits  # [row]
    predictions: Floats | Rows  # [row]: an amount, or a place among the model's classes
    probabilities: dict[str, Floats]  # [row], by the name of the column; none for amounts


class ScorePipeline:
    """Completes the walked rows' scores with averages and explanations, for a model's first rounds.

    Attributes
    ----------
    forest : the trees of those rounds.
    guest_splits : the guest's own splits.
    """

    def __init__(self, model: Model, rounds: int) -> None:
        self.forest = Forest(model.trees_of(0, rounds))
        self.guest_splits = SplitTable(model.share.columns, model.share.splits)
        self._model = model
        self._explainer = Explainer(model, self.forest)

    def complete(
        self,
        walked: WalkedRows,
        row_count: int,
        read_cells: Callable[[Rows], Cells],
        *,
        offsets: Floats | None,
        average: bool,
        explain: bool,
    ) -> Prediction:
        """Return the prediction for all `row_count` rows of a table, of which some were walked.

        With `average`, every other row gets the mean over the branches of the hosts' splits. For
        those, `read_cells` gives the guest's own cells as [column, row]. To `explain`, the walk
        must have kept its leaves. `offsets` are those of all the rows, and the walked rows' scores
        have theirs already.
        """
        scores = _scores_of_all_rows(walked, row_count)
        contributions = self._explain_walked(walked, row_count) if explain else None
        if average and len(walked.rows) < row_count:
            starting_scores = self._model.starting_scores(row_count, offsets)
            unmatched = np.delete(np.arange(row_count), walked.rows)
            for batch in self.forest.batches(len(unmatched)):
                rows = unmatched[batch]
                guest_left = self.guest_splits.route_all(read_cells(rows))
                weights = self.forest.spread(guest_left)
                scores[rows] = sum_trees(starting_scores[rows], self.forest.averages(weights))
                if contributions is not None:
                    classes = scores[rows].argmax(axis=1)
                    contributions[rows] = self._explainer.explain_averages(weights, classes)
        if contributions is None:
            return Prediction(walked.rows, scores)

        baselines = self._explainer.baselines[scores.argmax(axis=1)]
        if offsets is not None:  # as XGBoost puts `base_margin` into its bias
            baselines = baselines + offsets
        explanation = Explanation(
            columns=self._explainer.name_columns(walked.published),
            baseline=np.where(has_score(scores), baselines, np.nan),
            contributions=contributions,
            reasons=top_reasons(contributions),
        )
        return Prediction(walked.rows, scores, explanation=explanation)

    def _explain_walked(self, walked: WalkedRows, row_count: int) -> Floats:
        """Return [row, column]: the walked rows' contributions, and NaN in the other rows.

        With several classes, they explain the raw score of the class that is predicted.
        """
        assert walked.leaves is not None
        contributions = np.full((row_count, self._explainer.column_count), np.nan)
        classes = walked.scores.argmax(axis=1)
        for batch in self.forest.batches(len(walked.rows)):
            reached = walked.leaves[batch].T + self.forest.roots[:, None]
            rows = walked.rows[batch]
            contributions[rows] = self._explainer.explain_paths(reached, classes[batch])
        return contributions


def complete_scores(
    model: Model, table: Table, walked: WalkedRows, scoring: PredictSettings
) -> Prediction:
    """Return the prediction for every row of the guest's table, as a batch's settings ask."""
    average = scoring.unmatched == "average"
    if average or scoring.explain:
        pipeline = ScorePipeline(model, walked.rounds)
        read_cells = partial(pipeline.guest_splits.read_cells, table)
        prediction = pipeline.complete(
            walked,
            table.rows,
            read_cells,
            offsets=table.offsets,
            average=average,
            explain=scoring.explain,
        )
    else:  # nothing needs the trees again, so spare the work of laying them out
        prediction = Prediction(walked.rows, _scores_of_all_rows(walked, table.rows))
    return replace(prediction, leaves=walked.leaves) if scoring.leaves else prediction


def _scores_of_all_rows(walked: WalkedRows, row_count: int) -> Floats:
    """Return [row, class]: the walked rows' raw scores in their places, and NaN elsewhere."""
    scores = np.full((row_count, walked.scores.shape[1]), np.nan)
    scores[walked.rows] = walked.scores
    return scores


def has_score(scores: Floats) -> Bits:
    """Return [row]: whether a row of raw scores [row, class] is filled in."""
    return ~np.isnan(scores[:, 0])


def predict_outputs(model: Model, scores: Floats) -> Outputs:
    """Turn raw scores [row, class] into predictions and probabilities, by the model's objective."""
    objective = make_objective(model.params, len(model.classes))
    with np.errstate(invalid="ignore"):  # rows with no score
        predicted = objective.predict(scores)
    scored = has_score(scores)
    if not model.classes:
        return Outputs(scored, predicted[:, 0], {})

    likeliest = np.where(scored, predicted.argmax(axis=1), _NO_CLASS)
    # A binary model has one raw score, and shows only the positive class's probability.
    shown = predicted[:, 1:] if model.booster_dim == 1 else predicted
    names = [f"probability{suffix}" for suffix in model.suffixes]
    return Outputs(scored, likeliest, dict(zip(names, shown.T, strict=True)))


def as_frame(model: Model, prediction: Prediction, *, raw: bool) -> pd.DataFrame:
    """Return a batch's prediction as the table that users get, with its rows numbered from 0.

    The raw scores are shown with `raw`, and whenever they are explained.
    """
    outputs = predict_outputs(model, prediction.scores)
    all_rows = pd.RangeIndex(len(prediction.scores))
    is_matched = np.isin(all_rows, prediction.rows)
    columns: dict[str, Any] = {
        "prediction": _labels(model, outputs) if model.classes else outputs.predictions,
        **outputs.probabilities,
        "matched": is_matched,
        "version": model.version,
    }
    if model.is_sealed:  # no other model's host can withhold a score
        columns["withheld"] = is_matched & ~outputs.scored
    if raw or prediction.explanation is not None:
        for suffix, raw_scores in zip(model.suffixes, prediction.scores.T, strict=True):
            columns[f"raw_score{suffix}"] = raw_scores
    if prediction.explanation is not None:
        columns |= _explanation_columns(prediction.explanation)
    frame = pd.DataFrame(columns)
    if prediction.leaves is None:
        return frame
    leaves = pd.DataFrame(prediction.leaves, prediction.rows, dtype="Int16")
    return pd.concat([frame, leaves.add_prefix("leaf_").reindex(all_rows)], axis=1)


def _labels(model: Model, outputs: Outputs) -> Any:
    """Return each row's predicted label as a pandas array, missing where the row has no score."""
    labels = pd.Series(model.classes)
    has_gaps = not outputs.scored.all()
    if has_gaps and labels.dtype.kind in "ib":  # integers and booleans need a nullable type
        labels = labels.convert_dtypes()
    return labels.array.take(outputs.predictions.astype(np.intp), allow_fill=has_gaps)


def _explanation_columns(explanation: Explanation) -> dict[str, Any]:
    """Return the columns `reason_N`, `baseline` and `contribution_NAME`, in that order."""
    texts = pd.array([column.reason for column in explanation.columns], "str")
    columns: dict[str, Any] = {}
    for rank, places in enumerate(explanation.reasons.T, 1):
        columns[f"reason_{rank}"] = texts.take(places, allow_fill=True)
    columns["baseline"] = explanation.baseline
    for column, values in zip(explanation.columns, explanation.contributions.T, strict=True):
        columns[f"contribution_{column.name}"] = values
    return columns
