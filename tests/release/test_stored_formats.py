"""What earlier releases stored must open whole. Never write a fixture again; add a new one."""

import json
import pickle
import shutil
from pathlib import Path

import forks
import numpy as np
import pandas as pd
import pytest
from parties import ROOT, cli
from release.party import Party, host_flags, introduce, write_host_settings
from sklearn.base import clone

from hetero_boost import Guest, Model, Params
from hetero_boost.data.ids import read_ids
from hetero_boost.host.committed_rounds import CommittedRounds
from hetero_boost.host.scorings import ScoringCounts
from hetero_pipelines import TrialCache, Updater, connect, load, save
from hetero_pipelines.hosting.spent_files import read_spent
from hetero_pipelines.storage.files import read_record
from hetero_pipelines.storage.scorings_file import read_scorings

FORMATS = sorted((ROOT / "tests/fixtures").glob("format-*"))
JOB = ["--data", "guest.csv", "--host", "telco=host.csv", "--model", "model"]
# NumPy's exp differs in its last bits between processors, so a probability from another machine
# cannot be matched exactly. Raw scores are sums, and are.
EXP_TOLERANCE = 1e-14


@pytest.fixture(params=FORMATS, ids=lambda path: path.name)
def enter(request, tmp_path, monkeypatch):
    """A function that makes a copy of one part of a fixture the working directory."""

    def enter_copy(part):
        # The first format has every part, and a later one those that it changed.
        source = request.param / part
        has_part = (source / "model").exists() if part == "." else source.exists()
        if not has_part and request.param.name != "format-1":
            pytest.skip(f"{request.param.name} has no such part")
        monkeypatch.chdir(shutil.copytree(source, tmp_path / "copy"))

    return enter_copy


def read_table(name):
    return pd.read_csv(name, index_col="id")


def expected(key):
    return json.loads(Path("expected.json").read_text())[key]


def unpickle(name):
    return pickle.loads(Path(f"{name}.pickle").read_bytes())


