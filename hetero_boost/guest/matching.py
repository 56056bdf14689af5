"""The guest's half of matching ids. `wire/matching.py` explains the method and numbers its steps.

The guest finds its overlap with each host, and then names to each only the ids that all have.

An id's tag is a hash of the id, blinded with the host's secret.
"""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hetero_boost.arrays import Rows
from hetero_boost.data.id_hints import described, is_small, parts_differ, warn_of_small_overlap
from hetero_boost.data.id_mixtures import warn_of_mixed_ids, warn_of_unmatched_spelling
from hetero_boost.data.ids import Ids
from hetero_boost.errors import DataError, TooFewMatches
from hetero_boost.params import MAX_ROWS
from hetero_boost.protocols.guest_half import JoinedHosts
from hetero_boost.wire import variables
from hetero_boost.wire.matching import (
    ID_DOMAIN,
    IDS_PER_TASK,
    WHOLE_SET_DOMAIN,
    read_point,
    sortable_tags,
)
from hetero_boost.wire.messages_pb2 import IdOffer, Number
from hetero_boost.workers.interface import Workers, split_work
from hetero_crypto.blinding import POINT_BYTES, TAG_BYTES, Blinder
from hetero_crypto.numbers import Malformed
from hetero_transfer.arrays import receive_rows, send_rows, write_array
from hetero_transfer.channel import Channel, Tag
from hetero_transfer.errors import PeerError

_ABSENT = -1


@dataclass(frozen=True)
class Overlap:
    """Which of the guest's ids one host has."""

    host_ids: int  # how many the host has in all
    entries: Rows  # for each distinct id of the guest's, its entry in the host's list, or `_ABSENT`

    @property
    def common_ids(self) -> int:
        return int(np.count_nonzero(self.entries != _ABSENT))


@dataclass(frozen=True)
class Matches:
    """The result of matching one of the guest's tables with all hosts."""

    rows: Rows  # the guest's rows that every host knows, in order of id
    people: int  # how many distinct ids those rows were matched by
    overlaps: Mapping[str, Overlap]  # by host


def match_ids(
    hosts: JoinedHosts,
    table_number: int,
    ids: Ids,
    min_matched: float,
    *,
    allow_none: bool = False,
    second_ids: str = "validation ids",
) -> Matches:
    """Find the rows of one table that every host knows, and tell each host which those are.

    `ids` are as `ids_to_match` gives them, so several rows may have the same one.
    Fail if they are under the fraction `min_matched` of the table or, without `allow_none`, none.
    `second_ids` is what that message calls the ids of a job's second table.
    """
    _check_part_counts(hosts, table_number, ids, must_match=min_matched > 0 or not allow_none)
    if hosts.channels:
        warn_of_mixed_ids(ids)
    tag = (table_number,)
    only_host = len(hosts.channels) == 1
    overlaps = hosts.with_each(
        lambda channel: _find_overlap(channel, hosts.workers, tag, ids, only_host=only_host)
    )
    is_common = np.ones(len(ids.rows_in_id_order), bool)  # [row, in order of id]
    for overlap in overlaps.values():
        is_common &= overlap.entries[ids.key_of_row] != _ABSENT
    people = int(np.count_nonzero(np.bincount(ids.key_of_row[is_common])))
    matches = Matches(ids.rows_in_id_order[is_common], people, overlaps)

    _require_enough(matches, table_number, ids, min_matched, second_ids, allow_none=allow_none)
    _require_room_for_repeats(hosts, len(matches.rows))
    guest_ids = len(ids.keys)
    if any(is_small(found.common_ids, [guest_ids, found.host_ids]) for found in overlaps.values()):
        warn_of_small_overlap(ids)
    for found in overlaps.values():
        warn_of_unmatched_spelling(ids, found.entries != _ABSENT)

    def name_entries(channel: Channel) -> None:
        """Do step 5."""
        entries = overlaps[channel.peer].entries[ids.key_of_row[is_common]]
        channel.send(variables.MATCHED, write_array(entries.astype(np.uint32)), tag)

    hosts.with_each(name_entries)
    return matches


def _check_part_counts(
    hosts: JoinedHosts, table_number: int, ids: Ids, *, must_match: bool
) -> None:
    """Refuse a host whose ids have another number of parts. Unless rows `must_match`, only warn."""
    for name, consent in hosts.consents.items():
        if table_number >= len(consent.id_parts):  # a released host does not tell
            continue
        host_parts = consent.id_parts[table_number]
        if host_parts == ids.part_count:
            continue
        problem = parts_differ({"the guest": ids.part_count, f"host {name}": host_parts})
        if must_match:
            raise DataError(problem, "the numbers of id parts differ between the parties")
        warnings.warn(problem, stacklevel=2)


