"""The guest lists each row's gradient and hessian at every point of a grid of margins.

This serves every objective but squared loss. `margins` says what a margin is.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from hetero_boost.arrays import Bits, Floats, Integers
from hetero_boost.data.offsets import log_base_rate
from hetero_boost.evaluation.targets import Targets
from hetero_boost.model import Model
from hetero_boost.objectives import POISSON_STEP, Binary
from hetero_boost.protocols.sealed.curves import GRIDS
from hetero_boost.protocols.sealed.grower import SampledColumns
from hetero_boost.protocols.sealed.guest.margins import raw_scores_at, starting_scores_of
from hetero_boost.protocols.sealed.guest.scales import Scales, choose_scales, scaled_rules
from hetero_boost.protocols.sealed.trainer import TreeInputs

# Gives the unweighted gradients and hessians of some rows with some labels, each [row, point].
_Derivatives = Callable[[slice, Floats], tuple[Floats, Floats]]

# A Poisson or Tweedie gradient is clipped at a multiple of its size at the start score. The sums
# leave room for a larger multiple where there are fewer rows.
_ROWS_TIMES_MULTIPLE = 1 << 22
_LEAST_MULTIPLE = 16
_GREATEST_MULTIPLE = 256


class GradientCurves:
    """Makes the guest's inputs to each tree of a job.

    Attributes:
        rules: The job's rules, on the scale of these gradients.
    """

    def __init__(self, model: Model, targets: Targets) -> None:
        self._model = model
        self._targets = targets
        self._grid = GRIDS[str(model.params.objective)]
        self._random = np.random.default_rng()  # only for rounding
        self._derivatives: _Derivatives
        if model.params.objective in ("poisson", "tweedie"):
            self._derivatives = self._of_amounts
            self._starts = starting_scores_of(model, targets)
            self._limits = self._limits_of_amounts()
            gradient_limits, hessian_limits = self._limits
        else:
            gradients, hessians = self._fixed_curves()
            self._derivatives = partial(_by_label, gradients, hessians)
            gradient_limits = np.full(len(targets.y), np.abs(gradients).max())
            hessian_limits = np.full(len(targets.y), hessians.max())

        gradient_limits = gradient_limits * targets.weight
        hessian_limits = hessian_limits * targets.weight
        largest_entry = (1 << (self._grid.field_bits - 2)) - 2
        ceilings = Scales(
            largest_entry / gradient_limits.max(), largest_entry / hessian_limits.max()
        )
        self._scales = choose_scales(model, gradient_limits, hessian_limits, ceilings)
        self.rules = scaled_rules(model, self._scales)

    def tree_inputs(self, class_index: int, sampled: Bits, columns: SampledColumns) -> TreeInputs:
        """Return the inputs to one class's tree, which learns from the sampled rows."""
        y = self._targets.y
        if self._model.params.objective == "multiclass":
            y = (y == class_index).astype(np.float64)
        weight = self._targets.weight * sampled

        def curves(rows: slice) -> tuple[Integers, Integers]:
            gradients, hessians = self._derivatives(rows, y[rows])
            return (
                self._rounded(gradients, self._scales.gradient * weight[rows]),
                self._rounded(hessians, self._scales.hessian * weight[rows]),
            )

        return TreeInputs(columns, guest_curves=curves)

    def _rounded(self, curves: Floats, factors: Floats) -> Integers:
        """Scale each row's curve, and round it at random so that it is right on average."""
        scaled = curves * factors[:, None]
        scaled += self._random.random((len(factors), 1))
        return np.floor(scaled, out=scaled).astype(np.int64)

    def _fixed_curves(self) -> tuple[Floats, Floats]:
        """Return the curves for the labels 0 and 1, or the one that all labels have under Huber."""
        objective = self._model.params.objective
        no_start = np.zeros((1, 1))  # these objectives have it in their margins
        if objective == "huber":
            return self._on_grid(self._targets.objective.gradients, np.zeros(1), no_start)
        gradients, hessians = self._on_grid(Binary().gradients, np.arange(2.0), no_start)
        if objective == "multiclass":  # the factor is XGBoost's
            hessians = 2 * hessians
        return gradients, hessians

    def _of_amounts(self, rows: slice, y: Floats) -> tuple[Floats, Floats]:
        """Return Poisson's or Tweedie's curves. Both shrink alike where one passes its limit."""
        gradients, hessians = self._on_grid(
            self._targets.objective.gradients, y, self._starts[rows]
        )
        gradient_limits, hessian_limits = (limits[rows] for limits in self._limits)
        excess = np.maximum(
            np.abs(gradients) / gradient_limits[:, None], hessians / hessian_limits[:, None]
        ).clip(min=1)
        # Beyond the grid, a gradient no longer changes. One that pushed a score outwards there
        # would carry it past its label, without end.
        gradients[:, 0] = gradients[:, 0].clip(max=0)
        gradients[:, -1] = gradients[:, -1].clip(min=0)
        return gradients / excess, hessians / excess

    def _limits_of_amounts(self) -> tuple[Floats, Floats]:
        """Return the sizes at which the gradients and the hessians of the rows are clipped."""
        params = self._model.params
        power = 1 if params.objective == "poisson" else params.tweedie_power
        targets = self._targets
        # Offsets come with no intercept, so the scores first travel to the base rate. Each of a
        # gradient's two terms is largest at one end of that way.
        way = 0.0
        if targets.offsets is not None and (targets.y * targets.weight).any():
            way = log_base_rate(params, targets.y, targets.weight, targets.offsets)
        least_mean = np.exp(self._starts[:, 0] + min(way, 0))
        greatest_mean = np.exp(self._starts[:, 0] + max(way, 0))
        roomy_multiple = _ROWS_TIMES_MULTIPLE / len(targets.y)
        multiple = np.clip(roomy_multiple, _LEAST_MULTIPLE, _GREATEST_MULTIPLE)
        limits = multiple * (greatest_mean ** (2 - power) + targets.y * least_mean ** (1 - power))
        if params.objective == "poisson":
            return limits, limits * np.exp(POISSON_STEP)
        return limits, limits

    def _on_grid(
        self,
        gradients_at: Callable[[Floats, Floats], tuple[Floats, Floats]],
        y: Floats,
        starts: Floats,
    ) -> tuple[Floats, Floats]:
        """Return the gradients and the hessians at the grid's points, each [label, point]."""
        scores = raw_scores_at(self._model, y, starts, self._grid.padded_margins()[None, :])
        gradients, hessians = np.broadcast_arrays(*gradients_at(y, scores))
        return _sharpened(gradients), _sharpened(hessians).clip(min=0)


def _by_label(gradients: Floats, hessians: Floats, rows: slice, y: Floats) -> tuple[Floats, Floats]:
    """Give each row the curves of its label, or the only ones."""
    kinds = y.astype(np.intp) if len(gradients) > 1 else np.zeros(len(y), np.intp)
    return gradients[kinds], hessians[kinds]


def _sharpened(padded: Floats) -> Floats:
    """Take off what linear interpolation adds on average: a twelfth of the second difference."""
    return padded[:, 1:-1] - np.diff(padded, n=2) / 12
