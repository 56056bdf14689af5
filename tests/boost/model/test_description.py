"""What a version shows of itself: its text, its importance and its learning curves."""

import pickle

import pytest
from parties import ROOT, one_host, params, people

from hetero_boost import Guest, Params

X, Y = people(150)


def test_the_text_and_the_tables_say_what_the_summary_says():
    ours, federation = one_host(X, rules={"one": {"publish": ["c"]}})
    model = federation.fit(ours, Y, params(rounds=2, holdout=0.3))
    summary = model.summary
    text = str(model)
    assert f"auc {summary['metrics']['validation']['auc'][-1]:.5g}" in text
    assert "one.0 (c)" in text
    assert "\n" not in repr(model)
    assert model.importance.gain.to_dict() == {
        e["column"]: e["gain"] for e in summary["importance"]
    }
    assert model.importance.name.dropna().to_dict() == {"one.0": "c"}
    assert model.learning_curves.train_logloss.tolist() == summary["metrics"]["train"]["logloss"]


def test_the_curves_of_a_warm_start_go_on_from_its_parents_rounds():
    first = Guest().fit(X, Y, params(rounds=2))
    second = Guest().fit(X, Y, Params(rounds=3), warm_start=first)
    assert second.learning_curves.index.tolist() == [3, 4, 5]
    assert "of which 2 came from its parent" in str(second)


@pytest.mark.filterwarnings("ignore")
def test_a_model_with_no_split_has_an_empty_importance():
    model = Guest().fit(X, Y, params(min_gain=1e9))
    assert model.importance.empty
    assert "no split" in str(model)


@pytest.mark.parametrize("part", ["format-1/pickles", "format-2/sealed-pickles"])
def test_stored_and_sealed_models_describe_themselves(part):
    model = pickle.loads((ROOT / "tests/fixtures" / part / "model.pickle").read_bytes())
    assert "3 classes" in str(model)
    assert model.importance.splits.sum() > 0
    assert model.importance.gain.isna().all() == model.is_sealed
    assert model.learning_curves.validation_logloss[2] > 0
