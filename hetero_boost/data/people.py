"""The people behind the guest's rows, where a person has several, such as one for each loan.

The setting `match_by` names the id columns that say who the person is. Only those are matched with
a host, whose table has one row for each person. Without the setting, each id is a person.
"""

from collections.abc import Sequence

import numpy as np

from hetero_boost.data.columns import find_columns
from hetero_boost.data.ids import Ids, encode_part
from hetero_boost.errors import DataError, InvalidArgument, quote_first


def match_parts(id_columns: Sequence[str], match_by: Sequence[str]) -> list[int]:
    """Return the places of the `match_by` columns among the id columns, in the order given.

    Raises InvalidArgument if one is not an id column, or is given twice.
    """
    if not match_by:
        return []
    try:
        parts = find_columns(id_columns, match_by, "among its ids")
    except DataError:
        known = quote_first(id_columns) if id_columns else "not named"
        raise InvalidArgument(
            f"match_by: takes id columns, which are {known}; not {quote_first(match_by)}"
        ) from None
    if len(set(parts)) < len(parts):
        raise InvalidArgument("match_by: names a column twice")
    return parts


def columns_to_match(id_columns: Sequence[str], match_by: Sequence[str]) -> list[str]:
    """Return the names of the guest's id columns that a host's ids correspond to."""
    if not match_by:
        return list(id_columns)
    return [id_columns[part] for part in match_parts(id_columns, match_by)]


def ids_to_match(ids: Ids, id_columns: Sequence[str], match_by: Sequence[str]) -> Ids:
    """Return a table's ids as hosts know them: with only the parts that `match_by` names.

    The result has the same rows, and a key for each person. A person's rows stand together, so
    their order tells a host nothing about the other parts of the ids.
    """
    if not match_by:
        return ids
    parts = match_parts(id_columns, match_by)
    if ids.part_count != len(id_columns):
        raise DataError(
            f"`match_by` needs all of the id columns {quote_first(id_columns)}, "
            f"but this table's ids have {ids.part_count}"
        )
    person_keys = np.empty(len(ids.keys), object)
    person_keys[:] = [b"".join(encode_part(texts[part]) for part in parts) for texts in ids.parts()]
    keys, person_of_key = np.unique(person_keys, return_inverse=True)
    person_of_row = person_of_key[ids.key_of_row]
    order = np.argsort(person_of_row, kind="stable")
    return Ids(keys, ids.rows_in_id_order[order], person_of_row[order])
