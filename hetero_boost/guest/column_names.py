"""The guest tells its own columns from its hosts' in `ignore` and `monotone`, before any contact.

A host's column is written as HOST.N, as HOST.NAME, or as a NAME alone if one host publishes that.
"""

import re
import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from hetero_boost.data.columns import loose_name
from hetero_boost.errors import DataError, quote_first
from hetero_boost.model import Model
from hetero_boost.params import Params

_NUMBER = re.compile(r"[0-9]{1,9}")
_NEITHER_NUMBER_NOR_NAME = re.compile(r"\*|[-+0-9. ]*")
_PURPOSES = {"ignore": "to ignore", "monotone": "to keep monotone"}


@dataclass(frozen=True)
class ColumnChoice:
    """One entry of `ignore` or `monotone` that is about a host's column.

    Attributes:
        setting: "ignore" or "monotone".
        spelling: The entry as the user wrote it.
        host: None for a name alone, until a host is found to publish it.
        number: The N of HOST.N. For a name, the number that it had in the parent version, if any.
        name: None for HOST.N.
        is_given: It was given for this job, and is not only inherited.
        direction: Of a monotone constraint.
    """

    setting: str
    spelling: str
    host: str | None
    number: int | None
    name: str | None
    is_given: bool
    direction: int


def split_choices(
    params: Params,
    given: Params,
    parent: Model | None,
    own_names: Iterable[object],
    hosts: Collection[str],
    *,
    keeps_trees: bool = False,
) -> tuple[Params, list[ColumnChoice]]:
    """Return the settings with only the guest's own columns in them, and the choices of hosts'.

    `params` are the job's, of which the user has `given` some. An inherited entry keeps the meaning
    that it had. In a given one, a column of the guest's own goes first. A job that `keeps_trees`
    may ignore a column that its table lacks, so there a host's must be written with the host.

    Raises DataError for an entry that can be no column of the guest's or of a host's.
    """
    names = list(map(str, own_names))
    own = set(map(loose_name, names))
    choices = []
    for setting in _PURPOSES:
        earlier = parent.host_choices(setting) if parent else {}
        for spelling in dict.fromkeys(getattr(params, setting)):
            is_given = spelling in getattr(given, setting)
            if is_given and loose_name(spelling) in own:
                continue
            direction = params.monotone[spelling] if setting == "monotone" else 0
            host: str | None
            if spelling in earlier:
                host, number = earlier[spelling]
                rest = spelling.removeprefix(f"{host}.")
                is_number = rest != spelling and _NUMBER.fullmatch(rest)
                number, name = (int(rest), None) if is_number else (number, rest)
            elif not is_given or not hosts or _is_own_in(parent, setting, spelling):
                continue
            elif keeps_trees and setting == "ignore" and not _names_a_host(spelling, hosts):
                warnings.warn(
                    f"ignore: the model has no column {spelling!r} of the guest's, so that entry "
                    "changes nothing in a warm start",
                    stacklevel=2,
                )
                continue
            else:
                host, number, name = _parse(spelling, hosts, _absent(setting, spelling, names))
            choices.append(ColumnChoice(setting, spelling, host, number, name, is_given, direction))
    return without_choices(params, choices), choices


def without_choices(params: Params, choices: Iterable[ColumnChoice]) -> Params:
    """Return the settings without these entries of `ignore` and `monotone`."""
    of_hosts = {(choice.setting, choice.spelling) for choice in choices}
    if not of_hosts:
        return params
    changes: dict[str, Any] = {
        "ignore": tuple(name for name in params.ignore if ("ignore", name) not in of_hosts),
        "monotone": {
            name: way for name, way in params.monotone.items() if ("monotone", name) not in of_hosts
        },
    }
    return params.model_copy(update=changes)


def _names_a_host(spelling: str, hosts: Collection[str]) -> bool:
    host, dot, _ = spelling.partition(".")
    return bool(dot) and host in hosts


def _is_own_in(parent: Model | None, setting: str, spelling: str) -> bool:
    """Say whether the parent version had this entry for a column of the guest's, now gone."""
    return parent is not None and spelling in getattr(parent.params, setting)


def _absent(setting: str, spelling: str, own_names: Iterable[str]) -> str:
    """Say that the guest's table lacks a column, in the words of `find_columns`."""
    return (
        f"the table has no column {quote_first([spelling])} {_PURPOSES[setting]}; "
        f"it has {quote_first(own_names, 8)}"
    )


def _parse(
    spelling: str, hosts: Collection[str], absent: str
) -> tuple[str | None, int | None, str | None]:
    """Return the host, the number and the name that an entry gives, each of which may be None."""
    host, dot, rest = spelling.partition(".")
    if not dot:
        if not spelling.strip():
            raise DataError(absent)
        return None, None, spelling
    if host not in hosts:
        raise DataError(
            f"{absent}. Nor is any host named {quote_first([host])}; "
            f"the hosts are {quote_first(hosts, 8)}"
        )
    if _NUMBER.fullmatch(rest):
        return host, int(rest), None
    if _NEITHER_NUMBER_NOR_NAME.fullmatch(rest.strip()):
        raise DataError(
            f"{absent}. Write a host's column as {host}.N, with N counted from 0, or as {host}.NAME"
        )
    return host, None, rest
