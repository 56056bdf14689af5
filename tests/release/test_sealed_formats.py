"""What format 2 stored of a sealed model must open whole. Never write a fixture again."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from parties import ROOT, cli

from hetero_boost import Guest
from hetero_pipelines import Checkpoints, ScoreCache, connect, load
from hetero_pipelines.report.page import render

COLUMNS = ["income", "age", "plan"]


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """A function that makes a copy of one part the working directory, and returns its table."""

    def enter_copy(part):
        source = ROOT / "tests/fixtures/format-2" / part
        monkeypatch.chdir(shutil.copytree(source, tmp_path / "copy"))
        return pd.read_csv("guest.csv", index_col="id")

    return enter_copy


def assert_same_raw_scores(now, file):
    # Python reads every digit of a number, which pandas 3.0 does not.
    then = pd.read_csv(file, dtype=str).filter(like="raw_score").map(float)
    np.testing.assert_array_equal(now[then.columns], then)


def test_both_halves_and_the_cache_give_the_stored_scores(enter):
    X = enter("sealed")[COLUMNS]
    with connect({"telco": "host.csv"}, model_dir="model") as hosts:
        first = Guest(hosts).predict(load("model", 1), X, raw=True)
        second = Guest(hosts, cache=ScoreCache("cache")).predict(load("model", 2), X, raw=True)
    assert_same_raw_scores(first, "scores-1.csv")
    assert_same_raw_scores(second, "scores-2.csv")
    assert second.attrs["start_round"] == 2
    assert cli("verify", "--model", "model")["problems"] == []
    assert "telco.*" in render(load("model", 2))


def test_a_broken_job_goes_on_from_both_parties_journals(enter):
    table = enter("sealed-journals")
    checkpoints = Checkpoints("model")
    journalled = checkpoints.load().model.share.sealed
    with connect({"telco": "host.csv"}, model_dir="model") as hosts:
        model = Guest(hosts).fit(table[COLUMNS], table.spend, checkpoints=checkpoints, resume=True)
    assert (len(journalled), model.rounds) == (2, 3)
    assert model.share.sealed[:2] == journalled


def test_a_pickled_model_and_classifier_give_the_stored_scores(enter):
    X = enter("sealed-pickles")[COLUMNS]
    model = pickle.loads(Path("model.pickle").read_bytes())
    assert model.summary == json.loads(Path("expected.json").read_text())["summary"]
    with connect({"telco": "host.csv"}, model_dir="shares") as hosts:
        assert_same_raw_scores(Guest(hosts).predict(model, X, raw=True), "model-scores.csv")
    classifier = pickle.loads(Path("classifier.pickle").read_bytes())
    then = pd.read_csv("classifier-scores.csv")
    np.testing.assert_allclose(classifier.predict_proba(X)[:, 1], then.probability, rtol=1e-12)
