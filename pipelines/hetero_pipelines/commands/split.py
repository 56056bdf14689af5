"""`hetero-boost split`: cuts one table into a file for each party, for a trial on one machine.

Whoever runs it holds all the data, and later plays the guest. Cells are copied as they were saved,
so that each file is read as the whole table would be.
"""

import shlex
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from hetero_boost.data.columns import find_columns
from hetero_boost.data.id_text import spell_ids
from hetero_boost.data.kinds import as_str
from hetero_boost.errors import DataError, InvalidArgument, quote_first
from hetero_pipelines.cli.arguments import SplitArguments
from hetero_pipelines.cli.console import say
from hetero_pipelines.cli.options import SplitOptions
from hetero_pipelines.storage.files import atomic
from hetero_pipelines.tables.delimited import separator_of
from hetero_pipelines.tables.errors import blaming
from hetero_pipelines.tables.parquet import is_text
from hetero_pipelines.tables.query_settings import is_query_file
from hetero_pipelines.tables.reader import read_cells

# What a spreadsheet would run. -1,5 and a lone dash are harmless, and must keep their meaning.
_FORMULA = r"^\s*([=@]|[+-].*[\pL(|!])"
# Signed numbers that have a letter in them, such as -1e5, and so look like formulas.
_NUMBER_WITH_LETTERS = r"(?i)^\s*[+-]([\d.,]+e[+-]?\d+|inf|infinity)\s*$"
# A number whose comma cannot mark thousands, since other than three digits follow it.
_DECIMAL_COMMA = r"^\s*-?[\d.]*\d,(\d\d?|\d{4,})\s*%?$"
_BYTES_OF_ANY_LENGTH = (pa.binary(), pa.large_binary())


@dataclass(frozen=True)
class _ColumnDeal:
    """Who gets which columns, by their places in the table. Every party gets the ids."""

    ids: list[int]
    label: int
    guest: list[int]
    hosts: dict[str, list[int]]


@dataclass(frozen=True)
class _PartyFile:
    """The columns and the rows of the table that go into one file, by their places."""

    columns: list[int]
    rows: NDArray[np.intp]


def run(arguments: SplitArguments) -> dict[str, Any]:
    """Write the parties' files, and print the command that trains on them. Return their paths."""
    source = arguments.table.file
    label = arguments.table.label
    options = arguments.options
    if label is None:
        raise InvalidArgument("--label is required")
    if is_query_file(source):
        raise InvalidArgument(f"{source}: `split` cuts a file, and takes no query")
    with blaming(source):
        table = read_cells(source, arguments.locating, [*arguments.locating.id, label])
        had_semicolons = separator_of(table) == ";"
        table = table.select([place for place, name in enumerate(table.column_names) if name])
        table, id_names = _with_ids(table, arguments.locating.id)
        deal = _deal_columns(table, id_names, label, options)
        table = _without_formulas(_as_numbers_and_text(table, deal.ids))
    # A party's file may lose the column that shows what 1.250 means. In a file with semicolons the
    # reader then asks, and does not guess.
    has_decimal_commas = _has_decimal_commas(table)
    delimiter = ";" if has_decimal_commas or had_semicolons else ","

    files = _deal_rows(len(table), deal, options)
    paths = {name: options.out / f"{name}.csv" for name in files}
    for path in paths.values():
        if path.exists():
            raise InvalidArgument(f"{path} exists already; remove it, or choose another --out")
    for name, party_file in files.items():
        part = table.select(party_file.columns).take(party_file.rows)
        with atomic(paths[name]) as file:
            pyarrow.csv.write_csv(part, file, pyarrow.csv.WriteOptions(delimiter=delimiter))
        say(f"Wrote {paths[name]}: {len(part):,} rows, {part.num_columns} columns.")

    flags = _training_flags(table.column_names, deal, paths)
    if has_decimal_commas:
        flags += ["--decimal", ","]
    say(f"Next: hetero-boost train {shlex.join(flags)} --model model/")
    return {"rows": len(table), "files": {name: str(path) for name, path in paths.items()}}


def _with_ids(table: pa.Table, given: Sequence[str]) -> tuple[pa.Table, Sequence[str]]:
    """Return the table and its id columns: those given, or one named id, or new row numbers."""
    if given:
        return table, given
    for name in table.column_names:
        if name.casefold() == "id":
            return table, [name]
    row_numbers = np.arange(1, len(table) + 1)
    return table.add_column(0, "id", [row_numbers]), ["id"]


def _deal_columns(
    table: pa.Table, id_names: Sequence[str], label_name: str, options: SplitOptions
) -> _ColumnDeal:
    """Give the guest the columns that it asked for, and deal the others out in turn, like cards."""
    ids = find_columns(table.column_names, id_names, "for ids")
    [label] = find_columns(table.column_names, [label_name], "for labels")
    guest = find_columns(table.column_names, options.guest_column, "for the guest")
    others = [place for place in range(table.num_columns) if place not in (*ids, label, *guest)]
    parties = options.hosts + 1
    if not options.guest_column:
        guest = others[::parties]
        others = [place for place in others if place not in guest]
    if len(others) < options.hosts or len(table) == 0:
        raise DataError(f"it has too few rows or columns for {parties} parties")

    hosts = {}
    for turn in range(options.hosts):
        name = "host" if options.hosts == 1 else f"host{turn + 1}"
        hosts[name] = others[turn :: options.hosts]
    return _ColumnDeal(ids, label, guest, hosts)


