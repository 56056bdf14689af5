"""Both parties' shares of real jobs are put together, and every node is held to plain boosting.

The rows of a node come from the stored rules and the cells as they were given. Gains and leaves
come from XGBoost's formulas, with the settings as they were given.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from joined_halves import goes_left, joined_trees, raw_scores
from parties import one_host, params, people, raw

from hetero_boost.objectives import POISSON_STEP, make_objective
from hetero_boost.protocols.sealed import grower, trainer
from hetero_boost.protocols.sealed.guest import gradient_curves, squared_terms
from hetero_boost.protocols.sealed.guest.half import SealedGuest

ROWS = 3000
# A chosen split's gain is under the best by at most this part of the best, plus this part of the
# gain at the tree's root.
GAIN_DISTANCE = 1e-3, 1e-5
# A leaf is off by at most this part of its value, plus this many units.
LEAF_DISTANCE = 1e-3, 1e-5

JOBS = {
    "binary": {"depth": 4, "min_child_weight": 20, "class_weight": {"1": 3}},
    "multiclass": {"depth": 2, "row_sample": 0.7, "column_sample": 0.5},
    "squared": {"depth": 2, "l2": 0, "min_child_weight": 0, "row_sample": 0.5, "learning_rate": 1},
    "huber": {"l2": 30, "huber_delta": 1.5, "min_gain": 250},
    "poisson": {"depth": 2, "guest_rounds": 1, "l2": 0},
    "tweedie": {"min_gain": 120, "tweedie_power": 1.3},
}


class Spy:
    """Keeps what each party computes with in a job. The dictionaries are by `is_first`."""

    def __init__(self, patch):
        self.roots = defaultdict(list)
        self.columns = defaultdict(list)
        self.searched = defaultdict(list)  # for each node, its sums and those of each candidate
        self.candidates = {}
        self._patch = patch
        self._after(grower.Grower, "grow", self._keep_tree)
        self._after(grower, "find_winners", self._keep_search)
        self._after(trainer.Trainer, "__init__", self._keep_candidates)
        self._after(SealedGuest, "scorer", self._keep_order)
        for module in (gradient_curves, squared_terms):
            self._after(module, "choose_scales", self._keep_scales)

    def _after(self, owner, name, keep):
        function = getattr(owner, name)

        def spied(*arguments):
            result = function(*arguments)
            keep(result, *arguments)
            return result

        self._patch.setattr(owner, name, spied)

    def _keep_tree(self, grown, party, root, columns):
        is_first = party._transfers.link.is_first
        self.roots[is_first].append(root.copy())
        self.columns[is_first].append(columns.ours)

    def _keep_search(self, winners, transfers, rules, field, totals, left_sums):
        self.searched[transfers.link.is_first] += list(np.column_stack([totals, left_sums]))

    def _keep_candidates(self, nothing, party, scores, setup, candidates, rules):
        self.candidates[scores.link.is_first] = candidates

    def _keep_order(self, scorer, half, hosts, model, table):
        self.order = table.rows

    def _keep_scales(self, scales, *arguments):
        self.scales = np.array([scales.gradient, scales.hessian])


def opened_pairs(halves):
    """Put both parties' shares of pairs together, as [..., gradient or hessian]."""
    words = (np.array(halves[True]) + np.array(halves[False])).view(np.int64)
    return np.stack([words >> 32, words & (2**32 - 1)], axis=-1)


@dataclass(frozen=True)
class Job:
    """A finished job. Its rows are in the order in which they were trained on."""

    X: pd.DataFrame
    y: np.ndarray
    weight: np.ndarray
    federation: object
    model: object
    spy: Spy

    @property
    def host_share(self):
        return self.federation.share("one", self.model).share

    @cached_property
    def trees(self):
        return joined_trees(self.model, self.host_share, self.X)

    def trees_with_pairs(self):
        """Return each tree with the integers that it was grown on, [row, gradient or hessian]."""
        return zip(self.trees, opened_pairs(self.spy.roots), strict=True)

    def candidates(self, tree):
        """Yield each candidate of a tree, with its sides, and the missing cells that it needs."""
        for is_guest, share in (True, self.model.share), (False, self.host_share):
            own = self.spy.candidates[is_guest]
            for number in own.of_columns(self.spy.columns[is_guest][tree]):
                column, place = divmod(number, own.per_column)
                cells = self.X[share.columns[column].name]
                left = goes_left(own.split(0, number), cells) & own.left[column, place].any()
                yield left, cells.isna().to_numpy() if own.needs_missing[column, place] else None


@pytest.fixture(scope="module", params=JOBS)
def job(request):
    objective = request.param
    X, y = people(ROWS, objective=objective)
    weight = np.random.default_rng(0).choice([0, 0.1, 1, 1, 4], ROWS)
    given = {"rounds": 2, "bins": 6, "objective": objective} | JOBS[objective]
    ours, federation = one_host(X)
    with pytest.MonkeyPatch.context() as patch:
        spy = Spy(patch)
        model = federation.fit(ours, y, params(protocol="sealed", **given), weight=weight)
    if model.classes:
        y = y.map({label: number for number, label in enumerate(model.classes)})
        weight = weight * np.take(model.class_weights, y)
    order = spy.order
    return Job(X.iloc[order], y.to_numpy(float)[order], weight[order], federation, model, spy)


