"""The rule by which a new version may become current. Updates and `promote_if_better` share it."""

from typing import Any

from hetero_boost.errors import DataError
from hetero_boost.metrics import HIGHER_IS_BETTER, Metrics


def judge(of_parent: Metrics, of_version: Metrics, *, has_new_rounds: bool) -> dict[str, Any]:
    """Return the verdict on a version, from its and its parent's metrics on the same rows.

    The first metric that has a value decides. The version is accepted unless it is worse, or early
    stopping kept none of its rounds. Raises DataError if no metric has a value.
    """
    metric, before = _first_with_value(of_parent)
    after = of_version[metric]
    comparison = {"metric": metric, "before": before, "after": after}

    if not has_new_rounds:
        reason = f"no round improved validation {metric}"
    elif after is None:
        reason = f"validation {metric} went from {before:.6g} to none"
    elif not _is_no_worse(metric, before, after):
        reason = f"validation {metric} went from {before:.6g} to {after:.6g}"
    else:
        return comparison | {"accepted": True}
    return comparison | {"accepted": False, "reason": reason}


def _first_with_value(metrics: Metrics) -> tuple[str, float]:
    """Return the name and value of the first metric that could be measured."""
    for name, value in metrics.items():
        if value is not None:
            return name, value
    raise DataError("the validation rows have one class, so there is no AUC to judge by")


def _is_no_worse(metric: str, before: float, after: float) -> bool:
    if metric in HIGHER_IS_BETTER:
        return after >= before
    return after <= before
