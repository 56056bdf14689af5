import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_lines import BOTH, DATA, NEW, ONE, scores, stored
from parties import COMMAND, SHORT_KEY_FLAGS, cli, params, people, shape

from hetero_boost import Guest
from hetero_pipelines import load
from hetero_pipelines.cli.parser import parse
from hetero_pipelines.commands.train import request_digest

X, y = people()


def test_two_hosts_train_and_predict_as_the_joined_table_does(folder):
    result = cli("train", *NEW, *BOTH)
    facts = {"outcome": "success", "version": 1, "start_round": 0, "rounds": 4, "input_rows": 300}
    assert (
        result.items() >= (facts | {"rows": 280, "stop_reason": "rounds", "key_bits": 2048}).items()
    )
    assert {"match", "fit", "total"} <= set(result["seconds"])
    assert result["bytes"]["sent"] > 2 * 4 * 280 * 512 > result["bytes"]["received"] > 0
    assert "round 4/4  loss " in result["log"] and " left" in result["log"]
    joined = Guest().fit(X.iloc[10:-10], y.iloc[10:-10], params())
    assert result["loss"] == joined.summary["loss"]

    result = cli("predict", *DATA, *BOTH, "--out", "scores.csv")
    assert (result["input_rows"], result["rows"]) == (300, 280)
    assert "20 rows are not known to every host" in result["log"]
    assert (
        Path("scores.csv")
        .read_text()
        .startswith("id,prediction,probability,matched,version\np0-0,,,false,1\n")
    )
    expected = Guest().predict(joined, X.iloc[10:-10])
    assert scores().index.equals(X.index)
    assert np.array_equal(scores().probability.iloc[10:-10], expected.probability)
    assert scores().prediction.iloc[10:-10].equals(expected.prediction.map({0: "no", 1: "yes"}))
    for path, content in stored().items():
        has_own_model = path == Path("model/versions/1.json")
        assert json.loads(content)["format"] == (3 if has_own_model else 1)


@pytest.mark.parametrize(
    ("objective", "columns"),
    [("multiclass", ["probability_low", "probability_mid", "probability_top"]), ("squared", [])],
)
def test_with_no_host_the_objective_follows_from_the_labels(folder, objective, columns):
    table, labels = people(objective=objective)
    table.assign(y=labels).to_csv("guest.csv")
    assert cli("train", *NEW)["objective"] == objective
    cli("predict", *DATA, "--out", "scores.csv")
    assert list(scores()) == ["prediction", *columns, "matched", "version"]
    assert shape(load("model")) == shape(Guest().fit(table, labels, params()))


def test_host_settings_validation_weights_and_a_users_own_code(folder):
    held, held_y = people(100, seed=1)
    held[["a", "b"]].assign(y=held_y.map({0: "No", 1: "YES"})).to_csv("held.csv")
    pd.read_csv("guest.csv").assign(w=2).to_csv("guest.csv", index=False)
    for name, table in (("one", X), ("later", held)):
        table[["c", "d", "e"]].rename_axis("customer").to_csv(f"{name}.csv")
        Path(f"{name}.toml").write_text(
            f'path = "{name}.csv"\nid = "customer"\nignore = ["e"]\n'
            'callbacks = ["mine:Say"]\n[monotone]\nc = 1\n'
        )
    Path("mine.py").write_text(
        "import numpy as np\nfrom hetero_boost import Callback\n"
        "class Say(Callback):\n    def on_round_end(self, progress):\n"
        "        print('loss known:', progress.loss is not None, flush=True)\n"
        "        return progress.round == 3\n"
        "def flat(y, s):\n    return 1 / (1 + np.exp(-s)) - y, np.full_like(s, 0.25)\n"
    )
    result = cli(
        *(
            "train",
            *NEW,
            *SHORT_KEY_FLAGS,
            "--host",
            "one=one.toml",
            "--weight",
            "w",
            "--metrics",
            "ks",
        ),
        *(
            "--validation",
            "held.csv",
            "--validation-host",
            "one=later.toml",
            "--class-weight",
            "yes=3",
        ),
        *("--callback", "mine:Say", "--gradients", "mine:flat", "--monotone", "a=1"),
    )
    expected = Guest().fit(
        X[list("abcd")],
        y,
        params(rounds=3, monotone={"a": 1, "c": 1}, class_weight={1: 3}, metrics="ks"),
        weight=np.full(300, 2),
        validation=(held, held_y),
        gradients=lambda y, s: (1 / (1 + np.exp(-s)) - y, np.full_like(s, 0.25)),
    )
    assert (result["stop_reason"], result["metrics"]) == ("callback", expected.summary["metrics"])
    assert result["log"].count("loss known: True") == result["log"].count("loss known: False") == 3


def test_the_slow_path_says_so(folder):
    result = cli("train", *NEW, *ONE, *SHORT_KEY_FLAGS, env={"HETERO_BOOST_BACKEND": "gmp"})
    assert result["backend"] == "gmp" and "slow path" in result["log"]


@pytest.mark.parametrize(
    ("flags", "code", "message", "log"),
    [
        (["--data", "absent.csv"], 3, "absent.csv: there is no such file", ""),
        (["--label", "z"], 3, "no column 'z' for labels", ""),
        (["--rounds", 0], 2, "rounds: input should be greater than or equal to 1", ""),
        (["--runds", 3], 2, "--rounds", ""),
        (["--host", "one.csv"], 2, "NAME=SOURCE", ""),
        (["--host", "../up=one.csv"], 2, "cannot be named", ""),
        (["--warm-start"], 3, "there is no model in model", ""),
        (
            ["--host", "one=absent.csv"],
            4,
            "its table cannot be read",
            "absent.csv: there is no such",
        ),
        (["--host", "one=twice.csv"], 4, "host one stopped the job: 1 of its ids", "('p0-5')"),
        (["--host", "one=strangers.csv"], 3, "the guest has 300, host one has 2", ""),
    ],
)
def test_a_mistake_is_a_line_or_two_and_leaves_no_model(folder, flags, code, message, log):
    Path("twice.csv").write_text("id,c\np0-5,1\np0-5,2\n")
    Path("strangers.csv").write_text("id,c\nP0-5,1\n5,2\n")
    result = cli("train", *NEW, *flags, code=code)
    assert message in result["message"] and log in result["log"]
    assert result["party"] == ("one" if code == 4 else "guest")
    assert len(result["log"].splitlines()) <= 2
    assert not Path("model").exists()


@pytest.mark.parametrize("rows", ["p0-1,1,no\np0-1,2,yes", "p0-1,1,red\np0-2,2,blue"])
def test_a_mistake_in_the_guests_table_gets_no_line_from_a_host_and_leaves_no_process(folder, rows):
    Path("guest.csv").write_text(f"id,a,y\n{rows}\n")
    # The pipe closes only when the hosts, which hold it too, have ended.
    command = [*COMMAND, "train", *map(str, NEW), *BOTH]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    [line] = done.stderr.splitlines()
    assert line.startswith("error: ")
    assert not Path("model").exists()


def test_the_digest_of_a_command_is_the_one_that_stored_versions_hold(folder):
    os.utime("guest.csv", ns=(10**18, 10**18))
    flags = ["--validation", "held.csv", "--refit", "--resume", "--monotone", "a=1"]
    assert (
        request_digest(parse(["train", *map(str, NEW), *flags]))
        == "303cc41abe486dd2e81847d72fa18a4d"
    )