def test_the_sums_of_every_node_and_candidate_are_exact(job):
    expected = []
    for number, (nodes, pairs) in enumerate(job.trees_with_pairs()):
        sides = np.array([np.ones(ROWS, bool), *(left for left, _ in job.candidates(number))])
        searched = [node for node in nodes if node.depth < job.model.params.depth]
        expected += [(sides & node.rows) @ pairs for node in searched]
    searched = zip(job.spy.searched[True], job.spy.searched[False], expected, strict=True)
    for guests, hosts, sums in searched:
        assert np.array_equal(opened_pairs({True: guests, False: hosts}), sums)


def could_be_a_child(settings, derivatives):
    weight = derivatives[:, 1].sum()
    return weight > 0 and weight >= settings.min_child_weight


def gain(settings, derivatives, rows, left):
    """Return XGBoost's gain for a split of some rows, or None if a child is too light."""
    children = derivatives[rows & left], derivatives[rows & ~left]
    if not all(could_be_a_child(settings, child) for child in children):
        return None
    sums = [some.sum(axis=0) for some in (*children, derivatives[rows])]
    of_left, of_right, of_node = (g**2 / (h + settings.l2) for g, h in sums)
    return of_left + of_right - of_node


def test_every_node_has_a_split_close_to_the_best_or_none_that_gains_enough(job):
    settings = job.model.params
    for number, (nodes, pairs) in enumerate(job.trees_with_pairs()):
        derivatives = pairs / job.spy.scales
        candidates = list(job.candidates(number))
        best_at_root = None
        for node in nodes:
            if node.depth == settings.depth:
                break
            gains = [settings.min_gain]
            for left, missing in candidates:
                if missing is None or could_be_a_child(settings, derivatives[node.rows & missing]):
                    gains.append(gain(settings, derivatives, node.rows, left) or 0)
            best = max(gains)
            best_at_root = best_at_root or best
            chosen = settings.min_gain
            if node.split is not None:
                left = goes_left(node.split, job.X[node.column])
                chosen = gain(settings, derivatives, node.rows, left)
            assert chosen >= best - np.dot(GAIN_DISTANCE, [best, best_at_root])


def test_every_leaf_is_close_to_plain_boostings(job):
    settings = job.model.params
    for nodes, pairs in job.trees_with_pairs():
        for leaf in (node for node in nodes if node.mark == "."):
            gradient, hessian = pairs[leaf.rows].sum(axis=0) / job.spy.scales
            step = -gradient / (hessian + settings.l2)
            if settings.objective == "poisson":
                step = np.clip(step, -POISSON_STEP, POISSON_STEP)
            exact = settings.learning_rate * step
            distance = np.dot(LEAF_DISTANCE, [abs(exact), job.model.score_unit])
            assert abs(leaf.value - exact) <= distance


def test_the_gradients_are_the_objectives_on_average_and_zero_outside_the_sample(job):
    model = job.model
    objective = make_objective(model.params, len(model.classes))
    trees = job.trees
    for number, pairs in enumerate(opened_pairs(job.spy.roots)):
        round, class_index = divmod(number, model.booster_dim)
        scores = raw_scores(model, trees[: round * model.booster_dim], ROWS)
        exact = np.stack(objective.gradients(job.y, scores), axis=-1)[:, class_index]
        exact *= job.weight[:, None]
        sampled = pairs.any(axis=1)
        assert not sampled[job.weight == 0].any()
        fraction = sampled[job.weight > 0].mean()
        assert fraction == pytest.approx(model.params.row_sample, abs=0.03)

        errors = (pairs / job.spy.scales - exact)[sampled]
        size = np.abs(exact[sampled]).mean(axis=0)
        assert (errors.std(axis=0) < size / 3).all()
        # Rounding at random leaves noise. Interpolating between points leaves a little more.
        noise = 6 * errors.std(axis=0) / np.sqrt(len(errors))
        assert (np.abs(errors.mean(axis=0)) <= noise + 0.01 * size).all()


def test_the_jobs_trees_have_splits_and_keep_to_the_settings(job):
    shapes = ["".join(node.mark for node in nodes) for nodes in job.trees]
    assert "h" in "".join(shapes)
    assert "g" in "".join(shapes) or job.model.params.depth == 2
    assert "h" not in "".join(shapes[: job.model.params.guest_rounds])
    if job.model.params.min_gain:  # it has to stop some node
        assert min(map(len, shapes)) < 2 ** (job.model.params.depth + 1) - 1


@pytest.mark.filterwarnings("ignore:column 'd' has categories")
def test_a_prediction_is_a_walk_of_the_joined_halves(job):
    """The rows are new, and so are some of their categories."""
    X, _ = people(200, seed=5, missing=0.3)
    X.loc[X.index[:9], "d"] = "Gorse"
    job.federation.tables["one"] = X.drop(columns=["a", "b"]).iloc[::-1]
    scores = raw(job.federation.predict(job.model, X[["a", "b"]], raw=True))
    expected = raw_scores(job.model, joined_trees(job.model, job.host_share, X), len(X))
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-12)


def test_the_opened_loss_is_the_unweighted_loss_of_each_round(job):
    model = job.model
    objective = make_objective(model.params, len(model.classes))
    trees = job.trees
    exact = [
        objective.loss(job.y, raw_scores(model, trees[: rounds * model.booster_dim], ROWS)).mean()
        for rounds in range(1, model.rounds + 1)
    ]
    assert model.summary["loss"][-model.rounds :] == pytest.approx(exact, rel=0.01)
