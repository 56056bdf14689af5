"""A host's columns as the guest uses them. serving.py is the other half of this dialogue."""

import itertools
from collections.abc import Sequence

import numpy as np

from hetero_boost import protocol
from hetero_boost.binning import Shape
from hetero_boost.messages_pb2 import Choices, Key, Nodes, Number, Question, Sample
from hetero_boost.objectives import Floats
from hetero_boost.params import MAX_COLUMNS
from hetero_boost.tree.cipher import Cipher
from hetero_boost.tree.columns import Bits, Choice, Level, Packed, Rows, width
from hetero_boost.tree.gradients import Gradients, sum_by
from hetero_crypto.numbers import Malformed
from hetero_transfer.arrays import read_array, read_bits, send_rows, write_array, write_bits
from hetero_transfer.channel import Channel

# The same words whatever is wrong with decrypted sums, so that a host cannot probe with them.
_INCONSISTENT = "its sums are inconsistent"


class RemoteColumns:
    def __init__(self, channel: Channel, cipher: Cipher, booster_dim: int, bins: int) -> None:
        self._channel, self._cipher = channel, cipher
        modulus = cipher.public.n.to_bytes(cipher.public.bits // 8)
        channel.send(protocol.BOOSTER_DIM, Number(value=booster_dim))
        channel.send(protocol.KEY, Key(modulus=modulus, slot_bits=cipher.slot_bits))
        self.shapes = [
            Shape(s.bins, s.categorical, s.monotone, s.has_missing, s.fullest)
            for s in channel.receive(protocol.SHAPES).columns
        ]
        channel.require(
            len(self.shapes) <= MAX_COLUMNS
            and all(s.fullest < s.bins <= bins + 1 and abs(s.monotone) <= 1 for s in self.shapes),
            "its columns are out of range",
        )

    def start(self, gradients: Gradients, columns: Rows) -> None:
        self._gradients, self._columns, self._above = gradients, columns, np.empty(0)
        chosen = np.isin(np.arange(len(self.shapes)), columns)
        sample = Sample(
            columns=write_bits(chosen), rows=write_bits(gradients.sampled & chosen.any())
        )
        self._channel.send(protocol.SAMPLE, sample, gradients.tag)
        for part in self._cipher.encrypt(gradients) if len(columns) else ():
            send_rows(self._channel, protocol.GRADIENTS, part.result(), gradients.tag)

    def sums(self, level: Level) -> Floats:
        tag, count = (*self._gradients.tag, level.depth), len(level.smaller)
        shapes = [self.shapes[column] for column in self._columns]
        smaller = np.zeros((count, len(shapes), width(self.shapes), 2))
        if shapes:
            if level.depth:
                nodes = _nodes(level.among(level.smaller)[level.sampled], count)
                self._channel.send(protocol.NODES, nodes, tag)
            sent = np.zeros(smaller.shape[1:3], bool)
            for place, shape in enumerate(shapes):
                sent[place, shape.sent] = True
            received = self._receive_sums(tag, count * int(sent.sum()))
            smaller[:, sent] = received.reshape(count, sent.sum(), 2)
            rest = level.totals[level.smaller, None] - smaller.sum(axis=2)
            smaller[:, np.arange(len(shapes)), [shape.fullest for shape in shapes]] = rest
        self._above = level.with_siblings(smaller, self._above)
        self._channel.require((self._above[..., 1] >= 0).all(), _INCONSISTENT)
        return self._above

    def _receive_sums(self, tag: tuple[int, ...], due: int) -> Floats:
        channel, cipher, parts = self._channel, self._cipher, []
        while due:
            message = channel.receive(protocol.SUMS, tag)
            channel.require(0 < message.count <= due, "it sent the wrong number of sums")
            shape = (
                -(-message.count // cipher.sums_per_ciphertext),
                cipher.public.ciphertext_bytes,
            )
            ciphertexts = read_array(channel, message.ciphertexts, np.uint8, shape)
            parts.append((cipher.decrypt(ciphertexts), message.count))
            due -= message.count
        try:
            sums = [plain.result().reshape(-1, 2)[:count] for plain, count in parts]
        except Malformed:
            raise channel.broke(_INCONSISTENT) from None
        return np.concatenate([np.empty((0, 2)), *sums])

    def split(self, level: Level, choices: Sequence[Choice]) -> tuple[list[int], Bits]:
        channel, tag = self._channel, (*self._gradients.tag, level.depth)
        node = level.among(np.array([choice.node for choice in choices], np.intp))
        if len(self._columns):
            entries = [Choices.Choice(column=c.column, left=write_bits(c.left)) for c in choices]
            nodes = _nodes(node, len(choices))
            channel.send(protocol.CHOICES, Choices(choices=entries, nodes=nodes), tag)
        if not choices:
            return [], np.zeros(0, bool)
        rows = np.flatnonzero(node < len(choices))
        answer = channel.receive(protocol.SPLITS, tag, extra_bytes=len(rows) // 8)
        channel.require(
            len(answer.ids) == len(choices) and max(answer.ids) < 1 << 31, "bad split ids"
        )
        left = read_bits(channel, answer.left, len(rows))

        found = sum_by(self._gradients.integers[:, rows[left]], node[rows[left]], len(choices))
        for choice, sums in zip(choices, found, strict=True):
            bins = self._above[choice.node, np.searchsorted(self._columns, choice.column)]
            claimed = bins[np.flatnonzero(choice.left)].sum(axis=0)
            channel.require(np.array_equal(claimed, sums), _INCONSISTENT)
        return list(answer.ids), left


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

    def route(self, rows: slice, splits: Rows, waiting: Packed) -> Packed:
        channel, tag = self._channel, next(self._tags)
        question = Question(
            first_row=rows.start,
            rows=rows.stop - rows.start,
            splits=write_array(splits.astype(np.uint32)),
            waiting=write_array(waiting),
        )
        channel.send(protocol.QUESTION, question, tag)
        answer = channel.receive(protocol.ANSWER, tag, extra_bytes=waiting.size)
        left: Packed = read_array(channel, answer, np.uint8, waiting.shape)
        return left & waiting

    def finish(self) -> None:
        self._channel.send(protocol.QUESTION, Question(), next(self._tags))