def _deal_rows(row_count: int, deal: _ColumnDeal, options: SplitOptions) -> dict[str, _PartyFile]:
    """Draw the rows of each file: "guest", "test" if one was asked for, and one for each host.

    The guest's rows stay in their order. A host's are shuffled, as another party's would be.
    """
    random = np.random.default_rng(options.seed)
    # The user may have named an id or the label among the guest's columns.
    guest_columns = list(dict.fromkeys([*deal.ids, deal.label, *deal.guest]))
    is_test_row = random.permutation(row_count) < round(options.test * row_count)
    files = {"guest": _PartyFile(guest_columns, np.flatnonzero(~is_test_row))}
    if options.test:
        files["test"] = _PartyFile(guest_columns, np.flatnonzero(is_test_row))
    known_count = max(1, round(options.overlap * row_count))
    for name, columns in deal.hosts.items():
        known_rows = random.permutation(row_count)[:known_count]
        files[name] = _PartyFile([*deal.ids, *columns], known_rows)
    return files


def _as_numbers_and_text(table: pa.Table, ids: Sequence[int]) -> pa.Table:
    """Return the table in the types that CSV has. `ids` are the places of its id columns."""
    nested = [field.name for field in table.schema if pa.types.is_nested(field.type)]
    if nested:
        raise DataError(f"column {quote_first(nested)} holds lists or records, which CSV cannot")
    columns = [_for_csv(cells, is_id=place in ids) for place, cells in enumerate(table.columns)]
    return pa.table(columns, names=table.column_names)


def _for_csv(cells: pa.Array, *, is_id: bool) -> pa.Array:
    """Return numbers as they are, and other cells as text. An id gets the text that it matches."""
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or is_text(cells):
        return cells
    if is_id or _holds_bytes(cells.type):
        spelled = spell_ids(pd.Index(cells.to_pandas()))
        return pa.array(as_str(spelled.to_series()), pa.large_string())
    return pc.cast(cells, pa.large_string())


def _holds_bytes(stored: pa.DataType) -> bool:
    if pa.types.is_dictionary(stored):
        return _holds_bytes(stored.value_type)
    is_uuid = getattr(stored, "extension_name", None) == "arrow.uuid"
    return is_uuid or pa.types.is_fixed_size_binary(stored) or stored in _BYTES_OF_ANY_LENGTH


def _without_formulas(table: pa.Table) -> pa.Table:
    """Put an apostrophe before each name and cell that a spreadsheet would run, and warn of it."""
    names, columns = [], []
    counts = {}  # of the apostrophes, by column
    for name, cells in zip(table.column_names, table.columns, strict=True):
        safe_name, in_name = _escape_formulas(pa.array([name]))
        safe_cells, in_cells = _escape_formulas(cells)
        names.append(safe_name[0].as_py())
        columns.append(safe_cells)
        if in_name or in_cells:
            counts[name] = in_name + in_cells
    if counts:
        warnings.warn(
            f"texts that start with =, +, - or @ in {quote_first(counts)} gain an apostrophe, so "
            f"that no spreadsheet runs them ({sum(counts.values()):,} in all). The new files agree "
            "with each other; remove the apostrophes before you join them to any other table",
            stacklevel=2,
        )
    return pa.table(columns, names=names)


def _escape_formulas(cells: pa.Array) -> tuple[pa.Array, int]:
    """Return the cells with an apostrophe before each formula, and the number of those."""
    if not is_text(cells):
        return cells, 0
    text = pc.cast(cells, pa.large_string())
    looks_like_formula = pc.match_substring_regex(text, _FORMULA)
    is_number = pc.match_substring_regex(text, _NUMBER_WITH_LETTERS)
    is_formula = pc.and_not(looks_like_formula, is_number)
    with_apostrophe = pc.utf8_replace_slice(text, 0, 0, "'")
    return pc.if_else(is_formula, with_apostrophe, text), pc.sum(is_formula, min_count=0).as_py()


def _has_decimal_commas(table: pa.Table) -> bool:
    """Say whether any cell of text is a number whose comma can only be a decimal mark."""
    for column in table.columns:
        if is_text(column) and pc.any(pc.match_substring_regex(column, _DECIMAL_COMMA)).as_py():
            return True
    return False


def _training_flags(
    column_names: Sequence[str], deal: _ColumnDeal, paths: Mapping[str, Path]
) -> list[str]:
    """Return the flags with which `train` takes the parties' files."""
    flags = ["--data", str(paths["guest"]), "--label", column_names[deal.label], "--holdout", "0.2"]
    for place in deal.ids:
        flags += ["--id", column_names[place]]
    for name in deal.hosts:
        flags += ["--host", f"{name}={paths[name]}"]
    return flags
