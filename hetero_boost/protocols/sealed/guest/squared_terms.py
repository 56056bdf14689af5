"""The guest's private weights and hessians under squared loss, which needs no table."""

import math

import numpy as np

from hetero_boost.arrays import Bits, Floats
from hetero_boost.evaluation.targets import Targets
from hetero_boost.model import Model
from hetero_boost.protocols.sealed.fixed_point import SCORE_FRACTION_BITS, as_words, encode_scores
from hetero_boost.protocols.sealed.gradients import (
    MAX_ERROR_LIMIT,
    WEIGHT_BITS,
    SquaredTerms,
    squared_shift,
)
from hetero_boost.protocols.sealed.grower import SampledColumns
from hetero_boost.protocols.sealed.guest.margins import margin_offsets, root_mean_square, unit_of
from hetero_boost.protocols.sealed.guest.scales import Scales, choose_scales, scaled_rules
from hetero_boost.protocols.sealed.trainer import TreeInputs

# An error is clipped where it passes that of the start score by this many times the labels' spread.
_SPREADS_BEFORE_CLIPPING = 16


class SquaredInputs:
    """Makes the guest's inputs to each tree of a job.

    Attributes:
        rules: The job's rules, on the scale of these gradients.
    """

    def __init__(self, model: Model, targets: Targets) -> None:
        weight = targets.weight
        start_errors = np.abs(margin_offsets(model, targets)[:, 0])
        spread = max(1, root_mean_square(start_errors, weight))
        limits = (start_errors + _SPREADS_BEFORE_CLIPPING * spread).clip(max=MAX_ERROR_LIMIT)

        # An integer weight stands for the weight, times the gradients' scale, times this.
        per_scale = math.ldexp(unit_of(model), squared_shift(len(weight)) - SCORE_FRACTION_BITS)
        largest_weight = (1 << WEIGHT_BITS) - 2
        ceilings = Scales(gradient=largest_weight / (per_scale * weight.max()), hessian=math.inf)
        scales = choose_scales(model, weight * limits * unit_of(model), weight, ceilings)
        self.rules = scaled_rules(model, scales)

        self._random = np.random.default_rng()  # only for rounding
        self._weights = weight * (scales.gradient * per_scale)
        self._hessians = weight * scales.hessian
        self._limits = encode_scores(limits)

    def tree_inputs(self, class_index: int, sampled: Bits, columns: SampledColumns) -> TreeInputs:
        """Return the inputs to a tree that learns from the sampled rows."""
        weights = as_words(self._rounded(self._weights * sampled))
        # Rounded up, so that a single row is never a little under a `min_child_weight` of one row.
        hessians = as_words(np.ceil(self._hessians * sampled))
        return TreeInputs(columns, squared_terms=SquaredTerms(weights, hessians, self._limits))

    def _rounded(self, values: Floats) -> Floats:
        """Round at random, so that each value is right on average."""
        return np.floor(values + self._random.random(len(values)))
