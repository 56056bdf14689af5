"""Screening's figures for the guest's own columns, against direct counts and sums by hand."""

import json
from math import log

import numpy as np
import pandas as pd
import pytest
from direct_count import assert_binary, of_bins
from parties import people, warnings_of

from hetero_boost import DataError, Guest, InvalidArgument, Params

pytestmark = pytest.mark.filterwarnings("ignore:class .* too few for")


def only_column(cells, y, compare=None, weight=None, **settings):
    later = None if compare is None else pd.DataFrame({"x": compare})
    X = pd.DataFrame({"x": cells})
    screening = Guest().screen(X, y, Params(**settings), compare=later, weight=weight)
    json.dumps(screening.summary, allow_nan=False)
    [column] = screening.summary["columns"]
    return column


def test_numbers_get_ten_bins_of_even_size_whose_ranges_give_the_same_figures():
    X, y = people(rows=1000, missing=0)
    column = only_column(X.a, y)
    assert of_bins(column, "rows") == [100] * 10
    assert of_bins(column, "from") == [None, *of_bins(column, "below")[:-1]]
    edges = np.array([-np.inf, *of_bins(column, "from")[1:], np.inf], np.float32)
    assert_binary(column, pd.cut(X.a.astype(np.float32), edges, right=False, labels=False), y)
    assert len(only_column(X.a, y, bins=32)["bins"]) == 32


def test_a_bin_that_lacks_a_class_gets_half_a_row_of_each():
    cells = ["a"] * 6 + ["b"] * 4
    y = [1, 1, 1, 1, 0, 0, 0, 0, 0, 0]
    column = only_column(cells, y)
    expected = [log((4 / 4) / (2 / 6)), log((0.5 / 4) / (4.5 / 6))]
    assert of_bins(column, "woe") == pytest.approx(expected)
    assert column["iv"] == pytest.approx(np.dot([1 - 2 / 6, 0.5 / 4 - 4.5 / 6], expected))
    assert of_bins(column, "events") == [4, 0]
    assert only_column(cells, y, weight=[0.001] * 10)["iv"] == pytest.approx(column["iv"])


def test_the_positive_class_is_the_event():
    column = only_column(
        ["a", "a", "a", "b", "b"], ["bad", "bad", "ok", "bad", "ok"], positive="ok"
    )
    assert of_bins(column, "event_rate") == [1 / 3, 1 / 2]


def test_a_second_period_goes_into_the_first_periods_bins():
    column = only_column([1, 2, 3, 4] * 2, [0, 1] * 4, compare=[-9, 2.5, 2.9, 99, 99, None])
    assert of_bins(column, "missing") == [True, False, False, False, False]
    assert of_bins(column, "rows") == [0, 2, 2, 2, 2]
    assert of_bins(column, "compare_rows") == [1, 1, 2, 0, 2]
    assert column["bins"][0]["event_rate"] is None
    assert column["missing"] == 0
    first = np.array([0.5, 2, 2, 2.5, 2]) / 8
    later = np.array([1.5, 1, 2, 0.5, 2]) / 6
    assert column["psi"] == pytest.approx(((later - first) * np.log(later / first)).sum())


def test_new_categories_get_a_bin_unless_rare_ones_share_the_last():
    cells = list("aaaabbbcd")
    y = [0, 1] * 4 + [0]
    apart = only_column(cells, y, compare=list("abzy"))
    assert of_bins(apart, "compare_rows") == [1, 1, 0, 0, 2]
    assert of_bins(apart, "new") == [False] * 4 + [True]
    assert apart["iv"] == only_column(cells, y)["iv"]
    pooled = only_column(cells, y, compare=list("abzy"), bins=3)
    assert of_bins(pooled, "categories") == [["a"], ["b"], ["c", "d"]]
    assert of_bins(pooled, "compare_rows") == [1, 1, 2]


