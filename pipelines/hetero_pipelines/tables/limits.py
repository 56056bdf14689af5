"""How large a table may be. Each limit is checked before the work that it guards."""

from typing import Any

import pyarrow.compute as pc

from hetero_boost.errors import DataError
from hetero_boost.params import MAX_COLUMNS, MAX_ROWS

MAX_CELL = 32_767  # characters, as in Excel
MAX_BYTES = 64 << 30
MAX_PARQUET_BYTES = 1024 << 30  # as it can be read a column at a time
MAX_WORKBOOK_BYTES = 4 << 30
MAX_WORKBOOK_CELLS = 100_000_000
FREE_BYTES, MAX_RATIO = 256 << 20, 200  # past the first, a file may unpack to so many times itself


def too_large(problem: str) -> DataError:
    return DataError(f"it is too large: {problem}", "its table is too large")


def require_shape(rows: int, columns: int) -> None:
    for count, most, what in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count > most:
            raise too_large(f"it has over {most:,} {what}")


def require_size(packed: int, unpacked: int, most: int = MAX_BYTES) -> None:
    if unpacked > most:
        raise too_large(f"it is over {most >> 30} GiB unpacked")
    if unpacked > FREE_BYTES + MAX_RATIO * packed:
        raise too_large(f"it unpacks to over {MAX_RATIO} times its size")


def require_short_cells(name: str, text: Any) -> None:
    if (pc.max(pc.binary_length(text)).as_py() or 0) > MAX_CELL:
        row = pc.index(pc.greater(pc.utf8_length(text), MAX_CELL), True).as_py()
        if row >= 0:
            raise long_cell(f"column {name[:60]!r}, data row {row + 1},")


def long_cell(where: str = "it") -> DataError:
    return too_large(f"{where} has a cell of over {MAX_CELL:,} characters, or an unclosed quote")