def assert_holds(now, then):
    """Assert that `now` has all of `then`. It may have more keys, at any depth."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for item_now, item_then in zip(now, then, strict=True):
            assert_holds(item_now, item_then)
    else:
        assert now == then


def assert_same_scores(now, then):
    pd.testing.assert_frame_equal(now[then.columns], then, check_exact=True)


def assert_same_raw_scores(model, file):
    X = read_table("guest.csv")[["income", "age", "plan"]]
    with connect({"telco": "host.csv"}, model_dir="shares") as hosts:
        now = Guest(hosts).predict(model, X, raw=True)
    # Python reads every digit of a number, which pandas 3.0 does not.
    then = pd.read_csv(file, dtype=str).filter(like="raw_score").map(float)
    np.testing.assert_array_equal(now[then.columns], then)


def test_versions_cache_checkpoint_and_history_open(enter, monkeypatch):
    enter(".")
    monkeypatch.setenv("XDG_STATE_HOME", "state")
    assert [job["state"] for job in cli("jobs")["jobs"]] == ["completed"] * 4 + ["aborted"]
    for version, flags, start_round in ((1, [], 0), (2, ["--cache", "cache"], 2)):
        result = cli(
            "predict", *JOB, "--model-version", version, "--out", "now.csv", "--raw", *flags
        )
        assert result["start_round"] == start_round
        then = pd.read_csv(f"scores-{version}.csv")
        pd.testing.assert_frame_equal(pd.read_csv("now.csv")[then.columns], then, rtol=1e-12)
    resumed = cli("train", *JOB, "--resume")
    assert (resumed["version"], resumed["start_round"], resumed["rounds"]) == (3, 3, 5)
    assert load("model").trees[:9] == load("model", 2).trees


def test_a_buffer_keeps_its_counts_settings_and_past_updates(enter):
    enter("updates")
    updater = Updater(Guest(), "model")
    assert updater.rows_waiting == 10
    assert updater.rows_needed == 20
    assert_holds(updater.history, expected("history"))


def test_buffered_rows_come_back_in_the_next_update(enter):
    enter("updates")
    job = ["--model", "model", "--host", "telco=host.csv"]
    assert_holds(cli("update", *job, "--data", "later.csv"), expected("next_update"))
    cli("predict", *job, "--data", "first.csv", "--out", "now.csv", "--raw")
    assert_same_scores(read_table("now.csv"), read_table("scores-after-next-update.csv"))


def test_rows_that_a_buffer_has_seen_are_not_added_again(enter):
    enter("updates")
    result = cli("update", "--model", "model", "--host", "telco=host.csv", "--data", "added.csv")
    assert result["made"] == []
    assert result["rows_waiting"] == 10


class ForkedParty(Party):
    def spawn(self, arguments, environment, stdout, stderr):
        command = [*forks.COMMAND, *arguments]
        return forks.popen(command, cwd=self.folder, env=environment, stdout=stdout, stderr=stderr)


def test_a_service_carries_on_from_its_shares_history_audit_file_and_spent_amounts(enter):
    enter("service")
    guest = ForkedParty("guest")
    host = ForkedParty("host")
    introduce(guest, host)
    audit_file = host.folder / "state/audit.jsonl"
    old_audit = audit_file.read_text()
    spent = json.loads(old_audit.splitlines()[-1])["spent"]["people"]
    # Each cap has room for the release's job twice, and the release has run it once.
    write_host_settings(
        host,
        f"max_nodes_per_row = {2.5 * spent['nodes_per_row']}\n"
        f"max_scored_rows = {round(2.5 * spent['scored_rows'])}",
    )

    with host.start("serve-host", "host.toml") as service:
        job = ["--model", "model", "--data", "guest.csv", *host_flags(service)]
        cli("predict", *job, "--out", "now.csv", "--raw", cwd="guest")
        refused = cli("predict", *job, "--out", "refused.csv", cwd="guest", code=4)
        assert "scored rows" in refused["message"]
        cli("train", *job, "--refit", cwd="guest")
        refused = cli("train", *job, "--refit", cwd="guest", code=4)
        assert "nodes per matched row" in refused["message"]
        service.stop()

    assert_same_scores(read_table("guest/now.csv"), read_table("guest/scores.csv"))
    old_jobs = expected("jobs")
    jobs = cli("jobs", "--service", "host/host.toml")["jobs"]
    assert len(jobs) == len(old_jobs) + 4
    assert_holds(jobs[: len(old_jobs)], old_jobs)
    audit = audit_file.read_text()
    assert audit.startswith(old_audit)
    records = [json.loads(line) for line in audit.removeprefix(old_audit).splitlines()]
    assert len(records) == 4
    assert records[-1]["spent"]["people"]["nodes_per_row"] == pytest.approx(
        2 * spent["nodes_per_row"]
    )


def test_a_pickled_classifier_gives_the_releases_scores(enter):
    enter("pickles")
    classifier = unpickle("classifier")
    X = read_table("guest.csv")[classifier.feature_names_in_]
    assert_same_raw_scores(classifier.model_, "classifier-scores.csv")
    probabilities = classifier.predict_proba(X)
    np.testing.assert_allclose(probabilities, expected("probabilities"), rtol=EXP_TOLERANCE)
    assert classifier.predict(X).tolist() == expected("labels")


def test_a_pickled_classifier_can_be_refitted(enter):
    enter("pickles")
    classifier = unpickle("classifier")
    old_id = classifier.model_.model_id
    table = read_table("guest.csv")
    X = table[classifier.feature_names_in_]
    classifier.fit(X, table.bought)
    assert classifier.model_.model_id != old_id
    probabilities = classifier.predict_proba(X)
    np.testing.assert_allclose(probabilities, expected("probabilities"), rtol=EXP_TOLERANCE)


def test_a_pickled_regressor_gives_the_releases_scores_and_can_be_pickled_again(enter):
    enter("pickles")
    regressor = unpickle("regressor")
    X = read_table("guest.csv")[regressor.feature_names_in_]
    assert regressor.predict(X).tolist() == expected("amounts")
    assert pickle.loads(pickle.dumps(regressor)).predict(X).tolist() == expected("amounts")


def test_a_clone_of_a_pickled_regressor_trains_the_same_model(enter):
    enter("pickles")
    regressor = clone(unpickle("regressor"))
    assert_holds(regressor.get_params(), as_settings(expected("settings")))
    table = read_table("guest.csv")
    X = table[["income", "age", "plan"]]
    assert regressor.fit(X, table.spend).predict(X).tolist() == expected("amounts")


def as_settings(stored):
    """Turn JSON's lists back into the tuples that settings are."""
    return {name: tuple(v) if isinstance(v, list) else v for name, v in stored.items()}


