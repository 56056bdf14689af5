"""A host's half of choosing its columns. `guest/column_choices.py` is the guest's half.

With its consent, the host says which numbers there are, and which names it publishes. The guest
answers with numbers alone. All that happens before any id is matched.

A column that the guest ignores is left out just as one that the host ignores, before any protocol
sees the table. So the model is the one that a host without that column would give.
"""

from collections.abc import Collection, Sequence
from typing import Literal

from hetero_boost.data.columns import choose_columns, find_columns
from hetero_boost.data.lazy_frame import Frame
from hetero_boost.errors import Refusal
from hetero_boost.host.accepted import AcceptedJob
from hetero_boost.host.column_numbers import keep_numbering, number_model
from hetero_boost.host.column_register import ColumnRegister, ModelNumbering
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.params import HostRules
from hetero_boost.share import Column, HostShare
from hetero_boost.wire import variables
from hetero_boost.wire.column_names import publish
from hetero_boost.wire.messages_pb2 import ColumnOffer, Nothing, Published
from hetero_boost.wire.requests import TrainRequest

_DIRECTIONS: dict[int, Literal[-1, 0, 1]] = {-1: -1, 0: 0, 1: 1}


def offer_columns(
    job: AcceptedJob, request: TrainRequest, base: HostShare | None, snapshot: Snapshot
) -> ColumnOffer:
    """Number the model's columns, and return what the guest may choose from."""
    numbering = number_model(job, request, base, snapshot.frame, snapshot.rules)
    job.choices.numbering = numbering
    offered = set(numbering.offered)
    by_number = [
        Column(name=name if name and name in offered else "", kind="number")
        for name in numbering.register.names
    ]
    published = publish(snapshot.rules, by_number).columns
    return ColumnOffer(
        count=len(by_number),
        names={column.column: column.name for column in published if column.name},
        disputed=numbering.disputed,
        lost=numbering.lost,
        is_first=numbering.is_first,
    )


def serve_choices(
    job: AcceptedJob, request: TrainRequest, base: HostShare | None, rules: HostRules
) -> None:
    """Hear the guest's choices, and refuse them or note them in the job."""
    channel = job.guest.channel
    numbering = job.choices.numbering
    assert numbering is not None, "`offer_columns` comes first"
    names = numbering.register.names
    message = channel.receive(variables.COLUMN_CHOICES)
    in_range = all(number < len(names) for number in (*message.ignore, *message.monotone))
    are_directions = _DIRECTIONS.keys() >= set(message.monotone.values())
    channel.require(in_range and are_directions, "its choice of columns is out of range")

    ignored = set(message.ignore)
    directions = {number: _DIRECTIONS[way] for number, way in message.monotone.items()}
    for number in ignored:
        directions.pop(number, None)
    if base is not None and request.start_round > 0:
        _require_none_dropped(numbering, base.share.columns, ignored)
    _require_no_conflict(numbering.register, rules, directions)
    monotone = {str(number): direction for number, direction in directions.items()}
    job.protocol.check_rules(HostRules(monotone=monotone))
    channel.send(variables.CHOICES_ACCEPTED, Nothing())

    ignored_names = [name for number, name in enumerate(names) if number in ignored]
    job.choices.ignore = set(numbering.offered).intersection(ignored_names)
    job.choices.monotone = directions


def _require_none_dropped(
    numbering: ModelNumbering, columns: Sequence[Column], ignored: Collection[int]
) -> None:
    """Refuse to ignore a column in a warm start, since the kept trees may split on it."""
    for column, number in zip(columns, numbering.numbers_of(columns), strict=True):
        if number in ignored and not column.retired:
            raise Refusal(f"a warm start cannot drop its column {number}; refit")


def _require_no_conflict(
    register: ColumnRegister, rules: HostRules, directions: dict[int, Literal[-1, 0, 1]]
) -> None:
    """Refuse a direction for a column that the host itself keeps monotone in another."""
    for name, number in register.find(list(rules.monotone)).items():
        own = rules.monotone[name]
        if own and directions.get(number, own) != own:
            raise Refusal(
                f"it keeps its column {number} monotone with {own}, "
                f"which conflicts with the guest's {directions[number]}"
            )


def chosen_columns(
    job: AcceptedJob, frame: Frame, rules: HostRules, known: Sequence[Column], *, afresh: bool
) -> list[Column]:
    """Do as `choose_columns`, with the guest's choices added to the host's own rules."""
    choices = job.choices
    if afresh:  # a warm start has only the known columns in any case
        names = list(map(str, frame.columns))
        own = [names[place] for place in find_columns(names, rules.ignore, "to ignore")]
        rules = rules.model_copy(update={"ignore": (*own, *choices.ignore)})
    columns = choose_columns(frame, rules, known, afresh=afresh)
    if choices.numbering is None:
        return columns
    for place, number in enumerate(choices.numbering.numbers_of(columns)):
        column = columns[place]
        if column.retired or number not in choices.monotone:
            continue
        if choices.monotone[number] and column.kind == "category":
            raise Refusal(f"its column {number} holds categories, which have no order to keep")
        columns[place] = column.model_copy(update={"monotone": choices.monotone[number]})
    return columns


def name_columns(
    job: AcceptedJob,
    request: TrainRequest,
    base: HostShare | None,
    snapshot: Snapshot,
    columns: Sequence[Column],
) -> Published:
    """Return the message with the names and the numbers of the columns that a job trains on.

    A released guest knows columns by their places, and so gets no numbers.
    """
    message = publish(snapshot.rules, columns)
    if request.column_numbers is None:
        return message
    numbering = job.choices.numbering
    if numbering is None:
        numbering = number_model(job, request, base, snapshot.frame, snapshot.rules)
    numbers = numbering.numbers_of(columns)
    if request.chooses_columns or numbers != list(range(len(numbers))):  # else the share has it all
        keep_numbering(job, request.model_id, numbering)
    message.numbers.extend(numbers)
    message.is_disputed = not set(numbers).isdisjoint(numbering.disputed)
    return message