def _require_enough(
    matches: Matches,
    table_number: int,
    ids: Ids,
    min_matched: float,
    second_ids: str,
    *,
    allow_none: bool,
) -> None:
    """Refuse too few matches, with the sizes of the tables and what the guest's ids look like."""
    is_main = table_number == variables.MAIN
    error_class = TooFewMatches if is_main else DataError
    matched = len(matches.rows)
    rows = len(ids.rows_in_id_order)
    if matched == 0 and not allow_none:
        sizes = [f"the guest has {len(ids.keys):,}"]
        sizes += [f"host {name} has {found.host_ids:,}" for name, found in matches.overlaps.items()]
        what = "ids" if is_main else second_ids
        raise error_class(
            f"no {what} are common to all parties ({', '.join(sizes)}); {described(ids)}",
            "no ids are common to all parties",
        )
    if matched / rows < min_matched:
        raise error_class(
            f"only {matched:,} of {rows:,} rows matched ({matched / rows:.1%}), "
            f"under `min_matched={min_matched:g}`; {described(ids)}",
            "too few rows matched",
        )


def _require_room_for_repeats(hosts: JoinedHosts, matched_rows: int) -> None:
    """Refuse more matched rows than a host has consented to repeat its own rows for."""
    for name, consent in hosts.consents.items():
        if 0 < consent.max_repeated_rows < matched_rows:
            raise PeerError(
                name,
                f"allows at most {consent.max_repeated_rows:,} matched rows with `match_by`, not "
                f"{matched_rows:,}; its owner can raise max_ids in its policy",
            )


def _find_overlap(
    channel: Channel, workers: Workers, tag: Tag, ids: Ids, *, only_host: bool
) -> Overlap:
    """Find out which of the guest's ids one host has.

    Whole sets are compared only with an `only_host`. With several, a host that had all of the
    guest's ids would learn more than the ids that are common to all.
    """
    blinder = Blinder()
    count = len(ids.keys)
    offer = IdOffer(count=count)
    if only_host:
        offer.whole_set = blinder.blind([ids.digest], WHOLE_SET_DOMAIN).tobytes()
    channel.send(variables.ID_OFFER, offer, tag)
    reply = channel.receive(variables.ID_REPLY, tag)
    channel.require(0 < reply.count <= MAX_ROWS, "its number of ids is out of range")
    try:
        if only_host and reply.count == count:
            own_set_tag = blinder.unblind(read_point(channel, reply.whole_set)).tobytes()
            same_ids = own_set_tag == reply.own_whole_set
            channel.send(variables.SAME_IDS, Number(value=int(same_ids)), tag)
            if same_ids:  # both lists are simply the ids in order
                return Overlap(count, np.arange(count))
        return _compare_tags(channel, workers, tag, ids, blinder, reply.count)
    except Malformed as error:  # a point of the host's
        raise channel.broke(str(error)) from None


def send_blinded_ids(
    channel: Channel, workers: Workers, tag: Tag, ids: Ids, blinder: Blinder
) -> None:
    """Blind our distinct ids on the workers, and send each part to a host as it is ready."""
    blinding = [
        workers.submit(blinder.blind, ids.keys[part], ID_DOMAIN)
        for part in split_work(len(ids.keys), workers, IDS_PER_TASK)
    ]
    for task in blinding:
        send_rows(channel, variables.BLINDED_IDS, task.result(), tag)


def _compare_tags(
    channel: Channel, workers: Workers, tag: Tag, ids: Ids, blinder: Blinder, host_ids: int
) -> Overlap:
    """Do steps 1 and 4: have the host blind our ids too, and look their tags up in its list."""
    count = len(ids.keys)
    send_blinded_ids(channel, workers, tag, ids, blinder)
    unblinding = [
        workers.submit(blinder.unblind, points)
        for points in receive_rows(channel, variables.REBLINDED_IDS, count, POINT_BYTES, tag)
    ]
    host_list = list(receive_rows(channel, variables.HOST_TAGS, host_ids, TAG_BYTES, tag))
    host_tags = sortable_tags(host_list)
    own_tags = sortable_tags([task.result() for task in unblinding])
    nearest = np.searchsorted(host_tags, own_tags).clip(max=host_ids - 1)
    return Overlap(host_ids, np.where(host_tags[nearest] == own_tags, nearest, _ABSENT))
