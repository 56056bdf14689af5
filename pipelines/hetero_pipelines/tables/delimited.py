"""CSV and its kin, as a table of texts."""

import codecs
import collections
import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hetero_boost.errors import DataError

_HEAD_BYTES = 1 << 20
_HEAD_ROWS = 50


def read_delimited(path: Path, ids: Sequence[str], encoding: str) -> Any:
    try:
        with pa.input_stream(path) as stream:
            head = codecs.getincrementaldecoder(encoding)().decode(stream.read(_HEAD_BYTES))
        if "\0" in head:
            raise UnicodeError
        separator, lines, names = _header(head.removeprefix("\ufeff"), ids)
        places = [str(place) for place in range(len(names))]
        table = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(
                skip_rows=lines, column_names=places, encoding=encoding, block_size=1 << 22
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.strip(" \t,;|") else "skip",
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.large_string())),
        )
        if len(table) and set(table.columns[-1][-1].as_py()) & set("\r\n"):
            _require_closed_quotes(path, encoding, separator, len(table))
    except (UnicodeError, csv.Error, pa.ArrowInvalid) as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            problem = f"it is not {encoding} text; say what it is with --encoding"
        elif "Empty CSV" in str(error) or "Could not skip" in str(error):
            problem = "it has no rows"
        else:
            problem = " ".join(str(error).removeprefix("CSV parse error: ").split())[:200]
        raise DataError(problem, "its table cannot be read") from None
    columns = table.columns
    if f'{separator} "' in head:  # a space before a quote hides the quote from the parser
        columns = [pc.replace_substring_regex(c, r'^ +"(.*)" *$', r"\1") for c in columns]
    return pa.table(columns, names=names)


def _require_closed_quotes(path: Path, encoding: str, separator: str, last_row: int) -> None:
    """Arrow lets a quote that is never closed swallow the rest of the file."""
    with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as text:
        try:
            collections.deque(csv.reader(text, delimiter=separator, strict=True), maxlen=0)
        except csv.Error:
            raise csv.Error(f"a quote in data row {last_row} is never closed") from None


def _header(head: str, ids: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator, the lines up to the header's end, and the header.

    The header is the row that names the id columns. That settles what a sniffer can only guess.
    """
    wanted = {name.strip().casefold() for name in ids}
    found = []
    for separator in ",;\t|":
        rows = csv.reader(io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            for _, row in zip(range(_HEAD_ROWS), rows, strict=False):
                names = [cell.strip() for cell in row]
                has_ids = bool(wanted) and wanted <= {name.casefold() for name in names}
                if any(
                    names
                ):  # an index that pandas saved has no name, so the first is not counted
                    width = sum(map(bool, names[1:]))
                    found.append(((has_ids, width), separator, rows.line_num, names))
                    if has_ids:
                        break
        except csv.Error:  # with this separator, a cell is too long
            continue
    if not found:
        raise csv.Error("it is empty, or its first line is too long")
    return max(found, key=lambda entry: entry[0])[1:]
