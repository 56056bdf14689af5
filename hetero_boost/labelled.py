"""The guest's labelled rows: as given, and as an objective needs them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from hetero_boost import cells
from hetero_boost.errors import DataError, InvalidArgument, some
from hetero_boost.frames import Frame
from hetero_boost.ids import Ids, read_ids
from hetero_boost.labels import Label, Labels, as_targets, key, read_labels
from hetero_boost.matching import Rows
from hetero_boost.metrics import Metrics, measure
from hetero_boost.model import Model
from hetero_boost.objectives import Floats, make_objective
from hetero_boost.params import Params
from hetero_boost.share import Column
from hetero_boost.table import Table, read_columns


@dataclass(frozen=True)
class Labelled:
    ids: Ids
    table: Table
    labels: Labels
    weight: Floats

    def only(self, kept: NDArray[np.bool_]) -> "Labelled":
        rows = np.flatnonzero(kept)
        parts = self.table.take(rows), self.labels.take(rows), self.weight[rows]
        return Labelled(self.ids.only(kept), *parts)

    def digest(self) -> str:
        rows = self.ids.rows
        labels = np.array([repr(k) for k in self.labels.keys], object)[self.labels.codes[rows]]
        text = "\n".join([self.table.take(rows).digest(), *labels.tolist()]).encode()
        return hashlib.sha256(self.ids.digest + text + self.weight[rows].tobytes()).hexdigest()


def read_labelled(
    columns: Sequence[Column],
    X: Frame,
    y: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    repeats: bool = False,
    lazily: bool = False,
) -> Labelled:
    ids = read_ids(X.index, repeats=repeats)
    labels = read_labels(_aligned(X, y, "label"))
    weights = np.ones(len(X)) if weight is None else cells.as_numbers(_aligned(X, weight, "weight"))
    bad = ~((weights >= 0) & (weights <= 1e30))
    if bad.any():
        raise DataError(
            f"{bad.sum()} weights are empty, negative or over 1e30 (ids {some(X.index[bad])})"
        )
    return Labelled(ids, read_columns(X, columns, lazily=lazily), labels, weights)


def _aligned(X: Frame, values: Any, what: str) -> "pd.Series[Any]":
    """A Series goes by its ids, and anything else by position."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if np.ndim(values) != 1 or len(values) != len(X):
        raise InvalidArgument(f"there must be one {what} for each of the {len(X):,} rows")
    if not isinstance(values, pd.Series):
        return pd.Series(values, index=X.index, name=what)
    if values.index.equals(X.index):
        return values
    if not (values.index.is_unique and X.index.isin(values.index).all()):
        raise InvalidArgument(f"the {what}s are indexed by other ids than the table")
    return values.reindex(X.index)


def class_weights(
    params: Params, classes: Sequence[Label], y: Floats, weight: Floats
) -> list[float]:
    if params.class_weight and not classes:
        raise InvalidArgument(f"class_weight: the {params.objective} objective has no classes")
    if params.class_weight == "balanced":  # as scikit-learn has it
        totals = np.bincount(y.astype(np.intp), weight, len(classes))
        fair = totals.sum() / max(1, np.count_nonzero(totals))
        return [float(fair / total) if total else 1.0 for total in totals]
    known = {key(label): 1.0 for label in classes}
    given = {key(label): value for label, value in params.class_weight.items()}
    unknown = [label for label in params.class_weight if key(label) not in known]
    if unknown:
        raise InvalidArgument(f"class_weight: {some(unknown)} is not among {some(classes, 10)}")
    return list((known | given).values())


class Targets:
    """The labels and weights of the matched rows, in the terms of one model."""

    def __init__(self, model: Model, labelled: Labelled, rows: Rows) -> None:
        self.objective = make_objective(model.params, len(model.classes))
        self._metrics = model.params.metrics or self.objective.metrics
        self.y = as_targets(labelled.labels.take(rows), model.params, model.classes)
        self.weight = labelled.weight[rows]
        if model.classes:
            self.weight = self.weight * np.take(model.class_weights, self.y.astype(np.intp))
        if not self.weight.any():
            raise DataError("every matched row has weight zero")

    def loss(self, scores: Floats) -> float:
        return float(np.average(self.objective.loss(self.y, scores), weights=self.weight))

    def metrics(self, scores: Floats) -> Metrics:
        return measure(self._metrics, self.objective, self.y, self.weight, scores)
