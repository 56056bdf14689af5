"""Measures by how much one model is better than another. It runs at the guest.

Both are scored on the same rows, as the joint model and one of the guest's columns alone are.
A bootstrap then says how much of the difference could be chance.
"""

from dataclasses import dataclass

import numpy as np

from hetero_boost.arrays import Floats, Rows
from hetero_boost.evaluation.bootstrap import interval, resampled_weights, weighted_metric
from hetero_boost.evaluation.targets import Targets
from hetero_boost.metrics import HIGHER_IS_BETTER
from hetero_boost.objectives import Binary


@dataclass(frozen=True)
class Difference:
    """Two models' values of one metric.

    Attributes:
        gain: Positive if the first is better. `low` and `high` bound it with 95% confidence.
        draws: The resamples on which the metric had a value.
    """

    metric: str
    first: float
    second: float
    gain: float
    low: float
    high: float
    draws: int


def compare(targets: Targets, customer: Rows, first: Floats, second: Floats) -> Difference | None:
    """Compare two models' raw scores. The result is None if the metric has no value.

    The interval is a paired percentile bootstrap: both models are scored on each resample.
    `customer` says whose each row is.
    """
    name = "auc" if isinstance(targets.objective, Binary) else targets.objective.metrics[0]
    of_first = weighted_metric(name, targets, first)
    of_second = weighted_metric(name, targets, second)
    direction = 1 if name in HIGHER_IS_BETTER else -1

    def gain(weight: Floats) -> float:
        return direction * (of_first(weight) - of_second(weight))

    with np.errstate(all="ignore"):  # a resample may have no weight at all
        found = gain(targets.weight)
        gains = [gain(weight) for weight in resampled_weights(targets.weight, customer)]
    bounds = interval(gains)
    if bounds is None or not np.isfinite(found):
        return None
    draws = int(np.isfinite(gains).sum())
    return Difference(
        name, of_first(targets.weight), of_second(targets.weight), found, *bounds, draws
    )
