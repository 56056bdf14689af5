"""Checks, at the guest, that `--out` can be written and would overwrite nothing of value.

A local host is a host that the guest starts itself, as a child process, instead of calling a
service.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from hetero_boost.errors import InvalidArgument
from hetero_pipelines.settings_file import read_toml

# What is in a model's directory.
_MODEL_FILES = ("current.json", "checkpoint.json", "checkpoint.rounds")
_MODEL_FOLDERS = ("versions", "hosts")


def check_target(
    out: Path,
    inputs: Sequence[Path],
    model: Path | None,
    suffixes: Sequence[str] = (),
    flag: str = "--out",
) -> None:
    """Raise `InvalidArgument` unless a command may write its result to `out`.

    Args:
        inputs: The files that the command reads. A local host's settings file stands for its table
            as well.
        model: The model's directory, if the command has one.
        suffixes: The endings that the name may have. By default any.
        flag: The one that has named the file.
    """
    if suffixes and out.suffix.lower() not in suffixes:
        raise InvalidArgument(f"{flag}: its name should end in {suffixes[0]}")
    target = out.resolve()
    is_input = target in [path.resolve() for path in _with_hosts_tables(inputs)]
    is_special = out.exists() and not out.is_file()
    is_model_file = model is not None and _is_part_of_model(target, model)
    if is_input or is_special or is_model_file:
        raise InvalidArgument(
            f"{flag}: {out} is one of the input tables or model files, or not a regular file"
        )
    nearest_folder = next(parent for parent in target.parents if parent.exists())
    if not (nearest_folder.is_dir() and os.access(nearest_folder, os.W_OK)):
        raise InvalidArgument(f"{flag}: cannot write in {nearest_folder}")


def _with_hosts_tables(inputs: Sequence[Path]) -> list[Path]:
    """Return the inputs, and the table that each local host's settings file among them names."""
    paths = list(inputs)
    for path in inputs:
        if path.suffix.lower() == ".toml" and path.is_file():
            paths.append(path.parent / str(read_toml(path).get("path")))
    return paths


def _is_part_of_model(target: Path, model: Path) -> bool:
    if any(target == (model / name).resolve() for name in _MODEL_FILES):
        return True
    return any(target.is_relative_to(model.resolve() / name) for name in _MODEL_FOLDERS)
