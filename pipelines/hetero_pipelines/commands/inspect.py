"""`hetero-boost inspect`: shows the guest or a host how its own table will be read.

It takes the steps that a job takes, but lists what would stop or worry one, and goes on.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from hetero_boost.data.columns import choose_columns, loose_name
from hetero_boost.data.id_hints import id_hints
from hetero_boost.data.id_mixtures import warn_of_mixed_ids
from hetero_boost.data.ids import read_ids
from hetero_boost.data.labelled import read_weights
from hetero_boost.data.labels import infer_objective, read_labels
from hetero_boost.data.table import read_columns
from hetero_boost.doubts.review import TableReview
from hetero_boost.doubts.totals import warn_of_named_totals
from hetero_boost.doubts.weights import warn_of_small_weights
from hetero_boost.errors import DataError, InvalidArgument, quote_first
from hetero_boost.params import ColumnRules, ObjectiveName
from hetero_boost.share import Column
from hetero_pipelines.cli.arguments import InspectArguments
from hetero_pipelines.cli.console import tabulate
from hetero_pipelines.cli.flags import name_flags
from hetero_pipelines.cli.guest_tables import pop_column
from hetero_pipelines.tables.guest_query import read_guest_query
from hetero_pipelines.tables.id_spelling import normalise
from hetero_pipelines.tables.query_settings import is_query_file
from hetero_pipelines.tables.reader import read_table
from hetero_pipelines.tables.writer import warn_of_escaped_ids

_SHOWN_CATEGORIES = 4
_NAMES_OF_LABELS = ("y", "label", "target", "outcome")
_FARTHEST_DAY = 1e7  # from 1970, either way; it keeps any number within what a date can hold


def run(arguments: InspectArguments) -> dict[str, Any]:
    """Print and return what was found of the table's ids, labels and columns, and its problems."""
    options = arguments.options
    reading = arguments.reading
    verbatim = options.categorical + options.ignore
    with warnings.catch_warnings(record=True) as doubts:
        warnings.simplefilter("always", UserWarning)
        read = read_guest_query if is_query_file(options.file) else read_table
        table = read(options.file, reading, verbatim, options.label)
    table.index = normalise(table.index, reading.normalise_ids)

    problems = [name_flags(doubt.message) for doubt in doubts]
    result: dict[str, Any] = {"rows": len(table)}
    result |= _inspect_ids(table, problems, were_named=bool(reading.id))
    review = TableReview(table, options.categorical, options.bins)
    if options.label is not None:
        labels = pop_column(table, options.label, "for labels")
        result |= _inspect_labels(labels, options.objective, review, problems)
    if options.weight:
        weights = pop_column(table, options.weight, "for weights")
        with _noting(problems):
            warn_of_small_weights(read_weights(table, weights), options.min_child_weight)

    columns = []
    rules = ColumnRules(categorical=options.categorical, ignore=options.ignore)
    for number, column in enumerate(choose_columns(table, rules)):
        facts: dict[str, Any] = {"name": column.name, "kind": column.kind, "number": number}
        with _noting(problems):
            facts |= _profile(table, column, review)
        columns.append(facts)
    with _noting(problems):
        review.finish()
    headings = ["name", "kind", "missing", "distinct", "values"]
    if options.label is None:  # it may be a host's table, whose columns the guest knows by number
        headings.insert(0, "number")
        _remark_on_label_names(table)
    print(tabulate(columns, headings))
    for problem in problems:
        print(f"problem: {problem}")
    return result | {"columns": columns, "problems": problems}


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    """Add the block's warnings to `problems`, and also any error in the data, which ends it."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            yield
        except (DataError, InvalidArgument) as error:
            problems.append(name_flags(error))
    problems.extend(name_flags(warning.message) for warning in caught)


def _inspect_ids(table: pd.DataFrame, problems: list[str], *, were_named: bool) -> dict[str, Any]:
    """Print and return the id columns, and how another party might spell the ids differently."""
    id_columns = [str(name) for name in table.index.names]
    hints = []
    with _noting(problems):
        warn_of_named_totals(table.index)
    with _noting(problems):
        ids = read_ids(table.index)
        hints = [name_flags(hint) for hint in id_hints(ids)]
        warn_of_mixed_ids(ids)
        warn_of_escaped_ids(table.index)
    remark = "" if were_named else " (the first column; see --id)"
    print(f"{len(table):,} rows, with ids in {quote_first(id_columns)}{remark}")
    for hint in hints:
        print(f"  ids: {hint}")
    return {"id": id_columns, "id_hints": hints}


def _inspect_labels(
    cells: "pd.Series[Any]",
    objective: ObjectiveName | None,
    review: TableReview,
    problems: list[str],
) -> dict[str, Any]:
    """Print the labels and the objective that follows from them, and return the objective."""
    labels = None
    with _noting(problems):
        labels = read_labels(cells)
    if labels is None:
        return {}
    with _noting(problems):
        review.add_labels(labels, objective)
    with _noting(problems):
        objective = objective or infer_objective(labels)
    print(f"  labels: {quote_first(labels.distinct)}; objective: {objective or '?'}")
    return {"objective": objective}


def _remark_on_label_names(table: pd.DataFrame) -> None:
    """Point out the columns that are named like labels, which a host's table should not hold."""
    names = [str(name) for name in table.columns if loose_name(str(name)) in _NAMES_OF_LABELS]
    if names:
        print(
            f"  labels: {quote_first(names)} is named like labels; the guest gives it as --label, "
            "and a host leaves it out"
        )


def _profile(table: pd.DataFrame, column: Column, review: TableReview) -> dict[str, Any]:
    """Read one column as a job does. Count its missing and distinct values, and show some."""
    read = read_columns(table, [column], training=True)
    review.add_column(column, read.values[0])
    values = pd.Series(read.values[0])
    return {
        "missing": int(values.isna().sum()),
        "distinct": int(values.nunique()),
        "values": _describe_values(values, column),
    }


def _describe_values(values: "pd.Series[Any]", column: Column) -> str:
    """Give a column's commonest categories, or else its smallest and its largest value."""
    if column.kind == "category":
        return quote_first(values.value_counts().index, _SHOWN_CATEGORIES)
    if values.count() == 0:
        return ""
    extremes = np.array([values.min(), values.max()], np.float64)
    if column.kind == "date":  # held as days since 1970
        days = np.floor(extremes.clip(-_FARTHEST_DAY, _FARTHEST_DAY)).astype(np.int64)
        return " to ".join(map(str, days.astype("datetime64[D]")))
    return " to ".join(f"{extreme:.7g}" for extreme in extremes)
