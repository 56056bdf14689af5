"""A host sees what its guests have and have had, and can take it back."""

import datetime
import os
import shutil
import sqlite3
import time
import weakref
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from deployments import ROWS, Deployment, X
from parties import ROOT, cli, params
from services import At, until

from hetero_boost import Guest, PeerError
from hetero_boost.data.ids import read_ids
from hetero_boost.errors import Aborted
from hetero_boost.host.policy import Policy, today
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.params import HostRules
from hetero_pipelines import connect, load
from hetero_pipelines.hosting.datasets import DatasetSource
from hetero_pipelines.hosting.erasure import ErasureTimes, erase_scorings
from hetero_pipelines.hosting.guest_scorings import GuestScorings
from hetero_pipelines.hosting.service import Service
from hetero_pipelines.hosting.settings import read_service
from hetero_pipelines.hosting.spent_files import read_spent
from hetero_pipelines.storage.files import write_record
from hetero_pipelines.storage.scorings_file import read_scorings, write_scorings
from hetero_pipelines.tables.settings import Dataset

STRANGER = ROWS[0] | {"id": "nobody"}


def test_models_lists_each_version_with_its_use_and_its_columns(serve):
    deployed = Deployment(serve)
    cli(*deployed.training, "--refit", "--rounds", 3, "--ignore", "telco.0")
    with deployed.scoring() as service:
        service({"rows": ROWS[:1]})
        first, second = deployed.operate("models")["versions"]
    assert [first["version_id"], second["version_id"]] == [
        load("model", number).version_id for number in (1, 2)
    ]
    assert (first["dataset"], first["protocol"], first["state"]) == ("people", "lattice", "in use")
    assert (first["last_used"], "c" in first["columns"]) == (None, True)
    assert (second["rounds"], list(second["columns"])) == (3, ["d"])
    assert first["made"] < second["made"] < second["last_used"]
    deployed.predict("--model-version", 1)
    until(lambda: len(deployed.host.events("job ended")) == 3)
    assert deployed.operate("models")["versions"][0]["last_used"] > second["last_used"]
    both = ["--suspend", first["version_id"], "--suspend", second["version_id"]]
    assert [one["state"] for one in deployed.operate("models", *both)["versions"]] == [
        "suspended"
    ] * 2


@pytest.mark.parametrize("protocol", ["lattice", "sealed"])
def test_a_suspended_or_deleted_model_is_refused_in_spite_of_any_cache(serve, protocol):
    deployed = Deployment(serve, protocol=protocol)
    model = load("model")
    deployed.predict("--cache", "cache")
    with deployed.scoring("--fallback", "--unmatched", "own") as service:

        def assert_refused(reason):
            assert reason in deployed.predict("--cache", "cache", code=4)["message"]
            status, reply = service({"rows": ROWS[:1]})
            assert status == 502 and reason in reply["message"]

        deployed.operate("models", "--suspend", model.version_id[:8])
        assert_refused("its owner has suspended this version")
        assert "suspended" in cli(*deployed.training, "--warm-start", code=4)["message"]
        deployed.operate("models", "--restore", model.version_id[:8])
        assert service({"rows": ROWS[:1]})[0] == 200
        assert deployed.predict("--cache", "cache")["start_round"] == 2

        [listed] = deployed.operate("models", "--delete", model.model_id)["versions"]
        assert_refused("its owner has deleted this model")
    assert listed["state"] == "deleted"
    assert [path.name for path in (deployed.state / "lender" / model.model_id).iterdir()] == [
        "withdrawn"
    ]
    assert "only a backup" in deployed.operate("models", "--restore", model.model_id, code=2)["log"]
    tasks = [record["task"] for record in deployed.host.audit()]
    assert {"suspend", "restore", "delete"} <= set(tasks)
    deployed.operate("verify")


