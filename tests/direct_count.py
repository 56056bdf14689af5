"""Screening's figures, counted directly with pandas on a joined table."""

import numpy as np
import pandas as pd
import pytest

NO_VALUE = "(missing)"


def coarse_people(rows=400, seed=0):
    """Columns a to f, each with at most five values, so that each value is a bin. Also a signal.

    Column d has categories. All columns but b have missing values.
    """
    draw = np.random.default_rng(seed)
    index = pd.Index([f"p{seed}-{n}" for n in range(rows)], name="id")
    X = pd.DataFrame(draw.integers(5, size=(rows, 6)) * 1.5, index, list("abcdef"))
    signal = (X.a + X.c - X.e + 2 * (X.d > 2)) / 4 + draw.normal(0, 2, rows)
    X["d"] = X.d.map({0: "Avon", 1.5: "Bree", 3: "Cair", 4.5: "Dale", 6: "Esk"})
    is_missing = draw.random(X.shape) < 0.15
    is_missing[:, 1] = False
    return X.mask(is_missing), signal


def groups(cells):
    """Each row's group, named so that the groups sort as bins do: missing first."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells.fillna(-np.inf)
    commonest_first = cells.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return cells.map({name: rank for rank, name in enumerate(commonest_first.index)}).fillna(-1)


def divergence(first, second):
    """The textbook sum, with no smoothing, and the logs."""
    p = first / first.sum()
    q = second / second.sum()
    assert (p > 0).all() and (q > 0).all(), "this count is for bins that have both"
    return ((p - q) * np.log(p / q)).sum(), np.log(p / q).tolist()


def evidence(cells, is_event, weight):
    """The information value, and the weight of evidence of each group."""
    by_group = groups(cells)
    events = (weight * is_event).groupby(by_group).sum()
    return divergence(events, (weight * ~is_event).groupby(by_group).sum())


def stability(first, second):
    first = first.astype(object).fillna(NO_VALUE).value_counts()
    second = second.astype(object).fillna(NO_VALUE).value_counts()
    return divergence(first, second[first.index])[0]


def of_bins(column, key):
    return [entry[key] for entry in column["bins"]]


def assert_binary(column, cells, y, weight=None):
    """Check one column of a summary against the matched rows' cells, labels and weights."""
    weight = pd.Series(1, y.index) if weight is None else weight
    by_group = groups(cells)
    value, logs = evidence(cells, y == 1, weight)
    events = (weight * y).groupby(by_group).sum()
    assert of_bins(column, "rows") == y.groupby(by_group).size().tolist()
    assert of_bins(column, "events") == pytest.approx(events.tolist(), rel=1e-8)
    rates = events / weight.groupby(by_group).sum()
    assert of_bins(column, "event_rate") == pytest.approx(rates.tolist(), rel=1e-8)
    assert of_bins(column, "woe") == pytest.approx(logs, abs=1e-8)
    assert column["iv"] == pytest.approx(value, rel=1e-8)
    assert column["missing"] == cells.isna().mean()
    assert of_bins(column, "missing")[0] == cells.isna().any()
