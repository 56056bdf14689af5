"""`validate_from` gives the job that two tables, cut by hand, would give."""

import numpy as np
import pandas as pd
import pytest
from parties import one_host, params, people, shape

from hetero_boost import DataError, Guest, InvalidArgument, Params

X, Y = people(240)
OURS = X[["a", "b"]]
MONTHS = pd.Series(pd.date_range("2023-09-01", periods=12, freq="MS").repeat(20), X.index)
IS_LATE = MONTHS >= "2024-02-01"


def by_hand(fit, is_late=IS_LATE, **settings):
    validation = (OURS[is_late], Y[is_late])
    return fit(OURS[~is_late], Y[~is_late], params(rounds=2, **settings), validation=validation)


@pytest.mark.parametrize(
    ("cells", "value"),
    [
        (MONTHS, "2024-02"),
        (MONTHS.dt.to_period("M"), "2024-02"),
        (MONTHS.dt.strftime("%Y-%m"), "2024-02-01"),
        (MONTHS.dt.strftime("%Y-%-m"), "2024-2"),
        (MONTHS.dt.strftime("%Y%m").astype(int), "2024-02"),
        (MONTHS.dt.strftime("%Y%m%d").astype(int), "202402"),
        (MONTHS.dt.strftime("%-m/%Y"), "2024-02"),
        (MONTHS.dt.strftime("%b %Y"), "Feb 2024"),
        ((MONTHS + pd.Timedelta(days=19)).dt.strftime("%d/%m/%Y"), "2024-02"),
        (MONTHS.rank(method="dense").astype(int), "6"),  # as text, 10 would come before 6
    ],
)
def test_time_is_compared_as_time_however_it_is_spelt(cells, value):
    model = Guest().fit(OURS.assign(when=cells), Y, params(rounds=2, validate_from=f"When={value}"))
    expected = by_hand(Guest().fit)
    assert model.trees == expected.trees
    assert model.summary["metrics"] == expected.summary["metrics"]
    assert Guest().predict(model, OURS).matched.all()  # scoring does not need the column


@pytest.mark.parametrize("protocol", ["paillier", "lattice"])
def test_a_joint_model_is_that_of_two_tables(protocol):
    _, federation = one_host(X)
    settings = params(rounds=2, protocol=protocol, validate_from="when=2024-02")
    model = federation.fit(OURS.assign(when=MONTHS), Y, settings)
    expected = by_hand(federation.fit, protocol=protocol)
    assert shape(model) == shape(expected)
    assert model.summary["gain"] == expected.summary["gain"]


def test_the_column_may_be_a_part_of_the_id():
    customers = np.tile(np.arange(20), 12)
    months = MONTHS.dt.strftime("%Y-%m")
    panel = OURS.set_axis(pd.MultiIndex.from_arrays([customers, months], names=["id", "month"]))
    model = Guest().fit(panel, Y.to_numpy(), params(validate_from="month=2024-02"))
    assert (model.summary["rows"], model.summary["assessment"]["rows"]) == (100, 140)
    cut = {"column": "month", "from": "2024-02-01", "customers": 20, "customers_in_training": 20}
    assert model.summary["out_of_time"] == cut


def test_later_versions_keep_the_column_out_but_not_the_cut_off():
    table = OURS.assign(when=MONTHS + pd.to_timedelta(Y, "D"))  # which gives the labels away
    first = Guest().fit(table, Y, params(validate_from="when=2024-02"))
    with pytest.warns(UserWarning, match="cut-off is not inherited"):
        second = Guest().fit(table, Y, refit=first)
    assert second.summary["rows"] == 240
    assert [column.name for column in second.share.columns] == ["a", "b"]


@pytest.mark.parametrize(
    ("cells", "settings", "error", "message"),
    [
        (MONTHS, {"validate_from": "when"}, InvalidArgument, "COLUMN=VALUE"),
        (MONTHS, {"validate_from": "then=2024-02"}, DataError, "no column 'then'"),
        (MONTHS, {"validate_from": "when=2030-01"}, DataError, "no row to validate on"),
        (MONTHS, {"validate_from": "when=2020-01"}, DataError, "no row to train on"),
        (MONTHS, {"validate_from": "when=soon"}, InvalidArgument, "is no date"),
        (MONTHS, {"validate_from": "when=01/02/2024"}, InvalidArgument, "could be two"),
        (MONTHS, {"validate_from": "when=2024-02", "holdout": 0.2}, InvalidArgument, "excludes"),
        (MONTHS.mask(Y == 1), {"validate_from": "when=2024-02"}, DataError, "is empty in"),
        (X.d.fillna("Avon"), {"validate_from": "when=2024-02"}, DataError, "not a date"),
        (
            MONTHS.dt.strftime("%m%Y").astype(int),
            {"validate_from": "when=22024"},
            DataError,
            "year",
        ),
    ],
)
def test_bad_input_is_refused_before_any_host_is_called(cells, settings, error, message):
    _, federation = one_host(X)
    with pytest.raises(error, match=message):
        federation.guest.fit(OURS.assign(when=cells), Y, Params(**settings))
    assert federation.guest.status is None


def test_tuning_leaves_the_late_rows_out_of_every_fold():
    settings = params(rounds=1, validate_from="when=2024-02")
    tuning = Guest().tune(OURS.assign(when=MONTHS), Y, settings, folds=2)
    assert set(tuning.folds.index) == set(X.index[~IS_LATE])
    assert tuning.best.validate_from == "when=2024-02"


def test_screening_leaves_the_late_rows_the_column_and_an_offset_out():
    table = OURS.assign(when=MONTHS, start=0.5)
    found = Guest().screen(table, Y, Params(validate_from="when=2024-02", offset="start"))
    expected = Guest().screen(OURS[~IS_LATE], Y[~IS_LATE])
    assert found.summary["columns"] == expected.summary["columns"]