@pytest.mark.parametrize(("flag", "done"), [("--suspend", "suspended"), ("--delete", "deleted")])
def test_a_job_on_a_model_that_is_taken_back_makes_no_version(serve, flag, done):
    deployed = Deployment(serve)
    model = load("model")
    table = pd.read_csv("guest.csv", index_col="id")
    suspend = At(3, lambda: deployed.operate("models", flag, model.model_id))
    with connect({"telco": deployed.host.url()}, certs="certs") as hosts:
        settings = params(protocol="lattice")
        with pytest.raises(PeerError, match=f"{done} this model"):
            Guest(hosts).fit(
                table[["a", "b"]], table.y, settings, warm_start=model, callbacks=[suspend]
            )
    assert len(list(deployed.state.glob("lender/*/*.json"))) == (flag == "--suspend")
    assert [one["state"] for one in deployed.operate("models")["versions"]] == [done, done]
    for id_start in ("0" * 8, model.model_id[:4]):
        deployed.operate("models", "--delete", id_start, code=2)


def sums_of_audit(records):
    return {
        "trained_rows": sum(record.get("trained_rows", 0) for record in records),
        "scored_rows": sum(record.get("scored_rows", 0) for record in records),
        "lookups": sum(record.get("ids", 0) for record in records),
    }


def test_usage_agrees_with_the_audit_file_after_a_crash_and_outlasts_its_rotation(serve):
    deployed = Deployment(serve, "max_scored_rows = 100000")
    deployed.predict()
    deployed.predict("--shap", code=4)
    table = pd.read_csv("guest.csv", index_col="id")
    with deployed.scoring() as service:
        for _ in range(3):
            service({"rows": [*ROWS[:4], STRANGER]})
    assert deployed.operate("usage")["open_records"] == 1

    # This job's validation rows are paid for, and then the host dies under it.
    with connect({"telco": deployed.host.url()}, certs="certs", retry_seconds=0) as hosts:
        rows = (table[["a"]][:200], table.y[:200], params(protocol="lattice"))
        validation = (table[["a"]][200:], table.y[200:])
        with pytest.raises(Exception, match="telco"):
            Guest(hosts).fit(*rows, validation=validation, callbacks=[At(1, deployed.host.stop)])
    expected = {"trained_rows": 300, "scored_rows": 400, "lookups": 15}
    for _ in range(2):  # before the service is back, and after
        result = deployed.operate("usage", "--out", "usage.csv")
        [row] = result["usage"]
        assert (
            row.items() >= (expected | {"jobs": 2, "failed_jobs": 2, "scored_lookups": 12}).items()
        )
        assert (row["month"], row["scored_rows_left"]) == (f"{today():%Y-%m}", 100000 - 412)
        assert sums_of_audit(deployed.host.audit()) == expected
        assert (len(deployed.host.audit()), result["open_records"]) == (5, 0)
        deployed.host.stop()
        deployed.host.start()
    assert pd.read_csv("usage.csv").iloc[0][list(expected)].to_dict() == expected

    (deployed.state / "audit.jsonl").rename("elsewhere.jsonl")
    assert deployed.operate("usage")["usage"] == [row]
    assert deployed.operate("usage", "--month", "2020-01")["usage"] == []
    with closing(sqlite3.connect(deployed.state / "usage.sqlite")) as database, database:
        database.execute("UPDATE entries SET entry = replace(entry, ':300', ':100')")
    assert "usage.sqlite is damaged" in deployed.operate("usage", code=3)["message"]
    (deployed.state / "usage.sqlite").unlink()
    Path("elsewhere.jsonl").rename(deployed.state / "audit.jsonl.1")
    assert deployed.operate("usage")["usage"] == [row]


def test_usage_and_models_read_the_state_of_the_first_release(folder):
    [audit_file] = (ROOT / "tests/fixtures/format-1/service").rglob("audit.jsonl")
    shutil.copytree(audit_file.parent, "state")
    Path("host.toml").write_text('listen = "127.0.0.1:0"\n[datasets]')
    records = pd.read_json(audit_file, lines=True).query("outcome == 'success'")
    usage = pd.DataFrame(cli("usage", "--service", "host.toml")["usage"])
    assert usage.trained_rows.sum() == records.query("task == 'train'").rows.sum() > 0
    assert usage.scored_rows.sum() == records.query("task == 'predict'").rows.sum()
    versions = cli("models", "--service", "host.toml")["versions"]
    assert {(one["dataset"], one["protocol"]) for one in versions} == {("people", "paillier")}


