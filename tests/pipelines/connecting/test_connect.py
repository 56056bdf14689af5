"""`connect` starts and ends local hosts, and refuses what is no host."""

import sys

import forks
import psutil
import pytest
from parties import cli, params, people, shape

from hetero_boost import Guest, InvalidArgument, MachineError, Params, UnknownSetting
from hetero_pipelines import connect, load, save
from hetero_pipelines.hosting import datasets

X, y = people()


def local_hosts():
    """Those that are our children, which only new interpreters are."""
    return [child for child in psutil.Process().children() if "local_main" in str(child.cmdline())]


def test_a_model_from_python_opens_on_the_command_line(folder, monkeypatch):
    monkeypatch.setattr(datasets, "open_table", None)  # only the hosts' own processes may read
    tables = {"one": "one.csv", "two": X[["e", "f"]]}
    with forks.new_interpreters(), connect(tables, model_dir="model") as hosts:
        guest = Guest(hosts)
        model = guest.fit(X[["a", "b"]], y, params())
        model = guest.fit(X[["a", "b"]], y, Params(rounds=2), warm_start=model)
        expected = guest.evaluate(model, X, y)["metrics"]
        assert len(local_hosts()) == 2
    assert not local_hosts()
    assert shape(model) == shape(Guest().fit(X.iloc[10:], y.iloc[10:], params(rounds=6)))
    assert save(model, "model") == load("model") == save(model, "model") == model
    X.assign(y=y).to_csv("all.csv")
    hosts = ["--host", "one=one.csv", "--host", "two=all.csv"]
    assert cli("evaluate", "--data", "all.csv", "--model", "model", *hosts)["metrics"] == expected


@pytest.mark.parametrize(
    ("hosts", "options", "message"),
    [
        (None, {}, "hosts: should be a dictionary"),
        (X, {}, "hosts: should be a dictionary"),
        ({"one": 5}, {"model_dir": "model"}, "should be a DataFrame, a path or"),
        ({"one": X}, {"model_dir": 5}, "model_dir: should be a path"),
        ({"one": X}, {"validation": X}, "validation: should be a dictionary"),
        ({"one": X}, {"validation": {"two": X}}, "no host is named 'two'"),
        ({"one": "grpcs://127.0.0.1/people"}, {}, "write host one as"),
        ({"one": "grpcs://127.0.0.1:1/people"}, {}, "needs `certs`"),
        ({"one": "grpcs://127.0.0.1:1/people"}, {"certs": 5}, "certs: should be a path"),
        ({}, {"timeout": "long"}, "timeout"),
    ],
)
def test_a_wrong_argument_is_refused_by_name(hosts, options, message):
    with pytest.raises(InvalidArgument, match=message), connect(hosts, **options):
        pass


@pytest.mark.parametrize(("wrong", "meant"), [("timeuot", "timeout"), ("modeldir", "model_dir")])
def test_an_unknown_keyword_is_refused_with_the_name_of_ours(wrong, meant):
    with pytest.raises(UnknownSetting, match=meant), connect({}, **{wrong: 5}):
        pass


def test_a_host_that_cannot_be_started_is_a_machine_error(tmp_path, monkeypatch, new_interpreters):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    with pytest.raises(MachineError), connect({"one": X}, model_dir=tmp_path):
        pass


def test_an_error_of_the_users_block_is_unchanged_and_ends_the_hosts(tmp_path, new_interpreters):
    own = PermissionError("the user's")
    with pytest.raises(PermissionError) as caught, connect({"one": X}, model_dir=tmp_path):
        assert len(local_hosts()) == 1
        raise own
    assert caught.value is own
    assert not local_hosts()


def test_the_warning_of_no_model_dir_points_at_the_users_line():
    with pytest.warns(UserWarning, match="without `model_dir`") as warned, connect({"one": X}):
        pass
    assert [warning.filename for warning in warned] == [__file__]
