"""The guest turns a labelled table into rows for the update buffer, and a batch of them back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hetero_boost.data import kinds
from hetero_boost.data.ids import decode
from hetero_boost.data.labelled import read_labelled
from hetero_boost.data.labels import as_targets
from hetero_boost.data.offsets import read_offsets
from hetero_boost.data.people import require_same_layout
from hetero_boost.doubts.totals import warn_of_named_totals
from hetero_boost.errors import DataError
from hetero_boost.model import Model
from hetero_pipelines.updates.buffer import BufferedRow

_SECONDS_PER_DAY = 86400


@dataclass(frozen=True)
class BatchTable:
    """The rows of one batch, as `Guest.fit` takes them. All three are indexed by id."""

    X: pd.DataFrame
    y: "pd.Series[Any]"
    weight: "pd.Series[Any] | None"


def to_rows(
    model: Model, X: pd.DataFrame, y: ArrayLike, weight: ArrayLike | None
) -> Iterator[BufferedRow]:
    """Check a labelled table against a model, and return its rows one by one.

    The call itself refuses all the rows if any does not fit. Cells are kept as the model reads
    them, so that a row is the same however it was saved.
    """
    if X.index.nlevels != max(1, len(model.id_columns)):
        raise DataError(
            f"the model's ids have the parts {model.id_columns}; index the rows by them"
        )
    require_same_layout(X.index, model.id_columns, model.params.match_by, "the rows")
    if model.weight_column and weight is None:
        raise DataError(f"the model was trained with weights ({model.weight_column!r}); give them")
    warn_of_named_totals(X.index)
    share = model.share
    labelled = read_labelled(share.columns, X, y, weight, splits=share.splits, repeats=True)
    offsets = read_offsets(X, model.params)

    # Each of these has an item for each row of X, in X's order.
    labels = as_targets(labelled.labels, model.params, model.classes).tolist()
    if model.classes:  # a target is then the number of a class
        labels = [model.classes[int(target)] for target in labels]
    weights = [None] * len(X) if weight is None else labelled.weight.tolist()
    ids_in_sorted_order = labelled.ids.keys[labelled.ids.key_of_row]
    ids = ids_in_sorted_order[np.argsort(labelled.ids.rows_in_id_order)]
    texts_by_column = {
        column.name: _as_texts(values, column.kind)
        for column, values in zip(model.share.columns, labelled.table.values, strict=True)
        if not column.retired
    }
    if offsets is not None:
        texts_by_column[str(model.params.offset)] = _as_texts(offsets, "number")

    def buffered(row: int) -> BufferedRow:
        cells = {name: texts[row] for name, texts in texts_by_column.items()}
        return BufferedRow(ids[row], cells, labels[row], weights[row])

    return map(buffered, range(len(ids)))


def to_table(model: Model, rows: Sequence[BufferedRow]) -> BatchTable:
    """Put the rows of a batch into a table, whose cells are text.

    A refit may have changed the model's columns while rows waited. So the table has only the
    columns that every row has.
    """
    ids = [tuple(decode(row.id)) for row in rows]
    index = pd.MultiIndex.from_tuples(ids, names=model.id_columns or None)
    columns = sorted(set.intersection(*(set(row.cells) for row in rows)))
    X = pd.DataFrame([row.cells for row in rows], index=index, columns=columns, dtype="str")
    y = pd.Series([row.label for row in rows], index=index, name=model.label_column)
    weights = [row.weight for row in rows]
    weight = pd.Series(weights, index=index, dtype=float, name=model.weight_column)
    if weight.isna().all():
        return BatchTable(X, y, weight=None)
    return BatchTable(X, y, weight.fillna(1))


def _as_texts(values: Any, kind: kinds.Kind) -> list[str | None]:
    """Spell one column's values so that they read back the same. None is a missing value."""
    if kind == "date":  # the model holds a date as a number of days
        seconds = np.rint(values.astype(np.float64) * _SECONDS_PER_DAY)
        values = pd.to_datetime(seconds, unit="s")
    return [None if pd.isna(value) else str(value) for value in values]
