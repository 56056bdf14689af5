"""A host's half of a look-up: it checks the guest's question, and answers it from its table.

This runs at a host. `wire.lookup` says what a look-up is.

A look-up asks a host which way a few ids go at all its splits, for online scoring. A snapshot is a
host's table, held fixed while it is in use. A host may publish a column: tell the guest its name,
or a text to show as a reason for a score.
"""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from google.protobuf.message import DecodeError

from hetero_boost.arrays import Bits, Rows
from hetero_boost.data.ids import Ids
from hetero_boost.data.table import Table
from hetero_boost.drift.profile import Profile
from hetero_boost.drift.window import DriftWindow
from hetero_boost.errors import DataError, Refusal
from hetero_boost.host.predict import describe_version
from hetero_boost.host.share_proof import other_protocol, other_splits
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.records import RANDOM_ID
from hetero_boost.share import HostShare, Share
from hetero_boost.tree.split_table import SplitTable
from hetero_boost.wire import outcomes, variables
from hetero_boost.wire.column_names import publish
from hetero_boost.wire.lookup import MAX_BITS, MAX_IDS
from hetero_boost.wire.messages_pb2 import LookedUp, Lookup, ShareProof
from hetero_boost.wire.share_proof import share_digest
from hetero_transfer.wire_pb2 import Abort

logger = logging.getLogger(__name__)


def read_question(data: bytes) -> Lookup:
    """Decode the guest's question, and refuse one that is malformed or too large."""
    try:
        question = Lookup.FromString(data)
    except DecodeError:
        raise Refusal("the look-up cannot be decoded") from None
    check_question(question)
    return question


def check_question(question: Lookup) -> None:
    """Refuse a question that is malformed or too large."""
    variables.require_version(question.protocol)
    # These two name the file of a share, so they must be nothing but random ids.
    names = (question.model_id, question.version_id)
    well_formed = all(re.fullmatch(RANDOM_ID, name) for name in names)
    if not well_formed or len(question.ids) > MAX_IDS:
        raise Refusal("the look-up is malformed, or has too many ids")


def failure_for_guest(error: Exception) -> Abort:
    """Return what the guest is told of a look-up that has failed, and log a fault of ours."""
    # A refusal is no fault, and a table that cannot be used was logged when it was loaded.
    if not isinstance(error, Refusal | DataError):
        logger.warning("a look-up failed: %r", error)
    code, reason = outcomes.for_peer(error, "guest")
    return Abort(code=code.value, reason=reason)


@dataclass(frozen=True)
class FoundIds:
    """The ids of one look-up in a session, as a host has found them in its table.

    Attributes:
        share: The host's share of the version that the guest asks about.
        ids: All the ids of the table.
        known: [id]: whether the table has it.
        rows: [known id]: its row of the table.
        sides: Gives [split, row]: which of a run of those rows go left at the share's splits.
    """

    share: Share
    ids: Ids
    known: Bits
    rows: Rows
    sides: Callable[[slice], Bits]


class LookupResponder:
    """Answers look-ups for one version of a model, from one snapshot of the host's table."""

    def __init__(
        self,
        snapshot: Snapshot,
        stored: HostShare,
        table: Table,
        profile: Profile | None = None,
        dataset: str = "",
    ) -> None:
        """Prepare the share's splits. `table` is the snapshot, read as the share's columns."""
        self._window: DriftWindow[int] = DriftWindow(
            describe_version(stored, dataset), profile, lambda rows: (table, np.array(rows))
        )
        self.snapshot = snapshot
        self._share = stored.share
        self._table = table
        self._split_table = SplitTable(stored.share.columns, stored.share.splits)
        self._split_count = len(stored.share.splits)
        self._digest = share_digest(stored.share, stored.rounds)
        self._published = publish(snapshot.rules, stored.share.columns)

    def require_proof(self, proof: ShareProof) -> None:
        """Refuse unless the share has exactly the splits that the guest's trees name."""
        if proof.digest != self._digest:
            raise other_splits()

    def answer(self, ids: Sequence[bytes], *, explain: bool) -> LookedUp:
        """Say which of these encoded ids the host has, and which way each goes at every split.

        With `explain`, add the names and reasons that the host publishes for its columns.
        """
        if self._share.sealed is not None:
            raise Refusal("it never shows the sides of a sealed model")
        # One id is always answered, or a very large model could not be served at all.
        if len(ids) > 1 and len(ids) * self._split_count > MAX_BITS:
            raise Refusal("the look-up has too many ids for a model of this size")
        known, row_of_id = self.snapshot.ids.find(list(ids))
        self._watch(row_of_id[known])
        left = self._sides(row_of_id[known])
        return LookedUp(
            known=np.packbits(known).tobytes(),
            splits=self._split_count,
            left=np.packbits(left.T, axis=1).tobytes(),  # [known id, bit per split]
            published=self._published if explain else None,
        )

    def find(self, ids: Sequence[bytes]) -> FoundIds:
        """Find these encoded ids, for a session to score."""
        if self._share.sealed is None:
            raise other_protocol()
        known, row_of_id = self.snapshot.ids.find(list(ids))
        rows = row_of_id[known]
        self._watch(rows)
        return FoundIds(
            self._share, self.snapshot.ids, known, rows, lambda run: self._sides(rows[run])
        )

    def _watch(self, rows: Rows) -> None:
        self._window.add((row, row) for row in rows.tolist())

    def _sides(self, rows: Rows) -> Bits:
        """Return [split, row]: which of these rows of the table go left at every split."""
        return self._split_table.route_all(self._split_table.read_cells(self._table, rows))
