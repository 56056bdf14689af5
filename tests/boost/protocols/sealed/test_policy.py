"""A host's policy under the sealed protocol: whole versions, the loss, and withheld scores."""

import shutil
from functools import partial

import numpy as np
import pytest
from parties import one_host, people, raw
from sklearn.metrics import root_mean_squared_error

from hetero_boost import Callback, DataError, InvalidArgument, Params
from hetero_boost.guest.stopping import StopDecision, StoppingRule
from hetero_boost.host import host, policy
from hetero_boost.host.scorings import ScoringCounts
from hetero_boost.model.score_cache import MemoryScoreCache
from hetero_boost.protocols.sealed.guest.scorer import SealedScorer
from hetero_boost.wire.messages_pb2 import StopFlag
from hetero_pipelines import Checkpoints
from hetero_transfer import PeerError

X, y = people(120, objective="squared")
X = X[list("abc")]
TOO_FEW = "`min_rounds` has each sealed version add at least 2 rounds"


def sealed(**settings):
    return Params(**{"protocol": "sealed", "rounds": 2, "depth": 1, "bins": 4, **settings})


def restrict(monkeypatch, **limits):
    monkeypatch.setattr(policy, "UNRESTRICTED", policy.UNRESTRICTED.model_copy(update=limits))


def stop_at(monkeypatch, trained, keep):
    """Have the guest stop after so many rounds of its job, whatever the host has asked for."""

    def decide(rule):
        if len(rule._history) - 1 >= trained:
            return StopDecision("callback", keep, best=None)
        return StopDecision(None, rule._start_round + len(rule._history) - 1, best=None)

    monkeypatch.setattr(StoppingRule, "decide", decide)


class BreakAt(Callback):
    def __init__(self, round):
        self.round = round

    def on_round_start(self, progress):
        if progress.round == self.round:
            raise InterruptedError


@pytest.fixture(scope="module")
def trained():
    """The guest's columns, its federation, and a first version of three rounds."""
    ours, federation = one_host(X)
    return ours, federation, federation.fit(ours, y, sealed(rounds=3))


@pytest.fixture
def strict(monkeypatch):
    restrict(monkeypatch, min_rounds=2, min_rows=20, open_loss=False)


@pytest.mark.parametrize(
    ("settings", "limits", "rules", "reason"),
    [
        ({"rounds": 1}, {}, {}, TOO_FEW),
        ({"rounds": 3, "guest_rounds": 2}, {}, {}, TOO_FEW),
        ({"early_stopping_rounds": 1, "holdout": 0.3}, {}, {}, "`open_loss`"),
        ({"tol": 0.1}, {}, {}, "`open_loss`"),
        ({}, {"noise": 5.0}, {}, "has noise"),
        ({}, {}, {"monotone": {"c": 1}}, "monotone constraints"),
        ({}, {"protocols": ("paillier", "lattice")}, {}, "the protocol 'sealed'"),
    ],
)
def test_a_host_refuses_before_ids_are_matched(
    strict, monkeypatch, settings, limits, rules, reason
):
    restrict(monkeypatch, **limits)
    ours, federation = one_host(X, rules={"one": rules})
    with pytest.raises(PeerError, match=reason):
        federation.fit(ours, y, sealed(**settings))
    assert "match" not in federation.guest.status.seconds


@pytest.mark.parametrize(
    "settings",
    [
        {"share_metrics": True},
        {"early_stopping_rounds": 1, "metrics": ["mae", "rmse"]},
        {"early_stopping_rounds": 1, "metrics": ["rmse"], "objective": "huber"},
        {"early_stopping_rounds": 1, "early_stopping_watch": "all"},
    ],
)
def test_what_needs_another_metric_than_the_loss_is_refused(settings):
    ours, federation = one_host(X)
    with pytest.raises(InvalidArgument, match=f"{next(iter(settings))}: the sealed protocol"):
        federation.fit(ours, y, sealed(holdout=0.3, **settings))


def test_a_sample_of_too_few_rows_is_refused(strict):
    ours, federation = one_host(X)
    with pytest.raises(PeerError, match="needs 20 rows for each tree"):
        federation.fit(ours, y, sealed(row_sample=0.1))


