"""CSV and its kin, as a table of texts."""

import codecs
import collections
import contextlib
import csv
import gzip
import io
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from hetero_boost.errors import DataError
from hetero_boost.params import MAX_ROWS
from hetero_pipelines.tables import limits
from hetero_pipelines.tables.header import find_header

_HEAD_BYTES = 1 << 20
_CHUNK_BYTES = 1 << 24


def read_delimited(path: Path, ids: Sequence[str], encoding: str) -> Any:
    try:
        with _open(path) as stream:
            head = codecs.getincrementaldecoder(encoding)().decode(stream.read(_HEAD_BYTES))
        if "\0" in head:
            raise UnicodeError
        separator, lines, names = _header(head.removeprefix("\ufeff"), ids)
        limits.require_shape(0, len(names))
        _require_size(path)
        places = [str(place) for place in range(len(names))]
        # A space before a quote would hide the quote from Arrow.
        spaced = f'{separator} "' in head
        table = pyarrow.csv.read_csv(
            _without_spaces(path, encoding, separator, lines) if spaced else _open(path),
            pyarrow.csv.ReadOptions(
                skip_rows=0 if spaced else lines,
                column_names=places,
                encoding="utf-8" if spaced else encoding,
                block_size=1 << 22,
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
        if "straddl" in str(error) or "field limit" in str(error):
            raise limits.long_cell() from None
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            problem = f"it is not {encoding} text; say what it is with --encoding"
        elif "Empty CSV" in str(error) or "Could not skip" in str(error):
            problem = "it has no rows"
        else:
            problem = " ".join(str(error).removeprefix("CSV parse error: ").split())[:200]
        raise DataError(problem, "its table cannot be read") from None
    return pa.table(table.columns, names=names, metadata={"separator": separator})


def separator_of(table: Any) -> str | None:
    return (table.schema.metadata or {}).get(b"separator", b"").decode() or None


def _without_spaces(path: Path, encoding: str, separator: str, skipped_lines: int) -> io.BytesIO:
    tidy = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
    with io.TextIOWrapper(_open(path), encoding, newline="") as text:
        lines = itertools.islice(text, skipped_lines, None)
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        csv.writer(tidy, delimiter=separator).writerows(rows)
    tidy.seek(0)
    return tidy.detach()


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _open(path: Path) -> Any:
    return pa.input_stream(path, compression="gzip" if _is_gzipped(path) else None)


def _require_size(path: Path) -> None:
    size, unpacked, lines = path.stat().st_size, 0, 0
    limits.require_size(size, size)
    if _is_gzipped(path) or size > 2 * MAX_ROWS:  # a smaller file cannot have too many rows
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if _is_gzipped(path) else file
            while chunk := stream.read(_CHUNK_BYTES):
                unpacked, lines = unpacked + len(chunk), lines + chunk.count(b"\n")
                limits.require_size(file.tell(), unpacked)
                limits.require_shape(lines - 1, 0)


def _require_closed_quotes(path: Path, encoding: str, separator: str, last_row: int) -> None:
    """Arrow lets a quote that is never closed swallow the rest of the file."""
    with io.TextIOWrapper(_open(path), encoding, newline="") as text:
        try:
            collections.deque(
                csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True), maxlen=0
            )
        except csv.Error:
            raise csv.Error(f"a quote in data row {last_row} is never closed") from None


def _header(head: str, ids: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator, the lines up to the header's end, and the header."""

    def rows(separator: str) -> Any:
        return csv.reader(io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=True)

    headers = {}
    for separator in ",;\t|":
        with contextlib.suppress(csv.Error):  # with this separator, a cell is too long
            if header := find_header(rows(separator), ids):
                headers[separator] = header
    if not headers:
        raise limits.long_cell() if head.strip(" \t\r\n,;|") else csv.Error("it is empty")
    separator = max(headers, key=headers.__getitem__)
    reader = rows(separator)
    for _ in range(headers[separator].row + 1):
        next(reader)
    return separator, reader.line_num, headers[separator].names
