"""A host's columns as the guest uses them. serving.py is the other half of this dialogue."""

import itertools
from collections.abc import Sequence

import numpy as np

from hetero_boost import protocol
from hetero_boost.messages_pb2 import Nodes, Number, Question
from hetero_boost.objectives import Floats
from hetero_boost.tree.columns import Bits, Choice, Level, Packed, Rows
from hetero_boost.tree.exchange import Exchange
from hetero_boost.tree.gradients import Gradients
from hetero_transfer.arrays import read_array, write_array
from hetero_transfer.channel import Channel


class RemoteColumns:
    """The standard mode: a ciphertext a row and tree, and the host is told each node's rows."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange, self.shapes = exchange, exchange.shapes

    def start(self, gradients: Gradients, columns: Rows) -> None:
        self._exchange.start(gradients, columns, gradients.sampled)
        pairs = gradients.integers[:, gradients.sampled].T
        self._exchange.send_gradients(gradients.tag, lambda part: pairs[part].astype(np.int64))

    def sums(self, level: Level) -> Floats:
        exchange, count = self._exchange, len(level.smaller)
        tag = (*exchange.gradients.tag, level.depth)
        if exchange.active and level.depth:
            nodes = _nodes(level.among(level.smaller)[level.sampled], count)
            exchange.channel.send(protocol.NODES, nodes, tag)
        return exchange.complete(level, exchange.receive_sums(tag, count, 1)[:, :, 0])

    def split(self, level: Level, choices: Sequence[Choice]) -> tuple[list[int], Bits]:
        node = level.among(np.array([choice.node for choice in choices], np.intp))
        rows = int(np.count_nonzero(node < len(choices)))
        ids, left = self._exchange.choose(level, choices, _nodes(node, len(choices)), rows)
        self._exchange.check(choices, node, left)
        return ids, left


def _nodes(node_of_row: Rows, count: int) -> Nodes:
    if not count:
        return Nodes()
    return Nodes(
        count=count, node_of_row=write_array(node_of_row.astype(np.min_scalar_type(count)))
    )


class RemoteRouter:
    """One prediction on one table. Call `finish` at its end."""

    def __init__(self, channel: Channel, table: int, start_round: int) -> None:
        self._channel = channel
        self._tags = ((table, step) for step in itertools.count())
        channel.send(protocol.PREDICT_START_ROUND, Number(value=start_round), (table,))

    def route(self, rows: slice, splits: Rows, waiting: Packed | None) -> Packed:
        channel, tag = self._channel, next(self._tags)
        question = Question(
            first_row=rows.start,
            rows=rows.stop - rows.start,
            splits=write_array(splits.astype(np.uint32)),
            waiting=None if waiting is None else write_array(waiting),
        )
        channel.send(protocol.QUESTION, question, tag)
        shape = len(splits), (question.rows + 7) // 8
        answer = channel.receive(protocol.ANSWER, tag, extra_bytes=shape[0] * shape[1])
        left: Packed = read_array(channel, answer, np.uint8, shape)
        return left if waiting is None else left & waiting

    def finish(self) -> None:
        self._channel.send(protocol.QUESTION, Question(), next(self._tags))
