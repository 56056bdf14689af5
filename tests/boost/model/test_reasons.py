"""Reasons towards a label, their number and their texts, and scorecard points."""

import pickle

import numpy as np
import pytest
from parties import one_host, params, people

from hetero_boost import DataError, Guest, InvalidArgument, Model, Params

X, Y = people()
LABELS = Y.map({0: "good", 1: "bad"})


def reasons_of(scores):
    return [row.dropna().tolist() for _, row in scores.filter(regex=r"^reason_\d").iterrows()]


def strongest(pushes, count):
    ranked = (
        row[row > 0].sort_values(ascending=False, kind="stable") for _, row in pushes.iterrows()
    )
    return [row.index[:count].tolist() for row in ranked]


def contributions(scores):
    table = scores.filter(like="contribution_")
    return table.rename(columns=lambda name: name.removeprefix("contribution_"))


@pytest.mark.parametrize("shap", [False, True])
@pytest.mark.parametrize(
    ("y", "towards", "sign"),
    [
        (LABELS, "bad", 1),
        (LABELS, "good", -1),
        (Y, 0, -1),
        (Y, "1", 1),
        (Y + X.a.fillna(0), "Down", -1),
    ],
)
def test_only_columns_that_pushed_that_way_are_reasons(y, towards, sign, shap):
    model = Guest().fit(X, y, params(positive="bad" if y is LABELS else None))
    scores = Guest().predict(model, X, reasons=4, reasons_towards=towards, shap=shap)
    assert reasons_of(scores) == strongest(sign * contributions(scores), 4)
    went_the_other_way = sign * contributions(scores).sum(axis=1) < 0
    assert scores.reason_1[went_the_other_way].notna().any()


def test_with_several_classes_that_labels_raw_score_is_explained():
    table, y = people(objective="multiclass")
    scores = Guest().predict(Guest().fit(table, y, params()), table, reasons_towards="low")
    np.testing.assert_allclose(
        scores.baseline + contributions(scores).sum(axis=1), scores.raw_score_low
    )
    assert reasons_of(scores) == strongest(contributions(scores), 3)


def test_columns_of_any_party_with_the_same_text_are_one_reason():
    ours, federation = one_host(X, rules={"one": {"reasons": {"c": "Means=low"}}})
    model = federation.fit(ours, Y, params(protocol="lattice", reason_text=["A=Means=low"]))
    scores = federation.predict(model, ours, reasons_towards=1, reason_text={"b": "Age"})
    texts = {"a": "Means=low", "one.0": "Means=low", "b": "Age"}
    by_text = contributions(scores).rename(columns=texts).T.groupby(level=0, sort=False).sum().T
    assert reasons_of(scores) == strongest(by_text, 3)
    assert "Means=low" in set(scores.reason_1)


def test_the_own_model_has_the_texts_and_the_points():
    _, federation = one_host(X[20:])
    model = federation.fit(
        X[["a", "b"]], Y, params(protocol="lattice", reason_text={"a": "Income"})
    )
    scores = federation.predict(model, X, unmatched="own", shap=True, points="600:50:20")[:20]
    assert "Income" in set(scores.reason_1)
    assert scores.points.notna().all()


def test_points_follow_the_odds_against_the_positive_class():
    model = Guest().fit(X, LABELS, params(positive="bad", points="600:50:20"))
    stored = pickle.loads(pickle.dumps(Model.model_validate_json(model.model_dump_json())))
    later = Guest().fit(X, LABELS, Params(rounds=1), warm_start=stored)
    scores = Guest().predict(later, X)
    odds = (1 - scores.probability) / scores.probability
    np.testing.assert_allclose(scores.points, 600 + 20 * np.log2(odds / 50))
    np.testing.assert_allclose(Guest().predict(later, X, points="0:1:1").points, np.log2(odds))
    assert "points" not in Guest().predict(later, X, points="")
    assert "points" not in Guest().predict(Guest().fit(X, Y, params()), X)


@pytest.mark.parametrize("text", ["600", "600:50", "600:0:20", "600:50:-20", "a:b:c", "nan:1:1"])
def test_a_bad_scale_is_refused(text):
    with pytest.raises(InvalidArgument, match="POINTS:ODDS:DOUBLING"):
        Params(points=text)


def test_what_does_not_suit_the_model_is_refused():
    amounts = X.a.fillna(0)
    with pytest.raises(InvalidArgument, match="needs a model of two classes"):
        Guest().fit(X, amounts, params(points="600:50:20"))
    with pytest.raises(DataError, match="no column 'z'"):
        Guest().fit(X, Y, params(reason_text={"z": "Zed"}))
    regression = Guest().fit(X, amounts, params())
    with pytest.raises(InvalidArgument, match="needs a model of two classes"):
        Guest().predict(regression, X, points="600:50:20")
    with pytest.raises(InvalidArgument, match="'up' or 'down'"):
        Guest().predict(regression, X, reasons_towards="bad")
    with pytest.raises(InvalidArgument, match="not among the model's labels"):
        Guest().predict(Guest().fit(X, Y, params()), X, reasons_towards="up")


@pytest.mark.parametrize("how", ["warm_start", "refit"])
def test_a_later_version_adds_to_the_reason_texts(how):
    first = Guest().fit(X, Y, params(rounds=1, reason_text={"a": "Income"}))
    second = Guest().fit(X, Y, params(rounds=1, reason_text={"b": "Age"}), **{how: first})
    assert second.params.reason_text == {"a": "Income", "b": "Age"}