def test_a_callback_cannot_stop_a_job_short_and_sees_no_loss(strict):
    class Stop(Callback):
        def on_round_end(self, progress):
            assert (progress.loss, progress.metrics["validation"]) == (None, {})
            return True

    ours, federation = one_host(X)
    settings = sealed(rounds=9, guest_rounds=1, holdout=0.3)
    assert federation.fit(ours, y, settings, callbacks=[Stop()]).rounds == 3


@pytest.mark.filterwarnings("ignore:.*kept none")
def test_an_opened_loss_is_unweighted_and_early_stopping_keeps_enough_rounds(strict, monkeypatch):
    restrict(monkeypatch, open_loss=True)
    ours, federation = one_host(X)
    weight = np.r_[1e6, np.ones(39)]
    validation = (ours[80:], -y[80:], weight)  # on which every round does harm
    settings = sealed(rounds=9, early_stopping_rounds=1, metrics=["rmse"])
    model = federation.fit(ours[:80], y[:80], settings, validation=validation)
    assert (model.rounds, model.summary["stop_reason"]) == (2, "early_stopping")
    unweighted = np.mean((-y[80:] - y[:80].mean()) ** 2)
    assert model.summary["start_metrics"]["validation"]["loss"] == pytest.approx(unweighted, 0.02)

    warm = federation.fit(ours[:80], y[:80], validation=validation, warm_start=model)
    assert warm.rounds == 2

    with pytest.raises(PeerError, match="loss over at least 20 rows, and 1 validation"):
        federation.fit(ours[:80], y[:80], settings, validation=(ours[80:81], y[80:81]))


@pytest.mark.parametrize(("keep", "reason"), [(4, TOO_FEW), (2, "all of its parent's rounds")])
def test_a_guest_that_stops_short_gets_no_version(trained, strict, monkeypatch, keep, reason):
    ours, federation, parent = trained
    stop_at(monkeypatch, trained=1, keep=4)
    monkeypatch.setattr(
        "hetero_boost.guest.rounds.StopFlag", lambda stop, rounds: StopFlag(stop=stop, rounds=keep)
    )
    with pytest.raises(PeerError, match=reason):
        federation.fit(ours, y, sealed(), warm_start=parent)


def test_no_version_is_empty_even_with_no_min_rounds(monkeypatch):
    ours, federation = one_host(X)
    stop_at(monkeypatch, trained=0, keep=0)
    with pytest.raises(PeerError, match="at least one round"):
        federation.fit(ours, y, sealed())


def test_two_versions_cannot_fork_from_one_checkpoint_even_if_one_is_deleted(
    strict, monkeypatch, tmp_path
):
    ours, federation = one_host(X)
    shares = federation.hosts["one"]._shares
    with pytest.raises(InterruptedError):
        federation.fit(
            ours,
            y,
            sealed(rounds=3),
            callbacks=[BreakAt(2)],
            checkpoints=Checkpoints(tmp_path / "a"),
        )
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    unfinished = Checkpoints(tmp_path / "a").load().model
    with pytest.raises(PeerError, match="it is a checkpoint"):
        federation.predict(unfinished, ours)

    # The host has the checkpoint twice when two attempts go on from it at once.
    monkeypatch.setattr(shares, "discard_checkpoint", lambda *ids: None)
    first = federation.fit(ours, y, checkpoints=Checkpoints(tmp_path / "a"), resume=True)
    assert shares.delete(first.model_id, first.version_id)
    with pytest.raises(PeerError, match=f"{TOO_FEW}.* would add 1"):
        federation.fit(ours, y, checkpoints=Checkpoints(tmp_path / "b"), resume=True)


@pytest.mark.parametrize(("start_round", "rounds"), [(0, 2), (2, 3)])
def test_no_part_of_a_version_is_scored(trained, monkeypatch, start_round, rounds):
    ours, federation, model = trained
    advance = SealedScorer.advance

    def walk_a_part(scorer, model, *_):
        scorer.shared.restart(model.share, start_round, scorer.shared.shares)
        advance(scorer, model, rounds)

    monkeypatch.setattr(SealedScorer, "advance", walk_a_part)
    with pytest.raises(PeerError, match="a part of a version"):
        federation.predict(model, ours[:7])


