"""One stateless question to a host: ids in, and left or right at all its splits out."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from google.protobuf.message import DecodeError

from hetero_boost import protocol
from hetero_boost.errors import Refusal
from hetero_boost.messages_pb2 import LookedUp, Lookup
from hetero_boost.published import Wording, publish, read_published
from hetero_boost.share import RANDOM_ID, HostShare
from hetero_boost.snapshot import Snapshot
from hetero_boost.table import Table
from hetero_boost.tree.columns import Bits
from hetero_boost.tree.sides import Sides
from hetero_transfer.errors import PeerError

MAX_IDS = 1000
MAX_BITS = 1 << 23  # ids times splits, in one answer

Asker = Callable[[Lookup], bytes]


@dataclass(frozen=True)
class Answer:
    known: Bits
    left: Bits  # [split, id]; false for an unknown id
    published: dict[int, Wording]


def read_answer(host: str, data: bytes, ids: int, splits: int) -> Answer:
    """The guest's trees use the host's first so many splits."""
    try:
        message = LookedUp.FromString(data)
    except DecodeError:
        message = LookedUp()
    known = np.unpackbits(np.frombuffer(message.known, np.uint8))[:ids].view(bool)
    shape = np.count_nonzero(known), (message.splits + 7) // 8
    if len(known) < ids or message.splits < splits or len(message.left) != math.prod(shape):
        raise PeerError(host, "broke the protocol: its answer to a look-up has the wrong size")
    left = np.zeros((splits, ids), bool)
    packed = np.frombuffer(message.left, np.uint8).reshape(shape)
    left[:, known] = np.unpackbits(packed, axis=1, count=splits).T
    return Answer(known, left, read_published(message.published))


def read_question(data: bytes) -> Lookup:
    try:
        question = Lookup.FromString(data)
    except DecodeError:
        raise Refusal("the look-up cannot be decoded") from None
    protocol.require_version(question.protocol)
    well_formed = all(re.fullmatch(RANDOM_ID, i) for i in (question.model_id, question.version_id))
    if not well_formed or len(question.ids) > MAX_IDS:
        raise Refusal("the look-up is malformed, or has too many ids")
    return question


class Answerer:
    """A host's side, for one version on one snapshot. `table` has the share's columns."""

    def __init__(self, snapshot: Snapshot, stored: HostShare, table: Table) -> None:
        self.snapshot, self._table, self._sides = snapshot, table, Sides(stored.share)
        self._splits = len(stored.share.splits)
        self._published = publish(snapshot.rules, stored.share.columns)

    def answer(self, ids: Sequence[bytes], *, explain: bool) -> LookedUp:
        if len(ids) > 1 and len(ids) * self._splits > MAX_BITS:
            raise Refusal("the look-up has too many ids for a model of this size")
        own, asked = self.snapshot.ids, np.array(list(ids), object)
        places = np.searchsorted(own.keys, asked).clip(max=len(own.keys) - 1)
        known = own.keys[places] == asked
        left = self._sides.left(self._sides.cells(self._table, own.rows[places[known]]))
        return LookedUp(
            known=np.packbits(known).tobytes(),
            splits=self._splits,
            left=np.packbits(left.T, axis=1).tobytes(),
            published=self._published if explain else None,
        )
