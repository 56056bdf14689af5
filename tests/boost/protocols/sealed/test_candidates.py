"""The splits that a party offers, and the rules that they become."""

import numpy as np
import pandas as pd
import pytest
from joined_halves import goes_left

from hetero_boost.data.table import read_columns
from hetero_boost.params import MAX_BINS
from hetero_boost.protocols.sealed.candidates import OrderedLabels, make_candidates
from hetero_boost.share import Column
from hetero_boost.tree.binning import bin_table

ROWS = 2000


def every_kind_of_column():
    draw = np.random.default_rng(0)
    numbers = pd.Series(draw.normal(size=ROWS))
    towns = pd.Series(draw.choice(list("ABC"), ROWS, p=[0.6, 0.3, 0.1]))
    return pd.DataFrame(
        {
            "full": numbers,
            "few missing": numbers.mask(numbers.index < 5),
            "many missing": numbers.mask(numbers.index < 600),
            "all missing": numbers * np.nan,
            "constant": 7.0,
            "flag": (numbers > 1).astype(float),
            "towns": towns,
            "towns missing": towns.mask(towns.index < 300),
            "many towns": [f"t{number}" for number in draw.integers(400, size=ROWS)],
        }
    )


X = every_kind_of_column()


LABELS = OrderedLabels(
    np.random.default_rng(1).random(ROWS), (X["many towns"] > "t2").to_numpy(float)
)


def candidates_with(bins, labels=None):
    columns = [Column(name=name, kind="category" if "towns" in name else "number") for name in X]
    return make_candidates(bin_table(read_columns(X, columns), bins), bins, labels)


def offered(own, name):
    """Return a column's sides, [candidate, row], and which need missing values. Skip padding."""
    column = X.columns.get_loc(name)
    is_real = own.left[column].any(axis=1)
    sides = own.sides(own.of_columns(np.array([column])), slice(None))
    return sides[is_real], own.needs_missing[column, is_real]


@pytest.mark.parametrize("bins", [2, 3, 16, MAX_BINS])
@pytest.mark.parametrize("labels", [None, LABELS], ids=["host", "guest"])
def test_every_column_has_as_many_candidates_and_each_rule_gives_its_sides(bins, labels):
    own = candidates_with(bins, labels)
    assert own.left.shape[:2] == own.needs_missing.shape == (X.shape[1], bins)
    for column, name in enumerate(X):
        numbers = own.of_columns(np.array([column]))
        sides = own.sides(numbers, slice(None))
        assert np.array_equal(sides[0], X[name].notna())
        for number, left in zip(numbers, sides, strict=True):
            if left.any():
                assert np.array_equal(goes_left(own.split(0, number), X[name]), left), name


@pytest.mark.parametrize("bins", [2, 16])
@pytest.mark.parametrize("name", ["full", "few missing"])
def test_a_column_that_is_nearly_full_offers_every_cut(name, bins):
    sides, needs_missing = offered(candidates_with(bins), name)
    known = X[name].notna().to_numpy()
    fractions = sides[1:, known].mean(axis=1)
    assert fractions == pytest.approx(np.arange(1, bins) / bins, abs=0.002)
    assert not needs_missing.any()


def test_missing_values_usually_follow_most_rows_and_may_also_go_the_other_way():
    sides, needs_missing = offered(candidates_with(16), "many missing")
    most_go_left = sides[1:, 600:].mean(axis=1) > 0.5
    assert np.array_equal(sides[1:, 0] != most_go_left, needs_missing[1:])
    assert (len(sides), needs_missing.sum()) == (16, 5)


def test_each_category_is_offered_alone_and_with_the_missing_values():
    sides, needs_missing = offered(candidates_with(16), "towns missing")
    cells = X["towns missing"].fillna("?")
    groups = ["".join(sorted(set(cells[left]))) for left in sides]
    assert groups == ["ABC", "A", "B", "C", "?A", "?B", "?C"]
    assert needs_missing.tolist() == [False] * 4 + [True] * 3


def test_the_guest_first_offers_its_categories_in_order_of_their_mean_label():
    cells = X["towns missing"].fillna("?")
    y = cells.map({"C": 1.0, "?": 2.0, "A": 3.0, "B": 4.0}).to_numpy()
    own = candidates_with(16, OrderedLabels(y, np.ones(ROWS)))
    sides, needs_missing = offered(own, "towns missing")
    groups = ["".join(sorted(set(cells[left]))) for left in sides[~needs_missing]]
    assert groups == ["ABC", "C", "?C", "?AC", "A"]


@pytest.mark.parametrize("name", ["constant", "all missing"])
def test_a_column_with_one_value_or_none_parts_no_rows(name):
    sides, _ = offered(candidates_with(4), name)
    assert (sides == sides[:, :1]).all()
