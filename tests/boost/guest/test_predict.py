"""What `Guest.predict` and `Guest.evaluate` return, and which hosts they need."""

import warnings

import numpy as np
import pandas as pd
import pytest
from parties import Federation, params, people, two_hosts

from hetero_boost import DataError, Guest, InvalidArgument
from hetero_transfer import PeerError

X, y = people()
NEW, NEW_Y = people(200, seed=1)


@pytest.fixture
def trained():
    federation = Federation(host=pd.concat([X, NEW])[["c", "d", "e"]])
    return federation, federation.fit(X[["a", "b"]], y, params(rounds=8))


def test_leaves_and_first_rounds_explain_the_raw_score(trained):
    federation, model = trained
    scores = federation.predict(model, NEW, raw=True, leaves=True)
    values = [
        np.take(tree.value, scores[f"leaf_{n}"].to_numpy(int)) for n, tree in enumerate(model.trees)
    ]
    assert np.array_equal(sum(values, model.start_scores[0]), scores.raw_score)
    early = federation.predict(model, NEW, rounds=3, raw=True)
    assert np.array_equal(sum(values[:3], model.start_scores[0]), early.raw_score)
    assert scores.probability.to_numpy() == pytest.approx(
        1 / (1 + np.exp(-scores.raw_score.to_numpy()))
    )
    with pytest.raises(InvalidArgument, match="has only 8"):
        federation.guest.predict(model, NEW, rounds=9)


def test_unmatched_rows_are_marked_and_empty_or_averaged_by_cover():
    own = pd.DataFrame({"a": [0, 0, 0, 0, 1, 1, 1, 1]}, index=list("stuvwxyz"))
    theirs = pd.DataFrame({"b": [0, 0, 0, 1, 0, 1, 1, 1]}, index=own.index)
    federation = Federation(host=theirs)
    model = federation.fit(
        own, 100.5 * own.a + 8 * theirs.b, params(rounds=1, learning_rate=1, l2=0)
    )
    new = pd.DataFrame({"a": [1, 0, 1, 0]}, index=["new", "v", "v", "other"])
    scores = federation.predict(model, new)
    assert list(scores) == ["prediction", "matched", "version"]
    assert scores.matched.tolist() == [False, True, True, False]
    assert scores.prediction.tolist() == pytest.approx([np.nan, 8, 108.5, np.nan], nan_ok=True)
    averaged = federation.predict(model, new, unmatched="average")
    assert averaged.prediction.tolist() == pytest.approx([106.5, 8, 108.5, 2])
    assert federation.predict(
        model, new.iloc[:1], unmatched="average"
    ).prediction.tolist() == pytest.approx([106.5])
    with pytest.raises(DataError, match="only 2 of 4 rows matched"):
        federation.predict(model, new, min_matched=0.9)


def test_only_hosts_that_own_a_split_are_contacted():
    own, federation = two_hosts(X)
    model = federation.fit(own, y, params(guest_rounds=2))
    assert {party for tree in model.trees[:2] for party, *_ in tree.splits()} == {0}
    assert Guest().predict(model, NEW, rounds=2).matched.all()
    with pytest.raises(InvalidArgument, match="needs host 'one'"):
        Guest().predict(model, NEW)


def test_a_host_with_the_shares_of_another_model_refuses(trained):
    other = Federation(host=X[["c"]])
    other.fit(X[["a"]], y, params())
    with pytest.raises(PeerError, match="no share of this version"):
        other.predict(trained[1], X)


def test_evaluate_gives_the_match_rate_and_the_drift(trained):
    federation, model = trained
    assert federation.evaluate(model, X, y)["psi"] == 0
    federation.tables["host"] = federation.tables["host"].iloc[:-50].assign(c=lambda t: t.c + 2)
    report = federation.evaluate(model, NEW, NEW_Y)
    now = federation.predict(model, NEW, raw=True).raw_score.dropna()
    [band] = model.bands
    in_band = pd.cut(now, [-np.inf, *band.edges, np.inf])
    fractions = in_band.value_counts(sort=False, normalize=True).clip(lower=1e-4)
    psi = ((fractions - band.shares) * np.log(fractions / band.shares)).sum()
    assert report["psi"] == pytest.approx(psi)
    assert report["psi"] > 0.25
    assert report["match_rate"] == 0.75


def test_each_party_is_warned_of_its_own_unseen_categories():
    ours = X[["a", "d"]]
    federation = Federation(one=X[["c", "d"]].rename(columns={"d": "town"}))
    model = federation.fit(ours, y, params())
    with warnings.catch_warnings(action="error"):
        federation.predict(model, ours)
    federation.tables["one"] = federation.tables["one"].replace({"Esk": "Ulm"})
    with pytest.warns(UserWarning) as said:
        federation.predict(model, ours.replace({"Avon": "Zug"}))
    at_guest, at_host = sorted(str(one.message) for one in said if "drift" not in str(one.message))
    renamed = (X.d == "Avon").sum()
    assert f"'d' has categories that training never saw in {renamed} rows ('Zug')" in at_guest
    assert "'town'" in at_host
    assert "('Ulm')" in at_host

    model = federation.fit(ours.replace({"Avon": "Zug"}), y, params(rounds=1), warm_start=model)
    with warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", "drift")  # the renamed category is its standard now
        federation.predict(model, ours)
