"""The guest's query gives what the same table gives as a file."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from parties import cli, people, shape

from hetero_pipelines import load

SMALL = ["--rounds", 2, "--depth", 3]


def write_database(table):
    with closing(sqlite3.connect("bank.db")) as database:
        table.to_sql("loans", database, if_exists="replace")


def write_query(name="loans.toml", more="", query="SELECT * FROM loans"):
    Path(name).write_text(f'url_env = "BANK"\nquery = "{query}"\nid = "id"\n{more}')


@pytest.fixture
def table(tmp_path, monkeypatch):
    """A table of text labels, dates and categories, as guest.csv and in SQLite for loans.toml."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BANK", f"sqlite:///{tmp_path}/bank.db")
    X, y = people()
    opened = pd.Timestamp("2024-01-01") + pd.to_timedelta((X.pop("f") * 50).round(), "D")
    table = X.assign(opened=opened.dt.strftime("%Y-%m-%d"), y=y.map({0: "no", 1: "yes"}))
    table.to_csv("guest.csv")
    write_database(table)
    write_query()
    return table


def test_a_query_trains_and_scores_as_the_file_does(table):
    write_query(more='ignore = ["b"]')
    write_query("few.toml", query="SELECT * FROM loans LIMIT 50")
    table[:50].to_csv("few.csv")
    train = ["train", "--label", "y", *SMALL]
    of_file = cli(*train, "--data", "guest.csv", "--id", "id", "--ignore", "b", "--model", "file",
                  "--validation", "few.csv")  # fmt: skip
    of_query = cli(*train, "--data", "loans.toml", "--model", "query", "--validation", "few.toml")
    assert shape(load("query")) == shape(load("file"))
    assert load("query").share == load("file").share
    assert of_query["metrics"] == of_file["metrics"]

    cli("predict", "--data", "few.csv", "--model", "file", "--out", "file.csv")
    cli("predict", "--data", "few.toml", "--model", "query", "--out", "query.csv")
    assert Path("query.csv").read_text() == Path("file.csv").read_text()
    assert cli("inspect", "loans.toml", "--label", "y")["rows"] == len(table)


def test_a_resumed_command_has_finished_only_while_its_query_gives_the_same_rows(table):
    train = ["train", "--data", "loans.toml", "--label", "y", "--model", "m", *SMALL]
    cli(*train)
    nightly = [*train, "--warm-start", "--resume"]
    assert cli(*nightly)["version"] == 2
    write_database(table[::-1])
    assert cli(*nightly)["version"] == 2
    write_database(table.assign(a=table.a.shift()))
    assert cli(*nightly)["version"] == 3
    assert load("m").version == 3


@pytest.mark.parametrize(
    ("text", "flags", "code", "message"),
    [
        ('data = "guest.csv"', [], 2, "needs a query"),
        ('query = "SELECT 1"\nurl = "sqlite://"\npublish = ["a"]', [], 2, "only a host's"),
        ('query = "SELECT 1"\nurl_env = "BANK"\nid = "id"', ["--id", "a"], 2, "another value"),
        ('query = "SELECT 1"\nurl = "no://u:hunter2@/x"\nid = "id"', [], 3, "query failed"),
    ],
)
def test_a_bad_query_file_is_refused_by_name(table, text, flags, code, message):
    Path("bad.toml").write_text(text)
    log = cli("train", "--data", "bad.toml", "--label", "y", "--model", "m", *flags, code=code)[
        "log"
    ]
    assert message in log
    assert "bad.toml" in log
    assert "hunter2" not in log


def test_flags_add_to_the_column_rules_of_a_query_file(table):
    write_query(more='ignore = ["b"]\nmonotone = { a = 1 }')
    train = ["train", "--data", "loans.toml", "--label", "y", "--model", "m", *SMALL]
    assert "another direction" in cli(*train, "--monotone", "A=-1", code=2)["message"]
    cli(*train, "--ignore", "c", "--monotone", "e=-1")
    assert (load("m").params.ignore, load("m").params.monotone) == (("b", "c"), {"a": 1, "e": -1})


def test_a_database_file_that_is_not_there_is_named_and_is_not_made(table, monkeypatch):
    monkeypatch.setenv("BANK", f"sqlite:///{Path.cwd()}/absent.db")
    assert "no such file" in cli("inspect", "loans.toml", code=3)["message"]
    assert not Path("absent.db").exists()
    with_option = {"BANK": f"sqlite:///{Path.cwd()}/absent.db?timeout=5"}
    assert "no such file" in cli("inspect", "loans.toml", code=3, env=with_option)["message"]


def test_a_query_files_rules_do_not_replace_those_of_the_model(table):
    write_query(more='ignore = ["b"]\nmonotone = { a = 1 }')
    train = ["train", "--data", "loans.toml", "--label", "y", "--model", "m", *SMALL]
    cli(*train, "--ignore", "c", "--monotone", "e=-1")
    assert "cannot be emptied" in cli(*train, "--refit", "--ignore", "", code=2)["message"]
    cli(*train, "--refit")
    assert (load("m").params.ignore, load("m").params.monotone) == (("b", "c"), {"a": 1, "e": -1})
