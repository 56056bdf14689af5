"""The formulas of screening, over the sums of one column's bins.

The information value compares how events and non-events are spread over the bins. The population
stability index compares how two periods are. They are one formula: see Siddiqi, "Credit Risk
Scorecards".
"""

import numpy as np

from hetero_boost.arrays import Floats

_SMOOTHING_ROWS = 0.5


def divergence(first: Floats, second: Floats, row_weight: float = 1) -> tuple[float, Floats]:
    """Compare two groups by their amounts in each bin. Return the sum below, and each bin's log.

    With p and q as a bin's fractions of the two groups, the sum is that of (p - q) ln(p / q). For
    events and non-events, it is the information value and the log is the weight of evidence.

    A bin that only one group has rows in gets half a row more of both, where a row weighs
    `row_weight`. The groups' totals stay as they are. A bin that neither has rows in counts for
    nothing, and its log is zero. Each group must have a row somewhere.
    """
    is_one_sided = (first == 0) != (second == 0)
    added = np.where(is_one_sided, _SMOOTHING_ROWS * row_weight, 0)
    p = (first + added) / first.sum()
    q = (second + added) / second.sum()
    logs = np.log(np.divide(p, q, out=np.ones_like(p), where=q > 0))
    return float(((p - q) * logs).sum()), logs


def eta_squared(weights: Floats, deviations: Floats, total_squares: float) -> float:
    """Return the fraction of the labels' variance that lies between the bins.

    `deviations` has each bin's weighted sum of the labels less their mean, and `total_squares` is
    the weighted sum of the squares of those over all rows.
    """
    has_rows = weights > 0
    between = (deviations[has_rows] ** 2 / weights[has_rows]).sum()
    return min(float(between / total_squares), 1.0)  # rounding or noise can take it over
