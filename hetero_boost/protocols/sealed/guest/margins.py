"""How the guest relates a sealed model's shared scores to raw scores and to its labels.

A shared score is a raw score less the row's starting score, in the model's *unit*. So it holds
only leaves: a column of offsets stays out of it, and is added in the clear once it is opened. A
row's *margin* is its shared score plus a number of the guest's, and is what its loss depends on:

    two or more classes    the raw score
    Poisson and Tweedie    the shared score
    squared and Huber      the error, in units
"""

import numpy as np

from hetero_boost.arrays import Floats
from hetero_boost.data.offsets import net_of_offsets
from hetero_boost.evaluation.targets import Targets
from hetero_boost.model import Model
from hetero_boost.params import Params
from hetero_boost.protocols.sealed.fixed_point import MAX_LABEL, MAX_LEAF, decode_scores
from hetero_crypto.numbers import Malformed
from hetero_crypto.secret_sharing.link import Words

RESIDUAL_OBJECTIVES = ("squared", "huber")
_ROOM_FOR_LATER_LABELS = 8  # a warm start's labels may reach this many times as far as the first's
_MOST_UNITS_IN_SPREAD = 64  # for Huber's loss with a tiny delta


def choose_unit(params: Params, targets: Targets, start_scores: list[float]) -> float:
    """Return the unit of a new model: 1, or for an error the spread of the labels."""
    if params.objective not in RESIDUAL_OBJECTIVES:
        return 1.0
    to_predict = net_of_offsets(params.objective, targets.y, targets.offsets)
    deviations = np.where(targets.weight > 0, to_predict - start_scores[0], 0)
    farthest = float(np.abs(deviations).max())
    if farthest == 0:
        return 1.0
    unit = farthest * root_mean_square(deviations / farthest, targets.weight)
    if params.objective == "huber":  # its grid has to show the bend at delta
        unit = max(min(unit, params.huber_delta), unit / _MOST_UNITS_IN_SPREAD)
    return max(unit, farthest * _ROOM_FOR_LATER_LABELS / MAX_LABEL)


def root_mean_square(values: Floats, weight: Floats) -> float:
    """Return the square root of the weighted mean of the squares."""
    return float(np.sqrt(np.average(values**2, weights=weight)))


def unit_of(model: Model) -> float:
    """Return the raw score that one unit of a sealed model's shared scores stands for."""
    assert model.score_unit is not None
    return model.score_unit


def starting_scores_of(model: Model, targets: Targets) -> Floats:
    """Return the raw scores, [row, class], that some labelled rows have before the first tree."""
    return model.starting_scores(len(targets.y), targets.offsets)


def raw_scores_of(model: Model, starting_scores: Floats, opened: Words) -> Floats:
    """Turn opened scores into raw scores. Raise `Malformed` for one that no leaves add up to.

    Shares that do not belong together add up to a random number, which is seldom within reach.
    """
    in_units = decode_scores(opened)
    if (np.abs(in_units) > model.rounds * (MAX_LEAF + 1)).any():
        raise Malformed("its share of a score does not fit ours, as if a model were damaged")
    return np.asarray(starting_scores + unit_of(model) * in_units)


def margin_offsets(model: Model, targets: Targets) -> Floats:
    """Return what makes margins of the shared scores of rows with these labels, [row, class].

    A label beyond `MAX_LABEL` is clipped. `label_range` has refused any such that is learnt from.
    """
    starting_scores = starting_scores_of(model, targets)
    if model.classes:
        return starting_scores
    if model.params.objective not in RESIDUAL_OBJECTIVES:
        return np.zeros_like(starting_scores)
    offsets = (starting_scores - targets.y[:, None]) / unit_of(model)
    return offsets.clip(-MAX_LABEL, MAX_LABEL)


def raw_scores_at(model: Model, y: Floats, starts: Floats, margins: Floats) -> Floats:
    """Return the raw scores at which rows with these labels have some margins, [row, margin].

    `starts` is [row, 1], and has their starting scores. With several classes, the results are the
    log odds of one class against the rest.
    """
    if model.classes:
        return margins
    if model.params.objective in RESIDUAL_OBJECTIVES:
        return y[:, None] + unit_of(model) * margins
    return starts + margins
