"""The sealed protocol as a user meets it: commands, the report, updates and estimators."""

import json
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost
from parties import ROOT, cli, people
from services import TRAIN, serve_table
from sklearn.metrics import roc_auc_score

from hetero_boost import Guest, InvalidArgument, Params, PeerError, TooFewMatches
from hetero_pipelines import HeteroBoostClassifier, Updater, load
from hetero_pipelines.report.page import render
from hetero_pipelines.storage.checksums import checksum_path

FIXTURES = ROOT / "tests/fixtures/format-2"


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """The working directory, with two sealed versions, their local host's halves, and scores."""
    monkeypatch.chdir(shutil.copytree(FIXTURES / "sealed", tmp_path / "copy"))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """A service that allows short jobs. It scores an id twice."""
    X, _ = people()
    policy = 'protocols = ["sealed"]\nmin_rounds = 1\nmax_scorings_per_id = 2'
    service = serve_table(tmp_path_factory.mktemp("parties"), "telco", X[["c", "d"]], policy=policy)
    yield service.start()
    service.stop()


@pytest.fixture
def service(running, tmp_path, monkeypatch):
    """That service, and a working directory with its guest's certificates."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(running.folder.parent / "lender/certs", "certs")
    return running


def host_half(version):
    model = load("model", version)
    return Path("model/hosts/telco/local", model.model_id, f"{model.version_id}.json")


def change_a_leaf(path, by):
    content = json.loads(path.read_text())
    content["share"]["sealed"][0]["trees"][0]["leaves"][0] ^= by
    path.write_text(json.dumps(content))


def test_an_export_needs_the_hosts_half_and_then_gives_the_scores_of_predict(stored):
    shutil.copy(host_half(1), "earlier.json")
    host_half(2).rename("handed.json")
    assert "has not handed over its share" in cli("export", "model", code=3)["message"]
    refused = cli("export", "model", "--share", "telco=earlier.json", code=3)
    assert "not the share for this version" in refused["message"]

    result = cli("export", "model", "--share", "telco=handed.json")
    assert "has no gains or covers" in result["log"]
    table = pd.read_csv("guest.csv").merge(pd.read_csv("host.csv")).set_index("id")
    table = table.astype({"plan": "category", "town": "category"})
    matrix = xgboost.DMatrix(table[result["features"]], enable_categorical=True)
    expected = pd.read_csv("scores-2.csv", index_col="id").prediction[table.index]
    found = xgboost.Booster(model_file=result["out"]).predict(matrix)
    np.testing.assert_allclose(found, expected, atol=1e-5)

    change_a_leaf(Path("handed.json"), by=1 << 40)
    refused = cli("export", "model", "--share", "telco=handed.json", code=3)
    assert "do not add up to a leaf" in refused["message"]


def test_neither_partys_files_hold_a_leaf_value(stored):
    halves = [load("model").share.model_dump(), json.loads(host_half(2).read_text())["share"]]
    shares = [
        [leaf for round in half["sealed"] for tree in round["trees"] for leaf in tree["leaves"]]
        for half in halves
    ]
    words = [(ours + theirs + 2**47) % 2**48 - 2**47 for ours, theirs in zip(*shares, strict=True)]
    in_units = np.array(words) / 2**18
    leaves = in_units * load("model").score_unit
    cli("export", "model", "--out", "joined.json")

    def leaves_in(path, forms):
        texts = re.findall(r"(?<![\w.])-?\d+(?:\.\d+)?(?:e-?\d+)?(?!\w)", path.read_text())
        numbers = np.array(texts, float)[:, None]
        return np.isclose(numbers, np.concatenate(forms), rtol=1e-6, atol=0).any(axis=0).sum()

    assert leaves_in(Path("joined.json"), [leaves]) >= 8  # the first round's have the start score
    files = [path for path in Path("model").rglob("*") if path.is_file()]
    assert host_half(2) in files
    for path in files:
        assert leaves_in(path, [leaves, in_units, words, np.array(words) % 2**48]) == 0, path


@pytest.mark.parametrize("party", ["guest", "host"])
def test_verify_finds_a_changed_leaf_share(stored, party):
    path = Path("model/versions/2.json") if party == "guest" else host_half(2)
    change_a_leaf(path, by=1)
    [problem] = cli("verify", "--model", "model", code=3)["problems"]
    assert (problem["path"], problem["status"]) == (str(path), "damaged")

    checksum_path(path).unlink()
    change_a_leaf(path, by=1 << 40)
    [problem] = cli("verify", "--model", "model", code=3)["problems"]
    assert "do not add up to a leaf" in problem["message"]


def test_verify_finds_a_half_with_other_rounds(stored):
    path = host_half(2)
    content = json.loads(path.read_text())
    content["share"]["sealed"][2]["id"] = "0" * 32
    path.write_text(json.dumps(content))
    checksum_path(path).unlink()
    [problem] = cli("verify", "--model", "model", code=3)["problems"]
    assert (problem["path"], problem["status"]) == (str(path), "stale")


def test_versions_are_listed_rolled_back_promoted_and_pruned_at_both_parties(stored):
    first, second = cli("versions", "model", "--rollback")["versions"]
    assert first["current"]
    assert (
        first["metrics"]["validation"]["rmse"]
        == load("model").summary["assessment"]["metrics"]["rmse"]
    )
    assert list(second["metrics"]) == ["train"] and list(second["metrics"]["train"]) == ["loss"]
    halves = [host_half(1), host_half(2)]
    assert cli("versions", "model", "--promote", 2, "--prune", 1)["current"] == 2
    assert [half.exists() for half in halves] == [False, True]
    assert cli("verify", "--model", "model")["problems"] == []


def test_drift_is_given_with_the_number_of_rows_that_it_is_measured_against(stored):
    job = ["--data", "guest.csv", "--host", "telco=host.csv", "--model", "model"]
    rows = load("model", 1).summary["assessment"]["rows"]
    assert f"scores of {rows} held-out rows" in cli("evaluate", *job, "--model-version", 1)["log"]


def test_the_report_says_what_was_opened_and_no_more(stored):
    validated = render(load("model", 1))
    rows = load("model", 1).summary["assessment"]["rows"]
    assert f"The final scores of {rows} held-out rows" in validated
    assert "mean loss of the training rows and of the held-out rows" in validated
    assert "Learning curve: loss" in validated

    page = render(load("model", 2))
    assert "No row's score" in page and "no held-out row was scored" in page
    assert "mean loss of the training rows, before" in page
    new_splits = sum(
        split["round"] == 2 for split in json.loads(host_half(2).read_text())["share"]["splits"]
    )
    assert f"this job added {new_splits}." in page
    for untrue in ("Paillier", "sums per bin", "share a node", "Left or right", "total gain"):
        assert untrue not in validated + page


def test_under_a_hosts_default_limits_an_update_is_judged_against_its_parent(serve):
    service = serve(policy='protocols = ["sealed"]\nmax_scorings_per_id = 2', start=False)
    source = FIXTURES / "sealed"
    shutil.copytree(source / "model", "model", ignore=shutil.ignore_patterns("hosts"))
    shutil.copytree(source / "model/hosts/telco/local", service.folder / "state/lender")
    (service.folder / "state/lender/scorings.accept-loss").touch()  # a local host has no counts
    shutil.copy(source / "host.csv", service.folder / "people.csv")
    host = ["--certs", "certs", "--host", f"telco={service.start().url()}"]
    refused = cli("check", *host, "--protocol", "sealed", "--rounds", 9, code=4)
    assert "`min_rounds`" in refused["message"]

    table = pd.read_csv(source / "guest.csv", index_col="id")
    table[:40].to_csv("new.csv")
    table[40:80].to_csv("later.csv")
    table[80:].to_csv("held.csv")
    update = ["update", "--model", "model", *host, "--validation", "held.csv", "--depth", 1]
    [made] = cli(*update, "--data", "new.csv", "--rows-per-update", 40)["made"]
    errors = (pd.read_csv(source / "scores-2.csv", index_col="id").prediction - table.spend)[80:]
    summary = load("model", 3).summary
    assert (made["rounds"], made["metric"]) == (13, "rmse")
    assert made["before"] == pytest.approx(np.sqrt((errors**2).mean()))
    assert made["after"] == summary["assessment"]["metrics"]["rmse"]
    assert made["accepted"] == (made["after"] <= made["before"])
    assert (summary["loss"], summary["metrics"]["train"]) == ([], {})
    page = render(load("model", 3))
    assert "There is no learning curve" in page and "mean loss" not in page

    # The held-out ids have now been scored twice, so no further version can be judged.
    shutil.rmtree("model/updates/scores")
    refused = cli(*update, "--data", "later.csv", code=4)
    assert "withheld validation scores" in refused["message"]
    assert "give other --validation rows" in refused["message"]
    assert "40 rows are waiting" in refused["log"]


def test_an_update_refuses_a_holdout_on_which_it_could_not_be_judged(stored):
    with pytest.raises(InvalidArgument, match=r"^holdout: .*give `validation` rows"):
        Updater(Guest(), "model", Params(holdout=0.3))


def test_training_ends_with_the_held_out_figures_and_the_partners_gain(service):
    X, y = people()
    table = X[["a", "b"]].assign(y=y)
    table[:200].to_csv("guest.csv")
    table[200:].to_csv("held.csv")
    host = ["--host", f"telco={service.url()}"]
    small = ["--protocol", "sealed", "--rounds", 1, "--depth", 2]
    summary = cli(*TRAIN, *host, *small, "--validation", "held.csv")
    for line in ("Nobody will see a sum", "on host telco's", "with the hosts and"):
        assert line in summary["log"]
    flags = ["--model", "model", "--certs", "certs", *host, "--data", "held.csv"]
    cli("predict", *flags, "--out", "scores.csv")
    auc = roc_auc_score(table.y[200:], pd.read_csv("scores.csv").probability)
    assert summary["gain"]["joint"] == pytest.approx(auc)
    assert summary["metrics"]["validation"]["auc"] == [pytest.approx(auc)]


def test_a_local_host_with_dask_refuses(folder):
    Path("one.toml").write_text('path = "one.csv"\nid = "id"\nscheduler = "tcp://127.0.0.1:1"\n')
    job = ["--data", "guest.csv", "--id", "id", "--label", "y", "--model", "model"]
    refused = cli("train", *job, "--host", "one=one.toml", "--protocol", "sealed", code=4)
    assert "Dask scheduler, which the sealed protocol cannot use" in refused["message"]


def test_an_estimator_refuses_a_row_that_gets_no_score(service):
    X, y = people()
    ours = X[["a", "b"]]
    classifier = HeteroBoostClassifier(
        hosts={"telco": service.url()}, certs="certs", protocol="sealed", rounds=1, depth=2, bins=4
    )
    restored = pickle.loads(pickle.dumps(classifier.fit(ours, y)))
    with pytest.raises(TooFewMatches):
        restored.predict(ours.rename({ours.index[0]: "stranger"}))
    assert restored.score(ours[:100], y[:100]) > 0.6
    assert (restored.predict(ours[:100]) == y[:100]).mean() > 0.6
    with pytest.raises(PeerError, match="withheld the scores of 10 rows"):
        restored.predict(ours[90:110])
