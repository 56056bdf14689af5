"""A table with its ids, labels and weights, checked. It runs at the guest, which has the labels."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hetero_boost.arrays import Bits, Floats
from hetero_boost.data import kinds
from hetero_boost.data.ids import Ids, read_ids
from hetero_boost.data.labels import Labels, read_labels
from hetero_boost.data.lazy_frame import Frame
from hetero_boost.data.table import Table, read_columns
from hetero_boost.errors import DataError, InvalidArgument, quote_first
from hetero_boost.share import Column, Split

_LARGEST_WEIGHT = 1e30


@dataclass(frozen=True)
class LabelledTable:
    """The guest's rows to train, validate or evaluate on, in the order that the user gave them."""

    ids: Ids
    table: Table
    labels: Labels
    weight: Floats  # [row]

    def only(self, kept: Bits) -> "LabelledTable":
        """Return the table of just the rows for which `kept` is true."""
        rows = np.flatnonzero(kept)
        return LabelledTable(
            ids=self.ids.only(kept),
            table=self.table.take(rows),
            labels=self.labels.take(rows),
            weight=self.weight[rows],
        )

    def digest(self) -> str:
        """Return a SHA-256 digest of the ids, cells, offsets, labels and weights.

        The rows are taken in order of id, so the same table in another order has the same digest.
        """
        rows = self.ids.rows_in_id_order
        # Labels are stored as their distinct values, `keys`, and each row's place among them.
        text_of_label = np.array([repr(key) for key in self.labels.keys], object)
        label_texts = text_of_label[self.labels.codes[rows]].tolist()
        cells_digest = self.table.take(rows).digest()

        digest = hashlib.sha256(self.ids.digest)
        digest.update("\n".join([cells_digest, *label_texts]).encode())
        digest.update(self.weight[rows].tobytes())
        return digest.hexdigest()


def read_labelled(
    columns: Sequence[Column],
    X: Frame,
    y: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    splits: Sequence[Split] = (),
    repeats: bool = False,
    lazily: bool = False,
    training: bool = False,
    offsets: Floats | None = None,
) -> LabelledTable:
    """Read and check the ids and the `columns` of `X`, with a label and a weight for each row.

    With no weights, each row weighs 1. `repeats` lets several rows have the same id, and `lazily`
    leaves the cells of a table on disk there. The other options are as for `read_columns`.
    """
    ids = read_ids(X.index, repeats=repeats)
    labels = read_labels(aligned(X, y, "label"))
    weights = read_weights(X, weight)
    table = read_columns(X, columns, splits, lazily=lazily, training=training, offsets=offsets)
    return LabelledTable(ids, table, labels, weights)


def read_weights(X: Frame, weight: ArrayLike | None) -> Floats:
    """Return each row's checked weight, which is 1 if no weights are given."""
    if weight is None:
        return np.ones(len(X))
    weights = kinds.as_numbers(aligned(X, weight, "weight"))
    is_usable = (weights >= 0) & (weights <= _LARGEST_WEIGHT)  # NaN is neither
    if not is_usable.all():
        bad_ids = X.index[~is_usable]
        raise DataError(
            f"{len(bad_ids)} weights are empty, negative or over 1e30 (ids {quote_first(bad_ids)})"
        )
    return weights


def aligned(X: Frame, values: Any, what: str) -> "pd.Series[Any]":
    """Return the labels or weights as a Series in the order of the rows of `X`.

    A Series, or a DataFrame of one column, is lined up by its ids, and anything else by position.
    `what` is the word for one of the values.
    """
    if isinstance(values, pd.DataFrame) and len(values.columns) == 1:
        values = values.iloc[:, 0]
    if np.ndim(values) != 1 or len(values) != len(X):
        raise InvalidArgument(f"there must be one {what} for each of the {len(X):,} rows")
    if not isinstance(values, pd.Series):
        return pd.Series(values, index=X.index, name=what)
    if values.index.equals(X.index):
        return values
    if not (values.index.is_unique and X.index.isin(values.index).all()):
        raise InvalidArgument(f"the {what}s are indexed by other ids than the table")
    return values.reindex(X.index)
