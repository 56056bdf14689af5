"""The guest's query file: a TOML file that stands for a table, and holds a SQL query.

It has the keys of a host's dataset, less those that only make sense at a host.
"""

from pathlib import Path

from hetero_boost.errors import InvalidArgument
from hetero_pipelines.settings_file import check_settings, read_toml
from hetero_pipelines.tables.settings import Dataset

_ONLY_FOR_HOSTS = ("path", "publish", "reasons", "refresh_seconds", "callbacks")


def is_query_file(path: Path) -> bool:
    """Say whether the guest has named a query file, and not a file of cells."""
    return path.suffix.lower() == ".toml"


def read_query_settings(path: Path) -> Dataset:
    """Read a query file. It does not connect to the database."""
    content = read_toml(path)
    if "query" not in content:
        raise InvalidArgument(
            f"{path}: a .toml file in place of a table needs a query, with url or url_env; "
            "a job file goes after --config"
        )
    for name in _ONLY_FOR_HOSTS:
        if name in content:
            raise InvalidArgument(f"{path}: {name}: only a host's dataset has this setting")
    return check_settings(path, content, Dataset)
