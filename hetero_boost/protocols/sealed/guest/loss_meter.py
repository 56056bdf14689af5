"""The guest's side of measuring the loss of some rows, where the host's policy allows that."""

from functools import partial

import numpy as np

from hetero_boost.arrays import Floats, Integers
from hetero_boost.evaluation.targets import Targets
from hetero_boost.model import Model
from hetero_boost.objectives import Binary, Objective
from hetero_boost.protocols.sealed.curves import GRIDS
from hetero_boost.protocols.sealed.fixed_point import FIELD_BITS, encode_scores
from hetero_boost.protocols.sealed.guest.margins import (
    margin_offsets,
    raw_scores_at,
    starting_scores_of,
    unit_of,
)
from hetero_boost.protocols.sealed.loss import CURVE_FRACTION_BITS
from hetero_boost.protocols.sealed.shared_scores import SharedScores
from hetero_boost.protocols.sealed.trainer import LossInputs, mean_loss

_LARGEST_ENTRY = 1 << (FIELD_BITS - 3)


class LossMeter:
    """Measures the unweighted mean loss of some of a table's rows, together with the host."""

    def __init__(self, model: Model, targets: Targets, scores: SharedScores, rows: slice) -> None:
        self._model = model
        self._objective_name = str(model.params.objective)
        self._objective: Objective = Binary() if model.classes else targets.objective
        self._scores = scores
        self._rows = rows
        self._y = targets.y[rows]
        offsets = encode_scores(margin_offsets(model, targets)[rows])

        # `_scale` is the loss for which the opened number 1 stands.
        if self._objective_name == "squared":
            self._scale = unit_of(model) ** 2
            self._inputs = LossInputs(offsets, np.zeros(len(offsets), np.uint64), [None])
            return
        self._starts = starting_scores_of(model, targets)[rows]
        self._scale = float(targets.objective.loss(self._y, self._starts).mean()) or 1.0
        self._grid = GRIDS[self._objective_name]
        # The same in every round, so that it adds no noise to the change from one to the next.
        steps = np.random.default_rng(model.params.seed).random(len(self._y))
        self._jitter = np.ldexp(steps, -self._grid.step_bits)
        curves = [partial(self._curves, number) for number in range(model.booster_dim)]
        self._inputs = LossInputs(offsets, encode_scores(self._jitter), curves)

    def measure(self) -> float:
        """Return the loss of the scores as they stand."""
        opened = mean_loss(self._scores, self._objective_name, self._rows, self._inputs)
        assert opened is not None
        return self._scale * opened

    def _curves(self, class_index: int, rows: slice) -> tuple[Integers, Integers]:
        """Return some rows' losses at each point, and their changes over a step there."""
        y = self._y[rows]
        starts = self._starts[rows]
        margins = self._grid.padded_margins() - self._jitter[rows, None]
        if self._objective_name == "multiclass":  # a row's loss is in its own class's log odds
            losses = self._losses(np.ones_like(y), starts, margins) * (y == class_index)[:, None]
        else:
            losses = self._losses(y, starts, margins)
        losses = np.ldexp(losses / self._scale, CURVE_FRACTION_BITS).clip(max=_LARGEST_ENTRY)
        slopes = (losses[:, 2:] - losses[:, :-2]) / 2
        # On average, a tangent falls short of the curve by a twelfth of the second difference.
        heights = losses[:, 1:-1] + np.diff(losses, n=2) / 12
        return np.rint(heights).astype(np.int64), np.rint(slopes).astype(np.int64)

    def _losses(self, y: Floats, starts: Floats, margins: Floats) -> Floats:
        """Return the loss of each label at each of its margins, [row, margin]."""
        scores = raw_scores_at(self._model, y, starts, margins)
        labels = np.repeat(y, margins.shape[1])
        return self._objective.loss(labels, scores.reshape(-1, 1)).reshape(margins.shape)
