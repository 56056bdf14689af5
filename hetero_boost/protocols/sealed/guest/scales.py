"""The guest chooses the scales of a sealed job's integer gradients, and puts its rules on them.

The host never learns the scales. `fixed_point` gives the bounds that they have to keep.
"""

import math
from dataclasses import dataclass

from hetero_boost.arrays import Floats
from hetero_boost.model import Model
from hetero_boost.objectives import POISSON_STEP
from hetero_boost.protocols.sealed.fixed_point import MAX_LEAF, SCORE_FRACTION_BITS, SUM_BITS
from hetero_boost.protocols.sealed.guest.margins import unit_of
from hetero_boost.protocols.sealed.rules import Rules

_SUM_ROOM = 0.98 * 2**SUM_BITS  # the rest is for rounding each of up to 8 million rows up
_MAX_MIN_GAIN = 1 << 29
_MAX_LEAF_FACTOR = 1 << 31


@dataclass(frozen=True)
class Scales:
    """The factors that turn a gradient and a hessian into the integers that stand for them."""

    gradient: float
    hessian: float


def choose_scales(
    model: Model, gradient_limits: Floats, hessian_limits: Floats, ceilings: Scales
) -> Scales:
    """Return the largest scales, up to the ceilings, at which no sum and no rule overflows.

    The limits are the largest sizes that each row's weighted gradient and hessian can have.
    """
    params = model.params
    hessian = min(ceilings.hessian, _SUM_ROOM / (hessian_limits.sum() + 2 * params.l2))
    gradient = min(ceilings.gradient, _SUM_ROOM / gradient_limits.sum())
    if params.min_gain:
        gradient = min(gradient, math.sqrt(_MAX_MIN_GAIN * hessian / params.min_gain))
    leaf_factor = _leaf_factor(model, Scales(gradient, hessian))
    return Scales(gradient, hessian * min(1, _MAX_LEAF_FACTOR / leaf_factor))


def scaled_rules(model: Model, scales: Scales) -> Rules:
    """Return the model's settings for splits and leaves as integers."""
    params = model.params
    min_gain = params.min_gain * scales.gradient * (scales.gradient / scales.hessian)
    min_child_weight = params.min_child_weight * scales.hessian
    max_leaf = float(MAX_LEAF)
    if params.objective == "poisson":
        max_leaf = POISSON_STEP * params.learning_rate
    return Rules(
        l2=max(1, round(params.l2 * scales.hessian)),
        min_child_weight=max(1, math.floor(min(min_child_weight, 1 << SUM_BITS))),
        min_gain=max(1, math.ceil(min(min_gain, _MAX_MIN_GAIN))),
        leaf_factor=round(_leaf_factor(model, scales)),
        max_leaf=round(math.ldexp(max_leaf, SCORE_FRACTION_BITS)),
    )


def _leaf_factor(model: Model, scales: Scales) -> float:
    in_units = model.params.learning_rate * scales.hessian / scales.gradient / unit_of(model)
    return math.ldexp(in_units, SCORE_FRACTION_BITS)
