"""Continuous updates."""

import itertools
import os
import shutil
import warnings
from pathlib import Path

import pandas as pd
import pytest
from crashes import add, add_until
from parties import Federation, cli, logs, params, people, shape

from hetero_boost import DataError, Guest, InvalidArgument, MachineError, Params
from hetero_boost.host import policy
from hetero_pipelines import Updater, connect, load, save

X, y = people(900)
X = X.assign(e=pd.Timestamp("2024-01-01") + pd.to_timedelta(X.e * 99, "D"))


@pytest.fixture
def model(folder):
    return save(Guest().fit(X[:300], y[:300], params(rounds=2, l2=3, l1=0.5)), "model")


def test_full_batches_become_versions_and_the_rest_waits(model):
    said = []

    def grumpy(summary):
        said.append(summary["version"])
        raise RuntimeError("no")

    hooks = {
        "on_new_version": lambda old, new: said.append((old.version, new.version)),
        "on_update": grumpy,
    }
    updater = Updater(Guest(), "model", Params(rounds=2, l1=0), rows_per_update=200, **hooks)
    assert updater.add(X[300:450], y[300:450]) == []
    for bad in (
        (X[450:].drop(columns="a"), y[450:]),
        (X[450:], y[450:] + 1),
        (X[450:].assign(a="x"), y[450:]),
    ):
        with pytest.raises(DataError):
            updater.add(*bad)
    assert (updater.rows_waiting, updater.rows_needed) == (150, 50)
    with pytest.warns(UserWarning, match="50 rows had been added") as warned, logs("update stands"):
        updater.add(X[400:750], y[400:750])
    # The garbage collector may add a ResourceWarning for what an earlier test has left.
    ours = [warning for warning in warned if warning.category is not ResourceWarning]
    assert [warning.filename for warning in ours] == [__file__]
    assert said == [(1, 2), 2, (2, 3), 3]
    for start in (300, 500):
        rows = slice(start, start + 200)
        model = Guest().fit(X[rows], y[rows], Params(rounds=2, l1=0), warm_start=model)
    assert shape(load("model")) == shape(model) and (model.params.l2, model.params.l1) == (3, 0)
    again = Updater(Guest(), "model")
    assert (again.rows_waiting, again.rows_needed, again.updates, again.versions) == (50, 150, 2, 3)
    again.add(X[700:750], 1 - y[700:750])  # the same ids cannot share a batch
    assert (again.rows_waiting, again.rows_needed) == (100, 150)


def test_a_worse_version_stays_out_of_service_and_its_rows_are_kept(model):
    updater = Updater(Guest(), "model", rows_per_update=200, validation=(X[700:], y[700:]))
    with logs("rejected: validation logloss went from"):
        bad, good = updater.add(X[300:700], pd.concat([1 - y[300:500], y[500:700]]))
    assert (bad["accepted"], good["accepted"], good["parent"], load("model").version) == (
        False,
        True,
        1,
        3,
    )
    assert good["after"] == Guest().evaluate(load("model"), X[700:], y[700:])["metrics"]["logloss"]
    assert pd.read_parquet(bad["kept_in"]).set_index("id").y.to_dict() == (1 - y[300:500]).to_dict()


@pytest.mark.filterwarnings("ignore")
def test_a_kill_at_any_write_neither_loses_a_row_nor_trains_on_it_twice(model):
    rows = X[300:550], y[300:550]
    add(shutil.copytree("model", "calm"), *rows)
    for step in itertools.count():
        folder = shutil.copytree("model", f"killed-{step}")
        killed = add_until(step, os.path.abspath(folder), *rows)
        add(folder, *rows)
        after = Updater(Guest(), folder)
        assert (after.rows_waiting, after.updates, after.versions) == (50, 2, 3)
        assert shape(load(folder)) == shape(load("calm"))
        if not killed:
            break
    assert step > 20


