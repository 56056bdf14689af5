"""The percentile bootstrap, which says how much of a metric could be chance. It runs at the guest.

Customers are resampled whole, since one customer's rows are not independent. A resample multiplies
each row's weight by the number of times that its customer was drawn.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from hetero_boost.arrays import Floats, Rows
from hetero_boost.evaluation.targets import Targets
from hetero_boost.metrics import Ranking
from hetero_boost.params import MetricName

_MAX_DRAWS = 1000
_MIN_DRAWS = 200
_MAX_WORK = 100_000_000  # rows times draws
_INTERVAL = (0.025, 0.975)  # the quantiles that hold 95% between them

# One model's metric, as a function of the rows' weights. It is NaN where it has no value.
WeightedMetric = Callable[[Floats], float]


def resampled_weights(weight: Floats, customer: Rows, all_rows: int = 0) -> Iterator[Floats]:
    """Yield the rows' weights in each resample. The seed is fixed, so intervals can be repeated.

    There are fewer for a large table, or for a part of one that has `all_rows`.
    """
    distinct, customer_of_row = np.unique(customer, return_inverse=True)
    customers = len(distinct)
    draws = int(np.clip(_MAX_WORK // max(all_rows, len(customer)), _MIN_DRAWS, _MAX_DRAWS))
    generator = np.random.default_rng(0)
    for _ in range(draws):
        drawn = generator.integers(customers, size=customers)
        yield weight * np.bincount(drawn, minlength=customers)[customer_of_row]


def interval(values: Sequence[float]) -> tuple[float, float] | None:
    """Return the middle 95% of those resamples' values that are finite, if any is."""
    finite = np.array(values)[np.isfinite(values)]
    if len(finite) == 0:
        return None
    low, high = np.quantile(finite, _INTERVAL).tolist()
    return low, high


def weighted_metric(name: MetricName, targets: Targets, scores: Floats) -> WeightedMetric:
    """Return a metric of these raw scores as a function of the rows' weights.

    All that does not depend on the weights, such as sorting, is done once here.
    """
    y = targets.y
    if name == "auc":
        return Ranking(y, scores[:, 0]).auc
    if name == "ks":
        return Ranking(y, scores[:, 0]).ks
    if name == "rmse":
        squared_errors = (targets.objective.predict(scores)[:, 0] - y) ** 2
        return lambda weight: _weighted_mean(squared_errors, weight) ** 0.5
    if name == "mae":
        values = np.abs(targets.objective.predict(scores)[:, 0] - y)
    elif name == "accuracy":
        values = (targets.objective.predict(scores).argmax(axis=1) == y).astype(np.float64)
    else:
        values = targets.objective.loss(y, scores)
    return lambda weight: _weighted_mean(values, weight)


def _weighted_mean(values: Floats, weight: Floats) -> float:
    """Return the weighted mean. With no weight at all it is NaN, where `np.average` would raise."""
    return float((values * weight).sum() / weight.sum())
