"""Offsets in files, in online requests, in the update buffer and in the report."""

import numpy as np
import pandas as pd
import pytest
from offsets import rated
from parties import cli, params, shape
from pydantic import ValidationError

from hetero_boost import DataError, Guest, Params
from hetero_pipelines import Updater, load, save
from hetero_pipelines.report.page import render
from hetero_pipelines.scoring.schema import request_type

X, y = rated("poisson")
SETTINGS = params(objective="poisson", offset="start", depth=2)
FLAGS = ["--id", "id", "--label", "y", "--objective", "poisson"]


@pytest.fixture(scope="module")
def model():
    return Guest().fit(X, y, SETTINGS)


def test_files_keep_every_digit_of_an_offset_that_was_ignored_before(model, folder):
    X.join(y).to_csv("guest.csv", sep=";", decimal=",")
    X.to_parquet("new.parquet")
    save(Guest().fit(X, y, SETTINGS.model_copy(update={"offset": None, "ignore": ("start",)})), "m")
    cli("train", "--data", "guest.csv", "--model", "m", *FLAGS, "--refit", "--offset", "start")
    assert shape(load("m")) == shape(model)

    cli("predict", "--data", "new.parquet", "--model", "m", "--raw", "--out", "scores.parquet")
    expected = Guest().predict(model, X, raw=True).raw_score
    np.testing.assert_array_equal(pd.read_parquet("scores.parquet").raw_score, expected)


def test_the_export_and_the_report_name_the_offset(model, folder):
    save(model, "m")
    exported = cli("export", "--model", "m")
    assert exported["base_margin"] == "start"
    assert "give XGBoost the column 'start' as `base_margin`" in exported["log"]
    assert "starts from the offset “start”" in render(model)


def test_an_update_is_the_warm_start_on_its_rows(model, tmp_path):
    new, new_y = rated("poisson", rows=100, seed=1)
    save(model, tmp_path)
    updater = Updater(Guest(), tmp_path, Params(rounds=2), rows_per_update=100)
    with pytest.raises(DataError, match="no column 'start' for the offset"):
        updater.add(new.drop(columns="start"), new_y)
    assert updater.rows_waiting == 0
    updater.add(new[:60], new_y[:60])
    Updater(Guest(), tmp_path).add(new[60:], new_y[60:])
    expected = Guest().fit(new, new_y, Params(rounds=2), warm_start=model)
    assert shape(load(tmp_path)) == shape(expected)


def test_rows_that_waited_without_the_offset_of_a_refit_are_rejected(tmp_path):
    first = save(Guest().fit(X.drop(columns="start"), y, params(objective="poisson")), tmp_path)
    Updater(Guest(), tmp_path).add(X[:50], y[:50])
    save(Guest().fit(X, y, Params(offset="start"), refit=first), tmp_path)
    [update] = Updater(Guest(), tmp_path, rows_per_update=50).update()
    assert not update["accepted"]
    assert "no column 'start' for the offset" in update["reason"]


@pytest.mark.parametrize(
    "value",
    [None, "", "NA", "soon", "inf", float("nan"), 81, 10**400, [1]],
    ids=lambda value: str(value)[:5],
)
def test_a_request_with_a_bad_offset_is_refused(model, value):
    row = {"id": 1, "a": 0, "b": 0, "c": 0}
    with pytest.raises(ValidationError, match="is the offset, and should be a number from -80 to"):
        request_type(model).model_validate({"rows": [row | {"start": value}]})


def test_the_schema_requires_the_offset(model):
    row = request_type(model).model_json_schema()["$defs"]["Row"]
    assert "start" in row["required"]
    assert row["properties"]["start"]["type"] == "number"
