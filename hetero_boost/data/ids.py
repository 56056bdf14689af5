"""A table's ids, encoded so that all parties spell and order them alike.

The guest and each host run this on their own table, before they match ids.

An id is a tuple of texts, its parts: one for each id column. Its encoding, called its key, is each
part's UTF-8 behind that part's length, so that ("ab", "c") and ("a", "bc") differ.
"""

import hashlib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hetero_boost.arrays import Bits, Rows
from hetero_boost.data.id_rounding import float_rounding, spreadsheet_rounding
from hetero_boost.data.id_text import spell_ids
from hetero_boost.errors import DataError, quote_first
from hetero_boost.params import MAX_ROWS

_LENGTH_BYTES = 4  # of the big-endian length before each part
_SAMPLE_SIZE = 2000  # repeated ids, in which to look for the signs of rounding


@dataclass(frozen=True)
class Ids:
    """The ids of a table's rows, in the order that all parties sort them in.

    Where no id is repeated, `keys[i]` is the id of row `rows_in_id_order[i]`.
    """

    keys: NDArray[np.object_]  # [distinct id]: its encoding, as bytes; sorted
    rows_in_id_order: Rows  # all of the table's rows
    key_of_row: Rows  # for each of those rows, the place of its id in `keys`

    @cached_property
    def digest(self) -> bytes:
        """The SHA-256 digest of the distinct ids, which does not depend on the rows' order."""
        count = len(self.keys).to_bytes(8)
        return hashlib.sha256(count + b"".join(self.keys.tolist())).digest()

    @property
    def part_count(self) -> int:
        """How many parts each id has."""
        return len(decode(self.keys[0]))

    def find(self, keys: Sequence[bytes] | NDArray[np.object_]) -> tuple[Bits, Rows]:
        """Return, for each encoded id in `keys`, whether the table has it, and its row.

        An unknown id gets some valid row, so that the rows can index a column as they are.
        An id that the table repeats gets the first of its rows.
        """
        # Not NumPy's own type for bytes, which drops trailing zero bytes.
        wanted = np.array(keys, object)
        places = np.searchsorted(self.keys, wanted).clip(max=len(self.keys) - 1)
        known = self.keys[places] == wanted
        first_of_key = np.searchsorted(self.key_of_row, places)
        return known, self.rows_in_id_order[first_of_key]

    def keys_of(self, rows: Rows) -> NDArray[np.object_]:
        """Return the encoded id of each of these rows of the table."""
        return self.keys[self._key_by_table_row[rows]]

    @cached_property
    def _key_by_table_row(self) -> Rows:
        places = np.empty_like(self.key_of_row)
        places[self.rows_in_id_order] = self.key_of_row
        return places

    def only(self, kept: Bits) -> "Ids":
        """Return the ids of the table that has just the rows for which `kept` is true."""
        kept_in_id_order = kept[self.rows_in_id_order]
        kept_keys, key_of_row = np.unique(self.key_of_row[kept_in_id_order], return_inverse=True)
        new_row_of_old = np.cumsum(kept) - 1
        rows = new_row_of_old[self.rows_in_id_order[kept_in_id_order]]
        return Ids(self.keys[kept_keys], rows, key_of_row)

    def parts(self, places: slice = slice(None)) -> list[list[str]]:
        """Decode the distinct ids, or those at `places`, each to the list of its parts."""
        return [decode(key) for key in self.keys[places].tolist()]


def read_ids(index: "pd.Index[Any]", *, repeats: bool = False) -> Ids:
    """Check, encode and sort the ids in a table's index, whose levels are their parts.

    Raises DataError if an id is blank, has a type without one spelling, or occurs twice although
    `repeats` is false; or if the table has no rows, or too many.
    """
    if not 0 < len(index) <= MAX_ROWS:
        problem = f"has {len(index):,} rows; it needs 1 to {MAX_ROWS:,}"
        raise DataError(f"the table {problem}", shared=f"its table {problem}")
    parts = [_encode_level(index.get_level_values(level)) for level in range(index.nlevels)]
    _require_no_blank(parts)

    keys = parts[0]
    for part in parts[1:]:
        keys = keys + part  # joins the bytes, row by row
    # Arrow's sort is stable, so the rows of a repeated id keep the table's order.
    rows = pc.sort_indices(pa.array(keys, pa.large_binary())).to_numpy().astype(np.intp)
    sorted_keys = keys[rows]
    is_first_of_key = np.concatenate([[True], sorted_keys[1:] != sorted_keys[:-1]])
    if not repeats:
        _require_no_rounding(sorted_keys[~is_first_of_key], sorted_keys[is_first_of_key])
        _require_no_repeat(index, rows, is_first_of_key)
    key_of_row = np.cumsum(is_first_of_key) - 1
    return Ids(sorted_keys[is_first_of_key], rows, key_of_row)


