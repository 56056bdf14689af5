"""A host's half of matching ids. `wire/matching.py` explains the method and numbers its steps.

An id's tag is a hash of the id, blinded with the host's secret.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hetero_boost.arrays import Rows
from hetero_boost.data.id_hints import is_small, warn_of_small_overlap
from hetero_boost.data.id_mixtures import warn_of_mixed_ids, warn_of_unmatched_spelling
from hetero_boost.data.ids import Ids
from hetero_boost.host.policy import require_room_for_ids
from hetero_boost.wire import variables
from hetero_boost.wire.matching import (
    ID_DOMAIN,
    IDS_PER_TASK,
    WHOLE_SET_DOMAIN,
    read_point,
    sortable_tags,
)
from hetero_boost.wire.messages_pb2 import IdOffer, IdReply
from hetero_boost.wire.outcomes import AbortCode
from hetero_boost.workers.interface import Task, Workers, split_work
from hetero_crypto.blinding import POINT_BYTES, Blinder
from hetero_crypto.numbers import Bytes
from hetero_transfer.arrays import read_array, receive_rows, send_rows
from hetero_transfer.channel import Channel, Tag
from hetero_transfer.errors import PeerError

_BYTES_PER_MATCH = 4


@dataclass(frozen=True)
class _SortedTags:
    """The list that the guest is sent, and the row of the host's table behind each entry."""

    tags: Bytes  # [entry, byte]
    rows: Rows


class BlindedList:
    """A host's secret for matching, and the tags of its ids under that secret.

    Making the tags is most of a host's work in matching. So one list serves all of one guest's
    jobs on one snapshot.
    """

    def __init__(self, ids: Ids) -> None:
        self._ids = ids
        self._blinder = Blinder()
        self._sorted: _SortedTags | None = None  # made by the first job that needs it

    def match(
        self,
        channel: Channel,
        workers: Workers,
        table_number: int,
        max_ids: int,
        *,
        repeats: bool,
        charge: Callable[[int], None],
    ) -> Rows:
        """Match one table with the guest. Return the host's rows that the job uses, in its order.

        With `repeats`, the guest may name a row more than once. `charge` gets the number of ids
        that the guest offers, and may refuse them, before the guest is told anything.
        """
        tag = (table_number,)
        offer = channel.receive(variables.ID_OFFER, tag)
        require_room_for_ids(offer.count, max_ids)
        charge(offer.count)
        warn_of_mixed_ids(self._ids)
        if self._reply_and_compare_sets(channel, tag, offer):
            row_of_entry = self._ids.rows_in_id_order  # both lists are simply the ids in order
        else:
            row_of_entry = self._exchange_tags(channel, workers, tag, offer.count)

        entries = self._receive_matches(channel, tag, len(row_of_entry), max_ids)
        distinct = int(np.count_nonzero(np.bincount(entries)))
        channel.require(distinct <= offer.count and len(entries) <= max_ids, "too many matches")
        channel.require(repeats or distinct == len(entries), "a row is matched twice")
        if is_small(distinct, [offer.count, len(row_of_entry)]):
            warn_of_small_overlap(self._ids)
        rows = row_of_entry.take(entries)
        warn_of_unmatched_spelling(self._ids, np.isin(self._ids.rows_in_id_order, rows))
        return rows

    def _reply_and_compare_sets(self, channel: Channel, tag: Tag, offer: IdOffer) -> bool:
        """Answer the guest's offer, and say whether both parties turn out to have the same ids."""
        reply = IdReply(count=len(self._ids.keys))
        may_be_equal = bool(offer.whole_set) and offer.count == reply.count
        if may_be_equal:
            guest_point = read_point(channel, offer.whole_set)
            reply.whole_set = self._blinder.blind_again(guest_point).tobytes()
            reply.own_whole_set = self._blinder.tags([self._ids.digest], WHOLE_SET_DOMAIN).tobytes()
        channel.send(variables.ID_REPLY, reply, tag)
        if not may_be_equal:
            return False
        return channel.receive(variables.SAME_IDS, tag).value != 0

    def _exchange_tags(self, channel: Channel, workers: Workers, tag: Tag, guest_ids: int) -> Rows:
        """Do steps 2 and 3. Return the row behind each entry of the list that was sent."""
        # The workers hash our own ids while the guest's points arrive.
        tagging = self._start_tagging(workers) if self._sorted is None else []
        blinding = [
            workers.submit(self._blinder.blind_again, points)
            for points in receive_rows(channel, variables.BLINDED_IDS, guest_ids, POINT_BYTES, tag)
        ]
        for task in blinding:
            send_rows(channel, variables.REBLINDED_IDS, task.result(), tag)
        if self._sorted is None:
            tags = np.concatenate([task.result() for task in tagging])
            order = np.argsort(sortable_tags([tags]))  # tags look random, so this is a shuffle
            self._sorted = _SortedTags(tags[order], self._ids.rows_in_id_order[order])
        send_rows(channel, variables.HOST_TAGS, self._sorted.tags, tag)
        return self._sorted.rows

    def _start_tagging(self, workers: Workers) -> list[Task[Bytes]]:
        """Have the workers make the tags of the host's ids, a part each."""
        keys = self._ids.keys
        parts = split_work(len(keys), workers, IDS_PER_TASK)
        return [workers.submit(self._blinder.tags, keys[part], ID_DOMAIN) for part in parts]

    def _receive_matches(self, channel: Channel, tag: Tag, entries: int, max_ids: int) -> Rows:
        """Receive step 5: the entries of the host's list that the job will use."""
        room = _BYTES_PER_MATCH * max_ids
        try:
            message = channel.receive(variables.MATCHED, tag, extra_bytes=room)
        except PeerError as error:
            if error.code == AbortCode.DATA_ERROR:  # at this step it means that too few ids matched
                warn_of_small_overlap(self._ids)
            raise
        return read_array(channel, message, np.uint32, (None,), below=entries)