def test_a_pickled_model_has_its_fields_and_gives_the_releases_scores(enter):
    enter("pickles")
    model = unpickle("model")
    assert isinstance(model, Model)
    assert isinstance(model.params, Params)
    assert (model.version, model.rounds, model.params.depth) == (1, 2, 2)
    assert model.classes == ["low", "mid", "top"]
    assert_holds(model.summary, expected("summary"))
    assert_same_raw_scores(model, "model-scores.csv")


def test_a_pickled_model_can_be_saved_reported_on_and_trained_further(enter):
    enter("pickles")
    model = unpickle("model")
    save(model, "shares")
    assert_holds(load("shares").summary, expected("summary"))
    assert_same_raw_scores(load("shares"), "model-scores.csv")
    assert cli("report", "shares")["version"] == 1
    table = read_table("guest.csv")
    X = table[["income", "age", "plan"]]
    with connect({"telco": "host.csv"}, model_dir="shares") as hosts:
        longer = Guest(hosts).fit(X, table.tier, Params(rounds=1), warm_start=model)
    assert (longer.version, longer.rounds) == (2, 3)


def test_a_hosts_scorings_and_committed_rounds_still_count():
    fixture = ROOT / "tests/fixtures/scorings-1/sealed-service"
    state = fixture / "host/state"
    stored = read_scorings(state / "lender/scorings")
    table = read_table(fixture / "host/people.csv")
    counts = ScoringCounts(1, stored.key, stored.tally)
    admitted = counts.admit(read_ids(table.index), np.arange(len(table)))
    assert set(table.index[~admitted]) == set(read_table(fixture / "guest/scored.csv").index)

    model = load(fixture / "guest/model")
    committed = read_record(state / "lender" / model.model_id / "committed-rounds", CommittedRounds)
    first, last = (round.id for round in model.share.sealed)
    assert (set(committed.rounds), committed.last_rounds) == ({first, last}, (last,))


def test_a_hosts_date_orders_still_decide_its_dates(tmp_path, monkeypatch):
    fixture = ROOT / "tests/fixtures/date-orders-1/dates"
    monkeypatch.chdir(shutil.copytree(fixture, tmp_path / "copy"))
    cli("predict", *JOB, "--out", "now.csv", "--raw")
    assert_same_scores(read_table("now.csv"), read_table("scores.csv"))

    [orders] = Path("model").rglob("date-orders")
    orders.unlink()
    assert "--date-order" in cli("predict", *JOB, "--out", "none.csv", code=4)["log"]


