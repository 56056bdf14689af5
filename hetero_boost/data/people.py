"""The people behind the guest's rows, where a person has several, such as one for each loan.

The setting `match_by` names the id columns that say who the person is. Only those are matched with
a host, whose table has one row for each person. Without the setting, each id is a person.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hetero_boost.data.columns import find_columns
from hetero_boost.data.ids import Ids, encode_part
from hetero_boost.errors import DataError, InvalidArgument, quote_first


def id_names(index: "pd.Index[Any]") -> list[str]:
    """Return the names of a table's id columns. An index need not have any."""
    return [str(name) for name in index.names if name is not None]


def match_parts(id_columns: Sequence[str], match_by: Sequence[str]) -> list[int]:
    """Return the places of the `match_by` columns among the id columns, in the order given.

    Raises InvalidArgument if one is not an id column, or is given twice.
    """
    if not match_by:
        return []
    try:
        parts = find_columns(id_columns, match_by, "among its ids")
    except DataError:
        known = f"are {quote_first(id_columns)}" if id_columns else "have no names"
        raise InvalidArgument(
            f"match_by: {quote_first(match_by)} must be among the table's id columns, which {known}"
        ) from None
    if len(set(parts)) < len(parts):
        raise InvalidArgument("match_by: names a column twice")
    return parts


def check_match_by(index: "pd.Index[Any]", match_by: Sequence[str]) -> None:
    """Raise InvalidArgument unless a table with this index can be matched by these columns."""
    names = id_names(index)
    if match_parts(names, match_by):
        _require_named(index.nlevels, names)


def columns_to_match(id_columns: Sequence[str], match_by: Sequence[str]) -> list[str]:
    """Return the names of the guest's id columns that a host's ids correspond to."""
    if not match_by:
        return list(id_columns)
    return [id_columns[part] for part in match_parts(id_columns, match_by)]


def require_same_layout(
    index: "pd.Index[Any]", id_columns: Sequence[str], match_by: Sequence[str], table: str
) -> None:
    """Refuse a further table whose ids have the `match_by` columns in other places.

    Its loans would be taken for people. `table` is what the message calls it.
    """
    if not match_by:
        return
    names = id_names(index)
    has_all_parts = index.nlevels == len(names) == len(id_columns)
    if has_all_parts and match_parts(names, match_by) == match_parts(id_columns, match_by):
        return
    raise DataError(
        f"with `match_by`, {table} must have the id columns {quote_first(id_columns)}, "
        "in that order"
    )


def ids_to_match(ids: Ids, id_columns: Sequence[str], match_by: Sequence[str]) -> Ids:
    """Return a table's ids as hosts know them: with only the parts that `match_by` names.

    The result has the same rows, and a key for each person. A person's rows stand together, so
    their order tells a host nothing about the other parts of the ids.
    """
    if not match_by:
        return ids
    parts = match_parts(id_columns, match_by)
    _require_named(ids.part_count, id_columns)
    person_keys = np.empty(len(ids.keys), object)
    person_keys[:] = [b"".join(encode_part(texts[part]) for part in parts) for texts in ids.parts()]
    keys, person_of_key = np.unique(person_keys, return_inverse=True)
    person_of_row = person_of_key[ids.key_of_row]
    order = np.argsort(person_of_row, kind="stable")
    return Ids(keys, ids.rows_in_id_order[order], person_of_row[order])


def _require_named(part_count: int, id_columns: Sequence[str]) -> None:
    """Refuse ids with an unnamed part, since a name's place would then not be its part's."""
    if part_count != len(id_columns):
        raise InvalidArgument("match_by: every one of the table's id columns needs a name")
