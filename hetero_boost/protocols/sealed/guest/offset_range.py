"""The guest refuses offsets from which the sealed protocol's integers and grids cannot train.

Scoring has no such limit, since the guest adds each offset in the clear to an opened score.
"""

from collections.abc import Sequence

import numpy as np

from hetero_boost.arrays import Floats
from hetero_boost.data.offsets import LOG_LINK_OBJECTIVES, log_base_rate
from hetero_boost.errors import DataError
from hetero_boost.evaluation.targets import Targets
from hetero_boost.model import Model
from hetero_boost.protocols.sealed.curves import GRIDS
from hetero_boost.protocols.sealed.fixed_point import MAX_LABEL
from hetero_boost.protocols.sealed.guest.label_range import MAX_WEIGHT_RATIO
from hetero_boost.protocols.sealed.guest.margins import RESIDUAL_OBJECTIVES, unit_of

# The grid reaches 8 from each row's offset. This leaves the trees 3 beyond the base rate.
_MAX_LOG_BASE_RATE = 5


def check_offset_range(model: Model, tables: Sequence[Targets]) -> None:
    """Raise `DataError` unless a job can use the offsets of its training and validation rows."""
    objective = model.params.objective
    for number, targets in enumerate(tables):
        if targets.offsets is None:
            return
        if objective == "binary":
            _check_log_odds(model, targets.offsets)
        elif objective in RESIDUAL_OBJECTIVES:
            _check_distance_from_labels(model, targets, targets.offsets)
        elif objective in LOG_LINK_OBJECTIVES and number == 0:  # only it has gradients
            _check_exposures(model, targets, targets.offsets)
            _check_base_rate(model, targets, targets.offsets)


def _check_log_odds(model: Model, offsets: Floats) -> None:
    reach = GRIDS["binary"].padded_margins()[-2]
    farthest = offsets[np.abs(offsets).argmax()]
    if abs(farthest) > reach:
        raise _refusal(
            model,
            f"has {farthest:.4g}, and the sealed protocol trains on log odds within ±{reach:g}",
            "Check that it holds log odds and not points, cap it",
        )


def _check_distance_from_labels(model: Model, targets: Targets, offsets: Floats) -> None:
    """A new model's unit follows its training rows, so only other rows can fail this."""
    reach = MAX_LABEL * unit_of(model)
    farthest = np.abs(targets.y - offsets)[targets.weight > 0].max()
    if farthest > reach:
        raise _refusal(
            model,
            f"is {farthest:.3g} from a row's label, and this sealed model takes {reach:.3g}",
            "Check the units of both, train afresh",
        )


def _check_exposures(model: Model, training: Targets, offsets: Floats) -> None:
    """A row's hessian grows with its exposure as with its weight, so both have one limit."""
    params = model.params
    power = 1 if params.objective == "poisson" else params.tweedie_power
    hessians = (training.weight * np.exp((2 - power) * offsets))[training.weight > 0]
    ratio = hessians.max() / np.median(hessians)
    if ratio > MAX_WEIGHT_RATIO:
        raise _refusal(
            model,
            f"makes one row count {ratio:.3g} times as much as the median row, and the sealed "
            f"protocol takes {MAX_WEIGHT_RATIO:,} times",
            "Check that it is a logarithm, leave out its outliers",
        )


def _check_base_rate(model: Model, training: Targets, offsets: Floats) -> None:
    """A later version's rows may be few, and their rate far off by chance. So it is not checked."""
    if model.rounds > 0:
        return
    way = log_base_rate(model.params, training.y, training.weight, offsets)
    if abs(way) > _MAX_LOG_BASE_RATE:
        raise _refusal(
            model,
            f"is {abs(way):.2f} from the logarithm of the labels on the whole, and the sealed "
            f"protocol takes {_MAX_LOG_BASE_RATE}",
            f"Add {way:.2f} to it in every table",
        )


def _refusal(model: Model, problem: str, advice: str) -> DataError:
    column = model.params.offset
    return DataError(f"offset: column {column!r} {problem}. {advice}, or use another protocol")
