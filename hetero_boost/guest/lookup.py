"""The guest's half of a look-up: it asks a host about some ids, and checks the answer.

This runs at the guest. `wire.lookup` says what a look-up is.

A look-up asks a host which way a few ids go at all its splits, for online scoring. A host may
publish a column: tell the guest its name, or a text to show as a reason for a score.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from google.protobuf.message import DecodeError

from hetero_boost.arrays import Bits, PackedBits
from hetero_boost.guest.lookup_sessions import SessionProtocol, Sessions, State
from hetero_boost.guest.share_proof import stale_share
from hetero_boost.model import HostRecord, Model
from hetero_boost.wire import variables
from hetero_boost.wire.column_names import PublishedColumn, read_published
from hetero_boost.wire.messages_pb2 import LookedUp, Lookup, ShareProof
from hetero_transfer.errors import PeerError


class LookupHost(Protocol):
    """One host, as online scoring calls it. It outlasts the versions of a model."""

    def __call__(self, question: Lookup) -> bytes:
        """Send the host a stateless question, and return the bytes of its answer."""

    def sessions(self, protocol: SessionProtocol[State]) -> Sessions[State]:
        """Return the host's look-up sessions under a protocol. None is opened yet."""


@dataclass(frozen=True)
class Answer:
    """What one host answered about the ids of one look-up."""

    known: Bits  # [id]: whether the host has the id
    left: PackedBits  # [host's split, bit per id]: whether it goes left; never, if it is unknown
    published: dict[int, PublishedColumn]  # by the host's column; empty unless it was asked for


def question_for(model: Model, host: HostRecord, proof: ShareProof, ids: Sequence[bytes]) -> Lookup:
    """Return the question to one host of a model about some encoded ids."""
    return Lookup(
        protocol=variables.VERSION,
        model_id=model.model_id,
        version_id=host.version_id,
        ids=ids,
        share_proof=proof,
    )


def read_answer(host: str, data: bytes, ids: int, splits: int) -> Answer:
    """Decode a host's answer to a question about `ids` ids, and refuse one of the wrong size.

    The guest's trees use `splits` splits of the host's, and so its share must have as many.
    """
    try:
        message = LookedUp.FromString(data)
    except DecodeError:
        message = LookedUp()  # which the check of sizes refuses
    known = np.unpackbits(np.frombuffer(message.known, np.uint8))[:ids].view(bool)
    known_ids = np.count_nonzero(known)
    bytes_per_id = (message.splits + 7) // 8
    if len(known) < ids or len(message.left) != known_ids * bytes_per_id:
        raise PeerError(host, "broke the protocol: its answer to a look-up has the wrong size")
    if message.splits != splits:
        raise stale_share(host)

    # The wire holds [known id, bit per split], and the tree walker takes [split, bit per id].
    by_id = np.frombuffer(message.left, np.uint8).reshape(known_ids, bytes_per_id)
    left = np.zeros((splits, ids), bool)
    left[:, known] = np.unpackbits(by_id, axis=1, count=splits).T
    return Answer(known, np.packbits(left, axis=1), read_published(message.published))
