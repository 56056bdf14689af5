"""Takes a command's default settings from the guest's query file, if its table is one.

As at a host, the file that has the query may also say how to read its result.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hetero_boost.params import ColumnRules
from hetero_pipelines.tables.query_settings import is_query_file, read_query_settings
from hetero_pipelines.tables.settings import ReadSettings


def with_query_settings(command: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return a command's settings, over those of its query file."""
    table = given.get("file" if command == "inspect" else "data")
    if not isinstance(table, str) or not is_query_file(Path(table)):
        return dict(given)
    settings = read_query_settings(Path(table))
    names = {*ReadSettings.model_fields, *ColumnRules.model_fields}
    return settings.model_dump(include=names, exclude_unset=True) | dict(given)