def encode_part(value: object) -> bytes:
    """Encode one part of an id, as its text in UTF-8 behind its length. A blank gives no bytes."""
    text = _canonical_text(value).encode(errors="surrogatepass")
    if not text:
        return b""
    return len(text).to_bytes(_LENGTH_BYTES) + text


def decode(key: bytes) -> list[str]:
    """Return the parts of an encoded id."""
    parts = []
    rest = key
    while rest:
        end = _LENGTH_BYTES + int.from_bytes(rest[:_LENGTH_BYTES])
        parts.append(rest[_LENGTH_BYTES:end].decode(errors="surrogatepass"))
        rest = rest[end:]
    return parts


def _encode_level(level: "pd.Index[Any]") -> NDArray[np.object_]:
    """Encode one part of every row's id."""
    encoded = np.empty(len(level), object)
    encoded[:] = list(map(encode_part, spell_ids(level).tolist()))
    return encoded


def _canonical_text(value: Any) -> str:
    """Return the text by which a part of an id is compared: trimmed, and in Unicode's NFC form."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())
    if isinstance(value, int | np.integer):
        return str(value)
    if pd.isna(value) is True:  # of a list, it gives an array
        return ""
    advice = "read the id column as text"
    if isinstance(value, float) and abs(value) > 2**53:
        advice = "floats of this size are rounded, so export the ids again as text"
    elif isinstance(value, float):
        advice += ", or give `normalise_ids=decimals`"
    raise DataError(
        f"ids must have one spelling, but {value!r} is a {type(value).__name__}, which parties "
        f"may spell differently; {advice}",
        shared="its ids are neither text nor integers",
    )


def _require_no_blank(parts: list[NDArray[np.object_]]) -> None:
    """Refuse the rows in which any part of the id is blank. `parts` is [part][row], encoded."""
    has_blank_part = np.logical_or.reduce([part == b"" for part in parts])
    row_numbers = np.flatnonzero(has_blank_part) + 1  # people count rows from 1
    if len(row_numbers):
        raise DataError(
            f"{len(row_numbers)} rows have a blank id "
            f"(data rows {quote_first(map(int, row_numbers))}); fill them in or drop them",
            shared=f"{len(row_numbers)} of its rows have a blank id",
        )


def _require_no_rounding(repeats: NDArray[np.object_], distinct: NDArray[np.object_]) -> None:
    """Refuse ids that rounding has made equal. Both arguments are keys.

    Their rows are different people's, so the usual advice, to keep one row of each, would be wrong.
    """
    if len(repeats) == 0:
        return
    step = len(distinct) // _SAMPLE_SIZE + 1
    sample = [*repeats[:_SAMPLE_SIZE], *distinct[::step]]
    for texts in zip(*map(decode, sample), strict=True):
        rounding = spreadsheet_rounding(texts) or float_rounding(texts)
        if rounding:
            raise DataError(
                f"{len(repeats):,} rows repeat the id of another, as ids {rounding}",
                shared="a spreadsheet or a program has rounded its ids; it must export them again",
            )


def _require_no_repeat(index: "pd.Index[Any]", rows: Rows, is_first_of_key: Bits) -> None:
    """Refuse the ids that several rows have. Both arrays are in order of id."""
    if is_first_of_key.all():
        return
    # An id's second row stands for it, so that it counts once however often it is repeated.
    follows_a_first = np.concatenate([[False], is_first_of_key[:-1]])
    is_second_of_key = follows_a_first & ~is_first_of_key
    repeated = index[rows[is_second_of_key]]
    raise DataError(
        f"{len(repeated)} ids are duplicated ({quote_first(repeated)}); "
        "keep one row for each, or add a second id column. A guest can then still match by the "
        "first alone, with `match_by`",
        shared=f"{len(repeated)} of its ids are duplicated",
    )
