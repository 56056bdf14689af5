"""The guest lists the trials: every combination of the values to try, or a sample of them."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from hetero_boost.errors import InvalidArgument
from hetero_boost.params import MAX_TRIALS, Params
from hetero_boost.settings import unknown_setting

# Any other setting changes the rows, the columns, the meaning of a metric or what hosts agree to,
# and those must be the same in all trials.
TRIABLE = (
    "rounds",
    "depth",
    "bins",
    "learning_rate",
    "l2",
    "l1",
    "min_child_weight",
    "min_gain",
    "row_sample",
    "column_sample",
    "guest_rounds",
    "early_stopping_rounds",
    "tol",
    "huber_delta",
    "tweedie_power",
)

TrialSettings = dict[str, Any]  # the value of each setting that is tried


def list_trials(
    params: Params, grid: Mapping[str, Iterable[Any]], sample_size: int | None
) -> list[TrialSettings]:
    """Return the checked combinations of a grid, or as many as `sample_size`, drawn by the seed.

    An empty grid has one trial, which changes nothing.
    """
    from sklearn.model_selection import ParameterGrid, ParameterSampler  # slow to import

    if not isinstance(grid, Mapping):
        raise InvalidArgument("grid: should be a dictionary, with a list of values by setting")
    if sample_size is not None and not grid:
        raise InvalidArgument("trials: there are no values to try, and so none to draw from")
    values = {name: _checked_values(params, name, given) for name, given in grid.items()}
    combinations = math.prod(map(len, values.values()))
    if sample_size is not None and sample_size < combinations:
        draw = np.random.RandomState(np.random.MT19937(params.seed))
        trials = ParameterSampler(values, sample_size, random_state=draw)
    elif combinations <= MAX_TRIALS:
        trials = ParameterGrid(values)
    else:
        raise InvalidArgument(
            f"there are {combinations:,} combinations to try, and a job takes at most "
            f"{MAX_TRIALS:,}; draw a sample with `trials`"
        )
    return [{name: trial[name] for name in values} for trial in trials]


def with_settings(params: Params, settings: TrialSettings) -> Params:
    """Return checked settings with some values changed. Those never given still count as such."""
    return Params(**(params.model_dump(exclude_unset=True) | settings))


def describe_settings(settings: TrialSettings) -> str:
    """Put a trial's settings into one line, as in `depth 3, learning_rate 0.1`."""
    return ", ".join(f"{name} {value:g}" for name, value in settings.items())


def _checked_values(params: Params, name: str, given: Iterable[Any]) -> list[Any]:
    """Return the distinct values to try for one setting, each as `Params` would hold it."""
    if name not in Params.model_fields:
        raise unknown_setting(str(name), Params.model_fields)
    if name not in TRIABLE:
        raise InvalidArgument(
            f"{name}: must be the same in all trials, so tune once for each value; the settings "
            f"that can be tried are {', '.join(TRIABLE)}"
        )
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise InvalidArgument(f"{name}: give the values to try as a list")
    values = [getattr(with_settings(params, {name: value}), name) for value in given]
    if not values:
        raise InvalidArgument(f"{name}: there is no value to try")
    return list(dict.fromkeys(values))
