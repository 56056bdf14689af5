"""Each fold's figures are those of training on its rows, and the trials are ranked by them."""

import logging
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from parties import SHORT_KEY, Federation, people, shuffled

from hetero_boost import Guest, InvalidArgument, Params, UnknownSetting
from hetero_pipelines import TrialCache

SMALL = {"rounds": 2, "depth": 2, "bins": 6, **SHORT_KEY}


def tune(parties, *arguments, **options):
    with ThreadPoolExecutor(2) as threads:
        served = [threads.submit(parties.hosts[n].fit, parties.tables[n]) for n in parties.hosts]
        tuning = parties.guest.tune(*arguments, **options)
    assert [call.result() for call in served] == [{}] * len(served)
    return tuning


def trained_on_fold(parties, X, y, settings, tuning, fold, weight=None):
    """Train with this fold as the validation table. Return its metrics, and the model."""
    held = X.index.isin(tuning.folds.index[tuning.folds == fold])
    weight = pd.Series(1.0, X.index) if weight is None else weight
    validation = (X[held], y[held], weight[held])
    model = parties.fit(X[~held], y[~held], settings, weight=weight[~held], validation=validation)
    history = model.summary["metrics"]["validation"]
    return {name: values[model.rounds - 1] for name, values in history.items()}, model


@pytest.mark.parametrize(
    "mode",
    [{}, {"hide_partitions": True}, {"protocol": "lattice", "rounds": 1}],
    ids=["paillier", "hidden", "lattice"],
)
def test_a_folds_figures_are_those_of_training_with_it_as_the_validation_table(mode):
    X, y = people(140)
    tables = {"one": shuffled(X.iloc[10:][["c", "d"]])}
    if not mode:
        tables["two"] = X.iloc[:-10][["e", "f"]]
    parties = Federation(**tables)
    ours = shuffled(X[["a", "b"]], 3)
    grid = {"depth": [1, 2]} if not mode else None
    tuning = tune(parties, ours, y, Params(**SMALL | mode), grid, folds=2)
    assert len(tuning.folds) == tuning.summary["rows"] == 140 - 10 * len(tables)

    trial = tuning.summary["trials"][-1]
    for fold in [1, 2] if not mode else [2]:
        metrics, model = trained_on_fold(
            parties, X[["a", "b"]], y, Params(**SMALL | mode), tuning, fold
        )
        figures = trial["folds"][fold - 1]
        assert figures["metrics"] == metrics
        assert figures["guest_alone"]["auc"] == pytest.approx(model.summary["gain"]["guest_alone"])
    aucs = [figures["metrics"]["auc"] for figures in trial["folds"]]
    row = tuning.trials.iloc[-1]
    assert [row["mean"], row["std"]] == pytest.approx([np.mean(aucs), np.std(aucs, ddof=1)])
    assert row["gain"] == pytest.approx(row["mean"] - row["alone_mean"])


def test_a_sealed_folds_figures_are_those_of_sealed_training():
    X, y = people(90, objective="squared")
    parties = Federation(one=X.iloc[10:][["c"]])
    settings = Params(protocol="sealed", rounds=1, depth=1, bins=4)
    tuning = tune(parties, X[["a"]], y, settings, folds=2)
    metrics, _ = trained_on_fold(parties, X[["a"]], y, settings, tuning, 2)
    del metrics["loss"]
    assert tuning.summary["trials"][0]["folds"][1]["metrics"] == pytest.approx(metrics, rel=1e-3)
    assert tuning.trials.loc[1, "gain"] > 0


def test_many_rows_of_a_person_with_an_offset_and_weights_train_as_they_would_alone():
    X, _ = people(50)
    index = pd.MultiIndex.from_product([[2, 1, 3], X.index], names=["loan", "id"])
    draw = np.random.default_rng(0)
    loans = pd.DataFrame(draw.normal(size=(150, 2)), index, ["size", "exposure"])
    risk = X.c.fillna(0).reindex(index, level="id") / 2 + loans.exposure / 2
    y = pd.Series(draw.poisson(np.exp(risk)), index)
    weight = pd.Series(draw.uniform(0.5, 2, 150), index)
    parties = Federation(one=X.iloc[5:][["c", "d"]])
    settings = Params(**SMALL, match_by="id", offset="exposure", objective="poisson")
    tuning = tune(parties, loans, y, settings, folds=2, weight=weight)
    assert len(tuning.folds) == 135
    assert (tuning.folds.groupby("id").nunique() == 1).all()
    metrics, _ = trained_on_fold(parties, loans, y, settings, tuning, 1, weight)
    assert tuning.summary["trials"][0]["folds"][0]["metrics"] == metrics


