"""The guest's half of choosing a host's columns. `host/column_choices.py` is a host's half.

With its consent, a host offers its numbers and the names that it publishes. The guest looks names
up in that offer, and sends only numbers. So it cannot test for a name that is not published, and no
host sees a name of the guest's. All that happens before any id is matched.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hetero_boost.data.columns import loose_name
from hetero_boost.errors import DataError, InvalidArgument, quote_first
from hetero_boost.guest.column_names import ColumnChoice
from hetero_boost.model import Model
from hetero_boost.model.summary import HostColumnRecord
from hetero_boost.params import MAX_COLUMN_NUMBERS, MAX_PUBLISHED
from hetero_boost.protocols.guest_half import JoinedHosts
from hetero_boost.wire import variables
from hetero_boost.wire.column_names import PublishedColumns, read_published
from hetero_boost.wire.messages_pb2 import ColumnChoices, ColumnOffer, Published
from hetero_transfer.channel import Channel
from hetero_transfer.errors import PeerError
from hetero_transfer.text import printable

logger = logging.getLogger(__name__)


def concerns(choices: Sequence[ColumnChoice], host: str) -> bool:
    """Say whether any choice is, or may be, of this host's columns."""
    return any(choice.host in (host, None) for choice in choices)


def agree_on_columns(hosts: JoinedHosts, choices: Sequence[ColumnChoice]) -> None:
    """Tell each host which of its columns to ignore or keep monotone, and hear that it accepts."""
    resolved = _resolve(hosts, choices)
    for choice in resolved:
        if choice.host is None:
            raise _unknown_name(choice, _offers(hosts, choices))
    messages = {
        host: _message([choice for choice in resolved if choice.host == host])
        for host in _offers(hosts, choices)
    }

    def agree(channel: Channel) -> None:
        if channel.peer in messages:
            channel.send(variables.COLUMN_CHOICES, messages[channel.peer])
            channel.receive(variables.CHOICES_ACCEPTED)

    hosts.with_each(agree)
    given_by_number = {choice.host for choice in choices if choice.name is None}
    for host in messages:
        if host in given_by_number and hosts.consents[host].column_offer.is_first:
            logger.warning(
                "host %s has not numbered this dataset for us before, so %s.N counts its columns "
                "as they stand now, from 0",
                host,
                host,
            )


def _offers(hosts: JoinedHosts, choices: Sequence[ColumnChoice]) -> dict[str, ColumnOffer]:
    """Return the offer of each host that has joined, and was asked for one."""
    offers = {}
    for host, consent in hosts.consents.items():
        if not concerns(choices, host):
            continue
        if not consent.HasField("column_offer"):
            asked = [choice.spelling for choice in choices if choice.host in (host, None)]
            raise PeerError(
                host,
                "is too old to let a guest choose its columns, and needs an upgrade; the guest's "
                f"own table has no column {quote_first(asked)}",
            )
        offers[host] = consent.column_offer
    return offers


def _resolve(hosts: JoinedHosts, choices: Sequence[ColumnChoice]) -> list[ColumnChoice]:
    """Return the choices with their hosts and numbers, as far as the hosts that joined tell."""
    offers = _offers(hosts, choices)
    resolved = []
    for choice in choices:
        if choice.host is not None and choice.host not in offers:  # it takes no part in this job
            resolved.append(choice)
        elif choice.name is not None:
            resolved.append(_resolve_name(choice, choice.name, offers))
        else:
            _check_number(choice, offers[str(choice.host)])
            resolved.append(choice)
    return resolved


def _resolve_name(
    choice: ColumnChoice, name: str, offers: Mapping[str, ColumnOffer]
) -> ColumnChoice:
    """Find a published name. One from the parent version keeps its column, published or not."""
    if choice.host is not None:
        offer = offers[choice.host]
        if choice.number is not None and choice.number not in offer.lost:
            _check_number(replace(choice, is_given=False), offer)
            return choice
        offers = {choice.host: offer}

    published = _published_names(offers)
    found = [column for column, text in published.items() if text == name]
    if len({host for host, _ in published}) > 1 or not found:
        # An exact match goes first only within one host: two hosts' spellings differ by chance.
        hosts_with_exact = {host for host, _ in found}
        found += [
            (host, number)
            for (host, number), text in published.items()
            if loose_name(text) == loose_name(name) and host not in hosts_with_exact
        ]
    if len(found) > 1:
        spelt = [f"{host}.{published[host, number]}" for host, number in found]
        raise InvalidArgument(
            f"{choice.setting}: {choice.spelling!r} could be any of {quote_first(spelt, 8)}; "
            "write the one that you mean"
        )
    if found:
        [(host, number)] = found
        return replace(choice, host=host, number=number)
    if choice.host is not None:
        raise _unknown_name(choice, offers)
    return choice


