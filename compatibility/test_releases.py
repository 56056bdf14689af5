"""This checkout's guest and host against each release's, as real processes over loopback TLS.

`make compatibility` installs the releases and runs this. Whichever code plays each party, every
model and score must be, bit for bit, what the release gives on its own in an unbroken job.
"""

import json
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import pytest
from release.party import (
    SHORT_KEY,
    Party,
    host_flags,
    http,
    introduce,
    label_flags,
    made_up_people,
    score_request,
    wait_for,
    write_host_settings,
)

HERE = Path(__file__).resolve().parent
RELEASES = (HERE / "releases.txt").read_text().split()

ROUNDS = 4
MORE_ROUNDS = 2
KILLED_AFTER_ROUNDS = 2
SMALL_JOB = ["--rounds", ROUNDS, "--depth", 3, "--bins", 12, *SHORT_KEY]
SAMPLING = ["--row-sample", 0.8, "--column-sample", 0.8]
# Each job's training flags. All tables have categories, missing values and unmatched rows.
JOBS = {
    "binary-holdout": [*label_flags("bought"), "--holdout", 0.25, "--share-metrics"],
    "binary-hidden": [*label_flags("bought"), "--hide-partitions", *SAMPLING],
    "multiclass": [*label_flags("tier"), *SAMPLING],
    "multiclass-hidden-holdout": [*label_flags("tier"), "--hide-partitions", "--holdout", 0.25],
}
# Whose code the guest and the host run.
PAIRINGS = {
    "old-guest-new-host": ("old", "new"),
    "new-guest-old-host": ("new", "old"),
    "new-guest-new-host": ("new", "new"),
}
# The guest's callbacks, which it finds in its folder.
HOOKS = f"""\
import os
import signal

from hetero_boost import Callback


class Kill(Callback):
    def on_round_start(self, progress):
        if progress.round == {KILLED_AFTER_ROUNDS}:
            os.kill(os.getpid(), signal.SIGKILL)


class RequireResumed(Callback):
    def on_round_start(self, progress):
        assert progress.round >= {KILLED_AFTER_ROUNDS}, "the job has started again"
"""
# What differs between two runs of one job: ids, keyed fingerprints, times and sizes.
RANDOM_ID = re.compile(r'"[0-9a-f]{32,64}"')
UNSTEADY_KEYS = ("seconds", "bytes", "backend")

pytestmark = pytest.mark.timeout(900)


@dataclass(frozen=True)
class Results:
    """All that a guest and a host have made of one job."""

    guest_shares: list  # by version
    host_shares: list  # by version
    scores: pd.DataFrame
    evaluation: dict
    looked_up: dict


class Pair:
    """A guest and a host, each with its own folder and its own code."""

    def __init__(self, folder, guest_python, host_python):
        self.guest = Party(folder / "guest", guest_python)
        self.host = Party(folder / "host", host_python)

    def serving(self):
        return self.host.start("serve-host", "host.toml")

    def train(self, service, job, *flags):
        return self.guest.run(*self._training(service, job), *flags)

    def train_until_killed(self, service, job):
        with self.guest.start(*self._training(service, job), "--callback", "hooks:Kill") as killed:
            wait_for(lambda: killed.process.poll() is not None)
            assert killed.process.poll() == -signal.SIGKILL, killed.log()

    def resume(self, service, job):
        """Finish the killed job, and make sure that it did not simply start again."""
        self.train(service, job, "--resume", "--callback", "hooks:RequireResumed")

    def warm_start(self, service):
        flags = ["--data", "later.csv", "--warm-start", "--rounds", MORE_ROUNDS]
        self.guest.run("train", *self._model(service), *flags)

    def predict(self, service, *flags):
        """Return the summary of a prediction, and its scores."""
        flags = ["--data", "first.csv", "--out", "scores.parquet", "--raw", *flags]
        summary = self.guest.run("predict", *self._model(service), *flags)
        return summary, pd.read_parquet(self.guest.folder / "scores.parquet")

    def look_up(self, service):
        rows = pd.read_csv(self.guest.folder / "first.csv", index_col="id").head(45)
        flags = [*self._model(service), "--port", 0, "--lookup-seconds", 60]
        with self.guest.start("serve-scores", *flags) as scoring:
            status, text = http(scoring, "/v1/score", score_request(rows))
            assert status == 200, text
            scoring.stop()
        return json.loads(text)

    def use_model(self, service):
        """Add rounds to the first version, score with the second in every way, and collect all."""
        self.warm_start(service)
        _, scores = self.predict(service, "--leaves", "--explain", "--unmatched", "average")
        evaluation = self.guest.run("evaluate", *self._model(service), "--data", "first.csv")
        guest_shares = []
        host_shares = []
        for version in (1, 2):
            model = json.loads((self.guest.folder / f"model/versions/{version}.json").read_text())
            share_file = f"state/lender/{model['model_id']}/{model['version_id']}.json"
            guest_shares.append(steady(model))
            host_shares.append(steady(json.loads((self.host.folder / share_file).read_text())))
        return Results(guest_shares, host_shares, scores, steady(evaluation), self.look_up(service))

    def _model(self, service):
        return ["--model", "model", *host_flags(service)]

    def _training(self, service, job):
        return ["train", *self._model(service), "--data", "first.csv", *JOBS[job], *SMALL_JOB]