def test_a_column_that_was_empty_has_only_new_values_later():
    column = only_column([np.nan] * 4, [0, 1, 0, 1], compare=[1, 2, None])
    assert (column["iv"], column["missing"]) == (0, 1)
    assert of_bins(column, "compare_rows") == [1, 2]
    assert of_bins(column, "new") == [False, True]


def test_the_most_categories_leave_room_for_new_ones():
    cells = [f"c{number}" for number in range(254)] * 2
    column = only_column(cells, [0] * 254 + [1] * 254, compare=["other"], bins=254)
    assert (column["bins"][-1]["bin"], column["bins"][-1]["compare_rows"]) == (255, 1)


def test_the_ranges_of_dates_are_dates():
    days = pd.to_datetime(["2024-01-31", "2024-02-29"] * 2)
    column = only_column(days, [0, 0, 1, 1], compare=pd.to_datetime(["2024-02-28", "2025-01-01"]))
    assert column["kind"] == "date"
    assert of_bins(column, "below") == ["2024-02-29", None]
    assert of_bins(column, "compare_rows") == [1, 1]


def test_amounts_far_from_zero_lose_nothing_to_rounding():
    column = only_column(list("aabb"), 1e12 + np.array([0.5, 1.5, 2.5, 3.5]))
    assert of_bins(column, "mean") == [1e12 + 1, 1e12 + 3]
    assert column["eta_squared"] == pytest.approx(0.8)


def test_the_tables_have_a_row_for_each_column_and_for_each_bin():
    X, y = people(objective="multiclass")
    screening = Guest().screen(X, y, Params(bins=3, ignore=["f"]))
    assert screening.columns.column.tolist() == list("abcde")
    assert screening.columns.psi.isna().all() and screening.columns.psi.dtype == float
    assert {"iv_by_class.low", "iv_by_class.top"} < set(screening.columns)
    assert screening.bins.groupby("column").rows.sum().tolist() == [300] * 5
    assert screening.bins.filter(like="class_shares").sum(axis=1).tolist() == pytest.approx(
        [1] * 20
    )


@pytest.mark.parametrize("objective", ["binary", "multiclass", "squared"])
def test_only_a_copy_of_the_labels_is_called_a_leak(objective):
    X, y = people(objective=objective)
    assert warnings_of(Guest().screen, X, y) == ""
    assert "column 'copy' alone predicts" in warnings_of(Guest().screen, X.assign(copy=y), y)


def test_too_few_events_are_warned_of_and_are_not_taken_for_a_leak():
    X, _ = people()
    said = warnings_of(Guest().screen, X, np.arange(len(X)) == 0)
    assert "class True has 1 matched rows, too few for 11 bins" in said
    assert "leak" not in said


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"y": [1] * 4}, DataError, "only one class"),
        ({"y": [2.5] * 4, "params": Params(objective="squared")}, DataError, "the same label"),
        ({"weight": [1, 0, 1, 0]}, DataError, "class 1 has weight zero"),
        ({"params": {"bins": 4}}, InvalidArgument, "should be a Params"),
        ({"params": Params(protocol="sealed")}, InvalidArgument, "'sealed' shows no sums"),
        ({"params": Params(ignore=["z"])}, DataError, "no column 'z' to ignore"),
        ({"compare": pd.DataFrame({"z": [1]})}, DataError, "no column 'x' to compare"),
        ({"compare": pd.DataFrame({"x": ["word"]})}, DataError, "holds numbers, but has 'word'"),
        ({"compare": pd.DataFrame({"x": []})}, DataError, "has 0 rows"),
        (
            {"compare": pd.DataFrame({"x": [1]}), "params": Params(bins=255)},
            InvalidArgument,
            "bins: at most 254",
        ),
    ],
)
def test_bad_input_is_refused(changes, error, message):
    with pytest.raises(error, match=message):
        Guest().screen(**{"X": pd.DataFrame({"x": range(4)}), "y": [0, 1, 0, 1]} | changes)
