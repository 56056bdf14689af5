"""A column of offsets is each row's raw score before the first tree, as XGBoost's base_margin."""

import json

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from offsets import rated
from parties import Federation, params, raw, shape, shuffled

from hetero_boost import Callback, DataError, Guest, InvalidArgument, Params
from hetero_boost.model.xgboost import XGBoostExport
from hetero_pipelines import Checkpoints, HeteroBoostRegressor

XGBOOST_OBJECTIVES = {
    "poisson": "count:poisson",
    "tweedie": "reg:tweedie",
    "binary": "binary:logistic",
    "squared": "reg:squarederror",
    "huber": "reg:pseudohubererror",
}
FEATURES = ["a", "b", "c"]


def settings(objective="poisson", **changes):
    return params(**{"objective": objective, "offset": "start", "depth": 2} | changes)


def scores(model, X, **options):
    return raw(Guest().predict(model, X, raw=True, **options))[:, 0]


def matrix(X, y=None):
    return xgb.DMatrix(X[FEATURES], y, base_margin=X.start)


def train_xgboost(X, y, ours, **options):
    theirs = {
        "objective": XGBOOST_OBJECTIVES[ours.objective],
        "max_depth": ours.depth,
        "eta": ours.learning_rate,
        "lambda": ours.l2,
        "min_child_weight": ours.min_child_weight,
        "nthread": 1,
    }
    return xgb.train(theirs, matrix(X, y), ours.rounds, **options)


@pytest.fixture(scope="module")
def alone():
    X, y = rated("poisson")
    return X, y, Guest().fit(X, y, settings())


@pytest.fixture(scope="module")
def joint():
    """A model whose host has the column c, and lacks the first 40 people."""
    X, y = rated("poisson")
    parties = Federation(one=shuffled(X[["c"]][40:]))
    ours = X.drop(columns="c")
    return parties, ours, parties.fit(ours, y, settings())


@pytest.mark.parametrize("objective", XGBOOST_OBJECTIVES)
def test_training_and_scoring_equal_xgboost_with_the_column_as_base_margin(objective):
    X, y = rated(objective)
    new, _ = rated(objective, seed=1)
    model = Guest().fit(X, y, settings(objective, rounds=6, depth=3))
    theirs = train_xgboost(X, y, model.params)

    assert [column.name for column in model.share.columns] == FEATURES
    assert (scores(model, new) - new.start).std() > 0.1
    margins = theirs.predict(matrix(new), output_margin=True)
    np.testing.assert_allclose(scores(model, new), margins, atol=2e-5)
    early = theirs.predict(matrix(new), output_margin=True, iteration_range=(0, 2))
    np.testing.assert_allclose(scores(model, new, rounds=2), early, atol=2e-5)


@pytest.mark.parametrize(
    "mode",
    [{}, {"hide_partitions": True}, {"protocol": "lattice"}],
    ids=["paillier", "hidden", "lattice"],
)
def test_a_joint_model_is_that_of_the_joined_table(alone, mode):
    X, y, expected = alone
    parties = Federation(one=shuffled(X[["c"]]))
    ours = shuffled(X.drop(columns="c"), 2)
    model = parties.fit(ours, y, settings(**mode))
    assert shape(model) == shape(expected)
    walked = parties.predict(model, ours, raw=True, leaves=True)  # not from the cache
    np.testing.assert_array_equal(walked.raw_score, scores(expected, X.loc[ours.index]))


def test_validation_and_early_stopping_follow_xgboost():
    X, y = rated("binary")
    held, held_y = rated("binary", seed=1)
    ours = settings("binary", rounds=30, depth=4, learning_rate=0.6, early_stopping_rounds=2)
    model = Guest().fit(X, y, ours, validation=(held, held_y))
    log = {}
    theirs = train_xgboost(
        X,
        y,
        ours,
        evals=[(matrix(held, held_y), "held")],
        evals_result=log,
        early_stopping_rounds=2,
        verbose_eval=False,
    )
    assert model.rounds == theirs.best_iteration + 1 < 30
    losses = model.summary["metrics"]["validation"]["logloss"]
    np.testing.assert_allclose(losses, log["held"]["logloss"], rtol=1e-5)
    kept_loss = model.summary["assessment"]["metrics"]["logloss"]
    assert kept_loss == pytest.approx(theirs.best_score, rel=1e-5)