def test_a_version_of_format_3_scores_as_it_did_and_its_host_keeps_numbers_and_counts(
    tmp_path, monkeypatch
):
    fixture = ROOT / "tests/fixtures/format-3/project"
    monkeypatch.chdir(shutil.copytree(fixture, tmp_path / "copy"))
    assert_holds(load("guest/model").summary, expected("summary"))
    guest = ForkedParty("guest")
    host = ForkedParty("host")
    introduce(guest, host)
    write_host_settings(host, "max_match_calls = 1")
    table = read_table("host/people.csv")
    table.iloc[:, ::-1].to_csv("host/people.csv")
    with host.start("serve-host", "host.toml") as service:
        job = ["--data", "guest.csv", *host_flags(service)]
        scoring = ["--model", "model", "--out", "now.csv", "--raw", "--unmatched", "own"]
        cli("predict", *job, *scoring, cwd="guest")
        assert (
            "max_match_calls" in cli("screen", *job, "--id", "id", cwd="guest", code=4)["message"]
        )
        cli("train", *job, "--model", "model", "--refit", cwd="guest")
        service.stop()
    then = read_table("guest/scores.csv").drop(columns="probability")
    assert then.own_model.any()
    assert_same_scores(read_table("guest/now.csv"), then)
    refit = load("guest/model")
    share = Path(f"host/state/lender/{refit.model_id}/{refit.version_id}.json").read_text()
    assert f'"{table.columns[0]}"' not in share  # which is still telco.0, and still ignored


def test_a_version_of_format_4_keeps_its_points_its_texts_and_both_profiles(tmp_path, monkeypatch):
    fixture = ROOT / "tests/fixtures/format-4/scorecard"
    monkeypatch.chdir(shutil.copytree(fixture, tmp_path / "copy"))
    assert_holds(load("guest/model").summary, expected("summary"))
    guest = ForkedParty("guest")
    host = ForkedParty("host")
    introduce(guest, host)
    write_host_settings(host, "share_drift = true")
    read_table("guest/guest.csv").assign(age=40).to_csv("guest/broken.csv")
    with host.start("serve-host", "host.toml") as service:
        job = ["predict", *host_flags(service), "--model", "model", "--explain", "--out"]
        cli(*job, "now.csv", "--data", "guest.csv", cwd="guest")
        drift = cli(*job, "other.csv", "--data", "broken.csv", cwd="guest")["drift"]
        service.stop()
    then = read_table("guest/scores.csv")
    assert "points" in then and "Means" in set(then.reason_1)
    pd.testing.assert_frame_equal(read_table("guest/now.csv"), then)
    assert drift == {"columns": {"age": "constant"}, "hosts": {"telco": 0}}


def test_a_hosts_accounts_keep_their_usage_their_period_and_a_suspension(tmp_path, monkeypatch):
    fixture = ROOT / "tests/fixtures/format-4/accounts"
    monkeypatch.chdir(shutil.copytree(fixture, tmp_path / "copy"))
    host = ForkedParty("host")
    write_host_settings(host)
    Path("host/state/audit.jsonl").unlink()  # so that only the ledger and the draft can tell
    usage = pd.DataFrame(host.run("usage", "--service", "host.toml")["usage"])
    sums = usage[["jobs", "trained_rows", "scored_rows", "lookups", "scored_lookups"]].sum()
    assert sums.tolist() == [2, 114, 114, 5, 4]
    [version] = host.run("models", "--service", "host.toml")["versions"]
    assert (version["state"], version["protocol"]) == ("suspended", "sealed")
    scorings = read_scorings(Path("host/state/lender/scorings"))
    spent = read_spent(Path("host/state/lender/people.spent"))
    assert scorings.total == 118 and scorings.day == spent.day is not None
    assert spent.since(spent.day).scored_rows >= 118


def test_the_stored_figures_of_a_fit_open():
    fixture = ROOT / "tests/fixtures/format-3/project"
    cache = TrialCache(fixture / "trials")
    stored = [cache.load(path.stem).metrics["auc"] for path in fixture.glob("trials/*.json")]
    [trial] = json.loads((fixture / "expected.json").read_text())["trials"]
    assert sorted(stored) == sorted(fold["metrics"]["auc"] for fold in trial["folds"])
