"""The public `Tuning`, and how the guest makes one from the figures of all fits."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from hetero_boost.guest.tuning.figures import FitFigures
from hetero_boost.guest.tuning.plan import TuningPlan
from hetero_boost.guest.tuning.trials import TRIABLE, describe_settings, with_settings
from hetero_boost.metrics import HIGHER_IS_BETTER
from hetero_boost.params import Params

_FIGURES = ("mean", "std", "alone_mean", "alone_std", "gain", "kept_rounds")


@dataclass(frozen=True, eq=False)
class Tuning:
    """What `Guest.tune` has found.

    Attributes
    ----------
    trials : DataFrame
        A row for each trial, numbered from 1, with the settings that it tried. `mean` and `std` are
        the metric's mean and standard deviation over the folds. `alone_mean` and `alone_std` are
        the same for the guest's columns alone, and `gain` is positive if the hosts do better. With
        no host, those three are NaN. `kept_rounds` is the median of the rounds that the fits kept.
    best : Params
        The settings of the trial with the best mean, for `Guest.fit`. If that trial stopped early,
        `rounds` is its `kept_rounds`, and early stopping is off. A refit with them inherits none of
        the settings that can be tried, but does inherit its model's choice of columns.
    metric : str
        The metric by which the trials are ranked.
    folds : Series
        The fold of each matched row, numbered from 1 and indexed by id.
    summary : dict
        All the figures, with every metric of every fit, as `hetero-boost tune --json` prints them.

    Examples
    --------
    >>> import pandas as pd
    >>> from hetero_boost import Guest, Params
    >>> X = pd.DataFrame({"age": range(200)})
    >>> tuning = Guest().tune(X, X.age.between(50, 149), Params(rounds=1), {"depth": [1, 2]})
    >>> tuning.metric, tuning.trials["depth"].tolist(), tuning.best.depth
    ('auc', [1, 2], 2)
    """

    trials: pd.DataFrame
    best: Params
    metric: str
    folds: "pd.Series[int]"
    summary: dict[str, Any]

    def __repr__(self) -> str:
        best = self.summary["best_trial"]
        return f"Tuning by {self.metric}; the best trial is {best}\n{self.trials}"


def summarise_trial(plan: TuningPlan, trial: int, fits: Sequence[FitFigures]) -> dict[str, Any]:
    """Return a trial's entry in the summary, from the figures of its fits in order of fold."""
    mean, std = _mean_and_std([fit.metrics[plan.metric] for fit in fits])
    alone = [fit.guest_alone[plan.metric] if fit.guest_alone else None for fit in fits]
    alone_mean, alone_std = _mean_and_std(alone)
    gain = None
    if mean is not None and alone_mean is not None:
        gain = mean - alone_mean if plan.metric in HIGHER_IS_BETTER else alone_mean - mean
    return {
        "trial": trial + 1,
        "settings": dict(plan.trials[trial]),
        "mean": mean,
        "std": std,
        "alone_mean": alone_mean,
        "alone_std": alone_std,
        "gain": gain,
        "kept_rounds": statistics.median_high(fit.rounds for fit in fits),
        "folds": [fit.model_dump(include={"rounds", "metrics", "guest_alone"}) for fit in fits],
    }


def describe_trial(entry: Mapping[str, Any], metric: str) -> str:
    """Put a trial's entry into one line, as in `auc 0.81 (sd 0.02) with depth 3`."""
    text = f"{metric} {entry['mean']:.4g} (sd {entry['std']:.2g})"
    if entry["settings"]:
        text += f" with {describe_settings(entry['settings'])}"
    return text


def make_tuning(
    plan: TuningPlan,
    fits_by_trial: Sequence[Sequence[FitFigures]],
    folds: "pd.Series[int]",
    facts: Mapping[str, Any],
) -> Tuning:
    """Rank the trials. Of equally good ones, the first is best. `facts` go into the summary."""
    entries = [summarise_trial(plan, trial, fits) for trial, fits in enumerate(fits_by_trial)]
    choose = max if plan.metric in HIGHER_IS_BETTER else min
    best = choose(entries, key=lambda entry: entry["mean"])
    settings = dict(best["settings"])
    if plan.params_of(best["trial"] - 1).early_stopping_rounds:
        settings |= {"rounds": best["kept_rounds"], "early_stopping_rounds": 0}

    rows = [entry["settings"] | {name: entry[name] for name in _FIGURES} for entry in entries]
    table = pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="trial"))
    table = table.astype({"alone_mean": float, "alone_std": float, "gain": float})
    summary = {
        **facts,
        "metric": plan.metric,
        "folds": plan.folds,
        "trials": entries,
        "best_trial": best["trial"],
        "best": settings,
    }
    # These count as given even at their defaults, or a refit would take its parent's instead.
    measured = plan.given.model_dump(include={*TRIABLE, "seed", "class_weight"})
    best_params = with_settings(plan.given, measured | settings)
    return Tuning(table, best_params, plan.metric, folds, summary)


def _mean_and_std(values: Sequence[float | None]) -> tuple[float | None, float | None]:
    """Return the mean and the sample standard deviation, or None twice if a value is missing."""
    known = [value for value in values if value is not None]
    if len(known) < len(values):
        return None, None
    return statistics.fmean(known), statistics.stdev(known)
