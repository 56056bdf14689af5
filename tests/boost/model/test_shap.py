"""SHAP values, against XGBoost on the exported model and against Shapley's own formula."""

import json

import numpy as np
import pytest
import xgboost
from parties import Federation, one_host, params, people, raw, two_hosts

from hetero_boost import Guest, InvalidArgument, PeerError
from hetero_boost.host import policy
from hetero_boost.model.xgboost import XGBoostExport

NAMES = {"one.0": "c", "one.1": "d", "two.0": "e", "two.1": "f"}


def contributions(scores):
    table = scores.filter(like="contribution_")
    return table.rename(columns=lambda name: name.removeprefix("contribution_"))


def of_xgboost(model, shares, X):
    """Return XGBoost's values as [row, class, column], with the baseline last."""
    export = XGBoostExport(model, {name: stored.share for name, stored in shares.items()})
    booster = xgboost.Booster(model_file=bytearray(json.dumps(export.document()).encode()))
    matrix = xgboost.DMatrix(X.astype({"d": "category"}), enable_categorical=True)
    return booster.predict(matrix, pred_contribs=True, strict_shape=True)


@pytest.mark.parametrize(
    ("objective", "settings"),
    [
        ("binary", {"depth": 7, "min_child_weight": 0.1}),
        ("multiclass", {"hide_partitions": True}),
        ("squared", {"depth": 1}),
        ("poisson", {"row_sample": 0.7}),
    ],
)
def test_values_are_xgboosts(objective, settings, backend):
    X, y = people(203, objective=objective)
    ours, federation = two_hosts(X)
    model = federation.fit(ours, y, params(objective=objective, protocol="lattice", **settings))
    scores = federation.predict(model, ours, shap=True)
    expected = of_xgboost(
        model, {name: federation.share(name, model) for name in ("one", "two")}, X
    )
    expected = expected[np.arange(len(X)), raw(scores).argmax(axis=1)]
    found = contributions(scores).rename(columns=NAMES).reindex(columns=X.columns, fill_value=0)
    np.testing.assert_allclose(found, expected[:, :-1], atol=1e-5)
    np.testing.assert_allclose(scores.baseline, expected[:, -1], atol=1e-5)
    assert raw(scores).tolist() == raw(federation.predict(model, ours, raw=True)).tolist()


def test_the_deepest_trees_add_up_to_their_scores():
    X, y = people(3000, objective="squared")
    model = Guest().fit(X, y, params(rounds=2, depth=12, bins=64))
    scores = Guest().predict(model, X[:50], shap=True)
    np.testing.assert_allclose(
        contributions(scores), of_xgboost(model, {}, X[:50])[:, 0, :-1], atol=1e-4
    )
    np.testing.assert_allclose(
        contributions(scores).sum(axis=1) + scores.baseline, scores.raw_score
    )


def test_an_unmatched_row_gets_the_values_of_its_average_score():
    X, y = people(missing=0)
    federation = Federation(one=X[["c", "e"]][3:])
    model = federation.fit(X[["a", "b"]], y, params(protocol="lattice"))
    scores = federation.predict(model, X[["a", "b"]], shap=True, unmatched="average")[:3]

    def worth(row, known):
        def expected(tree, node):
            left = tree.left[node]
            if not left:
                return tree.value[node]
            if tree.party[node] == 0 and "ab"[tree.column[node]] in known:
                threshold = model.share.splits[tree.split[node]].threshold
                goes_left = np.float32(row["ab"[tree.column[node]]]) < threshold
                return expected(tree, left if goes_left else left + 1)
            below = [expected(tree, child) for child in (left, left + 1)]
            return np.average(below, weights=tree.cover[left : left + 2])

        return sum(expected(tree, 0) for tree in model.trees)

    for name, row in X[:3].iterrows():
        of_a = (worth(row, "a") - worth(row, "") + worth(row, "ab") - worth(row, "b")) / 2
        assert scores.contribution_a[name] == pytest.approx(of_a)
    assert not contributions(scores).filter(like="one.").to_numpy().any()
    np.testing.assert_allclose(
        contributions(scores).sum(axis=1) + scores.baseline, scores.raw_score
    )


def test_a_model_with_no_split_has_only_a_baseline():
    X, y = people(40)
    with pytest.warns(UserWarning):
        model = Guest().fit(X, y, params(min_gain=1e9))
    scores = Guest().predict(model, X, shap=True)
    np.testing.assert_allclose(scores.baseline, scores.raw_score)
    assert scores.reason_1.isna().all()


def test_a_host_has_to_allow_it_and_a_sealed_model_cannot(monkeypatch):
    X, y = people(100)
    ours, federation = one_host(X)
    model = federation.fit(ours, y, params(protocol="lattice"))
    sealed = federation.fit(ours, y, params(protocol="sealed", rounds=1, depth=1))
    strict = policy.UNRESTRICTED.model_copy(update={"allow_shap": False})
    monkeypatch.setattr(policy, "UNRESTRICTED", strict)
    with pytest.raises(PeerError, match="can set allow_shap"):
        federation.predict(model, ours, shap=True)
    assert federation.predict(model, ours, explain=True).reason_1.notna().any()
    for asked, name in (({"shap": True}, "shap"), ({"reasons": 2}, "explain")):
        with pytest.raises(InvalidArgument, match=f"^{name}"):
            federation.guest.predict(sealed, ours, **asked)
