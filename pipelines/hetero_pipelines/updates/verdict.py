"""The guest decides whether the version that an update has trained may become current."""

from typing import Any

from hetero_boost.errors import DataError
from hetero_boost.metrics import HIGHER_IS_BETTER, Metrics
from hetero_boost.model.summary import TrainingSummary


def judge(training: TrainingSummary, metrics_before: Metrics) -> dict[str, Any]:
    """Return the verdict on an update's training job, as fields of an `UpdateRecord`.

    The first metric that has a value decides, on the same validation rows before and after the
    job. The version is accepted unless it is worse, or early stopping kept none of its rounds.
    Without validation rows there are no `metrics_before`, and every version is accepted.
    """
    if not metrics_before:
        return {"accepted": True}
    metric, before = _first_with_value(metrics_before)
    assert training.assessment is not None  # every job with validation rows makes one
    after = training.assessment["metrics"][metric]
    comparison = {"metric": metric, "before": before, "after": after}

    if training.rounds == training.start_round:
        reason = f"no round improved validation {metric}"
    elif after is None:
        reason = f"validation {metric} went from {before:.6g} to none"
    elif not _is_no_worse(metric, before, after):
        reason = f"validation {metric} went from {before:.6g} to {after:.6g}"
    else:
        return comparison | {"accepted": True}
    return comparison | {"accepted": False, "reason": reason}


def _first_with_value(metrics: dict[str, float | None]) -> tuple[str, float]:
    """Return the name and value of the first metric that could be measured."""
    for name, value in metrics.items():
        if value is not None:
            return name, value
    raise DataError("the validation rows have one class, so there is no AUC to judge by")


def _is_no_worse(metric: str, before: float, after: float) -> bool:
    if metric in HIGHER_IS_BETTER:
        return after >= before
    return after <= before
