"""Reads the guest's job file, as `--config` names it: settings in TOML.

A flat file has one command's settings. A project's file has a table for each command, such as
`[train]`, and above them the keys that are common to several.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from hetero_boost.errors import InvalidArgument, UnknownSetting
from hetero_boost.settings import fields, unknown_setting
from hetero_pipelines.cli.arguments import groups_of
from hetero_pipelines.cli.catalogue import COMMANDS
from hetero_pipelines.cli.options import HostOptions, takes_sources
from hetero_pipelines.settings_file import read_toml, with_underscores

Declarations = Mapping[str, FieldInfo]

# These commands prepare for `train`, so they start from its settings.
_PREPARE_TRAINING = ("check", "screen", "tune")
# A command takes these keys from its own table alone. Elsewhere they are meant for `train`.
_NEVER_SHARED = {
    "predict": ("rounds",),  # which would cut the model short
    "evaluate": ("rounds",),
    "update": ("rounds", "validate_from"),  # each batch would add as many as the whole model has
    "screen": ("bins",),  # the many that suit trees would inflate its figures
}


def read_job_file(path: Path, command: str) -> dict[str, Any]:
    """Return the file's settings for a command, by name, with their values still to be checked.

    A path in the file is taken as relative to the file. A key that has no meaning where it stands
    raises `UnknownSetting`, even in the table of another command.
    """
    common = read_toml(path)
    tables = _take_tables(path, common)
    declared = _declarations(command)
    if tables:
        _check_common_keys(path, common)
        inherited = tables.get("train", {}) if command in _PREPARE_TRAINING else {}
        settings = common | inherited
        for name in _NEVER_SHARED.get(command, ()):
            settings.pop(name, None)
        settings |= tables.get(command, {})
    else:
        _check_flat_keys(path, common, command)
        settings = common
    return {
        name: _with_paths_under(path.parent, declared[name], value)
        for name, value in settings.items()
        if name in declared
    }


def _commands() -> list[str]:
    """Return the names of the commands that take a job file."""
    return [name for name, command in COMMANDS.items() if command.takes_job_file]


def _declarations(*commands: str) -> Declarations:
    """Return the settings that any of these commands has."""
    return {
        name: field
        for command in commands
        for group in groups_of(COMMANDS[command].arguments).values()
        for name, field in group.model_fields.items()
    }


def _take_tables(path: Path, content: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Take the commands' tables out of a file's content, check their keys, and return them."""
    tables = {}
    for command in _commands():
        key = command.replace("-", "_")
        if key not in content or (key == "report" and isinstance(content[key], str)):
            continue  # that text is the page for `evaluate` to write
        table = content.pop(key)
        if not isinstance(table, dict):
            raise InvalidArgument(f"{path}: {command}: should be a table, headed [{command}]")
        tables[command] = with_underscores(table)
        declared = _declarations(command)
        for name in tables[command]:
            if name not in declared:
                raise UnknownSetting(f"{path}: [{command}] {unknown_setting(name, declared)}")
    return tables


def _check_common_keys(path: Path, common: Mapping[str, Any]) -> None:
    """Refuse a key at the top of a project's file that no command has, or that none can share."""
    declared = _declarations(*_commands())
    for name in common:
        if name not in declared:
            raise UnknownSetting(f"{path}: {unknown_setting(name, [*declared, *_commands()])}")
    if "out" in common:
        raise InvalidArgument(
            f"{path}: out: put it in a command's table, such as [predict], or each command would "
            "write over another's result"
        )


def _check_flat_keys(path: Path, settings: Mapping[str, Any], command: str) -> None:
    """Refuse a key of a flat file that the command lacks."""
    declared = _declarations(command)
    if command in _PREPARE_TRAINING:
        declared = _declarations(command, "train")
    for name in settings:
        if name in declared:
            continue
        if name in _declarations(*_commands()):
            raise UnknownSetting(
                f"{path}: {name}: `{command}` has no such setting. To use one file for several "
                f"commands, give it a table such as [{command}]"
            )
        raise UnknownSetting(f"{path}: {unknown_setting(name, [*declared, *_commands()])}")


def _with_paths_under(folder: Path, field: FieldInfo, value: Any) -> Any:
    """Return a setting's value, with any relative path in it put under `folder`."""
    if fields.is_path(field):
        return _within(folder, value)
    if takes_sources(field):
        sources = HostOptions(host=value).host
        return {host: _within(folder, file) for host, file in sources.items()}
    return value


def _within(folder: Path, value: Any) -> Any:
    """Put a relative path under `folder`. A URL, or a value that is no text, stays as it is."""
    if isinstance(value, str) and "://" not in value:
        return str(folder / value)
    return value
