"""Sealed jobs as the guest runs them: what is refused, what is lazy, and what the summary says."""

import numpy as np
import pandas as pd
import pytest
from parties import one_host, params, people, raw, warnings_of

from hetero_boost import Guest, InvalidArgument, PeerError
from hetero_boost.guest import admin
from hetero_boost.guest.hosts import Hosts
from hetero_boost.params import ConnectionSettings
from hetero_boost.protocols.sealed.walk import SealedForest
from hetero_boost.wire.requests import Task

X, y = people(150)
OURS = X[["a", "b"]]


def sealed(**settings):
    return params(**{"protocol": "sealed", "rounds": 1, "depth": 2, "bins": 6, **settings})


class Uncalled:
    """A host that no job may call."""

    def open(self, peer):
        raise AssertionError("the host was called")


def undialled():
    raise AssertionError("the scheduler was dialled")


@pytest.fixture(scope="module")
def trained():
    """A federation, and a model that it has trained."""
    _, federation = one_host(X)
    return federation, federation.fit(OURS, y, sealed(rounds=2))


@pytest.mark.parametrize(
    ("name", "value"),
    [("l1", 1), ("monotone", {"a": 1}), ("hide_partitions", True), ("depth", 9)],
)
def test_a_setting_is_refused_by_name_before_a_host_is_called(name, value):
    hosts = Hosts({"one": Uncalled()})
    with pytest.raises(InvalidArgument, match=f"^{name}: .*sealed"):
        Guest(hosts).fit(OURS, y, sealed(**{name: value}))
    with pytest.raises(InvalidArgument, match=f"^{name}: .*sealed"):
        admin.check(hosts, Task.TRAIN, sealed(**{name: value}))


def test_other_hosts_dask_and_gradients_are_refused_before_a_host_is_called():
    one = {"one": Uncalled()}
    guests = {
        "exactly one host, not 0": Guest(),
        "exactly one host, not 2": Guest(one | {"two": Uncalled()}),
        "^optional_host: ": Guest(Hosts(one, ConnectionSettings(optional_host="one"))),
        "^scheduler: .*Dask": Guest(one, scheduler=undialled),
    }
    for reason, guest in guests.items():
        with pytest.raises(InvalidArgument, match=reason):
            guest.fit(OURS, y, sealed())
    with pytest.raises(InvalidArgument, match=r"^gradients: "):
        Guest(one).fit(OURS, y, sealed(), gradients=lambda y, scores: (scores, scores))


@pytest.mark.parametrize(
    ("name", "value"),
    [("explain", True), ("leaves", True), ("rounds", 1), ("unmatched", "average")],
)
def test_a_way_to_predict_is_refused_by_name_before_a_host_is_called(trained, name, value):
    guest = Guest({"one": Uncalled()})
    with pytest.raises(InvalidArgument, match=f"^{name}: .*because"):
        guest.predict(trained[1], OURS, **{name: value})


def test_a_prediction_refuses_dask_and_needs_the_host(trained):
    with pytest.raises(InvalidArgument, match=r"^scheduler: .*Dask"):
        Guest({"one": Uncalled()}, scheduler=undialled).predict(trained[1], OURS)
    with pytest.raises(InvalidArgument, match="needs host 'one'"):
        Guest().predict(trained[1], OURS)


def test_a_host_with_dask_refuses_before_it_dials_its_scheduler():
    _, federation = one_host(X, rules={"one": {"scheduler": undialled}})
    with pytest.raises(PeerError, match="Dask scheduler, which the sealed protocol cannot use"):
        federation.fit(OURS, y, sealed())


def test_opened_scores_are_served_from_the_cache_and_only_new_rounds_are_walked(
    trained, monkeypatch
):
    federation, first = trained
    second = federation.fit(OURS, y, sealed(), warm_start=first)
    assert second.share.sealed[:2] == first.share.sealed
    walked = []
    lay_out = SealedForest.__init__

    def counting(forest, trees, *arguments, is_guest):
        if is_guest:
            walked.append(len(trees))
        lay_out(forest, trees, *arguments, is_guest=is_guest)

    monkeypatch.setattr(SealedForest, "__init__", counting)
    opened, again, longer = (
        federation.predict(model, OURS, raw=True) for model in (first, first, second)
    )
    assert walked == [2, 1]
    assert [scores.attrs["start_round"] for scores in (opened, again, longer)] == [0, 2, 2]
    pd.testing.assert_frame_equal(again, opened)
    uncached = federation.predict(second, OURS[1:], raw=True)
    assert uncached.attrs["start_round"] == 0
    np.testing.assert_allclose(raw(longer)[1:], raw(uncached), rtol=0, atol=1e-12)


def test_a_refit_changes_the_protocol_either_way_and_a_warm_start_does_not(trained):
    federation, first = trained
    hidden = params(protocol="lattice", rounds=1, hide_partitions=True)
    with pytest.raises(InvalidArgument, match="change that with `refit`"):
        federation.fit(OURS, y, hidden, warm_start=first)
    clear = federation.fit(OURS, y, hidden, refit=first, own_model=False)
    assert (clear.format, len(clear.trees), federation.share("one", clear).format) == (1, 1, 1)
    with pytest.raises(InvalidArgument, match="change that with `refit`"):
        federation.fit(OURS, y, sealed(), warm_start=clear)
    again = federation.fit(OURS, y, sealed(), refit=clear, own_model=False)
    assert (again.version, again.format, again.trees) == (3, 2, [])
    assert federation.evaluate(again, OURS, y)["metrics"]["auc"] > 0.6


def test_importance_counts_the_guests_splits_by_column_and_the_hosts_as_one(trained):
    federation, model = trained
    hosts_splits = sum(federation.share("one", model).split_counts.values())
    expected = {"one.*": hosts_splits}
    for split in model.share.splits:
        name = OURS.columns[split.column]
        expected[name] = expected.get(name, 0) + 1
    importance = model.summary["importance"]
    assert {entry["column"]: entry["splits"] for entry in importance} == expected
    assert {entry["gain"] for entry in importance} == {None}


def test_a_model_with_no_split_warns_and_one_with_splits_does_not():
    _, federation = one_host(X)
    said = warnings_of(federation.fit, OURS, y, sealed(depth=1, min_gain=1e4))
    assert "learned nothing: no tree has a split; lower `min_gain`" in said
    assert "monotone" not in said
    assert warnings_of(federation.fit, OURS, y, sealed(depth=1)) == ""