def test_a_policy_ends_for_jobs_and_look_ups(serve):
    deployed = Deployment(serve, f"end_date = {today() + datetime.timedelta(1)}")
    host = deployed.host
    with deployed.scoring() as service:
        host.reload(host.settings.replace(str(today() + datetime.timedelta(1)), "2020-01-31"))
        assert "ended on 2020-01-31" in service({"rows": ROWS[:1]})[1]["message"]
    assert "ended on 2020-01-31" in deployed.predict(code=4)["message"]


def test_caps_renew_with_the_next_period_and_not_with_a_restart(serve):
    policy = 'caps_renew = "year"\nmax_scored_rows = 700\nmax_scorings_per_id = 1'
    deployed = Deployment(serve, policy, "sealed")
    deployed.predict()
    deployed.stop_in_order()
    deployed.host.start()
    deployed.predict(code=3)  # every score is withheld
    assert "700 scored rows each year, and 100 are left" in deployed.predict(code=4)["message"]
    deployed.stop_in_order()

    last_year = today().replace(month=1, day=1) - datetime.timedelta(1)
    spent, scorings = deployed.state / "lender/people.spent", deployed.state / "lender/scorings"
    write_record(spent, read_spent(spent).model_copy(update={"day": last_year}))
    stored = read_scorings(scorings)
    write_scorings(scorings, type(stored)(stored.key, stored.tally, stored.forgotten, last_year))
    assert deployed.operate("usage")["usage"][-1]["scored_rows_left"] == 700
    deployed.host.start()
    assert deployed.predict()["withheld_rows"] == 0
    assert deployed.operate("usage")["usage"][-1]["scored_rows_left"] == 400
    deployed.operate("verify")


def test_a_stale_dataset_is_refused_until_it_is_renewed(serve):
    deployed = Deployment(serve)
    host = deployed.host
    host.reload(host.settings.replace('id = "id"', 'id = "id"\nmax_age_hours = 24'))
    with deployed.scoring() as service:
        os.utime(deployed.table, (time.time() - 25 * 3600,) * 2)
        assert "is stale: it is over 24 hours old" in deployed.predict(code=4)["message"]
        until(lambda: service({"rows": ROWS[:1]})[0] == 502)
        deployed.replace_table(X[["c", "d"]])
        until(lambda: service({"rows": ROWS[:1]})[0] == 200)
    deployed.predict()
    os.utime(deployed.table, (time.time() + 25 * 3600,) * 2)
    assert "dated in the future" in deployed.predict(code=4)["message"]


def test_a_removed_person_leaves_the_counts_and_the_look_ups_though_nobody_calls(serve):
    deployed = Deployment(serve, "max_scorings_per_id = 1", "sealed", extra="erase_seconds = 8")
    deployed.predict()
    replica = deployed.host.replica("two")
    with deployed.scoring(hosts=[replica]) as service:
        assert service({"rows": ROWS[:1]})[1]["rows"][0]["matched"]
        deployed.replace_table(X[["c", "d"]][1:])
        [erased] = until(lambda: deployed.host.events("erased"))
        time.sleep(4)  # the rest of the time that the manual promises
        gone, other = service({"rows": ROWS[:2]})[1]["rows"]
    assert (gone["matched"], other["withheld"], erased["ids"]) == (False, True, 1)
    assert len(read_scorings(deployed.state / "lender/scorings").tally.hashes) == len(X) - 1
    deployed.operate("verify")


@pytest.mark.parametrize("fate", ["replaced", "deleted"])
def test_an_old_snapshot_leaves_memory_even_if_a_job_holds_it(serve, fate):
    deployed = Deployment(serve, extra="erase_seconds = 8")
    deployed.stop_in_order()
    service = Service(read_service(deployed.host.file), deployed.host.folder)
    deployed.host.port = service.port
    table = pd.read_csv("guest.csv", index_col="id")

    def remove_and_wait():
        snapshot = service._datasets["people"].latest
        ids = weakref.ref(snapshot.ids)
        del snapshot
        deployed.table.unlink()
        if fate == "replaced":
            deployed.replace_table(X[["c", "d"]][1:])

        def is_gone():
            service.sweep()
            time.sleep(0.2)
            return ids() is None

        until(is_gone)

    try:
        with (
            deployed.scoring() as scoring,
            connect({"telco": deployed.host.url()}, certs="certs") as hosts,
        ):
            assert scoring({"rows": ROWS[:1]})[0] == 200
            job = (table[["a"]], table.y, params(protocol="lattice"))
            with pytest.raises(PeerError, match="can no longer keep the table"):
                Guest(hosts).fit(*job, callbacks=[At(1, remove_and_wait)])
    finally:
        service.stop(Aborted("the test has ended"))


