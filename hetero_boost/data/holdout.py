"""The choice of the rows that are held out for validation. It runs at the guest.

An id may have several parts, such as a customer and a month. All the rows of one customer go to
the same side, or validation would reward a model for remembering customers.
"""

import hashlib
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hetero_boost.arrays import Bits, Rows
from hetero_boost.data.columns import find_columns
from hetero_boost.data.ids import Ids
from hetero_boost.data.people import ids_to_match, match_parts
from hetero_boost.errors import DataError, InvalidArgument, quote_first

# Found in "Month", "order_date" and "days7", but not in "candidate" or "weekly".
_NAMED_LIKE_A_TIME = re.compile(
    r"""
    (?<![a-z])  # not the end of a longer word
    (date|day|week|month|quarter|year|period|time|timestamp) s?
    (?![a-z])   # nor the start of one
    """,
    re.IGNORECASE | re.VERBOSE,
)


def customer_part(
    ids: Ids, names: Sequence[str], given: str | None, match_by: Sequence[str] = ()
) -> int:
    """Return the place of the id part that names the customer.

    `names` are those of the id's parts, and `given` is the one that the user chose, if any.
    With no choice, the customer is the part with the most distinct values. Parts that are named
    like a time are passed over. With `match_by`, it is one of those parts, so that no person's
    rows are on both sides; a `given` part that would put them there is refused.
    """
    if given is not None:
        [part] = find_columns(names, [given], "among its ids, to hold out by")
        if match_by:
            _require_whole_people(ids, names, part, match_by)
        return part
    if len(names) < 2:
        return 0
    distinct_values = [len(set(values)) for values in zip(*ids.parts(), strict=True)]

    def preference(part: int) -> tuple[bool, int]:
        is_time = _NAMED_LIKE_A_TIME.search(names[part]) is not None
        return not is_time, distinct_values[part]

    return max(match_parts(names, match_by) or range(len(names)), key=preference)


def _require_whole_people(
    ids: Ids, names: Sequence[str], part: int, match_by: Sequence[str]
) -> None:
    """Refuse to hold out by a part of the id in which one person has several values."""
    people = ids_to_match(ids, names, match_by)
    customer_of_row, _ = customers(ids, part)
    in_order = customer_of_row[people.rows_in_id_order]
    is_same_person = people.key_of_row[1:] == people.key_of_row[:-1]
    if (is_same_person & (in_order[1:] != in_order[:-1])).any():
        raise InvalidArgument(
            f"holdout_by: {names[part]!r} would put one person's rows on both sides; leave it "
            f"out, or give one of the `match_by` columns, {quote_first(match_by)}"
        )


def customers(ids: Ids, part: int) -> tuple[Rows, list[str]]:
    """Group the rows by one part of their ids.

    Returns, for each row of the table, its customer's place in a list; and that list of the
    distinct values of the part.
    """
    name_of_key = np.array([parts[part] for parts in ids.parts()], object)
    customer_of_key, names = pd.factorize(name_of_key)
    customer_of_row = np.empty(len(ids.rows_in_id_order), np.intp)
    customer_of_row[ids.rows_in_id_order] = customer_of_key[ids.key_of_row]
    return customer_of_row, list(names)


def held_out(ids: Ids, part: int, fraction: float, seed: int) -> Bits:
    """Return whether each row is held out, as those of about `fraction` of the customers are.

    A hash of the seed and the customer's id decides, so that a customer stays on the same side
    in a later table too.
    """
    customer_of_row, names = customers(ids, part)
    row_is_held = holds_out(names, fraction, seed)[customer_of_row]
    if row_is_held.all() or not row_is_held.any():
        raise DataError(f"{len(names):,} customers are too few to hold out {fraction:g} of them")
    return row_is_held


def holds_out(names: Sequence[str], fraction: float, seed: int) -> Bits:
    """Return whether each of these customers is among the `fraction` that the seed holds out."""
    # Each hash is uniform below 2**32.
    hashes = np.frombuffer(b"".join(_hash_customer(name, seed) for name in names), "<u4")
    return hashes < fraction * 2**32


def _hash_customer(name: str, seed: int) -> bytes:
    text = f"{seed} {name}".encode(errors="surrogatepass")
    return hashlib.blake2b(text, digest_size=4).digest()