def steady(content):
    """Return JSON without the parts that differ between two runs of one job."""
    return json.loads(
        RANDOM_ID.sub('"random"', json.dumps(content)),
        object_hook=lambda table: {k: v for k, v in table.items() if k not in UNSTEADY_KEYS},
    )


def leaves(content, path=""):
    """Yield each value in some JSON with its path, spelt so that equal texts are equal bits."""
    if isinstance(content, dict):
        for key, item in content.items():
            yield from leaves(item, f"{path}.{key}")
    elif isinstance(content, list):
        yield f"{path} has {len(content)} items"
        for place, item in enumerate(content):
            yield from leaves(item, f"{path}[{place}]")
    else:
        yield f"{path} = {content!r}"


def assert_same_scores(found, expected):
    pd.testing.assert_frame_equal(found[expected.columns], expected, check_exact=True)


def assert_same_results(found, expected):
    """Assert that every value of the release's is there, exactly. Newer code may add keys."""
    # A share that also has the guest's own model is of a later format.
    shares = [share | {"format": 1} if "own" in share else share for share in found.guest_shares]
    found = replace(found, guest_shares=shares)
    for part in ("guest_shares", "host_shares", "evaluation", "looked_up"):
        values = set(leaves(getattr(found, part), part))
        changed = [value for value in leaves(getattr(expected, part), part) if value not in values]
        assert not changed, f"{len(changed)} of the release's values differ, such as {changed[:5]}"
    assert_same_scores(found.scores, expected.scores)


@pytest.fixture(scope="module", params=RELEASES)
def pythons(request):
    """The Python of the release ("old") and that of this checkout ("new")."""
    old = HERE.parent / "build/releases" / request.param / "venv/bin/python"
    assert old.exists(), "the release is not installed; run `make compatibility`"
    return {"old": old, "new": sys.executable}


@pytest.fixture(scope="module")
def prepared(pythons, tmp_path_factory):
    """A folder with both parties' tables and settings, and certificates made by the release."""
    folder = tmp_path_factory.mktemp("prepared")
    pair = Pair(folder, pythons["old"], pythons["old"])
    table, host_table = made_up_people(500)
    table.iloc[:300].to_csv(pair.guest.folder / "first.csv")
    table.iloc[250:].to_csv(pair.guest.folder / "later.csv")
    (pair.guest.folder / "hooks.py").write_text(HOOKS)
    host_table.to_csv(pair.host.folder / "people.csv")
    write_host_settings(pair.host)
    introduce(pair.guest, pair.host)
    return folder


@pytest.fixture(scope="module", params=JOBS)
def job(request):
    return request.param


@pytest.fixture(scope="module")
def expected(pythons, prepared, job, tmp_path_factory):
    """What the release makes of the job at both parties, with no break."""
    folder = shutil.copytree(prepared, tmp_path_factory.mktemp("expected") / "parties")
    pair = Pair(folder, pythons["old"], pythons["old"])
    with pair.serving() as service:
        summary = pair.train(service, job)
        results = pair.use_model(service)
    assert {column["party"] for column in summary["importance"]} == {"guest", "telco"}
    return results


@pytest.fixture
def folder(prepared, tmp_path):
    return shutil.copytree(prepared, tmp_path / "parties")


def pair_of(pairing, pythons, folder):
    guest, host = PAIRINGS[pairing]
    return Pair(folder, pythons[guest], pythons[host])


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_a_pair_trains_resumes_and_scores_as_the_release_does(
    pairing, pythons, folder, job, expected
):
    pair = pair_of(pairing, pythons, folder)
    with pair.serving() as service:
        pair.train_until_killed(service, job)
        pair.resume(service, job)
        assert_same_results(pair.use_model(service), expected)


