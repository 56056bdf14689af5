"""Warns of offsets that would make a bad model. It runs at the guest, before any host is called."""

import warnings

import numpy as np

from hetero_boost.arrays import Floats
from hetero_boost.data.labelled import LabelledTable
from hetero_boost.data.labels import as_targets, choose_classes
from hetero_boost.data.offsets import LOG_LINK_OBJECTIVES, log_base_rate
from hetero_boost.doubts.leaks import LabelFit, gives_labels_away
from hetero_boost.objectives import POISSON_STEP, make_objective
from hetero_boost.params import Params
from hetero_boost.share import Column

_LONGEST_YEAR = 1.01  # 366 days, in years of 365
_LARGEST_LIKELY_LOGARITHM = 25  # of an exposure of 72 billion
_LARGEST_LIKELY_LOG_ODDS = 15  # odds of three million to one
_STANDARD_ERRORS = 2
_TOLERATED_BIAS = np.log(1.1)


def warn_of_offsets(training: LabelledTable, params: Params) -> None:
    """Check the offsets, if any, of a job that starts with no trees. Its labels are checked."""
    offsets = training.table.offsets
    if offsets is None:
        return
    y = as_targets(training.labels, params, choose_classes(training.labels, params))
    weight = training.weight
    if params.objective == "binary":
        _warn_unless_log_odds(params, offsets)
        _warn_of_leak(params, y, offsets)
    if params.objective not in LOG_LINK_OBJECTIVES or not (y * weight).any():
        return
    if _looks_like_exposure(offsets) and _logarithm_fits_better(y, weight, offsets):
        warnings.warn(
            f"the offset {params.offset!r} looks like an exposure, but a {params.objective} model "
            "needs its natural logarithm, which also fits these labels better; give a column of "
            "log(exposure) instead",
            stacklevel=2,
        )
    else:
        _warn_of_too_few_rounds(params, log_base_rate(params, y, weight, offsets))


def _warn_unless_log_odds(params: Params, offsets: Floats) -> None:
    """Warn of a scorecard's points or probabilities, in the place of its log odds."""
    if np.median(np.abs(offsets)) > _LARGEST_LIKELY_LOG_ODDS:
        likeness = "points"
    elif 0 <= offsets.min() < offsets.max() <= 1:
        likeness = "probabilities"
    else:
        return
    warnings.warn(
        f"the offset {params.offset!r} looks like {likeness}, but a binary model needs log odds; "
        "for a probability p of the positive class, give log(p / (1 - p))",
        stacklevel=2,
    )


def _warn_of_leak(params: Params, y: Floats, offsets: Floats) -> None:
    """Only classes are checked, since a wide range of exposures rightly decides an amount."""
    column = Column(name=str(params.offset), kind="number")
    if gives_labels_away(column, offsets.astype(np.float32), LabelFit(y, are_classes=True)):
        warnings.warn(
            f"the offset {params.offset!r} alone predicts the labels almost perfectly, so it may "
            "be a leak; take it from a model that was not trained on these rows",
            stacklevel=2,
        )


def _looks_like_exposure(offsets: Floats) -> bool:
    """Say whether the values are fractions of a year, or counts, or too large to be logarithms."""
    if offsets.min() < 0 or np.ptp(offsets) == 0:
        return False
    are_whole = bool((offsets == np.rint(offsets)).all())
    return are_whole or not _LONGEST_YEAR < offsets.max() <= _LARGEST_LIKELY_LOGARITHM


def _logarithm_fits_better(y: Floats, weight: Floats, offsets: Floats) -> bool:
    """Say whether the labels follow the offsets themselves clearly better than their exponentials.

    Each reading says which fraction of the labels' total each row should have. This compares their
    Poisson likelihoods, against the standard error of the difference.
    """
    rows = (offsets > 0) & (weight > 0)
    if not (y[rows] > 0).any():
        return False
    as_exposure = offsets[rows] / np.average(offsets[rows], weights=weight[rows])
    exponentials = np.exp(offsets[rows])
    as_logarithm = exponentials / np.average(exponentials, weights=weight[rows])
    differences = (weight * y)[rows] * np.log(as_exposure / as_logarithm)
    return bool(differences.sum() > _STANDARD_ERRORS * np.linalg.norm(differences))


def _warn_of_too_few_rounds(params: Params, way: float) -> None:
    """Warn if the rounds' short steps cannot take the scores all the `way` to the base rate.

    An offset replaces the intercept. This follows trees of one leaf, on one row with that rate.
    """
    objective = make_objective(params, classes=0)
    largest_step = POISSON_STEP if params.objective == "poisson" else np.inf
    rate = np.exp([way])
    score = np.zeros((1, 1))
    for _ in range(params.rounds):
        gradient, hessian = objective.gradients(rate, score)
        score -= params.learning_rate * np.clip(gradient / hessian, -largest_step, largest_step)
        if abs(score.item() - way) <= _TOLERATED_BIAS:
            return
    warnings.warn(
        f"the offset {params.offset!r} replaces the intercept, and {params.rounds:,} rounds are "
        f"too few to learn one: the predictions will be about {np.exp(score.item() - way):.2g} "
        f"times the labels. Add {way:.2f} to the offset in every table, or raise `rounds`",
        stacklevel=2,
    )
