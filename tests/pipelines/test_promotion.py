"""`--promote-if-better`: a version becomes current only if it is no worse than its parent."""

from pathlib import Path

import pandas as pd
import pytest
from parties import SHORT_KEY_FLAGS, cli, params, people
from services import At
from sklearn.metrics import log_loss

from hetero_boost import Guest, InvalidArgument, Params
from hetero_pipelines import Checkpoints, connect, load, save

X, Y = people(400)
OURS = X[["a", "b"]]
GOOD = (OURS[:250], Y[:250])
BAD = (OURS[:250], 1 - Y[:250])
VALIDATION = (OURS[250:], Y[250:])


def loss_of(guest, model):
    scores = guest.predict(model, VALIDATION[0]).dropna()
    return log_loss(Y[scores.index], scores.probability)


@pytest.mark.parametrize("protocol", ["lattice", "sealed"])
@pytest.mark.parametrize("kind", ["warm_start", "refit"])
def test_both_versions_are_measured_on_the_same_rows(protocol, kind, tmp_path):
    with connect({"one": X[["c", "e"]][:-30]}, model_dir=tmp_path) as hosts:
        guest = Guest(hosts)
        first = save(guest.fit(*GOOD, params(rounds=1, depth=1, protocol=protocol)), tmp_path)
        options = {kind: first, "validation": VALIDATION, "promote_if_better": True}
        worse = guest.fit(*BAD, Params(rounds=2), **options)
        better = guest.fit(*GOOD, Params(rounds=2), **options)
        for model in (worse, better):
            verdict = model.summary["promotion"]
            assert (verdict["metric"], verdict["rows"]) == ("logloss", 120)
            assert verdict["before"] == pytest.approx(loss_of(guest, first))
            assert verdict["after"] == pytest.approx(loss_of(guest, model))
    with pytest.warns(UserWarning, match="is not made current: validation logloss went from"):
        save(worse, tmp_path)
    assert load(tmp_path).version == 1
    assert save(better, tmp_path).version == load(tmp_path).version == 3


def test_an_equal_version_is_accepted():
    first = Guest().fit(*GOOD, params(holdout=0.3))
    second = Guest().fit(*GOOD, refit=first, promote_if_better=True)
    assert second.summary["promotion"]["accepted"]


def test_a_verdict_does_not_unseat_a_version_that_it_never_saw(tmp_path):
    first = save(Guest().fit(*GOOD, params(rounds=1)), tmp_path)
    judged = Guest().fit(*GOOD, warm_start=first, validation=VALIDATION, promote_if_better=True)
    save(Guest().fit(*GOOD, refit=first), tmp_path)
    with pytest.warns(UserWarning, match="not made current"):
        save(judged, tmp_path)
    assert load(tmp_path).version == 2


def test_a_version_that_cannot_be_measured_is_kept_and_not_accepted():
    first = Guest().fit(*GOOD, params(metrics="auc"))
    one_class = (VALIDATION[0][VALIDATION[1] == 1], VALIDATION[1][VALIDATION[1] == 1])
    second = Guest().fit(*GOOD, warm_start=first, validation=one_class, promote_if_better=True)
    assert not second.summary["promotion"]["accepted"]
    assert "cannot be compared" in second.summary["promotion"]["reason"]


def test_a_holdout_that_the_parent_may_know_is_warned_of():
    first = Guest().fit(*GOOD, params())
    with pytest.warns(UserWarning, match="flatters"):
        Guest().fit(*GOOD, Params(holdout=0.3), refit=first, promote_if_better=True)


def test_what_cannot_be_compared_is_refused():
    first = Guest().fit(*GOOD, params())
    with pytest.raises(InvalidArgument, match="needs a version"):
        Guest().fit(*GOOD, validation=VALIDATION, promote_if_better=True)
    with pytest.raises(InvalidArgument, match="needs rows"):
        Guest().fit(*GOOD, refit=first, promote_if_better=True)
    for other in (Params(objective="squared"), Params(positive=0)):
        with pytest.raises(InvalidArgument, match="another objective or other classes"):
            Guest().fit(*GOOD, other, refit=first, validation=VALIDATION, promote_if_better=True)


@pytest.mark.parametrize("kind", ["warm_start", "refit"])
def test_a_resumed_job_is_still_judged(kind, tmp_path):
    def fail():
        raise InterruptedError

    first = Guest().fit(*GOOD, params())
    options = {kind: first, "validation": VALIDATION}
    unbroken = Guest().fit(*BAD, promote_if_better=True, **options)
    options["checkpoints"] = Checkpoints(tmp_path)
    with pytest.raises(InterruptedError):
        Guest().fit(
            *BAD, promote_if_better=True, callbacks=[At(unbroken.rounds - 1, fail)], **options
        )
    resumed = Guest().fit(*BAD, resume=True, **options)
    assert resumed.summary["promotion"] == unbroken.summary["promotion"]


def test_the_command_stores_a_worse_version_and_leaves_the_current_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    month = pd.Series(["12/2023"] * 250 + ["1/2024"] * 150, X.index)
    OURS.assign(month=month, y=Y).to_csv("good.csv")
    OURS.assign(month=month, y=pd.concat([BAD[1], VALIDATION[1]])).to_parquet("bad.parquet")
    X[["c", "e"]].to_csv("host.csv")
    train = ["train", "--model", "model", "--host", "one=host.csv"]
    train += ["--validate-from", "month=2024-01", "--depth", 2, "--rounds", 1]
    cli(*train, "--data", "good.csv", "--id", "id", "--label", "y", *SHORT_KEY_FLAGS)
    worse = [*train, "--data", "bad.parquet", "--refit", "--promote-if-better"]
    assert "Rejected: version 2" in cli(*worse)["log"]
    assert "Rejected: version 2" in cli(*worse, "--resume")["log"]
    assert load("model").version == 1
    better = cli(*train, "--data", "good.csv", "--warm-start", "--promote-if-better")
    assert (better["promotion"]["accepted"], load("model").version) == (True, 3)
    assert "rejected: validation logloss" in cli("versions", "model")["log"]
    cli("report", "model")
    assert "Validated out of time" in Path("model/report.html").read_text()