def test_the_command_updates_through_a_host_and_prunes_its_shares(folder):
    X[["c", "d"]].iloc[:700].to_csv("one.csv")
    with connect({"one": "one.csv"}, model_dir="model") as hosts:
        save(Guest(hosts).fit(X[["a"]][:300], y[:300], params(rounds=2)), "model")
    X[["a"]].assign(y=y)[500:].to_csv("new.csv")
    command = ["update", "--model", "model", "--rows-per-update", 200]
    assert "400 rows are waiting" in cli(*command, "--data", "new.csv", code=2)["log"]
    found = cli(*command, "--host", "one=one.csv")
    assert [(u["accepted"], u["version"]) for u in found["made"]] == [(True, 2), (False, None)]
    assert (found["version"], found["rows_waiting"], load("model").rounds) == (2, 0, 7)
    cli("versions", "model", "--keep", 1)
    assert [path.stem for path in folder.glob("model/hosts/one/local/*/*.json")] == [
        load("model").version_id
    ]


@pytest.mark.filterwarnings("ignore")
def test_no_batch_blocks_the_queue_or_slips_through(folder, monkeypatch):
    monkeypatch.setattr(
        policy, "UNRESTRICTED", policy.UNRESTRICTED.model_copy(update={"min_rows": 50})
    )
    federation = Federation(one=X[["c"]].drop(X.index[300]))
    save(federation.fit(X[:300], y[:300], params(holdout=0.2, early_stopping_rounds=1)), "model")
    guest = Guest()
    guest.fit = federation.fit  # which also has the host serve each job

    def outcome(start, labels=y, weight=None, **options):
        rows = slice(start, start + 50)
        [made] = Updater(guest, "model", rows_per_update=50, **options).add(
            X[rows], labels[rows], weight
        )
        return made.get("reason")

    assert "needs 50 matched rows, not 49" in outcome(300)
    assert "weight zero" in outcome(350, weight=[0] * 50)
    assert outcome(400) is None
    assert (load("model").params.holdout, load("model").params.early_stopping_rounds) == (0.2, 1)
    assert "no round improved" in outcome(450, 1 - y, validation=(X[700:], y[700:]))
    with pytest.raises(DataError, match="one class"):
        outcome(
            500,
            params=Params(metrics="auc", early_stopping_rounds=0),
            validation=(X[y == 1], y[y == 1]),
        )


def test_a_hook_that_raises_and_a_rejection_survive_warnings_as_errors(model):
    def hook(*arguments):
        raise RuntimeError("no")

    updater = Updater(
        Guest(),
        "model",
        rows_per_update=200,
        validation=(X[700:], y[700:]),
        on_new_version=hook,
        on_update=hook,
    )
    with warnings.catch_warnings(), logs("on_new_version raised"), logs("update 1 is rejected"):
        warnings.simplefilter("error")
        made = updater.add(X[300:700], pd.concat([1 - y[300:500], y[500:700]]))
    assert [summary["accepted"] for summary in made] == [False, True]
    assert load("model").version == 3


def test_a_summary_has_its_keys_in_the_documented_order(model):
    updater = Updater(Guest(), "model", rows_per_update=200, validation=(X[700:], y[700:]))
    [worse] = updater.add(X[300:500], 1 - y[300:500])
    [untrained] = updater.add(X[500:700], y[500:700], weight=[0] * 200)
    start = ["update", "version", "parent", "input_rows"]
    trained = ["rows", "rounds", "metric", "before", "after"]
    assert list(worse) == [*start, *trained, "accepted", "reason", "kept_in"]
    assert list(untrained) == [*start, "accepted", "reason", "kept_in"]
    stored = load("model", 2).summary["update"]
    assert list(stored) == ["batch", "parent", "input_rows", *trained, "accepted", "reason"]
    assert updater.history == [worse, untrained]


def test_a_buffer_that_sqlite_cannot_read_is_a_machine_error(model):
    updater = Updater(Guest(), "model")
    Path("model/updates/buffer.sqlite").write_text("not a database" * 100)
    for call in (
        lambda: Updater(Guest(), "model"),
        lambda: updater.add(X, y),
        updater.update,
        lambda: updater.rows_waiting,
        lambda: updater.rows_needed,
        lambda: updater.history,
        lambda: updater.updates,
    ):
        with pytest.raises(MachineError, match="not a database"):
            call()


def test_a_wrong_argument_is_refused_by_name(model):
    with pytest.raises(InvalidArgument, match=r"rows_per_update: \d+ is too large"):
        Updater(Guest(), "model", rows_per_update=1 << 63)
    with pytest.raises(InvalidArgument, match="gradients: should be a function"):
        Updater(Guest(), "model", rows_per_update=100, gradients="logistic").add(X, y)
