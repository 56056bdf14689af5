"""The guest refuses labels and weights that the sealed protocol's integers cannot hold together.

The scales of those integers follow the largest labels and weights. An extreme outlier would leave
all other rows under the rounding, and the model would quietly learn nothing of them.
"""

import numpy as np

from hetero_boost.arrays import Floats
from hetero_boost.data.offsets import net_of_offsets
from hetero_boost.errors import DataError
from hetero_boost.evaluation.targets import Targets
from hetero_boost.model import Model
from hetero_boost.protocols.sealed.curves import GRIDS
from hetero_boost.protocols.sealed.fixed_point import MAX_LABEL
from hetero_boost.protocols.sealed.guest.margins import RESIDUAL_OBJECTIVES, unit_of

MAX_WEIGHT_RATIO = 50_000  # to the median, at which a table's entry is a third of an integer
_MIN_USUAL_DEVIATION = 2.0**-12  # in units; a leaf is rounded to a 64th of this
_USUAL_QUANTILE = 0.9
_MAX_DELTAS_IN_STEP = 2  # a coarser grid misses the bend of Huber's loss

_OTHER_PROTOCOL = "or train with another protocol"


def check_label_range(model: Model, training: Targets) -> None:
    """Raise `DataError` unless a sealed model can learn from all these rows that have a weight."""
    has_weight = training.weight > 0
    # With an offset, the shared scores have to reach only what it leaves of the labels.
    y = net_of_offsets(model.params.objective, training.y, training.offsets)[has_weight]
    _check_weights(training.weight[has_weight])
    try:
        _check_labels(model, y)
    except DataError as error:
        if training.offsets is not None:
            error.add_note(f"These figures are net of the offset, {model.params.offset!r}.")
        raise


def _check_labels(model: Model, y: Floats) -> None:
    objective = model.params.objective
    if objective in RESIDUAL_OBJECTIVES:
        _check_distance_from_start(model, y)
    if objective == "squared":
        _check_deviations(model, y)
    elif objective == "huber":
        _check_delta(model)
    elif objective in ("poisson", "tweedie"):
        _check_amounts(model, y)


def _check_weights(weight: Floats) -> None:
    ratio = weight.max() / np.median(weight)
    if ratio > MAX_WEIGHT_RATIO:
        raise DataError(
            f"the largest weight is {ratio:.3g} times the median, and the sealed protocol takes "
            f"{MAX_WEIGHT_RATIO:,} times. Cap the weights and `class_weight`, {_OTHER_PROTOCOL}"
        )


def _check_distance_from_start(model: Model, y: Floats) -> None:
    """Only a warm start can fail this, since a new model's unit follows its labels."""
    reach = MAX_LABEL * unit_of(model)
    if np.abs(y - model.start_scores[0]).max() > reach:
        raise DataError(
            "a label is too far from those that this sealed model began with; it takes labels "
            f"within {reach:.3g} of {model.start_scores[0]:.3g}. "
            "Check the labels' units, or train afresh with `refit`"
        )


def _check_deviations(model: Model, y: Floats) -> None:
    """Labels that equal the median are left out, so that a table may have any number of zeros."""
    deviations = np.abs(y - np.median(y))
    if not deviations.any():
        return
    usual = np.quantile(deviations[deviations > 0], _USUAL_QUANTILE, method="lower")
    least = _MIN_USUAL_DEVIATION * unit_of(model)
    if usual < least:
        raise DataError(
            f"most labels are within {usual:.3g} of their median, but outliers have set this "
            f"sealed model's scale, at which it cannot learn differences under {least:.3g}. Cap "
            f"the labels or take their logarithm, and train afresh, {_OTHER_PROTOCOL}"
        )


def _check_delta(model: Model) -> None:
    step = unit_of(model) / (1 << GRIDS["huber"].step_bits)
    if step > _MAX_DELTAS_IN_STEP * model.params.huber_delta:
        raise DataError(
            "the labels lie too far apart for the sealed protocol with a `huber_delta` of "
            f"{model.params.huber_delta:g}. Raise it to {step:.2g} or more, cap the labels' "
            f"outliers, {_OTHER_PROTOCOL}"
        )


def _check_amounts(model: Model, y: Floats) -> None:
    """The usual amount must lie on the grid, which is centred on the first version's mean."""
    if not y.any():
        return
    usual = np.median(y[y > 0])
    first_margin, *_, last_margin = GRIDS[str(model.params.objective)].padded_margins()[1:-1]
    least, greatest = np.exp(model.start_scores[0] + np.array([first_margin, last_margin]))
    if not least <= usual <= greatest:
        raise DataError(
            f"the median label above zero is {usual:.3g}, but this sealed model can only learn "
            f"amounts from {least:.3g} to {greatest:.3g}, around the mean that it began with. "
            f"Check the labels' units, cap their outliers and train afresh, {_OTHER_PROTOCOL}"
        )
