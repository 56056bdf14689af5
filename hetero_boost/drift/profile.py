"""A party's profile: how each of its columns was spread over a version's training rows.

It is small, whatever the table's size, and never leaves its party. Each column's values are cut
into a few bands, of which the first is for missing values.
"""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from hetero_boost.arrays import Rows
from hetero_boost.data.table import Table, Values
from hetero_boost.records import Count, Record
from hetero_boost.share import Column

_MAX_ROWS = 50_000  # more would sharpen no share by as much as half a percent
_MAX_CATEGORIES = 20
_MIN_CATEGORY_ROWS = 5  # a rarer one may be among the commonest by chance, and never come again
_QUANTILES = np.linspace(0, 1, 11)


class ColumnProfile(Record):
    """One column in the training rows.

    Attributes:
        edges: For numbers, the deciles with the least and the greatest value. There is a band below
            the least, one up to each edge, and one above the greatest.
        categories: The commonest, each of which has a band. A last band has all others.
        rows: How many were in each band.
        commonest: How many had the one value that occurred most often.

    Each row is another person's, so that drift can be told from chance.
    """

    name: str
    edges: list[float]
    categories: list[str]
    rows: list[Count]
    commonest: Count

    @model_validator(mode="after")
    def _has_rows_for_each_band(self) -> Self:
        if len(self.rows) != _band_count(self.edges, self.categories) or not any(self.rows):
            raise ValueError("a column's bands and its counts disagree")
        return self


class Profile(Record):
    """A party's columns in the rows that one version was trained on."""

    format: Literal[1] = 1
    columns: list[ColumnProfile]

    def describes(self, columns: Sequence[Column]) -> bool:
        """Say whether this is a profile of a share's columns."""
        in_use = [column.name for column in columns if not column.retired]
        return [column.name for column in self.columns] == in_use

    def without_retired(self, columns: Sequence[Column]) -> "Profile":
        """Return the profile without the columns that a warm start no longer reads."""
        in_use = {column.name for column in columns if not column.retired}
        return Profile(columns=[column for column in self.columns if column.name in in_use])


def make_profile(table: Table, rows: Rows) -> Profile:
    """Describe these rows of a table, each of which is another person's."""
    if len(rows) > _MAX_ROWS:
        rows = np.random.default_rng(0).choice(rows, _MAX_ROWS, replace=False)
    columns = [
        _profile_column(column.name, table.values[place][rows])
        for place, column in enumerate(table.columns)
        if not column.retired
    ]
    return Profile(columns=columns)


def _profile_column(name: str, values: Values) -> ColumnProfile:
    edges: list[float] = []
    categories: list[str] = []
    if isinstance(values, pd.Categorical):
        counts = np.bincount(values.codes[values.codes >= 0])
        commonest_first = np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES]
        is_common = counts[commonest_first] >= _MIN_CATEGORY_ROWS
        categories = values.categories[commonest_first[is_common]].tolist()
    else:
        present = np.sort(values[~np.isnan(values)])
        _, counts = np.unique(present, return_counts=True)
        if len(present):
            edges = np.unique(present[((len(present) - 1) * _QUANTILES).astype(np.intp)]).tolist()
    return ColumnProfile(
        name=name,
        edges=edges,
        categories=categories,
        rows=count_bands(values, edges, categories).tolist(),
        commonest=int(counts.max(initial=0)),
    )


def count_bands(values: Values, edges: list[float], categories: list[str]) -> Rows:
    """Return how many of a column's values are in each band."""
    if isinstance(values, pd.Categorical):
        present, place_of_row = np.unique(values.codes, return_inverse=True)
        band_of_name = {name: band for band, name in enumerate(categories, 1)}
        names = values.categories.take(present[present >= 0]).tolist()
        bands = [band_of_name.get(name, len(categories) + 1) for name in names]
        # pandas gives a missing value the code -1, which sorts first.
        band_of_row = np.array([0] * (len(present) - len(names)) + bands, np.intp)[place_of_row]
    else:
        band_of_row = 1 + np.searchsorted(np.array(edges, np.float32), values)
        if edges:
            band_of_row += values >= np.float32(edges[0])
        band_of_row[np.isnan(values)] = 0
    return np.bincount(band_of_row, minlength=_band_count(edges, categories))


def _band_count(edges: list[float], categories: list[str]) -> int:
    return 2 + (len(edges) + 1 if edges else len(categories))