def _published_names(offers: Mapping[str, ColumnOffer]) -> dict[tuple[str, int], str]:
    """Return the names that the hosts publish, by host and number."""
    return {
        (host, number): printable(offer.names[number], MAX_PUBLISHED)
        for host, offer in offers.items()
        for number in sorted(offer.names)
    }


def _unknown_name(choice: ColumnChoice, offers: Mapping[str, ColumnOffer]) -> DataError:
    """Return the error for a name that nobody has, with those that could be given."""
    names = [f"{host}.{name}" for (host, _), name in _published_names(offers).items()]
    others = f"The published names are {quote_first(names, 12)}" if names else "None is published"
    return DataError(
        f"{choice.setting}: the table has no column {quote_first([choice.spelling])}, and no host "
        f"in this job publishes that name. {others}; any column of a host's can be given as HOST.N"
    )


def _check_number(choice: ColumnChoice, offer: ColumnOffer) -> None:
    """Refuse a number unless it is certain which column it stands for."""
    assert choice.number is not None
    host = choice.host
    subject = f"{choice.setting}: {choice.spelling!r}"
    if choice.number in offer.lost:
        raise DataError(
            f"{subject} cannot be used, since host {host} has lost its record of this model's "
            f"column numbers. Have the host restore its state, refit with `{choice.setting}` given "
            "anew, or train a new model"
        )
    if choice.number >= offer.count:
        numbers = f"{host}.0 to {host}.{offer.count - 1}" if offer.count else "none"
        raise DataError(f"{subject} is no column of host {host}'s, which has {numbers}")
    if choice.is_given and choice.number in offer.disputed:
        raise DataError(
            f"{subject} is one column in this model, and another in the dataset as `screen` shows "
            "it now. Give a name that the host publishes, or train a new model, which takes the "
            "dataset's numbers"
        )


def _message(choices: Sequence[ColumnChoice]) -> ColumnChoices:
    """Put one host's choices into numbers. A later direction replaces an inherited one."""
    ignored = set()
    constraints: dict[int, ColumnChoice] = {}
    for choice in choices:
        assert choice.number is not None
        if choice.setting == "ignore":
            ignored.add(choice.number)
            continue
        other = constraints.get(choice.number)
        if other is not None and other.is_given and other.direction != choice.direction:
            raise InvalidArgument(
                f"monotone: {other.spelling!r} and {choice.spelling!r} are the same column, "
                "with different directions"
            )
        constraints[choice.number] = choice
    directions = {number: choice.direction for number, choice in constraints.items()}
    return ColumnChoices(ignore=sorted(ignored), monotone=directions)


def receive_columns(
    hosts: JoinedHosts, choices: Sequence[ColumnChoice], parent: Model | None
) -> tuple[PublishedColumns, dict[str, HostColumnRecord]]:
    """Hear the names and the numbers of the hosts' columns, once they have chosen them.

    Return what they publish, and what the new version must record of each host. There is nothing
    to record if every number is its column's place, and the guest has chosen none.
    """
    messages = hosts.with_each(_receive_names)
    numbers = (
        {host: record.numbers for host, record in parent.host_columns.items()} if parent else {}
    )
    for host, message in messages.items():
        if message.numbers:  # a released host sends none
            numbers[host] = list(message.numbers)
        if message.is_disputed:
            logger.warning(
                "this model keeps its own numbers for host %s's columns, which are not those that "
                "screening or a new model gives on this dataset",
                host,
            )

    resolved = [choice for choice in _resolve(hosts, choices) if choice.host is not None]
    records = {}
    for host in dict.fromkeys([*numbers, *(str(choice.host) for choice in resolved)]):
        chosen: dict[str, dict[str, int | None]] = {"ignore": {}, "monotone": {}}
        for choice in resolved:
            if choice.host == host:
                chosen[choice.setting][choice.spelling] = choice.number
        by_place = numbers.get(host, [])
        if any(chosen.values()) or by_place != list(range(len(by_place))):
            records[host] = HostColumnRecord(numbers=by_place, **chosen)
    return {host: read_published(message) for host, message in messages.items()}, records


def _receive_names(channel: Channel) -> Published:
    message = channel.receive(variables.PUBLISHED)
    in_range = max(message.numbers, default=0) < MAX_COLUMN_NUMBERS
    channel.require(in_range, "its column numbers are out of range")
    return message
