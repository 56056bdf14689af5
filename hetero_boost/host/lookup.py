"""A host's half of a look-up: it checks the guest's question, and answers it from its table.

This runs at a host. `wire.lookup` says what a look-up is.

A look-up asks a host which way a few ids go at all its splits, for online scoring. A snapshot is a
host's table, held fixed while it is in use. A host may publish a column: tell the guest its name,
or a text to show as a reason for a score.
"""

import re
from collections.abc import Sequence

import numpy as np
from google.protobuf.message import DecodeError

from hetero_boost.data.table import Table
from hetero_boost.errors import Refusal
from hetero_boost.host.share_proof import other_splits
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.records import RANDOM_ID
from hetero_boost.share import HostShare
from hetero_boost.tree.split_table import SplitTable
from hetero_boost.wire import variables
from hetero_boost.wire.column_names import publish
from hetero_boost.wire.lookup import MAX_BITS, MAX_IDS
from hetero_boost.wire.messages_pb2 import LookedUp, Lookup, ShareProof
from hetero_boost.wire.share_proof import share_digest


def read_question(data: bytes) -> Lookup:
    """Decode the guest's question, and refuse one that is malformed or too large."""
    try:
        question = Lookup.FromString(data)
    except DecodeError:
        raise Refusal("the look-up cannot be decoded") from None
    variables.require_version(question.protocol)
    # These two name the file of a share, so they must be nothing but random ids.
    names = (question.model_id, question.version_id)
    well_formed = all(re.fullmatch(RANDOM_ID, name) for name in names)
    if not well_formed or len(question.ids) > MAX_IDS:
        raise Refusal("the look-up is malformed, or has too many ids")
    return question


class LookupResponder:
    """Answers look-ups for one version of a model, from one snapshot of the host's table."""

    def __init__(self, snapshot: Snapshot, stored: HostShare, table: Table) -> None:
        """Prepare the share's splits. `table` is the snapshot, read as the share's columns."""
        if stored.share.sealed is not None:
            raise Refusal("it never shows the sides of a sealed model")
        self.snapshot = snapshot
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
        # One id is always answered, or a very large model could not be served at all.
        if len(ids) > 1 and len(ids) * self._split_count > MAX_BITS:
            raise Refusal("the look-up has too many ids for a model of this size")
        known, row_of_id = self.snapshot.ids.find(list(ids))
        cells = self._split_table.read_cells(self._table, row_of_id[known])
        left = self._split_table.route_all(cells)
        return LookedUp(
            known=np.packbits(known).tobytes(),
            splits=self._split_count,
            left=np.packbits(left.T, axis=1).tobytes(),  # [known id, bit per split]
            published=self._published if explain else None,
        )
