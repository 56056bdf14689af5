"""The guest's labels and weights, as the numbers that an objective takes. No host has them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hetero_boost.arrays import Floats, Rows
from hetero_boost.data.labelled import LabelledTable
from hetero_boost.data.labels import Label, as_targets, label_key
from hetero_boost.errors import DataError, InvalidArgument, quote_first
from hetero_boost.metrics import Metrics, measure
from hetero_boost.model import Model
from hetero_boost.objectives import make_objective
from hetero_boost.params import Params


def class_weights(
    params: Params, classes: Sequence[Label], y: Floats, weight: Floats
) -> list[float]:
    """Return the weight of each class, in the order of `classes`, as `class_weight` asks.

    `y` has each row's class number, and `weight` its own weight. A class that the setting does
    not name has weight 1.
    """
    if params.class_weight and not classes:
        raise InvalidArgument(f"class_weight: the {params.objective} objective has no classes")
    if params.class_weight == "balanced":
        return _balanced_weights(len(classes), y, weight)

    weight_of_class = {label_key(label): 1.0 for label in classes}
    unknown = [label for label in params.class_weight if label_key(label) not in weight_of_class]
    if unknown:
        raise InvalidArgument(
            f"class_weight: {quote_first(unknown)} is not among {quote_first(classes, 10)}"
        )
    for label, value in params.class_weight.items():
        weight_of_class[label_key(label)] = value
    return list(weight_of_class.values())


def _balanced_weights(classes: int, y: Floats, weight: Floats) -> list[float]:
    """Return the class weights that give every class the same total, as scikit-learn's do.

    A class with no weight to scale gets 1.
    """
    totals = np.bincount(y.astype(np.intp), weights=weight, minlength=classes)
    equal_total = totals.sum() / max(1, np.count_nonzero(totals))
    return [float(equal_total / total) if total else 1.0 for total in totals]


@dataclass(frozen=True)
class LabelCoding:
    """How a model takes labels: its objective in `params`, its classes, and a weight for each."""

    params: Params
    classes: list[Label]  # none for amounts
    class_weights: list[float]

    @classmethod
    def of(cls, model: Model) -> Self:
        """Return the coding that a model was trained with."""
        return cls(model.params, model.classes, model.class_weights)


class Targets:
    """The labels and weights of the matched rows, in the terms of one model.

    Attributes
    ----------
    objective
        The model's objective.
    y
        [row]: the number of the row's class among the model's, or its amount.
    weight
        [row]: the row's own weight, times that of its class.
    has_row_weights, has_class_weights
        Whether any of either kind differs from 1.
    offsets
        [row], or None if the model has no offset.
    """

    def __init__(self, coding: LabelCoding, labelled: LabelledTable, rows: Rows) -> None:
        """`rows` has the places in `labelled` of the matched rows, in the order of their scores."""
        self.objective = make_objective(coding.params, len(coding.classes))
        self._metrics = coding.params.metrics or self.objective.metrics
        self.y = as_targets(labelled.labels.take(rows), coding.params, coding.classes)
        offsets = labelled.table.offsets
        self.offsets = None if offsets is None else offsets[rows]
        self.weight = labelled.weight[rows]
        self.has_row_weights = bool((self.weight != 1).any())
        self.has_class_weights = any(weight != 1 for weight in coding.class_weights)
        if coding.classes:
            class_of_row = self.y.astype(np.intp)
            self.weight = self.weight * np.take(coding.class_weights, class_of_row)
        if not self.weight.any():
            raise DataError("every matched row has weight zero")

    def loss(self, scores: Floats) -> float:
        """Return the weighted mean loss of raw scores, which are [row, tree of the round]."""
        return float(np.average(self.objective.loss(self.y, scores), weights=self.weight))

    def metrics(self, scores: Floats, loss: float | None = None) -> Metrics:
        """Return the metrics that the settings ask for, or else those of the objective.

        `loss` is that of the same scores, if the caller has it already.
        """
        return measure(self._metrics, self.objective, self.y, self.weight, scores, loss)
