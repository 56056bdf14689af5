import pickle

import numpy as np
import pandas as pd
import pytest
from parties import Federation, one_host, params, people, raw, warnings_of

from hetero_boost import Callback, Guest, InvalidArgument, Model
from hetero_pipelines import Checkpoints, load, save

UNKNOWN = 60  # the first rows, which the host lacks
SEALED = {"protocol": "sealed", "rounds": 1, "depth": 2, "bins": 4}


def parties(objective="binary", rows=240):
    """The guest's columns and labels, and a federation whose host lacks the first rows."""
    X, y = people(rows, objective=objective)
    ours, federation = one_host(X)
    federation.tables["one"] = federation.tables["one"].drop(X.index[:UNKNOWN])
    return ours, y, federation


def alone(model, X, **options):
    return Guest().predict(model, X, raw=True, **options)


@pytest.fixture(scope="module")
def trained():
    X, y, federation = parties()
    return X, y, federation, federation.fit(X, y, params())


@pytest.mark.parametrize(
    ("objective", "settings"),
    [("binary", {}), ("multiclass", {"protocol": "lattice"}), ("squared", SEALED)],
)
def test_unknown_people_get_the_scores_of_a_model_trained_with_no_host(objective, settings):
    X, y, federation = parties(objective)
    model = federation.fit(X, y, params(**settings))
    scores = federation.predict(model, X, unmatched="own", raw=True)

    without_host = Guest().fit(X, y, params(**settings | {"protocol": "paillier"}))
    joint = federation.predict(model, X, raw=True)
    assert np.array_equal(raw(scores)[:UNKNOWN], raw(alone(without_host, X))[:UNKNOWN])
    assert np.array_equal(raw(scores)[UNKNOWN:], raw(joint)[UNKNOWN:])
    assert scores.own_model.tolist() == [True] * UNKNOWN + [False] * (len(X) - UNKNOWN)
    assert scores.attrs["own_model_rows"] == UNKNOWN
    assert "own_model" not in joint

    strangers = federation.predict(model, X[:UNKNOWN], unmatched="own", raw=True)
    assert np.array_equal(raw(strangers), raw(scores)[:UNKNOWN])


def test_a_back_test_counts_the_rows_that_the_own_model_scores(trained):
    from sklearn.metrics import roc_auc_score

    X, y, federation, model = trained
    scores = federation.predict(model, X, unmatched="own")
    report = federation.evaluate(model, X, y, unmatched="own")
    assert report["metrics"]["auc"] == pytest.approx(roc_auc_score(y, scores.probability))
    assert report["match_rate"] == 0.75


def test_each_row_is_explained_by_the_model_that_scored_it(trained):
    X, y, federation, model = trained
    scores = federation.predict(model, X, unmatched="own", explain=True, rounds=3)
    total = scores.baseline + scores.filter(like="contribution_").sum(axis=1, skipna=False)
    assert np.allclose(total, scores.raw_score)

    own = alone(Guest().fit(X, y, params()), X, explain=True, rounds=3)[:UNKNOWN]
    joint = federation.predict(model, X, explain=True, rounds=3)[UNKNOWN:]
    for expected in (own, joint):
        shown = expected.filter(regex="^(reason|baseline|contribution)")
        pd.testing.assert_frame_equal(scores.loc[shown.index, shown.columns], shown)


def test_the_own_model_is_stored_and_pickled_with_its_version(trained, tmp_path):
    X, _, federation, model = trained
    expected = federation.predict(model, X, unmatched="own")
    save(model, tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(federation.predict(copy, X, unmatched="own"), expected)


def test_a_stored_own_model_of_other_columns_is_refused(trained):
    stored = trained[3].model_dump()
    stored["own"]["share"]["columns"][0]["name"] = "other"
    with pytest.raises(ValueError, match="does not belong"):
        Model.model_validate(stored)


class Break(Callback):
    def on_round_start(self, progress):
        if progress.round == progress.start_round + 1:
            raise RuntimeError("broken")


def test_a_warm_start_adds_rounds_to_the_own_model_even_if_it_is_resumed(trained, tmp_path):
    X, y, federation, parent = trained
    checkpoints = Checkpoints(tmp_path / "model")
    later = X[30:], y[30:], params(rounds=2)
    with pytest.raises(RuntimeError):
        federation.fit(*later, warm_start=parent, checkpoints=checkpoints, callbacks=[Break()])
    model = federation.fit(*later, warm_start=parent, checkpoints=checkpoints, resume=True)

    expected = Guest().fit(*later, warm_start=Guest().fit(X, y, params()))
    scores = federation.predict(model, X, unmatched="own", raw=True)
    assert np.array_equal(raw(scores)[:UNKNOWN], raw(alone(expected, X))[:UNKNOWN])
    assert set(scores.version) == {2}


def test_a_model_that_gains_its_first_host_goes_on_as_the_own_model():
    X, y, federation = parties()
    parent = Guest().fit(X, y, params())
    model = federation.fit(X, y, params(rounds=1), warm_start=parent)
    expected = Guest().fit(X, y, params(rounds=1), warm_start=parent)
    assert model.own.trees == expected.trees


def test_a_version_without_an_own_model_refuses_before_any_host_is_called():
    X, y, federation = parties()
    first = federation.fit(X, y, params(rounds=1), own_model=False)
    second = federation.fit(X, y, params(rounds=1), warm_start=first)
    assert (first.format, second.format) == (1, 1)
    assert not second.summary["has_own_model"]
    with pytest.raises(InvalidArgument, match="version 2 keeps no model"):
        Guest().predict(second, X, unmatched="own")
    assert federation.fit(X, y, params(rounds=1), refit=second).summary["has_own_model"]


def test_the_own_model_stops_where_a_callback_stopped_the_job():
    class StopAtTwo(Callback):
        def on_round_end(self, progress):
            return progress.round == 2

    X, y, federation = parties()
    assert federation.fit(X, y, params(rounds=50), callbacks=[StopAtTwo()]).own.rounds == 2


def test_a_gradient_function_is_given_only_the_matched_rows():
    X, y, federation = parties("squared")
    sizes = set()

    def gradients(labels, scores):
        sizes.add(len(labels))
        return scores - labels, np.ones_like(labels)

    federation.fit(X, y, params(rounds=1), gradients=gradients)
    assert sizes == {len(X) - UNKNOWN}


def test_categories_that_only_the_own_model_has_seen_are_not_called_unseen():
    table, y = people(120)
    ours = table[["a"]].assign(file=["thick"] * 100 + ["thin"] * 20)
    federation = Federation(one=table[["c"]][:100])
    model = federation.fit(ours, y, params(rounds=1))
    assert warnings_of(federation.predict, model, ours, unmatched="own") == ""


def test_a_class_among_the_unmatched_rows_alone_is_warned_of_in_training():
    table, y = people(120, objective="multiclass")
    y.iloc[100:] = "other"
    with pytest.warns(UserWarning, match="no model for `unmatched=own`, since the unmatched rows"):
        Federation(one=table[["c"]][:100]).fit(table[["a"]], y, params(rounds=1))
