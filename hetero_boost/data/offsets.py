"""The guest's column of offsets, which `Params.offset` names. It never leaves the guest.

A row's offset is the raw score that it has before the first tree, as XGBoost's `base_margin` is.
It takes the place of the intercept. Unlike a column that trees split on, it stays in float64.
"""

import numpy as np

from hetero_boost.arrays import Floats
from hetero_boost.data import kinds
from hetero_boost.data.columns import find_columns, loose_name
from hetero_boost.data.lazy_frame import Frame, cells_of
from hetero_boost.errors import DataError, InvalidArgument, quote_first
from hetero_boost.params import ObjectiveName, Params

LOG_LINK_OBJECTIVES = ("poisson", "tweedie")  # their raw score is the logarithm of an amount

_LARGEST_OFFSET = 1e30
_LARGEST_LOGARITHM = 80.0  # its exponential still fits XGBoost's float32


def largest_offset(params: Params) -> float:
    """Return the size that no offset of a model with these settings may exceed."""
    return _LARGEST_LOGARITHM if params.objective in LOG_LINK_OBJECTIVES else _LARGEST_OFFSET


def read_offsets(X: Frame, params: Params) -> Floats | None:
    """Return each row's checked offset, or None if the settings name no such column.

    Raises DataError if the column is absent, or if any of its cells is not a usable number.
    """
    name = params.offset
    if name is None:
        return None
    [place] = find_columns(X.columns, [name], "for the offset")
    offsets = np.array(kinds.as_numbers(cells_of(X, place), "every row needs an offset"))

    is_finite = np.isfinite(offsets)
    if not is_finite.all():
        bad_ids = X.index[~is_finite]
        raise DataError(
            f"{len(bad_ids):,} offsets in column {name!r} are empty or infinite "
            f"(ids {quote_first(bad_ids)}); give each a number, or leave those rows out"
        )
    largest = largest_offset(params)
    is_too_large = np.abs(offsets) > largest
    if is_too_large.any():
        bad_ids = X.index[is_too_large]
        advice = "check its units"
        if params.objective in LOG_LINK_OBJECTIVES:
            advice = f"a {params.objective} model takes the logarithm of the exposure"
        raise DataError(
            f"{len(bad_ids):,} offsets in column {name!r} are beyond ±{largest:g} "
            f"(ids {quote_first(bad_ids)}); {advice}"
        )
    return offsets


def check_offset_settings(params: Params) -> None:
    """Refuse an offset that does not go with a job's other settings."""
    if params.offset is None:
        return
    if params.objective == "multiclass":
        raise InvalidArgument(
            "offset: the multiclass objective has a raw score for each class, and one column "
            "added to them all would change no probability"
        )
    for setting in ("ignore", "categorical", "monotone"):
        if loose_name(params.offset) in map(loose_name, getattr(params, setting)):
            raise InvalidArgument(
                f"{setting}: column {params.offset!r} is the offset, on which no tree splits; "
                f"leave it out of `{setting}`"
            )


def ignoring_offset(X: Frame, params: Params) -> Params:
    """Return the rules by which to choose the columns of `X` that trees may split on."""
    if params.offset is None:
        return params
    [place] = find_columns(X.columns, [params.offset], "for the offset")
    return params.model_copy(update={"ignore": (*params.ignore, str(X.columns[place]))})


def net_of_offsets(
    objective: ObjectiveName | None, amounts: Floats, offsets: Floats | None
) -> Floats:
    """Return what the trees have left to predict of some labels that are amounts.

    That is the label less its offset or, under a log link, the label per unit of exposure.
    """
    if offsets is None:
        return amounts
    if objective in LOG_LINK_OBJECTIVES:
        return np.asarray(amounts * np.exp(-offsets))
    return amounts - offsets


def log_base_rate(params: Params, y: Floats, weight: Floats, offsets: Floats) -> float:
    """Return the one number that, added to all offsets, best fits a Poisson or Tweedie model.

    It is where the weighted gradients add up to zero. Some label with a weight must be above zero.
    """
    power = 1 if params.objective == "poisson" else params.tweedie_power
    observed = np.sum(weight * y * np.exp((1 - power) * offsets))
    expected = np.sum(weight * np.exp((2 - power) * offsets))
    return float(np.log(observed / expected))
