"""Tables that would make a bad model get a warning at the party that owns them."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from parties import Federation, params, people, warnings_of

from hetero_boost import DataError, Guest, InvalidArgument
from hetero_boost.data.lazy_frame import LazyFrame

X, y = people(400, missing=0)
_, amounts = people(400, objective="squared", missing=0)
STEPS = np.arange(400)


def doubts(table=X, labels=y, weight=None, **settings):
    settings = params(**{"rounds": 1, "bins": 32, **settings})
    return warnings_of(Guest().fit, table, labels, settings, weight=weight)


@pytest.mark.parametrize("objective", ["binary", "multiclass", "squared", "poisson", "tweedie"])
def test_a_clean_table_gets_no_warning(objective):
    assert doubts(*people(objective=objective), objective=objective) == ""


@pytest.mark.parametrize("code", [-999, -1, -9, 999, 9999, 99999999, -9999.99, 9998, 2147483647])
def test_a_stand_in_is_named_exactly(code):
    cells = np.where(STEPS % 50 == 0, code, 20 + STEPS / 2)
    assert f"`missing={code}`" in doubts(X.assign(score=cells))


def test_each_of_several_stand_ins_is_named():
    cells = np.select([STEPS < 5, STEPS < 9, STEPS < 14], [-999, -998, 9999], X.a)
    said = doubts(X.assign(score=cells))
    assert all(f"`missing={code}`" in said for code in (-999, -998, 9999))


@pytest.mark.parametrize(
    "cells",
    [STEPS % 100, STEPS + 600, STEPS % 3 - 1, X.a.clip(-1), np.where(STEPS < 4, 1e8, STEPS)],
)
def test_a_real_value_is_not_taken_for_a_stand_in(cells):
    assert doubts(X.assign(score=cells)) == ""


def test_a_cap_that_has_a_bin_of_its_own_is_not_taken_for_a_stand_in():
    gains = np.select([STEPS < 5, STEPS < 50], [99999, STEPS * 900], 0)
    assert doubts(X.assign(gains=gains)) == ""


def test_stand_ins_are_found_among_dates_and_labels():
    days = np.datetime64("2020-01-01", "s") + STEPS.astype("timedelta64[D]")
    days[:5] = np.datetime64("9999-12-31")
    assert "'ends' has 9999-12-31 in 5 rows" in doubts(X.assign(ends=days))
    assert "5 rows have the label -999," in doubts(X, amounts.mask(STEPS < 5, -999))


def test_crowded_categories_name_the_bins_that_they_need():
    table = X.assign(shop=[f"shop_{step % 80}" for step in STEPS])
    assert "`bins=80`" in doubts(table)
    assert doubts(table, bins=80) == ""


@pytest.mark.parametrize("other", ["NEW YORK", "New  York", "New\u00a0York", "NewYork"])
def test_categories_that_differ_in_case_or_spacing_are_quoted(other):
    said = doubts(X.assign(city=np.where(STEPS % 2, "New York", other)))
    assert repr(other) in said and "'New York'" in said


def with_total(name):
    table = X[["a"]].assign(size=STEPS, y=amounts + 10)
    table.loc[name] = table.sum().round(2)
    return table.drop(columns="y"), table.y


@pytest.mark.parametrize("name", ["Total", "Grand total", "SUM", "Gesamt", "East Total", "zz9"])
def test_a_row_of_totals_is_named_once(name):
    assert doubts(*with_total(name)).count(repr(name)) == 1


def test_a_row_of_totals_is_known_by_its_cells_alone():
    table, _ = with_total("zz9")
    assert "'zz9' looks like a row of totals" in doubts(table, [*y, 0])


def test_a_row_of_totals_is_named_before_the_table_is_refused():
    table = pd.DataFrame({"a": [2, 3, 4, 9]}, ["k1", "k2", "k3", "Total"])
    with pytest.warns(UserWarning, match="'Total'"), pytest.raises(InvalidArgument):
        Guest().fit(table, [1, 0, 1, 2])
    with pytest.warns(UserWarning, match="data row 401"), pytest.raises(DataError):
        Guest().fit(*with_total(""))


def test_an_id_that_only_contains_the_word_is_no_total():
    assert doubts(X.rename({"p0-1": "Total Wine", "p0-2": "Summers"}), y.to_numpy()) == ""


def test_small_weights_are_named_even_if_some_trees_split():
    assert "multiply the weights by 20," in doubts(weight=np.full(400, 0.05))
    assert doubts(weight=np.full(400, 0.05), min_child_weight=0.05, l2=0.05) == ""


def test_a_host_warns_of_its_own_columns():
    table = X[["c"]].assign(
        score=np.where(STEPS < 5, -999, STEPS), shop=[f"shop_{step % 80}" for step in STEPS]
    )
    table.loc["Total"] = table.iloc[0]
    said = warnings_of(Federation(one=table).fit, X[["a"]], y, params(rounds=1))
    assert "`missing=-999`" in said and "`bins=80`" in said and "'Total'" in said


def test_a_table_on_disk_is_checked_without_a_pass_of_its_own():
    table = X[["a"]].assign(score=np.where(STEPS < 5, -999, STEPS))
    reads = Counter()

    def read(name):
        reads[name] += 1
        return table[name]

    kinds = dict.fromkeys(table, "number")
    on_disk = LazyFrame(table.index, table.columns, read, kinds_by_type=kinds)
    assert doubts(on_disk).count("`missing=-999`") == 1
    assert reads == {"a": 3, "score": 3}  # for the job's digest, the bins and the profile