def test_the_guest_alone_has_the_offset_too():
    X, y = rated("squared")
    parties = Federation(one=X[["c"]])
    ours = X.drop(columns="c")
    gain = parties.fit(ours, y, settings("squared", holdout=0.3)).summary["gain"]
    without_host = Guest().fit(ours, y, settings("squared", holdout=0.3))
    assert gain["guest_alone"] == pytest.approx(
        without_host.summary["assessment"]["metrics"]["rmse"]
    )
    assert gain["joint"] < gain["guest_alone"] < y.std() / 2


@pytest.mark.parametrize("unmatched", ["average", "own"])
def test_unmatched_rows_and_explanations_have_their_offsets(joint, unmatched):
    parties, ours, model = joint
    options = {"unmatched": unmatched, "explain": True}
    given = parties.predict(model, ours, **options)
    zeroed = parties.predict(model, ours.assign(start=0), **options)
    assert given.matched.sum() == len(ours) - 40
    np.testing.assert_allclose(given.raw_score - zeroed.raw_score, ours.start, atol=1e-12)
    parts = given.filter(like="contribution_").sum(axis=1)
    np.testing.assert_allclose(given.baseline + parts, given.raw_score, atol=1e-12)


def test_the_cache_serves_only_the_same_offsets(joint):
    parties, ours, model = joint
    first = parties.predict(model, ours, raw=True)
    again = parties.predict(model, ours, raw=True)
    assert again.attrs["start_round"] == model.rounds
    np.testing.assert_array_equal(again.raw_score, first.raw_score)
    moved = parties.predict(model, ours.assign(start=ours.start + 1e-10), raw=True)  # one float32
    np.testing.assert_allclose((moved.raw_score - first.raw_score)[40:], 1e-10, rtol=1e-3)


def test_evaluate_measures_the_scores_with_their_offsets(alone):
    X, y, model = alone
    same = Guest().evaluate(model, X, y)
    assert same["metrics"]["deviance"] == pytest.approx(model.summary["loss"][-1])
    assert same["psi"] == 0
    assert Guest().evaluate(model, X.assign(start=X.start + 1), y)["psi"] > 0.5


def test_a_warm_start_and_a_refit_keep_the_offset(alone):
    X, y, whole = alone
    half = Guest().fit(X, y, settings(rounds=2))
    warm = Guest().fit(X, y, Params(rounds=2, offset="START"), warm_start=half)
    assert shape(warm) == shape(whole)
    assert warm.params.offset == "start"
    assert shape(Guest().fit(X, y, Params(rounds=4), refit=half)) == shape(whole)


def test_a_warm_start_cannot_add_drop_or_rename_the_offset(alone):
    X, y, model = alone
    without = Guest().fit(X, y, settings(offset=None))
    for parent, offset in [(without, "start"), (model, None), (model, ""), (model, "a")]:
        with pytest.raises(InvalidArgument, match="offset: a warm start cannot"):
            Guest().fit(X, y, Params(offset=offset), warm_start=parent)


@pytest.mark.parametrize("role", [{}, {"ignore": "start"}, {"monotone": {"start": 1}}])
def test_a_refit_can_make_any_column_the_offset(alone, role):
    X, y, expected = alone
    parent = Guest().fit(X, y, settings(offset=None, **role))
    model = Guest().fit(X, y, Params(offset="start"), refit=parent)
    np.testing.assert_array_equal(scores(model, X), scores(expected, X))


