"""Back-tests by segment, beside another version and without labels, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from parties import Federation, params, people
from scipy.stats import binomtest
from sklearn.metrics import log_loss, roc_auc_score

from hetero_boost import DataError, Guest, InvalidArgument, Params

X, Y = people(500)
OURS = X[["a", "b"]]
DAYS = pd.Series(pd.date_range("2024-11-20", periods=100).repeat(5), X.index)


@pytest.fixture
def trained():
    federation = Federation(one=X[["c", "e"]].drop(X.index[:200:3]))
    return federation, federation.fit(OURS, Y, params(protocol="lattice"))


def test_each_month_has_its_own_figures(trained):
    federation, model = trained
    weight = 1.0 + Y
    summary = federation.evaluate(model, OURS.assign(day=DAYS), Y, weight=weight, by="Day")
    scores = federation.predict(model, OURS).probability
    months = DAYS.dt.strftime("%Y-%m")
    assert [one["segment"] for one in summary["segments"]] == sorted(set(months))
    for segment in summary["segments"]:
        of_month = scores[months == segment["segment"]]
        known = of_month.dropna()
        wilson = binomtest(len(known), len(of_month)).proportion_ci(method="wilson")
        assert segment["match_rate"] == len(known) / len(of_month)
        assert segment["intervals"]["match_rate"] == pytest.approx(wilson, abs=1e-6)
        truth = {"y_true": Y[known.index], "sample_weight": weight[known.index]}
        assert segment["metrics"]["auc"] == pytest.approx(roc_auc_score(y_score=known, **truth))
        for name, value in segment["metrics"].items():
            low, high = segment["intervals"][name]
            assert low < value < high


def test_an_interval_is_as_wide_as_the_standard_error_says():
    table, y = people(2000, objective="squared")
    model = Guest().fit(table, y, params())
    [whole] = Guest().evaluate(model, table, y, by=np.zeros(2000))["segments"]
    errors = (Guest().predict(model, table).prediction - y).abs()
    assert np.ptp(whole["intervals"]["mae"]) == pytest.approx(2 * 1.96 * errors.sem(), rel=0.1)


def test_odd_segments_get_what_can_be_measured(trained):
    federation, model = trained
    groups = pd.Series(10, X.index, dtype="Int64")
    groups[X.index[:30:3]] = 9  # which the host lacks
    groups[(Y == 1) & (groups == 10) & (np.arange(500) > 400)] = None
    groups.iloc[301] = 2
    single, unknown, _, events = federation.evaluate(model, OURS, Y, by=groups)["segments"]
    assert (single["segment"], single["intervals"]["logloss"]) == ("2", None)
    assert (unknown["match_rate"], unknown["metrics"], unknown["psi"]) == (0, {}, None)
    assert (events["segment"], events["metrics"]["auc"]) == (None, None)


def test_two_versions_are_measured_on_the_rows_that_both_score(trained):
    federation, joint = trained
    alone = Guest().fit(OURS, Y, Params(rounds=1), refit=joint)
    federation_scores = federation.predict(joint, OURS).probability.dropna()
    own_scores = Guest().predict(alone, OURS).probability[federation_scores.index]
    comparison = federation.evaluate(joint, OURS, Y, compare=alone)["compare"]
    assert comparison["rows"] == len(federation_scores)
    for version, scores in zip(
        comparison["versions"], (federation_scores, own_scores), strict=True
    ):
        assert version["metrics"]["logloss"] == pytest.approx(log_loss(Y[scores.index], scores))
    assert comparison["gain"]["low"] > 0


def test_without_labels_there_is_the_match_rate_and_the_drift(trained):
    federation, model = trained
    summary = federation.evaluate(model, OURS.assign(a=OURS.a + 0.3))
    assert (summary["metrics"], summary["match_rate"]) == ({}, 433 / 500)
    a, b = summary["columns"]
    assert b["psi"] == 0 < a["psi"]
    assert summary["psi"] > 0


def test_deciles_are_those_of_a_direct_count():
    table, y = people(1000, missing=0)
    model = Guest().fit(table, y, params(rounds=30, depth=5, bins=64))
    scores = Guest().predict(model, table).probability
    band = (scores.rank(method="min", ascending=False) - 1) // 100
    deciles = pd.DataFrame(Guest().evaluate(model, table, y)["assessment"]["deciles"])
    counted = y.groupby(band).agg(["size", "mean", "sum"])
    assert deciles.rows.tolist() == counted["size"].tolist()
    np.testing.assert_allclose(deciles.observed, counted["mean"])
    np.testing.assert_allclose(deciles.captured, counted["sum"].cumsum() / y.sum())
    np.testing.assert_allclose(deciles.lift, counted["mean"] / y.mean())


def test_bad_input_is_refused_before_any_host_is_called(trained):
    _, model = trained
    guest = Federation(one=X).guest
    with pytest.raises(DataError, match="no column 'z' to group by"):
        guest.evaluate(model, OURS, Y, by="z")
    with pytest.raises(DataError, match="at most 200 segments"):
        guest.evaluate(model, OURS, Y, by="id")
    with pytest.raises(InvalidArgument, match="compare: needs labels"):
        guest.evaluate(model, OURS, compare=model)
    with pytest.raises(InvalidArgument, match="different objectives or classes"):
        guest.evaluate(model, OURS, Y, compare=Guest().fit(OURS, Y, params(positive=0)))
    assert guest.status is None
