"""The guest adds one round of trees to a model, over its own columns and the hosts'.

A round is a pure function of the data, the settings and the scores so far, unless a host adds
noise. So a job that is resumed gives the model that an unbroken one would.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hetero_boost.arrays import Floats
from hetero_boost.data.offsets import net_of_offsets
from hetero_boost.data.table import Table
from hetero_boost.errors import InvalidArgument
from hetero_boost.evaluation.round_metrics import RoundMetrics, diverged, measure_round
from hetero_boost.evaluation.targets import Targets
from hetero_boost.model import Model
from hetero_boost.objectives import POISSON_STEP
from hetero_boost.params import Params
from hetero_boost.protocols.guest_half import GradientFunction, JoinedHosts, NewRound, TrainingGoal
from hetero_boost.protocols.secureboost.guest.sampling import draw_sample
from hetero_boost.protocols.secureboost.guest.scorer import PlainScorer
from hetero_boost.protocols.secureboost.tags import TreeTag
from hetero_boost.tree.binning import BinnedTable, bin_table
from hetero_boost.tree.columns import Columns
from hetero_boost.tree.flat import Tree
from hetero_boost.tree.gradients import quantise
from hetero_boost.tree.grower import Grower
from hetero_boost.tree.local import LocalColumns
from hetero_boost.tree.splitting import SplitRules
from hetero_boost.workers.threads import ThreadWorkers

_MIN_GAIN = 1e-6  # XGBoost's: a smaller gain is taken for a rounding error
_LARGEST_GRADIENT_SUM = 1e150  # a gain squares such a sum, and must stay a finite float64


@dataclass(frozen=True)
class ConnectedHosts:
    """The hosts of a job, once they are set up for training."""

    hosts: JoinedHosts
    columns: Mapping[str, Columns]  # by host name
    facts: dict[str, Any]  # for the summary


class TreeBooster:
    """The guest's `Booster` for SecureBoost. It computes the gradients and grows the trees."""

    def __init__(
        self,
        model: Model,
        own_bins: BinnedTable,
        connected: ConnectedHosts,
        scorers: Sequence[PlainScorer],
        goal: TrainingGoal,
        gradient_bits: int,
    ) -> None:
        self._params = model.params
        self._connected = connected
        self._scorers = scorers
        self._training_scorer = scorers[0]
        self._goal = goal
        self._training_targets = goal.targets[0]
        self._gradient_bits = gradient_bits
        self._rules = _split_rules(model.params, self._training_targets)
        self._own_splits = list(model.share.splits)  # `LocalColumns` adds to them

        # A tree names a party by its place here. So a host of an earlier version that takes no
        # part keeps its place, with no columns.
        self._parties: list[Columns] = [
            LocalColumns(own_bins, self._own_splits, _idle_threads(connected))
        ]
        for host in model.hosts:
            if host.name in connected.columns:
                self._parties.append(connected.columns[host.name])
            else:
                self._parties.append(_no_columns(self._training_scorer.row_count, model.params))

    def least_rounds(self, start_round: int) -> int:
        return 0

    def add_round(self, round: int) -> NewRound:
        """Grow a tree for each class, all from the gradients at the start of the round."""
        gradients, hessians = self._weighted_gradients()
        earlier_splits = len(self._own_splits)
        trees = []
        added = np.empty_like(gradients)
        for class_index in range(gradients.shape[1]):
            tree, values = self._grow_tree(
                TreeTag(round, class_index),
                gradients[:, class_index],
                hessians[:, class_index],
            )
            trees.append(tree)
            added[:, class_index] = values
        self._training_scorer.add_round(added)
        return NewRound(trees, self._own_splits[earlier_splits:])

    def measure(self) -> RoundMetrics:
        return measure_round(self._goal.targets, [scorer.raw_scores() for scorer in self._scorers])

    def job_facts(self) -> dict[str, Any]:
        return self._connected.facts

    def host_facts(self, host: str) -> dict[str, Any]:
        """Return a host's number of columns and its declared noise, for the summary."""
        return {
            "columns": len(self._connected.columns[host].shapes),
            "noise": self._connected.hosts.consents[host].noise,
        }

    def _grow_tree(self, tag: TreeTag, gradients: Floats, hessians: Floats) -> tuple[Tree, Floats]:
        """Grow one tree from each row's gradient and hessian. Also return each row's leaf value."""
        column_counts = [len(party.shapes) for party in self._parties]
        sample = draw_sample(self._params, tag, len(gradients), column_counts)
        quantised = quantise(tag, gradients, hessians, sample.rows, self._gradient_bits)
        run_in_parallel = self._connected.hosts.run_in_parallel
        grower = Grower(self._parties, run_in_parallel, self._rules, quantised, sample.columns)
        tree, values = grower.grow()
        self._goal.on_tree(tree, grower.leaf_of_row)
        return tree, values

    def _weighted_gradients(self) -> tuple[Floats, Floats]:
        """Return the gradients and the hessians at the current scores, each [row, class]."""
        targets = self._training_targets
        scores = self._training_scorer.raw_scores()
        if self._goal.gradients is None:
            gradients, hessians = targets.objective.gradients(targets.y, scores)
        else:
            gradients, hessians = _call_own_gradients(self._goal.gradients, targets.y, scores)
        weight = targets.weight[:, None]
        gradients = gradients.reshape(scores.shape) * weight
        hessians = hessians.reshape(scores.shape) * weight
        total = np.abs(gradients).sum() + hessians.sum()
        if np.isnan(total) or total >= _LARGEST_GRADIENT_SUM:
            raise diverged()
        return gradients, hessians


def _split_rules(params: Params, targets: Targets) -> SplitRules:
    """Return the rules for splits and leaf values, with the two that depend on the objective."""
    least_gain = _MIN_GAIN
    if params.objective == "squared":
        # Its gains are in the labels' units, squared. The trees must not depend on those units.
        to_predict = net_of_offsets(params.objective, targets.y, targets.offsets)
        least_gain *= float(np.cov(to_predict, aweights=targets.weight, ddof=0))
    largest_step = POISSON_STEP if params.objective == "poisson" else np.inf
    return SplitRules(params, least_gain, largest_step)


def _idle_threads(connected: ConnectedHosts) -> ThreadWorkers | None:
    """Return the guest's workers, if they are threads and no host's sums keep them busy."""
    workers = connected.hosts.workers
    if isinstance(workers, ThreadWorkers) and not connected.columns:
        return workers
    return None


def _no_columns(rows: int, params: Params) -> Columns:
    """Make a party that has no columns, and so never wins a split."""
    return LocalColumns(bin_table(Table(rows, [], []), params.bins), [])


def _call_own_gradients(
    function: GradientFunction, y: Floats, scores: Floats
) -> tuple[Floats, Floats]:
    """Call a user's gradient function, and check its result.

    It gets copies, and with one tree a round it gets the scores as a vector, as in XGBoost.
    """
    given = scores[:, 0] if scores.shape[1] == 1 else scores
    result = function(y.copy(), given.copy())
    try:
        returned = [np.asarray(part, np.float64) for part in result]
    except (TypeError, ValueError):  # it is no pair of arrays, which is refused below
        returned = []
    if [part.shape for part in returned] == [given.shape, given.shape]:
        gradients, hessians = returned
        if np.isfinite(returned).all() and (hessians >= 0).all():
            return gradients, hessians
    raise InvalidArgument(
        "gradients: must return finite gradients and non-negative hessians, "
        f"each of shape {given.shape}"
    )
