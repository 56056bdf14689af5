"""Records what the guest and one host see of each other in a job. Only the auditor uses this.

A party's view is all that it has sent, received or decrypted. The attacks get nothing else.
`SumRecorder` sits in the guest that the auditor plays, and `WireRecorder` listens to the channel.

A row's side is whether it goes left or right at a split. A message's tag is a few integers, such as
round and depth, that say where in the job it belongs.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from google.protobuf.message import Message
from numpy.typing import NDArray

from hetero_boost.arrays import Bits, Floats, PackedBits, Rows
from hetero_boost.protocols.secureboost.tags import LevelTag, TreeTag
from hetero_boost.tree.columns import Choice, Columns, Level
from hetero_boost.tree.gradients import Gradients
from hetero_boost.wire import variables
from hetero_boost.wire.messages_pb2 import Choices, Nodes, Question, Sample, Splits
from hetero_transfer.channel import Tag
from hetero_transfer.wire_pb2 import Array

# What a host knows of the trees. For each tree, and each depth of its splits, [row]: the number of
# the row's group below that depth. The host cannot tell the rows of one group apart.
Partitions = Mapping[TreeTag, Sequence[Rows]]

# What the guest knows from a host's answers. For each column that has been asked about,
# [row, bit per bin]: whether the row may still be in the bin.
PossibleBins = Mapping[int, PackedBits]

_ROUNDS_OF_PARTITIONS = 12  # later ones weigh almost nothing in the graph of rows
_ALL_BITS = 0xFF


@dataclass(frozen=True, eq=False)
class LevelSums:
    """The histograms that a host added up for one level of a tree, and what went into them."""

    integers: Floats  # [2, row]: the guest's gradients and hessians, in fixed point
    node_of_row: NDArray[np.uint16]  # [row]: `nodes` for a row that is in none of them
    columns: Rows  # the host's columns that the tree sampled, in rising order
    sums: Floats  # [node, place in `columns`, bin, 2], decrypted

    @property
    def nodes(self) -> int:
        """The number of nodes that were added up."""
        return len(self.sums)

    @property
    def equations(self) -> int:
        """The number of sums for one bin: a gradient's and a hessian's for each node."""
        return 2 * self.nodes

    def histograms_of(self, column: int, bins: int) -> Floats:
        """Return [node, bin, 2] for one of `columns`, which has so many bins."""
        place = np.searchsorted(self.columns, column)
        return self.sums[:, place, :bins]


class SumRecorder:
    """A host's `Columns` as the guest's grower uses them, which also keeps every sum.

    Attributes:
        levels: The sums so far, in the order in which they came.
    """

    def __init__(self, host: Columns) -> None:
        self.shapes = host.shapes
        self.levels: list[LevelSums] = []
        self._host = host
        # The next two are those of the tree that is growing.
        self._integers: Floats = np.empty((2, 0))
        self._columns: Rows = np.empty(0, np.intp)

    def start(self, gradients: Gradients, columns: Rows) -> None:
        """Begin a tree, and note its gradients and columns."""
        self._integers = gradients.integers
        self._columns = columns
        self._host.start(gradients, columns)

    def sums(self, level: Level) -> Floats:
        """Return the level's histograms, and keep the smaller nodes'. Their siblings' follow."""
        sums = self._host.sums(level)
        if sums.size:
            node_of_row = level.row_places_in(level.smaller).astype(np.uint16)
            self.levels.append(
                LevelSums(self._integers, node_of_row, self._columns, sums[level.smaller])
            )
        return sums

    def split(self, level: Level, choices: Sequence[Choice]) -> tuple[list[int], Bits]:
        """Pass the choices on. `WireRecorder` hears the answer."""
        return self._host.split(level, choices)


@dataclass(frozen=True)
class _KnownSplit:
    """What the guest knows of a host's split, since it chose the split."""

    column: int
    left_bins: PackedBits