def test_a_job_resumes_only_with_the_same_offsets(alone, tmp_path):
    class Break(Callback):
        def on_round_start(self, progress):
            if progress.round == 2:
                raise KeyboardInterrupt

    X, y, expected = alone
    store = {"checkpoints": Checkpoints(tmp_path)}
    with pytest.raises(KeyboardInterrupt):
        Guest().fit(X, y, settings(), callbacks=[Break()], **store)
    with pytest.raises(DataError, match="data has changed"):
        Guest().fit(X.assign(start=X.start + 1e-10), y, resume=True, **store)
    with pytest.raises(InvalidArgument, match="'offset' changed"):
        Guest().fit(X, y, Params(offset=None), resume=True, **store)
    assert shape(Guest().fit(shuffled(X), y, resume=True, **store)) == shape(expected)


def test_an_offset_far_larger_than_what_is_left_to_learn_loses_nothing():
    X, y = rated("squared")
    left = y - X.start
    large = X.assign(start=X.start * 1e7)
    model = Guest().fit(large, left + large.start, settings("squared"))
    small = Guest().fit(X, y, settings("squared"))
    np.testing.assert_allclose(
        scores(model, large) - large.start, scores(small, X) - X.start, atol=1e-6
    )


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (np.nan, "1 offsets in column 'start' are empty or infinite .*p0-3"),
        ("", "empty or infinite"),
        (-np.inf, "empty or infinite"),
        ("short", "'start' holds numbers, but has 'short' for id 'p0-3'"),
        (365.0, "beyond ±80 .*logarithm of the exposure"),
        (None, "no column 'start' for the offset"),
    ],
)
def test_a_bad_offset_is_refused_before_any_host_is_called(joint, cell, message):
    parties, good, model = joint
    y = pd.Series(np.arange(len(good)) % 3, good.index)
    bad = good.drop(columns="start")
    if cell is not None:
        bad["start"] = [cell if row == 3 else start for row, start in enumerate(good.start)]
    guest = Guest({"one": parties.ends["one"][0]})  # whose host is not serving
    calls = [
        lambda: guest.fit(bad, y, settings()),
        lambda: guest.fit(good, y, settings(), validation=(bad, y)),
        lambda: guest.fit(bad, y, warm_start=model),
        lambda: guest.predict(model, bad),
        lambda: guest.evaluate(model, bad, y),
    ]
    for call in calls:
        with pytest.raises(DataError, match=message):
            call()
    assert guest.status is None


@pytest.mark.parametrize("objective", ["multiclass", None])
def test_several_classes_are_refused_by_name(alone, objective):
    X, _, _ = alone
    labels = np.resize(["x", "y", "z"], len(X))
    with pytest.raises(InvalidArgument, match="offset: the multiclass objective"):
        Guest().fit(X, labels, settings(objective))


@pytest.mark.parametrize(
    "rule", [{"ignore": "start"}, {"categorical": "Start"}, {"monotone": {"start": 1}}]
)
def test_the_offset_has_no_second_role(alone, rule):
    X, y, _ = alone
    with pytest.raises(InvalidArgument, match="'start' is the offset"):
        Guest().fit(X, y, settings(**rule))


def test_the_export_gives_our_scores_from_the_base_margin(alone):
    X, _, model = alone
    exported = xgb.Booster(
        model_file=bytearray(json.dumps(XGBoostExport(model, {}).document()).encode())
    )
    assert exported.attr("base_margin") == "start"
    expected = Guest().predict(model, X).prediction
    np.testing.assert_allclose(exported.predict(matrix(X)), expected, rtol=1e-5)


def test_an_estimator_takes_the_offset_from_its_table(alone):
    X, y, _ = alone
    estimator = HeteroBoostRegressor(objective="poisson", offset="start", rounds=4, depth=2)
    predicted = estimator.fit(X, y).predict(X)
    theirs = train_xgboost(X, y, estimator.model_.params)
    np.testing.assert_allclose(predicted, theirs.predict(matrix(X)), rtol=1e-5)
