"""Weighted metrics of a model's scores, and the drift of those scores. They run at the guest.

`y` and `weight` are [row], and raw scores are [row, tree of the round], as in `objectives`.
Models are pickled with this module's name, so `Bands` and its fields are fixed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hetero_boost.arrays import Floats, Rows
from hetero_boost.objectives import Binary, Objective
from hetero_boost.params import MetricName
from hetero_boost.records import Record
from hetero_boost.tree import kernel

Metrics = dict[str, float | None]
HIGHER_IS_BETTER = ("auc", "ks", "accuracy")
_CLOSE_TO_EVEN_ODDS = 1e-9  # as log odds; far above what rounding can hide
_EMPTY_BAND = 1e-4  # the usual stand-in for a fraction of zero, which has no logarithm


@dataclass(frozen=True)
class RocCurve:
    """The false and true positive rates at each distinct score, from (0, 0) up to (1, 1)."""

    false_positive_rate: Floats
    true_positive_rate: Floats

    def auc(self) -> float:
        """Return the area under the curve, by the trapezoid rule, which counts a tie as half."""
        return float(np.trapezoid(self.true_positive_rate, self.false_positive_rate))

    def gaps(self) -> Floats:
        """Return how far apart the two rates are at each point."""
        return np.abs(self.true_positive_rate - self.false_positive_rate)

    def ks(self) -> float:
        """Return the Kolmogorov-Smirnov statistic, which is the widest gap between the rates."""
        return float(self.gaps().max())


class Ranking:
    """Rows of two classes, sorted once by score, so that they can be weighted in many ways."""

    def __init__(self, y: Floats, scores: Floats) -> None:
        """`y` is 0 or 1, and `scores` is [row], higher for class 1."""
        self._y = y
        _, self._rank_of_row = np.unique(scores, return_inverse=True)  # 0 is the lowest score

    def roc_curve(self, weight: Floats) -> RocCurve | None:
        """Return the ROC curve under these weights, or None if one class has no weight."""
        negatives, positives = self._weights_by_rank(weight)
        false_positives = np.cumsum(np.append(0, negatives[::-1]))
        true_positives = np.cumsum(np.append(0, positives[::-1]))
        return _as_rates(false_positives, true_positives)

    def auc(self, weight: Floats) -> float:
        """Return the area under the ROC curve without making the curve, as a bootstrap needs.

        That area is the Mann-Whitney statistic: the chance that a positive row scores above a
        negative one, with a tie counted as half. It is NaN if one class has no weight.
        """
        negatives, positives = self._weights_by_rank(weight)
        negatives_below = np.cumsum(negatives) - negatives / 2
        all_pairs = positives.sum() * negatives.sum()
        if all_pairs == 0:
            return np.nan
        return float((positives * negatives_below).sum() / all_pairs)

    def ks(self, weight: Floats) -> float:
        """Return the Kolmogorov-Smirnov statistic, or NaN if one class has no weight."""
        curve = self.roc_curve(weight)
        return np.nan if curve is None else curve.ks()

    def _weights_by_rank(self, weight: Floats) -> tuple[Floats, Floats]:
        """Return the weight of the negative rows at each distinct score, and of the positive."""
        negatives = np.bincount(self._rank_of_row, weights=weight * (1 - self._y))
        positives = np.bincount(self._rank_of_row, weights=weight * self._y)
        return negatives.astype(np.float64), positives.astype(np.float64)


def roc_curve(y: Floats, weight: Floats, scores: Floats) -> RocCurve | None:
    """Return the ROC curve of `scores` [row], or None if one class has no weight."""
    if not kernel.is_used() or (weight != 1).any() or np.isnan(scores).any():
        return Ranking(y, scores).roc_curve(weight)
    # Counts are exact in any order. So only the scores need sorting, which is quicker than rows.
    positives = np.sort(scores.compress(y == 1))
    counts = np.empty((2, len(scores) + 1))
    points = kernel.native.count_from_top(np.sort(scores), positives, counts)
    return _as_rates(*counts[:, :points])


def _as_rates(false_positives: Floats, true_positives: Floats) -> RocCurve | None:
    """Turn the running weights of the two classes into a curve, unless one of them stays zero."""
    if false_positives[-1] == 0 or true_positives[-1] == 0:
        return None
    return RocCurve(false_positives / false_positives[-1], true_positives / true_positives[-1])


def measure(
    names: Sequence[MetricName],
    objective: Objective,
    y: Floats,
    weight: Floats,
    scores: Floats,
    mean_loss: float | None = None,
) -> Metrics:
    """Compute the named metrics of raw scores. One with no value, as AUC on one class, is None.

    A caller that has the weighted `mean_loss` already can give it, to save the time.
    """
    roc = None
    if "auc" in names or "ks" in names:
        roc = roc_curve(y, weight, scores[:, 0])

    values: Metrics = {}
    for name in names:
        if name == "auc":
            value = np.nan if roc is None else roc.auc()
        elif name == "ks":
            value = np.nan if roc is None else roc.ks()
        elif name == "accuracy":
            value = np.average(_likeliest_class(objective, scores) == y, weights=weight)
        elif name == "rmse":
            errors = objective.predict(scores)[:, 0] - y
            value = np.sqrt(np.average(errors**2, weights=weight))
        elif name == "mae":
            errors = objective.predict(scores)[:, 0] - y
            value = np.average(np.abs(errors), weights=weight)
        elif mean_loss is not None:  # logloss and deviance are the objective's own loss
            value = mean_loss
        else:
            value = np.average(objective.loss(y, scores), weights=weight)
        values[name] = float(value) if np.isfinite(value) else None
    return values


def _likeliest_class(objective: Objective, scores: Floats) -> Rows:
    """Return the class of each row's highest probability, the first in a tie."""
    if not isinstance(objective, Binary):
        return np.asarray(objective.predict(scores).argmax(axis=1))
    # The sign of the log odds decides, except so near zero that both may round to a half.
    log_odds = scores[:, 0]
    likeliest = (log_odds > 0).astype(np.intp)
    close = np.flatnonzero(np.abs(log_odds) < _CLOSE_TO_EVEN_ODDS)
    likeliest[close] = objective.predict(scores[close]).argmax(axis=1)
    return likeliest


