"""Reads the guest's tables for a command, as its flags and the model's memory say.

A model remembers its id, label and weight columns, and how its training table was read. A flag
that is given goes before what the model remembers.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from hetero_boost.data.columns import choose_columns, find_columns, loose_name
from hetero_boost.data.date_orders import DateOrders
from hetero_boost.data.time_cut import split_setting
from hetero_boost.errors import InvalidArgument
from hetero_boost.guest.out_of_time import time_columns
from hetero_boost.model import Model
from hetero_boost.params import ColumnRules, Params
from hetero_boost.share import Column
from hetero_pipelines.cli.options import LabelOptions
from hetero_pipelines.tables.guest_query import read_guest_query
from hetero_pipelines.tables.id_spelling import normalise
from hetero_pipelines.tables.query_settings import is_query_file
from hetero_pipelines.tables.reader import read_table
from hetero_pipelines.tables.settings import ReadSettings, RememberedSettings

_REMEMBERED_SETTINGS = {"missing", "decimal", "date_order", "normalise_ids"}
_DECIMAL_SEEN = "decimal_seen"


class LabelledRows(NamedTuple):
    """A table's columns, labels and weights, in the form of `Guest.fit`'s `validation`."""

    X: pd.DataFrame
    y: "pd.Series[Any]"
    weight: "pd.Series[Any] | None"


@dataclass(frozen=True)
class GuestTables:
    """Reads the guest's tables for one command.

    Attributes:
        flags: The settings for reading that the command was given.
        model: The version that the tables are for, or None for a new model.
        verbatim: Columns whose cells stay as they are spelt, beside the model's own such columns.
        read_file: `read_table`, or `open_table` to leave a large Parquet table on disk.
        offset: The column that a refit makes the offset, whatever it was to the model.
        compared_with: Another version that scores these rows, and so must find its own columns
            read as it was trained on them.
        first_table: With no model, a table whose kinds, decimal mark and dates later ones follow.
    """

    flags: ReadSettings
    model: Model | None
    verbatim: Sequence[str] = ()
    read_file: Callable[[Path, ReadSettings, Sequence[str], str | None], Any] = read_table
    offset: str | None = None
    compared_with: Model | None = None
    first_table: pd.DataFrame | None = None

    @property
    def reading(self) -> ReadSettings:
        """The settings in force: the flags, and for the rest what the model remembers."""
        stored = self.model.reading if self.model else {}
        remembered = {name: stored[name] for name in _REMEMBERED_SETTINGS if name in stored}
        given = self.flags.model_dump(exclude_unset=True)
        return ReadSettings(**(remembered | given))

    def read_labelled(
        self, path: Path, columns: LabelOptions, *, needs_weight: bool
    ) -> LabelledRows:
        """Read a table, normalise its ids, and take its labels and weights out of it.

        Without `needs_weight`, the table may lack the column of weights.
        """
        label_column = columns.label
        if self.model is not None:
            label_column = label_column or self.model.label_column
        if label_column is None:
            raise InvalidArgument("--label is required")

        X = self.read_as_written(path, label_column)
        X.index = normalise(X.index, self.reading.normalise_ids)
        y = pop_column(X, label_column, f"for labels in {path}")
        return LabelledRows(X, y, self._pop_weights(X, path, columns, is_needed=needs_weight))

    def read_perhaps_labelled(
        self, path: Path, columns: LabelOptions
    ) -> tuple[pd.DataFrame, "pd.Series[Any] | None", "pd.Series[Any] | None"]:
        """Read a table for a model, as `read_labelled` does, unless its labels are not in yet.

        They are not if `--label` is empty, or if it is not given and the model's column is absent
        or empty. A column of weights that only the model names may be absent too.
        """
        assert self.model is not None
        label_column = self.model.label_column if columns.label is None else columns.label
        X = self.read_as_written(path, label_column or None)
        X.index = normalise(X.index, self.reading.normalise_ids)
        names = {loose_name(name) for name in X.columns}
        y = None
        if columns.label or (label_column and loose_name(label_column) in names):
            y = pop_column(X, str(label_column), f"for labels in {path}")
        if y is None or (not columns.label and y.isna().all()):
            if columns.weight:
                raise InvalidArgument("--weight needs labels")
            return X, None, None
        return X, y, self._pop_weights(X, path, columns, is_needed=bool(columns.weight))

    def _pop_weights(
        self, X: pd.DataFrame, path: Path, columns: LabelOptions, *, is_needed: bool
    ) -> "pd.Series[Any] | None":
        """Take the weights out of a table. Unless they are needed, it may lack them."""
        name = columns.weight
        if name is None and self.model is not None:  # an empty name turns the weights off
            name = self.model.weight_column
        if name and (is_needed or name.casefold() in X.columns.str.casefold()):
            return pop_column(X, name, f"for weights in {path}")
        return None

    def read_as_written(self, path: Path, label_column: str | None = None) -> pd.DataFrame:
        """Read a table, and index it by its ids as the file spells them."""
        id_columns = self.flags.id
        verbatim = list(self.verbatim)
        known_columns, earlier_reading = self._known()
        remembered: dict[str, Any] = {}
        if known_columns is not None:
            verbatim += [column.name for column in known_columns if column.kind == "category"]
            remembered = {
                _DECIMAL_SEEN: earlier_reading.get(_DECIMAL_SEEN),
                "date_orders": DateOrders.from_reading(earlier_reading),
                "date_columns": [column.name for column in known_columns if column.kind == "date"],
            }
        if self.model is not None:
            id_columns = id_columns or tuple(self.model.id_columns)
            verbatim += self.model.params.ignore
            verbatim += time_columns(self.model.reading)
            offset = loose_name(self.offset or self.model.params.offset or "")
            verbatim = [name for name in verbatim if loose_name(name) != offset]
        if self.compared_with is not None:
            verbatim = _verbatim_for_both(verbatim, self.compared_with)
        if not id_columns:
            raise InvalidArgument("--id is required")
        settings = self.reading.model_dump() | {"id": id_columns} | remembered
        reading = RememberedSettings(**settings)
        if is_query_file(path):
            return read_guest_query(path, reading, verbatim, label_column, known_columns)
        table: pd.DataFrame = self.read_file(path, reading, verbatim, label_column)
        return table

    def _known(self) -> tuple[Sequence[Column] | None, dict[str, Any]]:
        """Return the columns of the model or of the first table, and how those were read."""
        if self.model is not None:
            return self.model.share.columns, self.model.reading
        if self.first_table is None:
            return None, {}
        first = self.first_table
        verbatim = set(map(loose_name, self.verbatim))
        rules = ColumnRules(
            ignore=tuple(name for name in first.columns if loose_name(name) in verbatim)
        )
        return choose_columns(first, rules), self.to_remember(first)

    def to_remember(self, training_table: pd.DataFrame) -> dict[str, Any]:
        """Return what a model should remember of how its training table was read.

        That includes its decimal mark and the order of its dates, which a later table may be too
        small to show.
        """
        remembered = self.reading.model_dump(
            mode="json", include=_REMEMBERED_SETTINGS, exclude_defaults=True
        )
        if "decimal" in training_table.attrs:
            remembered[_DECIMAL_SEEN] = training_table.attrs["decimal"]
        earlier = DateOrders.from_reading(self.model.reading if self.model else {})
        found = earlier.found | training_table.attrs.get("date_orders", {})
        return remembered | DateOrders(found=found).as_reading()


def verbatim_columns(params: Params) -> tuple[str, ...]:
    """Return the columns whose cells a job with these settings must get as they are spelt."""
    names = params.categorical + params.ignore
    if params.validate_from:  # its reader knows more spellings of a month than a table's does
        names += (split_setting(params.validate_from)[0],)
    return names


def _verbatim_for_both(verbatim: Sequence[str], other: Model) -> list[str]:
    """Return the columns that keep their spelling, if another version has to read the table too."""
    columns = [column for column in other.share.columns if not column.retired]
    respelled = {loose_name(column.name) for column in columns if column.kind != "category"}
    respelled.add(loose_name(other.params.offset or ""))
    categories = [column.name for column in columns if column.kind == "category"]
    return [name for name in verbatim if loose_name(name) not in respelled] + categories


def pop_column(table: pd.DataFrame, name: str, purpose: str) -> "pd.Series[Any]":
    """Take a column out of a table and return it. `find_columns` says how the name is matched."""
    [place] = find_columns(table.columns, [name], purpose)
    return table.pop(table.columns[place])