def test_no_loss_is_opened_of_a_part_of_a_version(trained, monkeypatch):
    ours, federation, model = trained
    advance = SealedScorer.advance

    def walk_one_round(scorer, model, rounds):
        if rounds > 3:  # the validation rows, after the new round
            scorer._restart(model)
            rounds = 1
        advance(scorer, model, rounds)

    class NoLoss(Callback):
        def on_round_end(self, progress):
            pytest.fail(f"the guest was shown {progress.metrics}")

    monkeypatch.setattr(SealedScorer, "advance", walk_one_round)
    options = {"validation": (ours[90:], y[90:]), "warm_start": model, "callbacks": [NoLoss()]}
    with pytest.raises(PeerError, match="the loss of a part of a version"):
        federation.fit(ours[:90], y[:90], sealed(rounds=1), **options)


def test_a_job_whose_loss_was_opened_in_only_some_rounds_has_no_curve(monkeypatch, tmp_path):
    """The rest would be taken for the losses of the first rounds."""
    ours, federation = one_host(X)
    checkpoints = Checkpoints(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        restrict(patch, open_loss=False)
        federation.fit(ours, y, sealed(), callbacks=[BreakAt(1)], checkpoints=checkpoints)
    model = federation.fit(ours, y, checkpoints=checkpoints, resume=True)
    assert (model.rounds, model.summary["loss"]) == (2, [])


@pytest.fixture
def one_score_each(trained, monkeypatch):
    resources = partial(host.HostResources, scorings=ScoringCounts(cap=1))
    monkeypatch.setattr(host, "HostResources", resources)
    monkeypatch.setattr(trained[1].guest, "_cache", MemoryScoreCache())


def test_withheld_rows_are_marked_and_left_out_of_an_evaluation(trained, one_score_each):
    ours, federation, model = trained
    first = federation.predict(model, ours[:10], raw=True)
    assert (raw(federation.predict(model, ours[:10], raw=True)) == raw(first)).all()  # cached

    asked = ours.iloc[[9, 10, 11, 10, 12]].rename(index={ours.index[12]: "stranger"})
    with pytest.warns(UserWarning, match="withheld the scores of 2 of 4 matched rows"):
        scores = federation.predict(model, asked)
    assert scores.withheld.tolist() == [True, False, False, True, False]
    assert scores.matched.tolist() == [True, True, True, True, False]
    assert scores.prediction.notna().tolist() == [False, True, True, False, False]
    assert scores.attrs["withheld_rows"] == 2

    with pytest.warns(UserWarning, match="12 of 40"):
        report = federation.evaluate(model, ours[:40], y[:40])
    assert (report["withheld_rows"], report["match_rate"]) == (12, 1)
    with pytest.warns(UserWarning), pytest.raises(DataError, match="withheld all the scores"):
        federation.evaluate(model, ours[:30], y[:30])

    host.HostResources.keywords.clear()
    rest = federation.predict(model, ours[12:40]).prediction
    assert report["metrics"]["rmse"] == pytest.approx(root_mean_squared_error(y[12:40], rest))


def test_held_out_figures_leave_withheld_rows_out_and_the_version_is_kept(trained, one_score_each):
    ours, federation, model = trained
    federation.predict(model, ours[110:])
    train = partial(
        federation.fit, ours[:80], y[:80], sealed(rounds=1), validation=(ours[80:], y[80:])
    )
    with pytest.warns(UserWarning, match="10 of 40 validation rows, so the held-out figures leave"):
        partly = train()
    with pytest.warns(UserWarning, match="no held-out figures"):
        unassessed = train()
    assert not unassessed.summary.get("assessment") and not unassessed.summary.get("gain")

    host.HostResources.keywords.clear()
    assert federation.predict(unassessed, ours).prediction.notna().all()
    rmse = root_mean_squared_error(y[80:110], federation.predict(partly, ours[80:110]).prediction)
    assessment = partly.summary["assessment"]
    assert (assessment["rows"], assessment["withheld_rows"]) == (30, 10)
    assert assessment["metrics"]["rmse"] == pytest.approx(rmse)
    assert partly.summary["gain"]["joint"] == pytest.approx(rmse)
    assert np.isfinite(federation.evaluate(partly, ours, y)["psi"])