def test_a_job_keeps_its_snapshot_while_nobody_has_left_the_table():
    def snapshot(table):
        return Snapshot(table, HostRules(), b"key")

    times = ErasureTimes(8)
    for latest, must_go in ((X.assign(a=1), False), (X[1:], True)):
        held = snapshot(X)
        held.checked_at -= 5
        assert times.must_go(held, snapshot(latest)) == must_go


def test_a_newcomer_whom_only_a_replica_has_seen_keeps_its_count(tmp_path):
    url = f"sqlite:///{tmp_path}/people.db"
    source = DatasetSource(Dataset(url=url, query="SELECT * FROM people", id="id"), tmp_path, b"k")
    X[1:].to_sql("people", url)
    source.snapshot()
    X[:1].to_sql("people", url, if_exists="append")
    counts = GuestScorings(tmp_path / "lender", Policy(protocols=("sealed",))).counts
    counts.admit(read_ids(pd.Index([X.index[0], "gone"])), np.arange(2))
    erase_scorings(tmp_path / "lender/scorings", [source])
    assert len(read_scorings(tmp_path / "lender/scorings").tally.hashes) == 1


def test_no_id_of_a_faulty_table_reaches_the_state(serve):
    deployed = Deployment(serve)
    deployed.replace_table(pd.concat([X, X[:1], X[:1]]).rename({X.index[0]: "ann-1234"}))
    deployed.predict(code=4)
    until(lambda: "ann-1234" in str(deployed.host.events("job ended")))
    deployed.stop_in_order()
    files = [path for path in deployed.state.rglob("*") if path.is_file()]
    assert [path.name for path in files if b"ann-1234" in path.read_bytes()] == []


def test_the_end_of_a_partnership_leaves_a_sound_state_and_its_usage(serve):
    deployed = Deployment(serve, protocol="sealed")
    deployed.predict()
    deployed.stop_in_order()
    host = deployed.host
    shutil.rmtree(deployed.state / "lender")
    deployed.operate("verify", code=3)
    (host.folder / "certs/trusted/lender.pem").unlink()
    host.settings = host.settings.partition("[guests")[0]
    host.start()
    deployed.operate("verify")
    assert deployed.operate("usage")["usage"][0]["scored_rows"] == len(X)


def test_a_mark_that_cannot_be_read_ends_the_job_and_not_the_service(serve):
    deployed = Deployment(serve)
    model = load("model")
    table = pd.read_csv("guest.csv", index_col="id")

    def spoil():
        (deployed.state / "lender" / model.model_id / "withdrawn").mkdir()
        until(lambda: len(deployed.host.events("job ended")) == 2)

    with connect({"telco": deployed.host.url()}, certs="certs") as hosts, pytest.raises(PeerError):
        job = (table[["a", "b"]], table.y, params(protocol="lattice"))
        Guest(hosts).fit(*job, warm_start=model, callbacks=[At(3, spoil)])
    deployed.stop_in_order()


def test_a_host_audits_its_own_table_alone(folder):
    X[["c", "d", "e"]].to_csv("host.csv")
    Path("host.toml").write_text('listen = "a:1"\n[datasets.people]\npath = "host.csv"\nid = "id"')
    alone = ["audit", "--host", "telco=host.toml", "--rounds", 3, "--depth", 2]
    result = cli(*alone, "--made-up-rows", 250)
    baseline, standard = result["modes"][:2]
    assert result["made_up_guest"] and "250 of the host's people" in result["log"]
    assert standard["cells"]["both"] > baseline["cells"]["both"]
    assert standard["held_out"] > baseline["held_out"]
    assert "--data is required" in cli(*alone, "--label", "y", code=2)["message"]
