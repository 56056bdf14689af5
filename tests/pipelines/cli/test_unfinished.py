import os
import signal
from pathlib import Path

import pandas as pd
import pytest
from command_lines import DATA, NEW, ONE, stored
from parties import SHORT_KEY_FLAGS, cli, params, people, shape
from services import launch

from hetero_boost import Callback, Guest, Params
from hetero_pipelines import Checkpoints, load, save

X, y = people()


@pytest.mark.parametrize(
    ("victim", "how", "code"),
    [("host", signal.SIGKILL, 5), ("guest", signal.SIGKILL, -9), ("guest", signal.SIGINT, 130)],
)
def test_when_a_party_dies_no_process_is_left_and_the_job_can_be_resumed(folder, victim, how, code):
    flags = ["train", *NEW, *ONE, *SHORT_KEY_FLAGS, "--rounds", 60]
    guest = launch(*flags)
    assert guest.stderr.readline().startswith("round 1/")
    [host] = guest.children()
    sockets = [Path(c.laddr) for c in host.net_connections("unix") if c.laddr]
    assert sockets[0].parent.stat().st_mode & 0o777 == 0o700
    assert not host.net_connections("inet")
    os.kill({"host": host, "guest": guest}[victim].pid, how)
    log = guest.communicate(timeout=30)[1]  # the host holds this pipe too
    assert (guest.returncode, "Traceback" in log) == (code, False)
    assert not sockets[0].parent.exists()
    assert not Path("model/versions").exists()

    assert len(cli(*flags, "--resume")["loss"]) == 60
    expected = Guest().fit(X.iloc[10:, :4], y.iloc[10:], params(rounds=60))
    assert shape(load("model")) == shape(expected)
    assert not [path for path in stored() if "checkpoint" in path.name]


STOP = """
from hetero_boost import Callback
class Stop(Callback):
    def on_round_end(self, progress):
        if progress.round == 6:
            raise KeyboardInterrupt
"""


def test_a_resumed_job_is_of_the_kind_that_it_was(folder):
    Path("mine.py").write_text(STOP)
    cli("train", *NEW)
    broken = cli(
        "train", *DATA, "--warm-start", "--no-promote", "--callback", "mine:Stop", code=130
    )
    assert "is checkpointed; repeat the command with --resume" in broken["log"]
    assert "it had no --refit" in cli("train", *DATA, "--resume", "--refit", code=2)["message"]
    resumed = cli("train", *DATA, "--resume")
    assert (resumed["version"], resumed["start_round"], resumed["rounds"]) == (2, 4, 8)
    assert load("model").version == 1


def test_resuming_a_job_that_finished_makes_no_second_version(folder):
    cli("train", *NEW)
    before = stored()
    assert "finished already" in cli("train", *NEW, "--resume")["log"]
    assert stored().keys() == before.keys()


def add_a_version():
    table = pd.read_csv("guest.csv", index_col="id")
    model = Guest().fit(table, table.pop("y"), Params(rounds=1), warm_start=load("model"))
    return save(model, "model")


@pytest.mark.parametrize(
    ("kind", "stop"),
    [
        ("--warm-start", STOP),
        ("--refit", STOP),
        ("--refit", STOP.replace("on_round_end", "on_train_start").replace("== 6", "< 6")),
    ],
    ids=["warm start", "refit", "refit without a checkpoint"],
)
def test_a_resumed_job_does_not_replace_a_version_that_was_made_since(folder, kind, stop):
    Path("mine.py").write_text(stop)
    cli("train", *NEW)
    flags = ["train", *DATA, kind, "--rounds", 7, "--callback", "mine:Stop"]
    cli(*flags, code=130)
    if stop != STOP:
        Path("model/checkpoint.json").unlink(missing_ok=True)
    newer = add_a_version()
    Path("mine.py").write_text(STOP.replace("raise KeyboardInterrupt", "pass"))
    resumed = cli(*flags, "--resume")
    assert resumed["version"] == 3
    assert "hetero-boost versions model --promote 3" in resumed["log"]
    assert load("model") == newer


@pytest.mark.parametrize("since", ["update", "rollback"])
def test_resuming_a_job_that_finished_undoes_nothing(folder, since):
    cli("train", *NEW)
    cli("train", *DATA, "--refit")
    if since == "update":
        add_a_version()
    else:
        cli("versions", "model", "--rollback")
    before = stored()
    log = cli("train", *DATA, "--refit", "--resume")["log"]
    assert "finished already" in log and "--promote 2" in log
    assert stored() == before


def test_a_job_resumed_from_python_does_not_replace_a_version_that_was_made_since(tmp_path):
    class Stop(Callback):
        def on_round_end(self, progress):
            if progress.round == 3:
                raise KeyboardInterrupt

    first = save(Guest().fit(X, y, params(rounds=1)), tmp_path)
    job = {"params": Params(rounds=4), "warm_start": first, "checkpoints": Checkpoints(tmp_path)}
    with pytest.raises(KeyboardInterrupt):
        Guest().fit(X, y, callbacks=[Stop()], **job)
    newer = save(Guest().fit(X, y, Params(rounds=1), warm_start=first), tmp_path)
    resumed = Guest().fit(X, y, resume=True, **job)
    with pytest.warns(UserWarning, match="version 3 is stored, but is not made current"):
        save(resumed, tmp_path)
    assert load(tmp_path) == newer
    assert save(resumed, tmp_path).version == load(tmp_path).version == 3
