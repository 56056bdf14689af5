"""Takes a command's default settings from the guest's query file, if its table is one.

As at a host, the file that has the query may also say how to read its result, and have rules for
its columns. The command's own rules add to those, so that no flag brings an ignored column back.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hetero_boost.errors import InvalidArgument
from hetero_boost.params import ColumnRules, Params
from hetero_pipelines.tables.query_settings import is_query_file, read_query_settings
from hetero_pipelines.tables.settings import ReadSettings


def with_query_settings(command: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return a command's settings, together with those of its query file."""
    table = given.get("file" if command == "inspect" else "data")
    if not isinstance(table, str) or not is_query_file(Path(table)):
        return dict(given)
    of_file = read_query_settings(Path(table))
    reading = of_file.model_dump(include=set(ReadSettings.model_fields), exclude_unset=True)
    settings = reading | dict(given)

    in_file = of_file.model_fields_set & ColumnRules.model_fields.keys()
    of_command = ColumnRules(**{name: given[name] for name in in_file if name in given})
    for name in in_file & given.keys():
        if getattr(of_file, name) and not getattr(of_command, name):
            raise InvalidArgument(f"{name}: cannot be emptied while {table} has entries for it")
    for name in in_file - {"monotone"}:
        settings[name] = list(dict.fromkeys(getattr(of_file, name) + getattr(of_command, name)))
    if "monotone" in in_file:
        directions = {column.casefold(): way for column, way in of_file.monotone.items()}
        for column, way in of_command.monotone.items():
            if directions.get(column.casefold(), way) != way:
                raise InvalidArgument(f"monotone: {table} gives {column!r} another direction")
        settings["monotone"] = of_file.monotone | of_command.monotone
    return settings


def with_inherited_rules(
    params: Params, table: Path, earlier: Params, column_names: Iterable[str]
) -> Params:
    """Add an earlier version's rules for the table's columns to those that only a query file gave.

    Rules that are given replace a model's. A query file's must not, since no user has asked for it.
    """
    if not is_query_file(table):
        return params
    of_file = read_query_settings(table)
    present = {name.casefold() for name in column_names}
    changes: dict[str, Any] = {}
    for setting in of_file.model_fields_set & ColumnRules.model_fields.keys():
        given = getattr(params, setting)
        if given != getattr(of_file, setting):
            continue
        inherited = [name for name in getattr(earlier, setting) if name.casefold() in present]
        if setting == "monotone":
            changes[setting] = {name: earlier.monotone[name] for name in inherited} | given
        else:
            changes[setting] = tuple(dict.fromkeys([*inherited, *given]))
    return params.model_copy(update=changes)