def test_with_early_stopping_the_best_settings_have_the_rounds_that_the_folds_kept():
    X, y = people(150, objective="multiclass")
    settings = Params(rounds=30, depth=3, learning_rate=1, early_stopping_rounds=2)
    tuning = Guest().tune(X, y, settings, folds=3)
    kept = []
    for fold, figures in enumerate(tuning.summary["trials"][0]["folds"], 1):
        metrics, model = trained_on_fold(Federation(), X, y, settings, tuning, fold)
        assert (figures["metrics"], figures["rounds"]) == (metrics, model.rounds)
        kept.append(model.rounds)
    assert (tuning.best.rounds, tuning.best.early_stopping_rounds) == (np.median(kept), 0)
    assert tuning.best.rounds < 30
    assert tuning.trials[["alone_mean", "alone_std", "gain"]].isna().all(axis=None)


@pytest.mark.parametrize(("metric", "pick"), [("auc", "idxmax"), ("logloss", "idxmin")])
def test_the_best_trial_has_the_best_mean_of_the_first_metric(metric, pick):
    X, y = people(150)
    grid = {"rounds": np.array([1, 6, 2]), "learning_rate": ["0.3", 0.3]}
    tuning = Guest().tune(X, y, Params(depth=2, metrics=[metric, "ks"]), grid, folds=2)
    assert tuning.metric == metric
    assert tuning.trials["rounds"].tolist() == [1, 6, 2]
    assert tuning.summary["best_trial"] == getattr(tuning.trials["mean"], pick)() == 2
    given = {"depth": 2, "metrics": (metric, "ks"), "rounds": 6, "learning_rate": 0.3}
    assert tuning.best.model_dump() == Params(**given).model_dump()
    assert {"l2", "bins"} <= tuning.best.model_fields_set  # so that no refit inherits them


def test_a_sample_of_the_grid_follows_the_seed():
    X, y = people(60)
    grid = {"l2": range(50), "l1": range(50)}

    def sample(seed):
        tuning = Guest().tune(X, y, Params(rounds=1, depth=1, seed=seed), grid, folds=2, trials=3)
        return set(zip(tuning.trials["l2"], tuning.trials["l1"], strict=True))

    assert len(sample(0)) == 3
    assert sample(0) == sample(0) != sample(2**40)


def test_progress_and_the_time_left_are_logged(caplog, monkeypatch):
    monkeypatch.setattr("hetero_boost.guest.tuning.progress._SECONDS_PER_LINE", 0)
    with caplog.at_level(logging.INFO, "hetero_boost.tuning"):
        Guest().tune(*people(60), Params(rounds=2), {"depth": [1, 2]}, folds=2)
    assert re.search(r"trial 2/2, fold 1/2, round 2/2  \d:\d\d:\d\d left", caplog.text)
    assert re.search(r"trial 2/2: auc 0.\d+ \(sd .*\) with depth 2  0:00:00 left", caplog.text)


class NeverCalled:
    def open(self, peer):
        raise AssertionError("a host was called")


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({}, {"grid": {"max_depth": [3]}}, "it is called depth"),
        ({}, {"grid": {"objective": ["binary"]}}, "objective: must be the same in all trials"),
        ({}, {"grid": {"depth": [3, 99]}}, "depth: input should be less than"),
        ({}, {"grid": {"depth": 3}}, "as a list"),
        ({}, {"grid": {"depth": []}}, "no value to try"),
        ({}, {"grid": [("depth", [3])]}, "should be a dictionary"),
        ({}, {"grid": {"huber_delta": [1, 2]}}, "no effect on the binary objective"),
        ({"objective": "tweedie"}, {"grid": {"tweedie_power": [1.2]}}, "cannot be compared"),
        ({"protocol": "sealed"}, {"grid": {"l1": [0, 1]}}, "l1: the sealed protocol cannot"),
        ({}, {"grid": {"l1": range(40), "l2": range(40)}}, "1,600 combinations"),
        ({}, {"trials": 3}, "no values to try"),
        ({}, {"folds": 1}, "folds: input should be greater"),
        ({}, {"cache": "folder"}, "should be a hetero_pipelines.TrialCache"),
    ],
)
def test_bad_input_is_refused_before_any_host_is_called(settings, options, message):
    with pytest.raises((InvalidArgument, UnknownSetting), match=message):
        Guest({"one": NeverCalled()}).tune(*people(60), Params(**settings), **options)


@pytest.mark.filterwarnings("ignore:column")
def test_finished_fits_are_reused_only_for_the_same_data_folds_and_settings(tmp_path):
    X, y = people(60)

    def reused(X=X, y=y, folds=2, options=None, **settings):
        params = Params(rounds=1, depth=1, **settings)
        cache = TrialCache(tmp_path)
        tuning = Guest().tune(X, y, params, folds=folds, cache=cache, **options or {})
        return tuning.summary["earlier_fits"]

    assert reused() == 0
    assert reused(X=shuffled(X)) == 2
    assert reused(options={"grid": {"l2": [1, 2]}}) == 2
    others = [
        reused(X=X.assign(a=X.a.shift())),
        reused(y=1 - y),
        reused(folds=3),
        reused(seed=1),
        reused(bins=4),
        reused(categorical="a"),
        reused(options={"weight": np.arange(60) + 1}),
        reused(options={"gradients": lambda y, raw: (raw - y, np.ones_like(raw))}),
    ]
    assert others == [0] * len(others)
