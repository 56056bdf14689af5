"""Writes the job file that `tune` ends with, which `train --config` takes as it is.

Its first line has a checksum of the rest. By that, a later `tune` knows a file that it may replace
from one that a person has written or changed.
"""

import itertools
import json
import os
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hetero_boost.errors import InvalidArgument
from hetero_boost.settings import Settings
from hetero_pipelines.connecting.connect import is_service
from hetero_pipelines.storage.files import atomic


def job_file_text(groups: Iterable[Settings], more: Mapping[str, Any], folder: Path) -> str:
    """Return `more` and the settings given in some groups, as TOML for a file in `folder`.

    Raises InvalidArgument if a text cannot be written in UTF-8, as a file's name may not.
    """
    settings = dict(more)
    for group in groups:
        settings |= group.model_dump(exclude_unset=True, exclude_none=True)
    if "host" in settings:
        settings["host"] = {
            name: source if is_service(source) else Path(source)
            for name, source in settings["host"].items()
        }
    lines = []
    for name, value in settings.items():
        line = f"{name} = {_as_toml(value, folder)}\n"
        if not line.isascii() and any("\ud800" <= letter <= "\udfff" for letter in line):
            raise InvalidArgument(f"{name}: is not valid Unicode, so no job file can hold it")
        lines.append(line)
    return "".join(lines)


def may_write(path: Path) -> bool:
    """Say whether there is nothing at a path, or only an unchanged job file of `tune`'s."""
    if not os.path.lexists(path):
        return True
    if path.is_symlink() or not path.is_file():
        return False
    first_line, _, rest = path.read_bytes().partition(b"\n")
    return first_line == _heading(rest)


def free_name(path: Path) -> Path:
    """Return a path such as tuned.toml, or else the first of tuned-2.toml, ... that is free."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if not os.path.lexists(name))


def write_job_file(path: Path, text: str) -> None:
    """Write a job file, in place of any file at this path."""
    content = text.encode()
    with atomic(path) as file:
        file.write(_heading(content) + b"\n" + content)


def _heading(content: bytes) -> bytes:
    return b"# Written by hetero-boost tune (%08x)." % zlib.crc32(content)


def _as_toml(value: Any, folder: Path) -> str:
    """Spell a setting's value in TOML, on one line. A path becomes relative to `folder`."""
    if isinstance(value, Path):
        # With the links resolved, ".." leads where it seems to. The file itself may be a link.
        value = os.path.relpath(value.parent.resolve() / value.name, folder.resolve())
    if isinstance(value, dict):
        pairs = [
            f"{_as_toml(key, folder)} = {_as_toml(item, folder)}" for key, item in value.items()
        ]
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, tuple | list):
        return f"[{', '.join(_as_toml(item, folder) for item in value)}]"
    # TOML spells texts, numbers and switches as JSON does, but for one more control character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
