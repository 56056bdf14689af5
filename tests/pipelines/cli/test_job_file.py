from pathlib import Path

import pytest
from command_lines import DATA

from hetero_boost import InvalidArgument
from hetero_pipelines.cli.job_file import read_job_file
from hetero_pipelines.cli.parser import parse


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("max_depth = 3", "job.toml: max_depth: there is no such setting; it is called depth here"),
        ("n-jobs = 3", "it is called workers here"),
        ("lerning_rate = 1", "did you mean learning_rate"),
        ('objective = "reg:squarederror"', "is called 'squared' here"),
    ],
)
def test_a_job_file_is_refused_with_our_name(folder, line, hint):
    Path("job.toml").write_text(line)
    with pytest.raises(InvalidArgument, match=hint):
        parse(["train", *DATA, "--config", "job.toml"])


def test_paths_are_relative_to_the_file_and_flags_win(tmp_path):
    file = tmp_path / "job.toml"
    file.write_text(
        'data = "a.csv"\nmodel = "m"\nrounds = 9\nhost = ["one=b.csv", "two=grpcs://h:1/d"]'
    )
    arguments = parse(["train", "--config", str(file), "--rounds", "2"])
    assert arguments.job.data == tmp_path / "a.csv"
    assert arguments.hosts.host == {"one": str(tmp_path / "b.csv"), "two": "grpcs://h:1/d"}
    assert arguments.params.rounds == 2


PROJECT = """
data = "a.csv"
id = "id"
label = "y"
model = "m"
rounds = 9

[host]
telco = "b.csv"

[train]
learning-rate = 0.1
validation-host = {telco = "later.csv"}

[predict]
data = "new.csv"
out = "scores.csv"

[serve-scores]
port = 9000
"""


def parse_with(tmp_path, text, *words):
    (tmp_path / "job.toml").write_text(text)
    return parse([*words, "--config", str(tmp_path / "job.toml")])


def test_each_command_takes_the_common_keys_and_its_own_table(tmp_path):
    train = parse_with(tmp_path, PROJECT, "train")
    assert (train.params.rounds, train.params.learning_rate) == (9, 0.1)
    assert train.job.data == tmp_path / "a.csv"
    assert train.options.validation_host == {"telco": str(tmp_path / "later.csv")}

    predict = parse_with(tmp_path, PROJECT, "predict")
    assert (predict.job.data, predict.options.out) == (
        tmp_path / "new.csv",
        tmp_path / "scores.csv",
    )
    assert predict.hosts.host == {"telco": str(tmp_path / "b.csv")}
    assert parse_with(tmp_path, PROJECT, "predict", "--data", "x.csv").job.data == Path("x.csv")

    assert parse_with(tmp_path, PROJECT, "serve-scores").options.port == 9000
    assert parse_with(tmp_path, PROJECT, "check").params.learning_rate == 0.1
    for command in ("versions", "report", "export", "verify"):
        assert parse_with(tmp_path, PROJECT, command).options.model == tmp_path / "m"


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_projects_rounds_to_train_do_not_cut_the_model_short(tmp_path, command):
    assert parse_with(tmp_path, PROJECT, command).scoring.rounds is None
    flat = 'data = "a.csv"\nmodel = "m"\nrounds = 3\n'
    out = 'out = "s.csv"\n' if command == "predict" else ""
    assert parse_with(tmp_path, flat + out, command).scoring.rounds == 3
    assert parse_with(tmp_path, f"[{command}]\n{flat}{out}", command).scoring.rounds == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PROJECT + "depth = 3", r"\[serve-scores\] depth: there is no such setting"),
        (PROJECT + "[trian]", "did you mean train"),
        ("lable = 'y'" + PROJECT, "did you mean label"),
        ("out = 'x.csv'" + PROJECT, "out: put it in a command's table"),
        ("train = 3", r"should be a table, headed \[train\]"),
        ("raw = true", r"`train` has no such setting.*a table such as \[train\]"),
    ],
)
def test_a_key_in_the_wrong_place_is_refused(tmp_path, text, message):
    with pytest.raises(InvalidArgument, match=message):
        parse_with(tmp_path, text, "train")


def test_an_update_takes_no_common_key_that_is_meant_for_training(tmp_path):
    path = tmp_path / "job.toml"
    path.write_text('rounds = 300\nvalidate_from = "month=2025-01"\ndepth = 2\n[train]\n')
    assert read_job_file(path, "update") == {"depth": 2}
