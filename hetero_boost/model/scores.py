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
from hetero_boost.model.explain import Explainer
from hetero_boost.model.reasons import Explaining, Explanation, pick_reasons
from hetero_boost.objectives import make_objective
from hetero_boost.params import PredictSettings
from hetero_boost.points import read_scale
from hetero_boost.tree.flat import GUEST_PARTY
from hetero_boost.tree.forest import Forest, sum_trees
from hetero_boost.tree.predictor import AnsweredRouter, all_sides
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
    shap: Floats | None = None  # [matched row, column], if SHAP values are asked for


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
    points: dict[str, Floats]  # likewise; none unless the model has a scale


class ScorePipeline:
    """Completes the walked rows' scores with averages and explanations, for a model's first rounds.

    Attributes
    ----------
    forest : the trees of those rounds.
    guest_splits : the guest's own splits.
    explainer : gives the columns' contributions in that forest.
    """

    def __init__(self, model: Model, rounds: int) -> None:
        self.forest = Forest(model.trees_of(0, rounds))
        self.guest_splits = SplitTable(model.share.columns, model.share.splits)
        self._model = model
        self.explainer = Explainer(model, self.forest)

    def complete(
        self,
        walked: WalkedRows,
        row_count: int,
        read_cells: Callable[[Rows], Cells],
        *,
        offsets: Floats | None,
        average: bool,
        explaining: Explaining | None,
    ) -> Prediction:
        """Return the prediction for all `row_count` rows of a table, of which some were walked.

        With `average`, every other row gets the mean over the branches of the hosts' splits. For
        those, `read_cells` gives the guest's own cells as [column, row]. For `explaining`, the
        walk must have kept its leaves or SHAP values. `offsets` are those of all the rows, and the
        walked rows' scores have theirs already.
        """
        scores = _scores_of_all_rows(walked, row_count)
        contributions = None
        if explaining is not None:
            contributions = self._explain_walked(walked, row_count, explaining)
        if average and len(walked.rows) < row_count:
            starting_scores = self._model.starting_scores(row_count, offsets)
            unmatched = np.delete(np.arange(row_count), walked.rows)
            for batch in self.forest.batches(len(unmatched)):
                rows = unmatched[batch]
                guest_left = self.guest_splits.route_all(read_cells(rows))
                weights = self.forest.spread(guest_left)
                scores[rows] = sum_trees(starting_scores[rows], self.forest.averages(weights))
                if explaining is None or contributions is None:
                    continue
                classes = explaining.classes(scores[rows])
                if explaining.shap:
                    contributions[rows] = self._shap_of_averages(guest_left, classes)
                else:
                    contributions[rows] = self.explainer.explain_averages(weights, classes)
        if explaining is None or contributions is None:
            return Prediction(walked.rows, scores)

        baselines = self.explainer.baselines(shap=explaining.shap)[explaining.classes(scores)]
        if offsets is not None:  # as XGBoost puts `base_margin` into its bias
            baselines = baselines + offsets
        explanation = Explanation(
            columns=self.explainer.name_columns(walked.published),
            baseline=np.where(has_score(scores), baselines, np.nan),
            contributions=contributions,
        )
        return Prediction(walked.rows, scores, explanation=explanation)

    def _shap_of_averages(self, guest_left: Bits, classes: Rows) -> Floats:
        """Return the SHAP values of unmatched rows, from their sides [guest's split, row]."""
        routers = {GUEST_PARTY: AnsweredRouter(np.packbits(guest_left, axis=1))}
        sides = all_sides(self.forest, routers, slice(0, len(classes)))
        return self.explainer.shap_values(sides, classes, matched=False)

    def _explain_walked(self, walked: WalkedRows, row_count: int, explaining: Explaining) -> Floats:
        """Return [row, column]: the walked rows' contributions, and NaN in the other rows."""
        contributions = np.full((row_count, self.explainer.column_count), np.nan)
        if len(walked.rows) == 0:
            return contributions
        if explaining.shap:
            contributions[walked.rows] = walked.shap
            return contributions
        assert walked.leaves is not None
        classes = explaining.classes(walked.scores)
        for batch in self.forest.batches(len(walked.rows)):
            reached = walked.leaves[batch].T + self.forest.roots[:, None]
            rows = walked.rows[batch]
            contributions[rows] = self.explainer.explain_paths(reached, classes[batch])
        return contributions


def complete_scores(
    model: Model,
    table: Table,
    walked: WalkedRows,
    scoring: PredictSettings,
    explaining: Explaining | None,
) -> Prediction:
    """Return the prediction for every row of the guest's table, as a batch's settings ask."""
    average = scoring.unmatched == "average"
    if average or explaining:
        pipeline = ScorePipeline(model, walked.rounds)
        read_cells = partial(pipeline.guest_splits.read_cells, table)
        prediction = pipeline.complete(
            walked,
            table.rows,
            read_cells,
            offsets=table.offsets,
            average=average,
            explaining=explaining,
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
        return Outputs(scored, predicted[:, 0], {}, {})

    likeliest = np.where(scored, predicted.argmax(axis=1), _NO_CLASS)
    # A binary model has one raw score, and shows only the positive class's probability.
    shown = predicted[:, 1:] if model.booster_dim == 1 else predicted
    names = [f"probability{suffix}" for suffix in model.suffixes]
    points = {}
    if model.params.points:
        scale = read_scale(model.params.points)
        points["points"] = scale.at_even_odds + scale.per_log_odds * scores[:, 0]
    return Outputs(scored, likeliest, dict(zip(names, shown.T, strict=True)), points)


def as_frame(
    model: Model, prediction: Prediction, explaining: Explaining | None, *, raw: bool
) -> pd.DataFrame:
    """Return a batch's prediction as the table that users get, with its rows numbered from 0.

    The raw scores are shown with `raw`, and whenever they are explained.
    """
    outputs = predict_outputs(model, prediction.scores)
    all_rows = pd.RangeIndex(len(prediction.scores))
    is_matched = np.isin(all_rows, prediction.rows)
    columns: dict[str, Any] = {
        "prediction": _labels(model, outputs) if model.classes else outputs.predictions,
        **outputs.probabilities,
        **outputs.points,
        "matched": is_matched,
        "version": model.version,
    }
    if model.is_sealed:  # no other model's host can withhold a score
        columns["withheld"] = is_matched & ~outputs.scored
    if raw or prediction.explanation is not None:
        for suffix, raw_scores in zip(model.suffixes, prediction.scores.T, strict=True):
            columns[f"raw_score{suffix}"] = raw_scores
    if prediction.explanation is not None and explaining is not None:
        columns |= _explanation_columns(prediction.explanation, explaining)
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


def _explanation_columns(explanation: Explanation, explaining: Explaining) -> dict[str, Any]:
    """Return the columns `reason_N`, `baseline` and `contribution_NAME`, in that order."""
    texts = pd.array([column.reason for column in explanation.columns], "str")
    columns: dict[str, Any] = {}
    for rank, places in enumerate(pick_reasons(explanation, explaining).columns.T, 1):
        columns[f"reason_{rank}"] = texts.take(places, allow_fill=True)
    columns["baseline"] = explanation.baseline
    for column, values in zip(explanation.columns, explanation.contributions.T, strict=True):
        columns[f"contribution_{column.name}"] = values
    return columns