class WireRecorder:
    """Listens to one channel, and works out what its plaintext messages tell each party.

    Attributes:
        partitions: What the host knows of the training rows, as `Partitions`.
        possible_bins: What the guest knows of each table, by its number, as `PossibleBins`.
    """

    def __init__(self, training_rows: int, held_out_rows: int) -> None:
        """Get ready for a job with so many matched rows in its two tables."""
        self._rows = {variables.MAIN: training_rows, variables.VALIDATION: held_out_rows}
        self.partitions: dict[TreeTag, list[Rows]] = {}
        self.possible_bins: dict[int, dict[int, PackedBits]] = {table: {} for table in self._rows}
        self._splits: dict[int, _KnownSplit] = {}  # by the host's id for the split
        # The latest of each message that a later one refers to.
        self._sample = Sample()
        self._choices = Choices()
        self._question = Question()

    def hear(self, name: str, message: Message, tag: Tag) -> None:
        """Take in one message of either party. This is the channel's listener."""
        match message:
            case Sample():
                self._sample = message
            case Choices():
                self._choices = message
            case Question():
                self._question = message
            case Nodes() if message.count:
                self._hear_nodes(message, LevelTag(*tag))
            case Splits():
                self._hear_splits(message, LevelTag(*tag))
            case Array() if name == variables.ANSWER.name:
                table, _step = tag
                self._hear_answer(message, table)

    def _hear_nodes(self, nodes: Nodes, level: LevelTag) -> None:
        """The guest has told the host which node each sampled row is in, to get its sums."""
        is_sampled = _bits(self._sample.rows)[: self._rows[variables.MAIN]]
        # `count` marks a sampled row that is in none of the nodes, so the next number is free.
        node_of_row = np.full(len(is_sampled), nodes.count + 1)
        node_of_row[is_sampled] = _array(nodes.node_of_row)
        parent_depth = level.depth - 1  # whose splits made these nodes
        refine_partition(self.partitions, level.tree, parent_depth, node_of_row)

    def _hear_splits(self, answer: Splits, level: LevelTag) -> None:
        """The host has said which way the training rows go at the splits that it has just won."""
        chosen = zip(answer.ids, self._choices.choices, strict=True)
        sides = _bits(answer.left)
        for place, (split_id, choice) in enumerate(chosen):
            self._splits[split_id] = _KnownSplit(choice.column, _array(choice.left))
            rows, goes_left = self._sides_of_choice(place, sides)
            self._rule_out_bins(variables.MAIN, split_id, rows, goes_left)

            # The host now tells three kinds of row apart: not asked about, right and left.
            side_of_row = np.zeros(self._rows[variables.MAIN], np.intp)
            side_of_row[rows] = np.where(goes_left, 2, 1)
            refine_partition(self.partitions, level.tree, level.depth, side_of_row)

    def _sides_of_choice(self, place: int, sides: Bits) -> tuple[Rows, Bits]:
        """Pick one choice out of the sides in `Splits`: its rows, and whether each goes left."""
        nodes = self._choices.nodes
        if not nodes.count:  # with hidden partitions, every choice is answered for every row
            count = self._rows[variables.MAIN]
            start = place * count
            return np.arange(count), sides[start : start + count]

        # Otherwise there is one bit for each row that is in any chosen node, in row order.
        node_of_row = _array(nodes.node_of_row)
        answered = np.flatnonzero(node_of_row < nodes.count)
        in_this_node = node_of_row[answered] == place
        return answered[in_this_node], sides[: len(answered)][in_this_node]

    def _hear_answer(self, answer: Array, table: int) -> None:
        """The host has said which way some scored rows go at some of its splits."""
        question = self._question
        answers = zip(_array(question.splits), _array(answer), strict=True)
        for place, (split_id, packed_sides) in enumerate(answers):
            rows = np.arange(question.rows)  # counted from the question's first row
            if question.HasField("waiting"):
                is_waiting = np.unpackbits(_array(question.waiting)[place], count=question.rows)
                rows = np.flatnonzero(is_waiting)
            goes_left = np.unpackbits(packed_sides)[rows].astype(bool)
            self._rule_out_bins(table, int(split_id), question.first_row + rows, goes_left)

    def _rule_out_bins(self, table: int, split_id: int, rows: Rows, goes_left: Bits) -> None:
        """Note for the guest that each of these rows is in a bin on its own side of a split."""
        split = self._splits[split_id]
        possible = self.possible_bins[table]
        if split.column not in possible:
            shape = (self._rows[table], len(split.left_bins))
            possible[split.column] = np.full(shape, _ALL_BITS, np.uint8)
        own_side = np.where(goes_left[:, None], split.left_bins, ~split.left_bins)
        possible[split.column][rows] &= own_side


def refine_partition(
    partitions: dict[TreeTag, list[Rows]], tree: TreeTag, depth: int, marks: Rows
) -> None:
    """Note for the host that rows with different marks are apart below this depth of a tree."""
    if tree.round >= _ROUNDS_OF_PARTITIONS:
        return
    levels = partitions.setdefault(tree, [])
    if not levels:
        levels.append(np.zeros(len(marks), np.intp))
    while len(levels) <= depth:  # rows that were apart higher up stay apart
        levels.append(levels[-1])
    # Give each pair of an old group and a mark one number, and then count those from 0.
    pairs = levels[depth] * (int(marks.max()) + 1) + marks
    _, levels[depth] = np.unique(pairs, return_inverse=True)


def _array(message: Array) -> NDArray[Any]:
    """Read an array without checks, since the auditor plays the party that wrote it."""
    return np.frombuffer(message.data, message.dtype).reshape(message.shape)


def _bits(message: Array) -> Bits:
    """Read packed bits. The result is padded to a whole number of bytes."""
    return np.unpackbits(_array(message)).astype(bool)
