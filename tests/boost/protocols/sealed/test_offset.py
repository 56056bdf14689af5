"""Offsets under the sealed protocol, against the same job in the clear."""

import numpy as np
import pytest
from offsets import rated
from parties import Federation, params, raw, shuffled

from hetero_boost import DataError, Guest, Params
from hetero_boost.audit.modes import audit_sealed
from hetero_boost.audit.settings import Defences
from hetero_boost.guest.plan import make_plan
from hetero_boost.host import policy
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.params import HostRules


def settings(objective, **changes):
    small = {"rounds": 2, "depth": 1, "bins": 6, "protocol": "sealed", "offset": "start"}
    return params(objective=objective, **small | changes)


def split(X):
    return X.drop(columns="c"), Federation(one=shuffled(X[["c"]]))


@pytest.mark.parametrize(
    ("objective", "shift"),
    [("binary", 0), ("squared", 0), ("huber", 0), ("poisson", 0.5), ("tweedie", 4)],
)
def test_scores_and_losses_are_those_of_training_in_the_clear(objective, shift, monkeypatch):
    opens_loss = policy.UNRESTRICTED.model_copy(update={"open_loss": True})
    monkeypatch.setattr(policy, "UNRESTRICTED", opens_loss)
    X, y = rated(objective, shift=shift)
    ours, parties = split(X)
    model = parties.fit(ours, y, settings(objective))
    clear = Guest().fit(X, y, settings(objective, protocol="paillier"))
    expected = raw(Guest().predict(clear, X, raw=True))
    # Rounding is random, and the grid of log odds is the coarsest.
    tolerance = 0.05 if objective == "binary" else 0.02
    scores = raw(parties.predict(model, ours, raw=True))
    np.testing.assert_allclose(scores, expected, atol=tolerance)
    assert np.abs(expected[:, 0] - X.start).mean() > 0.1
    np.testing.assert_allclose(model.summary["loss"], clear.summary["loss"], rtol=0.02)


def test_a_warm_start_goes_on_from_cached_scores_and_scoring_takes_any_offset():
    X, y = rated("squared")
    ours, parties = split(X)
    first = parties.fit(ours, y, settings("squared", rounds=1))
    parties.predict(first, ours)
    model = parties.fit(ours, y, Params(rounds=1), warm_start=first)
    clear = Guest().fit(X, y, settings("squared", protocol="paillier"))
    scores = parties.predict(model, ours, raw=True).raw_score
    np.testing.assert_allclose(scores, Guest().predict(clear, X, raw=True).raw_score, atol=0.02)

    beyond_fixed_point = ours.assign(start=ours.start + 1e10)
    moved = parties.predict(model, beyond_fixed_point, raw=True).raw_score
    np.testing.assert_allclose(moved - 1e10, scores, atol=1e-5)


@pytest.mark.parametrize(
    ("objective", "added", "rows", "message"),
    [
        ("binary", 600, 1, r"has [56]\d\d.*log odds within ±15.5"),
        ("poisson", 14, 1, "makes one row count .* times as much"),
        ("poisson", 6, 400, r"is 6\.00 from the logarithm .* Add -6\.00 to it"),
    ],
)
def test_an_offset_beyond_the_range_of_training_is_refused_by_name(objective, added, rows, message):
    X, y = rated(objective)
    X.iloc[:rows, -1] += added
    ours, parties = split(X)
    with pytest.raises(DataError, match=f"^offset: column 'start' {message}"):
        parties.fit(ours, y, settings(objective))


def test_a_validation_offset_beyond_the_range_is_refused_by_name():
    X, y = rated("squared")
    X.iloc[-1, -1] = 1e6
    ours, parties = split(X)
    with pytest.raises(DataError, match=r"^offset: column 'start' is 1e\+06 from a row's label"):
        parties.fit(ours[:300], y[:300], settings("squared"), validation=(ours[300:], y[300:]))


def test_an_audit_credits_the_guest_with_what_its_offset_shows_without_a_job():
    X, y = rated("squared")
    ours = X.drop(columns="c").assign(start=X.c)
    plan = make_plan(ours, y, settings("squared", rounds=1, holdout=0.3))
    host = Snapshot(X[["c"]], HostRules(), b"key")
    _, sealed = audit_sealed(plan, {"one": host}, Defences(known_ids=100), 1)
    assert sealed["learned_cells"]["own_columns"] > 0.9
