"""The names and reason texts that a host chooses to give its columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from hetero_boost import protocol
from hetero_boost.messages_pb2 import Published
from hetero_boost.params import MAX_PUBLISHED, HostRules
from hetero_boost.share import Column
from hetero_boost.table import find_columns
from hetero_transfer.channel import Channel


@dataclass(frozen=True)
class Wording:
    name: str = ""
    reason: str = ""


Wordings = Mapping[str, Mapping[int, Wording]]  # by host and anonymous column


def check_published(rules: HostRules, names: Iterable[object]) -> None:
    known = list(names)
    find_columns(known, rules.publish, "to publish")
    find_columns(known, list(rules.reasons), "to give a reason for")


def publish(rules: HostRules, columns: Sequence[Column]) -> Published:
    exact = {column.name for column in columns}

    def given(names: Iterable[str], column: Column) -> list[str]:
        loose = column.name.strip().casefold()
        return [n for n in names if n == column.name or (n not in exact and n.casefold() == loose)]

    message = Published()
    for place, column in enumerate(columns):
        name = column.name[:MAX_PUBLISHED] if given(rules.publish, column) else ""
        reason = next((rules.reasons[key] for key in given(rules.reasons, column)), "")
        if name or reason:
            message.columns.add(column=place, name=name, reason=reason)
    return message


def receive_published(channel: Channel) -> dict[int, Wording]:
    return read_published(channel.receive(protocol.PUBLISHED))


def read_published(message: Published) -> dict[int, Wording]:
    return {c.column: Wording(_tidy(c.name), _tidy(c.reason)) for c in message.columns}


def _tidy(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text[:MAX_PUBLISHED])
