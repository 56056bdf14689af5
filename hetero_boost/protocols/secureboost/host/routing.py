"""A host tells the guest which way rows go at its splits, while the guest walks its trees.

`guest/routing.py` is the other half of this dialogue.

With hidden partitions, a host is not told which rows are in which node. A message's tag is a few
integers, such as round and depth, that say where in the job it belongs.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hetero_boost.arrays import PackedBits, Rows
from hetero_boost.host.share_proof import other_splits
from hetero_boost.protocols.host_half import ScoredTable
from hetero_boost.share import Share, Split
from hetero_boost.tree.predictor import MAX_QUESTION_BYTES
from hetero_boost.tree.split_table import LocalRouter
from hetero_boost.wire import variables
from hetero_boost.wire.messages_pb2 import Question
from hetero_transfer.arrays import read_array, write_array
from hetero_transfer.channel import Channel

_BYTES_PER_SPLIT_ID = 4


@dataclass(frozen=True)
class _CheckedQuestion:
    """A question of the guest's that is within range."""

    rows: slice | Rows  # of the host's table
    split_ids: Rows
    waiting: PackedBits | None  # [split, bit per row]; None asks about all rows


class RouteServer:
    """A host's `HostScorer` for SecureBoost. It answers left or right for one table's rows.

    With hidden partitions, the guest does not say which rows wait at a split.
    """

    def __init__(self, channel: Channel, scored: ScoredTable, *, hidden: bool) -> None:
        self._channel = channel
        self._scored = scored
        self._hidden = hidden

    def open(self, share: Share) -> None:
        """Do nothing: the guest has added up the leaves itself."""

    def serve(self, share: Share) -> None:
        """Answer questions until the guest sends an empty one."""
        channel = self._channel
        table_number = self._scored.number
        start_round = channel.receive(variables.PREDICT_START_ROUND, (table_number,)).value
        router = LocalRouter(self._scored.table, share.splits)
        for step in itertools.count():
            tag = (table_number, step)
            message = channel.receive(variables.QUESTION, tag, extra_bytes=_max_bytes(share.splits))
            if message.rows == 0:
                return
            question = self._check(message, share.splits, start_round)
            self._scored.charge()
            goes_left = router.route(question.rows, question.split_ids, question.waiting)
            channel.send(variables.ANSWER, write_array(goes_left), tag)

    def _check(
        self, message: Question, splits: Sequence[Split], start_round: int
    ) -> _CheckedQuestion:
        """End the job unless a question is about matched rows, and splits from `start_round` on."""
        channel = self._channel
        rows = self._rows_asked_about(message)
        split_ids = read_array(channel, message.splits, np.uint32, (None,))
        if (split_ids >= len(splits)).any():  # only a released guest gets so far with no proof
            raise other_splits()
        channel.require(
            0 < len(split_ids) <= len(splits), "it asked about too many splits, or none"
        )
        earliest_round = splits[split_ids.min()].round
        channel.require(earliest_round >= start_round, "it asked about an earlier round")
        bytes_per_split = (message.rows + 7) // 8
        answer_bytes = len(split_ids) * bytes_per_split
        channel.require(answer_bytes <= _max_bytes(splits), "it asked for too long an answer")
        waiting = None
        if not self._hidden:
            shape = (len(split_ids), bytes_per_split)
            waiting = read_array(channel, message.waiting, np.uint8, shape)
        return _CheckedQuestion(rows, split_ids, waiting)

    def _rows_asked_about(self, message: Question) -> slice | Rows:
        """Turn a question's range of matched rows into rows of the host's table."""
        row_of_match = self._scored.row_of_match
        matches = self._scored.table.rows if row_of_match is None else len(row_of_match)
        asked = slice(message.first_row, message.first_row + message.rows)
        self._channel.require(asked.stop <= matches, "it asked about rows that are not matched")
        if row_of_match is None:
            return asked
        return row_of_match[asked]


def _max_bytes(splits: Sequence[Split]) -> int:
    """Return the size limit of one question, and of its answer."""
    return MAX_QUESTION_BYTES + _BYTES_PER_SPLIT_ID * len(splits)
