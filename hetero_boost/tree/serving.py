"""A host serves its columns. remote.py is the other half of this dialogue."""

import itertools
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from hetero_boost import protocol
from hetero_boost.binning import Binned
from hetero_boost.messages_pb2 import Nodes, Shapes, Splits, Sums
from hetero_boost.share import Split
from hetero_boost.table import Table
from hetero_boost.tree.adder import Adder, Packs
from hetero_boost.tree.columns import Choice, Rows
from hetero_boost.tree.gradients import MAX_SLOT_BITS
from hetero_boost.tree.local import LocalRouter, apply_choices
from hetero_boost.tree.predictor import MOST_QUESTION_BYTES
from hetero_boost.workers import Workers
from hetero_crypto.paillier import PublicKey
from hetero_transfer.arrays import read_array, read_bits, receive_rows, write_array, write_bits
from hetero_transfer.channel import Channel, Tag


class ServedColumns:
    def __init__(
        self, channel: Channel, workers: Workers, binned: Binned, splits: list[Split], key_bits: int
    ) -> None:
        self._channel, self._binned, self._splits = channel, binned, splits
        message = channel.receive(protocol.KEY)
        modulus = int.from_bytes(message.modulus)
        channel.require(modulus.bit_length() == key_bits, "its key is not as long as it declared")
        channel.require(24 < message.slot_bits <= MAX_SLOT_BITS, "its slots are out of range")
        self._key = PublicKey(modulus)
        self._adder = Adder(workers, self._key, message.slot_bits, binned)
        shapes = [Shapes.Shape(**asdict(shape)) for shape in binned.shapes]
        channel.send(protocol.SHAPES, Shapes(columns=shapes))

    def serve_tree(self, tree: tuple[int, int], depth: int) -> None:
        channel, rows = self._channel, self._binned.bins.shape[1]
        sample = channel.receive(protocol.SAMPLE, tree, extra_bytes=rows // 8)
        columns = np.flatnonzero(read_bits(channel, sample.columns, len(self._binned.shapes)))
        if not len(columns):
            return
        sampled = read_bits(channel, sample.rows, rows)
        count, size = int(sampled.sum()), self._key.ciphertext_bytes
        channel.require(count, "it sampled no rows")
        gradients = receive_rows(channel, protocol.GRADIENTS, count, size, tree)
        for level in range(depth):
            tag = (*tree, level)
            if level == 0:
                self._send(self._adder.root(columns, sampled, gradients), tag)
            elif (nodes := channel.receive(protocol.NODES, tag, extra_bytes=2 * count)).count:
                node_of_row = self._read_nodes(nodes, count, 1 << level - 1)
                self._send(self._adder.level(node_of_row, nodes.count), tag)
            self._split(tag, columns)

    def _send(self, packs: Packs, tag: Tag) -> None:
        for count, ciphertexts in packs:
            sums = Sums(count=count, ciphertexts=write_array(ciphertexts))
            self._channel.send(protocol.SUMS, sums, tag)

    def _split(self, tag: Tag, columns: Rows) -> None:
        channel, (round, _, level), rows = self._channel, tag, self._binned.bins.shape[1]
        message = channel.receive(protocol.CHOICES, tag, extra_bytes=2 * rows)
        channel.require(message.nodes.count == len(message.choices), "choices and nodes disagree")
        if not message.choices:
            return
        node_of_row = self._read_nodes(message.nodes, rows, 1 << level)
        choices = []
        for node, choice in enumerate(message.choices):
            channel.require(choice.column in columns, "it chose a column outside the sample")
            shape = self._binned.shapes[choice.column]
            left = read_bits(channel, choice.left, shape.bins)
            is_threshold = left[1:2].any() and (left[1:-1] >= left[2:]).all()
            channel.require(shape.categorical or is_threshold, "it chose bins that are no range")
            choices.append(Choice(node, choice.column, left))
        ids, left = apply_choices(self._binned, self._splits, round, choices, node_of_row)
        channel.send(protocol.SPLITS, Splits(ids=ids, left=write_bits(left)), tag)

    def _read_nodes(self, nodes: Nodes, rows: int, most: int) -> Rows:
        self._channel.require(nodes.count <= min(most, rows), "a level has too many nodes")
        dtype = np.min_scalar_type(nodes.count)
        return read_array(self._channel, nodes.node_of_row, dtype, (rows,), nodes.count + 1)


def serve_prediction(
    channel: Channel, which: int, table: Table, splits: Sequence[Split], order: Rows | None = None
) -> None:
    """Answer left or right until the guest has walked its trees. `order` may repeat rows."""
    start_round = channel.receive(protocol.PREDICT_START_ROUND, (which,)).value
    router, matched = LocalRouter(table, splits), table.rows if order is None else len(order)
    for tag in ((which, step) for step in itertools.count()):
        room = MOST_QUESTION_BYTES + 4 * len(splits)
        question = channel.receive(protocol.QUESTION, tag, extra_bytes=room)
        if not question.rows:
            return
        rows = slice(question.first_row, question.first_row + question.rows)
        channel.require(rows.stop <= matched, "it asked about rows that are not matched")
        ids = read_array(channel, question.splits, np.uint32, (None,), below=len(splits))
        channel.require(0 < len(ids) <= len(splits), "it asked about too many splits, or none")
        channel.require(splits[ids.min()].round >= start_round, "it asked about an earlier round")
        shape = (len(ids), (question.rows + 7) // 8)
        waiting = read_array(channel, question.waiting, np.uint8, shape)
        left = router.route(rows if order is None else order[rows], ids, waiting)
        channel.send(protocol.ANSWER, write_array(left), tag)