@pytest.mark.parametrize("pairing", PAIRINGS)
@pytest.mark.parametrize("job", ["binary-holdout", "multiclass-hidden-holdout"], indirect=True)
def test_upgraded_parties_finish_a_job_that_the_release_began(
    pairing, pythons, folder, job, expected
):
    before = Pair(folder, pythons["old"], pythons["old"])
    with before.serving() as service:
        before.train_until_killed(service, job)
        service.stop()
    after = pair_of(pairing, pythons, folder)
    with after.serving() as service:
        after.resume(service, job)
        assert_same_results(after.use_model(service), expected)


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_upgraded_parties_use_a_score_cache_that_the_release_wrote(pairing, pythons, folder):
    before = Pair(folder, pythons["old"], pythons["old"])
    with before.serving() as service:
        before.train(service, "multiclass")
        before.predict(service, "--cache", "cache")
        before.warm_start(service)
        _, uncached = before.predict(service)
        service.stop()
    after = pair_of(pairing, pythons, folder)
    with after.serving() as service:
        summary, scores = after.predict(service, "--cache", "cache")
    assert summary["start_round"] == ROUNDS
    assert_same_scores(scores, uncached)


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_a_host_that_is_restored_to_the_middle_of_a_fit_is_found_out(pairing, pythons, folder):
    pair = pair_of(pairing, pythons, folder)
    with pair.serving() as service:
        url = f"grpcs://127.0.0.1:{service.port()}/people"
        script = [pair.guest.python, "-I", HERE / "restore_mid_fit.py", url]
        done = subprocess.run(script, cwd=pair.guest.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    refusals = json.loads(done.stdout)
    assert list(refusals) == ["warm start", "predict"]
    for refusal in refusals.values():
        assert "stale" in refusal and "broke the protocol" not in refusal


def test_the_first_releases_host_is_too_old_to_train_with_lattice_but_scores_its_models(
    pythons, folder
):
    lattice = ["--protocol", "lattice"]
    old = pair_of("new-guest-old-host", pythons, folder)
    with old.serving() as service:
        for command in (old._training(service, "multiclass"), ["check", *host_flags(service)]):
            refused = old.guest.run(*command, *lattice, code=4)
            assert "does not know the protocol 'lattice'; it needs an upgrade" in json.dumps(
                refused
            )
        service.stop()
    records = (old.host.folder / "state/audit.jsonl").read_text().splitlines()
    assert [json.loads(record)["rows"] for record in records] == [None, None]

    new = pair_of("new-guest-new-host", pythons, folder)
    write_host_settings(new.host, 'protocols = ["lattice"]')
    with new.serving() as service:
        new.train(service, "multiclass", *lattice)
        _, expected = new.predict(service)
        looked_up = new.look_up(service)
        service.stop()
    write_host_settings(old.host)
    (old.host.folder / "state/lender/people.spent").unlink()  # its format is a later one
    with old.serving() as service:
        assert_same_scores(old.predict(service)[1], expected)
        assert old.look_up(service) == looked_up


def test_the_release_scores_with_a_model_of_this_checkouts_unless_it_has_an_own_model(
    pythons, folder
):
    new = pair_of("new-guest-new-host", pythons, folder)
    with new.serving() as service:
        new.train(service, "multiclass", "--no-own-model")
        _, expected = new.predict(service)
        old = pair_of("old-guest-new-host", pythons, folder)
        _, scores = old.predict(service)
        new.train(service, "multiclass", "--refit")
        predict = ["predict", *old._model(service), "--data", "first.csv", "--out", "none.csv"]
        assert "has format 3" in old.guest.run(*predict, code=3)["message"]
    assert_same_scores(expected, scores)


def test_the_first_releases_host_refuses_a_sealed_job_before_any_id_is_matched(pythons, folder):
    old = pair_of("new-guest-old-host", pythons, folder)
    with old.serving() as service:
        for command in (old._training(service, "multiclass"), ["check", *host_flags(service)]):
            refused = old.guest.run(*command, "--protocol", "sealed", code=4)
            assert "does not know the protocol 'sealed'; it needs an upgrade" in refused["message"]
        service.stop()
    records = (old.host.folder / "state/audit.jsonl").read_text().splitlines()
    assert [json.loads(record)["rows"] for record in records] == [None, None]


def test_the_first_release_refuses_either_half_of_a_sealed_model_by_its_format(pythons, folder):
    new = pair_of("new-guest-new-host", pythons, folder)
    old = Pair(folder, pythons["old"], pythons["old"])
    write_host_settings(new.host, 'protocols = ["sealed"]\nmin_rounds = 1')
    predict = ["predict", "--data", "first.csv", "--out", "none.csv", "--model", "model"]
    with new.serving() as service:
        small = ["--protocol", "sealed", "--rounds", 1, "--depth", 2, "--no-own-model"]
        new.train(service, "multiclass", *small)
        refused = old.guest.run(*predict, *host_flags(service), code=3)
        assert "has format 2" in refused["message"]
        service.stop()

    write_host_settings(old.host)
    (old.host.folder / "state/lender/people.spent").unlink()  # its format is a later one
    with old.serving() as service:
        refused = new.guest.run(*predict, *host_flags(service), code=4)
        assert "format 2" in refused["message"] + service.log()
    assert not (folder / "guest/none.csv").exists()


def test_the_first_releases_host_is_too_old_to_train_with_match_by_but_scores_its_models(
    pythons, folder
):
    old = pair_of("new-guest-old-host", pythons, folder)
    customers = pd.read_csv(old.guest.folder / "first.csv")
    loans = pd.concat([customers.assign(loan=1), customers[::3].assign(loan=2)])
    loans.to_csv(old.guest.folder / "first.csv", index=False)
    by_customer = ["--id", "loan", "--match-by", "id"]
    with old.serving() as service:
        check = ["check", *host_flags(service), "--id", "id"]
        for command in (old._training(service, "multiclass"), check):
            refused = old.guest.run(*command, *by_customer, code=4)
            assert "is too old to train with" in json.dumps(refused)
        service.stop()
    records = (old.host.folder / "state/audit.jsonl").read_text().splitlines()
    assert [json.loads(record)["rows"] for record in records] == [None, None]

    new = pair_of("new-guest-new-host", pythons, folder)
    with new.serving() as service:
        new.train(service, "multiclass", *by_customer)
        _, expected = new.predict(service)
        service.stop()
    (old.host.folder / "state/lender/people.spent").unlink()  # its format is a later one
    with old.serving() as service:
        assert_same_scores(old.predict(service)[1], expected)


def test_the_first_releases_host_is_too_old_to_screen_tune_or_choose_columns(pythons, folder):
    old = pair_of("new-guest-old-host", pythons, folder)
    with old.serving() as service:
        table = ["--data", "first.csv", *host_flags(service)]
        labelled = [*table, *label_flags("bought"), *SHORT_KEY]
        for command in (
            ["screen", *table, "--id", "id"],
            ["screen", *labelled],
            ["tune", *labelled, "--rounds", 1],
            [*old._training(service, "multiclass"), "--ignore", "telco.0"],
            [*old._training(service, "multiclass"), "--monotone", "telco.0=1"],
        ):
            assert "is too old" in old.guest.run(*command, code=4)["message"]
        service.stop()
    records = (old.host.folder / "state/audit.jsonl").read_text().splitlines()
    assert {json.loads(record)["rows"] for record in records} == {None}


def test_the_first_releases_host_gives_reasons_but_no_shap_or_drift(pythons, folder):
    old = pair_of("new-guest-old-host", pythons, folder)
    with old.serving() as service:
        old.train(service, "multiclass")
        predict = ["predict", *old._model(service), "--data", "first.csv", "--out", "why.csv"]
        assert "is too old for --shap" in old.guest.run(*predict, "--shap", code=4)["message"]
        summary = old.guest.run(*predict, "--reasons", 1)
    assert summary["drift"] == {"columns": {}, "hosts": {"telco": None}}
    assert pd.read_csv(old.guest.folder / "why.csv").reason_1.notna().any()


def test_a_model_of_the_release_keeps_its_column_numbers(pythons, folder):
    old = Pair(folder, pythons["old"], pythons["old"])
    with old.serving() as service:
        first = old.train(service, "multiclass")
        service.stop()
    strongest = next(entry["column"] for entry in first["importance"] if entry["party"] == "telco")
    path = old.host.folder / "people.csv"
    table = pd.read_csv(path, index_col="id")
    name = table.columns[int(strongest.removeprefix("telco."))]
    table.iloc[:, ::-1].to_csv(path)

    new = pair_of("new-guest-new-host", pythons, folder)
    with new.serving() as service:
        new.train(service, "multiclass", "--refit", "--ignore", strongest, "--no-promote")
    model = json.loads((new.guest.folder / "model/versions/2.json").read_text())
    share_file = f"state/lender/{model['model_id']}/{model['version_id']}.json"
    columns = json.loads((new.host.folder / share_file).read_text())["share"]["columns"]
    assert [column["name"] for column in columns if column["retired"]] == [name]
