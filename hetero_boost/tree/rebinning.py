"""Puts a later period's cells into the bins of an earlier one. Either party runs it on its own.

The two periods' rows can then be compared bin by bin.
"""

from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hetero_boost.data.table import Table
from hetero_boost.params import MAX_BINS
from hetero_boost.tree.binning import FIRST_VALUE_BIN, MISSING_BIN, BinnedTable

MAX_COMPARED_BINS = MAX_BINS - 1  # which leaves room for the bin of new values


def bin_like(table: Table, earlier: BinnedTable) -> BinnedTable:
    """Bin a table with the bins of an `earlier` one, which has the same columns.

    A number outside the earlier range goes into the first bin or the last. A new category joins the
    rare ones, if the last bin pools them. Any other value that fits no bin goes into one more bin,
    after the others. The result has the earlier `contents`, which do not list that bin.
    """
    bins = np.empty((len(table.columns), table.rows), np.uint8)
    shapes = []
    for place, values in enumerate(table.values):
        contents = earlier.contents[place]
        if isinstance(values, pd.Categorical):
            bins[place] = _category_bins(values, cast(list[list[str]], contents))
        else:
            bins[place] = _number_bins(values, cast(list[float], contents))
        rows_in_bin = np.bincount(bins[place], minlength=earlier.shapes[place].bins)
        shape = replace(
            earlier.shapes[place],
            bins=len(rows_in_bin),
            has_missing=bool(rows_in_bin[MISSING_BIN] > 0),
            fullest=int(rows_in_bin.argmax()),
        )
        shapes.append(shape)
    return BinnedTable(bins, shapes, earlier.contents)


def _number_bins(values: NDArray[np.float32], lower_edges: list[float]) -> NDArray[np.uint8]:
    """Return each row's bin in a numeric column."""
    inner_edges = np.array(lower_edges[1:], np.float32)
    bin_of_row = FIRST_VALUE_BIN + np.searchsorted(inner_edges, values, side="right")
    return np.where(np.isnan(values), MISSING_BIN, bin_of_row).astype(np.uint8)


def _category_bins(values: "pd.Categorical[str]", groups: list[list[str]]) -> NDArray[np.uint8]:
    """Return each row's bin in a categorical column."""
    bin_of_name = {
        name: FIRST_VALUE_BIN + place for place, names in enumerate(groups) for name in names
    }
    bin_of_new = FIRST_VALUE_BIN + len(groups)
    if groups and len(groups[-1]) > 1:
        bin_of_new -= 1
    bin_of_code = [bin_of_name.get(name, bin_of_new) for name in values.categories]
    # pandas gives a missing value the code -1, which indexes the spare entry at the end.
    return np.array([*bin_of_code, MISSING_BIN], np.uint8).take(values.codes)