class Bands(Record):
    """How one raw score was spread in training, in bands that are cut at its deciles."""

    edges: list[float]  # the upper edge of each band but the last; equal deciles count once
    shares: list[float]  # the fraction of the rows in each band


def bands(scores: Floats) -> list[Bands]:
    """Return the bands of each column of raw scores, for `stability_index` to compare with."""
    deciles = np.arange(1, 10) / 10
    places = ((len(scores) - 1) * deciles).astype(np.intp)  # as np.quantile's method "lower"
    found = []
    for column in scores.T:
        # One sort is quicker than finding the deciles and then each row's band.
        in_order = np.sort(column)
        edges = np.unique(in_order[places])
        rows_up_to_edge = in_order.searchsorted(edges, side="right")
        fractions = np.diff(rows_up_to_edge, prepend=0, append=len(column)) / len(column)
        found.append(Bands(edges=edges.tolist(), shares=fractions.tolist()))
    return found


def stability_index(trained: Sequence[Bands], scores: Floats) -> float:
    """Return the population stability index: how far scores have drifted from those in training.

    It is the sum over bands of (actual - expected) log(actual / expected), for the fractions of
    rows in the band. With several classes, it is the largest of their indices.
    """
    indices = []
    for in_training, column in zip(trained, scores.T, strict=True):
        fractions = _band_fractions(np.array(in_training.edges), column)
        actual = np.maximum(fractions, _EMPTY_BAND)
        expected = np.maximum(in_training.shares, _EMPTY_BAND)
        indices.append(float(np.sum((actual - expected) * np.log(actual / expected))))
    return max(indices)


def _band_fractions(edges: Floats, column: Floats) -> Floats:
    """Return the fraction of a column's scores that falls in each band."""
    band_of_row = np.searchsorted(edges, column)
    return np.bincount(band_of_row, minlength=len(edges) + 1) / len(column)
