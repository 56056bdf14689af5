"""The guest checks a job that tunes as far as it can alone, before it contacts any host."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import ArrayLike

from hetero_boost.data.holdout import customer_part, customers
from hetero_boost.data.lazy_frame import Frame
from hetero_boost.errors import InvalidArgument
from hetero_boost.guest.plan import Plan, make_plan
from hetero_boost.guest.tuning.folds import require_customers
from hetero_boost.guest.tuning.trials import TrialSettings, list_trials, with_settings
from hetero_boost.objectives import make_objective
from hetero_boost.params import MetricName, Params, TuneSettings
from hetero_boost.protocols.guest_half import GradientFunction

_LOSS_OF_SETTING = {"huber_delta": "huber", "tweedie_power": "tweedie"}


@dataclass(frozen=True)
class TuningPlan:
    """A job that tunes, checked.

    Attributes:
        training: The plan of the first trial. It has one table, which lacks any rows that `holdout`
            or `validate_from` keep for a final test.
        given: The settings as the user gave them.
        trials: What each trial changes in those.
        metric: The one by which trials are ranked.
    """

    training: Plan
    given: Params
    trials: Sequence[TrialSettings]
    folds: int
    metric: MetricName

    def params_of(self, trial: int) -> Params:
        """Return a trial's complete settings."""
        return self.training.params.model_copy(update=self.trials[trial])


def make_tuning_plan(
    X: Frame,
    y: ArrayLike,
    params: Params | None,
    grid: Mapping[str, Iterable[Any]] | None,
    settings: TuneSettings,
    *,
    weight: ArrayLike | None,
    gradients: GradientFunction | None,
    hosts: Collection[str],
) -> TuningPlan:
    """Check the arguments of `Guest.tune`, list the trials, and read the table."""
    if not isinstance(params, Params | None):
        raise InvalidArgument("params: should be a Params")
    if gradients is not None and not callable(gradients):
        raise InvalidArgument("gradients: should be a function")
    given = params or Params()
    trials = list_trials(given, {} if grid is None else grid, settings.trials)
    for trial in trials:
        with_settings(given, trial)

    # `make_plan` would ask for a validation table to stop by, but here each fold is one.
    no_stopping = with_settings(given, {"early_stopping_rounds": 0})
    plan = make_plan(X, y, no_stopping, weight=weight, gradients=gradients, hosts=hosts)
    changes = {"early_stopping_rounds": given.early_stopping_rounds, "holdout": 0.0} | trials[0]
    part_names = list(map(str, X.index.names))
    customer = customer_part(plan.tables[0].ids, part_names, given.holdout_by, given.match_by)
    _, names = customers(plan.tables[0].ids, customer)
    require_customers(len(names), settings.folds)
    training = replace(
        plan,
        params=plan.params.model_copy(update=changes),
        tables=plan.tables[:1],
        customer_part=customer,
    )
    metric = _ranking_metric(training.params)
    _check_loss_settings(trials[0], training.params, metric)
    return TuningPlan(training, given, trials, settings.folds, metric)


def _ranking_metric(params: Params) -> MetricName:
    """Return the first of `metrics`, or else the one in which `train` gives the hosts' gain."""
    if params.metrics:
        return params.metrics[0]
    if params.objective == "binary":
        return "auc"
    return make_objective(params, 3).metrics[0]


def _check_loss_settings(tried: Iterable[str], params: Params, metric: MetricName) -> None:
    """Refuse to try a setting of another loss, or one that changes the metric itself."""
    for name in tried:
        if _LOSS_OF_SETTING.get(name, params.objective) != params.objective:
            raise InvalidArgument(f"{name}: has no effect on the {params.objective} objective")
        if name == "tweedie_power" and metric == "deviance":
            raise InvalidArgument(
                "tweedie_power: deviances of different powers cannot be compared; rank the trials "
                "with `metrics=rmse` or `metrics=mae`"
            )
