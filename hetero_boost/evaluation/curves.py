"""The curves and tables by which a model is judged. The guest makes them from its labels.

They are stored with the model and shown in its report, so none of them holds a single row.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetero_boost.arrays import Floats
from hetero_boost.evaluation.targets import Targets
from hetero_boost.metrics import RocCurve, measure, roc_curve
from hetero_boost.objectives import Binary, Softmax

_ROC_POINTS = 100
_ROC_DECIMALS = 5
_CALIBRATION_BANDS = 10
_RESIDUAL_BARS = 31  # an odd number, so that one bar is centred on zero
_LARGEST_RESIDUAL = 1e30  # well within float32
_MIN_REACH = 1e-30  # so that the bars have a width even when the fit is perfect


def assess(targets: Targets, scores: Floats) -> dict[str, Any]:
    """Return the metrics and charts for raw scores, [row, tree of the round], ready for JSON.

    Every result has `rows`, `metrics` and `weights`. Two classes add `bands`, `deciles` and, if
    both occur, `roc`. Several classes add `confusion`. Amounts add `bands`, `deciles` and
    `residuals`. All is weighted, but for the counts of rows, `confusion` and the residuals'
    `counts`. If there are weights, those two have a weighted counterpart.
    """
    objective = targets.objective
    y = targets.y
    weight = targets.weight
    predicted = objective.predict(scores)
    assessment: dict[str, Any] = {
        "rows": len(y),
        "metrics": measure(objective.metrics, objective, y, weight, scores),
        "weights": {"rows": targets.has_row_weights, "classes": targets.has_class_weights},
    }
    is_weighted = targets.has_row_weights or targets.has_class_weights
    if isinstance(objective, Softmax):
        assessment["confusion"] = _confusion_matrix(y, predicted)
        if is_weighted:
            assessment["weighted_confusion"] = _confusion_matrix(y, predicted, weight)
    elif isinstance(objective, Binary):
        assessment["bands"] = _calibration_bands(y, weight, predicted[:, 1])
        curve = roc_curve(y, weight, scores[:, 0])
        if curve is not None:
            assessment["roc"] = _thinned(curve)
    else:
        assessment["bands"] = _calibration_bands(y, weight, predicted[:, 0])
        assessment["residuals"] = _residual_histogram(
            y - predicted[:, 0], weight if is_weighted else None
        )
    if "bands" in assessment:
        assessment["deciles"] = decile_table(assessment["bands"])
    return assessment


def _confusion_matrix(
    y: Floats, probabilities: Floats, weight: Floats | None = None
) -> list[list[float]]:
    """Count the rows, or add up their weights, as [true class, predicted class]."""
    _, classes = probabilities.shape
    cell_of_row = y.astype(np.intp) * classes + probabilities.argmax(axis=1)
    counts: NDArray[Any] = np.bincount(cell_of_row, weight, minlength=classes**2)
    matrix: list[list[float]] = counts.reshape(classes, classes).tolist()
    return matrix


def _thinned(curve: RocCurve) -> dict[str, list[float]]:
    """Return about a hundred points of a ROC curve, with its ends and its widest gap among them."""
    false_rate = curve.false_positive_rate
    true_rate = curve.true_positive_rate
    last = len(true_rate) - 1

    # The sum of the rates rises from 0 to 2 along the curve, so it can space points evenly.
    even_steps = np.linspace(0, 2, _ROC_POINTS)
    evenly_spaced = np.searchsorted(false_rate + true_rate, even_steps).clip(max=last)
    kept = np.union1d(evenly_spaced, [curve.gaps().argmax(), last])
    return {
        "false": false_rate[kept].round(_ROC_DECIMALS).tolist(),
        "true": true_rate[kept].round(_ROC_DECIMALS).tolist(),
    }


def _residual_histogram(residuals: Floats, weight: Floats | None) -> dict[str, list[float]]:
    """Count the residuals in bars of equal width, which reach as far on both sides of zero."""
    reach = float(np.abs(residuals).max().clip(_MIN_REACH, _LARGEST_RESIDUAL))
    reach *= 1.001  # so that rounding leaves no residual outside
    edges = np.linspace(-reach, reach, _RESIDUAL_BARS + 1)
    clipped = residuals.astype(np.float32).clip(-_LARGEST_RESIDUAL, _LARGEST_RESIDUAL)
    counts, _ = np.histogram(clipped, edges)
    histogram = {"counts": counts.tolist(), "edges": edges.tolist()}
    if weight is not None:
        histogram["weights"] = np.histogram(clipped, edges, weights=weight)[0].tolist()
    return histogram


def _calibration_bands(y: Floats, weight: Floats, predicted: Floats) -> dict[str, list[float]]:
    """Return the mean prediction and the mean label in each tenth of the rows, by weight.

    The highest predictions come first. Equal predictions stay in one band, so bands can be
    uneven or fewer than ten, and `share` gives each one's fraction of the weight.
    """
    _, rank_of_row = np.unique(-predicted, return_inverse=True)
    weight_of_rank = np.bincount(rank_of_row, weights=weight)
    fraction_before = (np.cumsum(weight_of_rank) - weight_of_rank) / weight_of_rank.sum()
    # The small addition keeps a rank that starts exactly on an edge from rounding to below it.
    position = fraction_before * _CALIBRATION_BANDS + 1e-9
    band_of_rank = np.minimum(position, _CALIBRATION_BANDS - 1).astype(np.intp)
    band_of_row = band_of_rank[rank_of_row]

    band_weight = np.bincount(band_of_row, weights=weight)
    predicted_sum = np.bincount(band_of_row, weights=weight * predicted)
    observed_sum = np.bincount(band_of_row, weights=weight * y)
    used = band_weight > 0
    return {
        "rows": np.bincount(band_of_row)[used].tolist(),
        "share": (band_weight[used] / band_weight.sum()).tolist(),
        "predicted": (predicted_sum[used] / band_weight[used]).tolist(),
        "observed": (observed_sum[used] / band_weight[used]).tolist(),
    }


def decile_table(bands: Mapping[str, list[float]]) -> list[dict[str, float | None]]:
    """Return a row for each band of scores, with the highest first.

    `observed` is the band's event rate, or its mean amount, and `lift` is that over all rows'.
    `captured` is the share of all events, or of the total amount, in this band and those above it.
    Those two have no value if there is no event, or if a band's mean is negative. The bands of
    the first release have no `rows`.
    """
    share = np.array(bands["share"])
    observed = np.array(bands["observed"])
    overall = float(share @ observed)
    has_total = overall > 0 and (observed >= 0).all()
    running_total = np.cumsum(share * observed)
    return [
        {
            "decile": band + 1,
            "rows": bands["rows"][band] if "rows" in bands else None,
            "share": float(share[band]),
            "predicted": bands["predicted"][band],
            "observed": float(observed[band]),
            "captured": float(running_total[band] / overall) if has_total else None,
            "lift": float(observed[band] / overall) if has_total else None,
        }
        for band in range(len(share))
    ]
