"""Settings from TOML, and objects that settings name."""

import os
import pkgutil
import sys
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from hetero_boost.callbacks import Callback
from hetero_boost.errors import InvalidArgument
from hetero_boost.params import Settings

S = TypeVar("S", bound=Settings)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InvalidArgument(f"{path}: {getattr(error, 'strerror', error)}") from None
    return with_underscores(content)


def with_underscores(table: dict[str, Any]) -> dict[str, Any]:
    """A key may be spelled as its flag is, with hyphens."""
    return {key.replace("-", "_"): value for key, value in table.items()}


def read_settings(path: Path, kind: type[S]) -> S:
    content = read_toml(path)
    try:
        return kind(**content)
    except InvalidArgument as error:
        raise InvalidArgument(f"{path}: {error}") from None


def resolve(name: str) -> Any:
    """MODULE:NAME, from the installed packages or else the working directory."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InvalidArgument(f"cannot load {name!r} as MODULE:NAME: {error}") from None
    if not callable(found) and not isinstance(found, Callback):
        raise InvalidArgument(f"{name!r} is neither a function nor a Callback")
    return found


def resolve_callback(name: str) -> Callback:
    found = resolve(name)
    callback = found() if isinstance(found, type) else found
    if not isinstance(callback, Callback):
        raise InvalidArgument(f"{name!r} is not a hetero_boost.Callback")
    return callback
