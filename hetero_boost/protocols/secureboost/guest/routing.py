"""The guest's half of a joint prediction: it asks hosts which way rows go at their splits.

This runs at the guest. `protocols.secureboost.host.routing` is the other half of the dialogue.

With open partitions a host is asked level by level, about the rows that wait at its splits. With
hidden partitions it is asked once for each batch, about all its splits and all rows, so that it
learns no row's path.

A message's tag is a few integers, such as round and depth, that say where in the job it belongs.
"""

import itertools
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from hetero_boost.arrays import Floats, PackedBits, Rows
from hetero_boost.params import MAX_HIDDEN_DEPTH
from hetero_boost.protocols.guest_half import OnSides
from hetero_boost.tree.columns import Router
from hetero_boost.tree.flat import GUEST_PARTY, Tree
from hetero_boost.tree.forest import Forest, in_batches
from hetero_boost.tree.grower import RunInParallel
from hetero_boost.tree.predictor import AnsweredRouter, add_batch_scores, all_sides, batch_size
from hetero_boost.wire import variables
from hetero_boost.wire.messages_pb2 import Number, Question
from hetero_transfer.arrays import read_array, write_array
from hetero_transfer.channel import Channel


class RemoteRouter:
    """Routes rows at one host's splits by asking that host, for one prediction on one table.

    Call `finish` at the end, or the host goes on waiting for questions.
    """

    def __init__(self, channel: Channel, table: int, start_round: int) -> None:
        """Tell the host that the questions will be about `start_round` and later rounds."""
        self._channel = channel
        self._tags = ((table, step) for step in itertools.count())
        channel.send(variables.PREDICT_START_ROUND, Number(value=start_round), (table,))

    def route(self, rows: slice, splits: Rows, waiting: PackedBits | None) -> PackedBits:
        """Return [split, bit per row]: which of the waiting rows go left at these splits.

        `splits` are ids. `waiting` has the axes of the result, and None stands for all rows.
        """
        tag = next(self._tags)
        question = Question(
            first_row=rows.start,
            rows=rows.stop - rows.start,
            splits=write_array(splits.astype(np.uint32)),
            waiting=None if waiting is None else write_array(waiting),
        )
        self._channel.send(variables.QUESTION, question, tag)
        width = (question.rows + 7) // 8
        answer = self._channel.receive(variables.ANSWER, tag, extra_bytes=len(splits) * width)
        left: PackedBits = read_array(self._channel, answer, np.uint8, (len(splits), width))
        # A faulty host must not be able to send on a row that is not at the node.
        return left if waiting is None else left & waiting

    def finish(self) -> None:
        """End the dialogue, with a question about no rows."""
        self._channel.send(variables.QUESTION, Question(), next(self._tags))


def add_scores(
    trees: Sequence[Tree],
    routers: Mapping[int, Router],
    run_in_parallel: RunInParallel,
    scores: Floats,
    leaves: NDArray[np.int16] | None = None,
    *,
    hidden: bool,
    on_sides: OnSides | None = None,
) -> None:
    """Add whole rounds of trees to `scores` [row, class] in place, a batch of rows at a time.

    `routers` are by party. If `leaves` [row, tree] is given, it gets the leaf that each row
    reached. `hidden` says whether the hosts must not learn the rows' paths. For `on_sides` they
    are asked in the same way, about everything.
    """
    if not trees:
        return
    forest = Forest(trees)
    splits_at_once = forest.leaf_count  # no level has more nodes than there are leaves
    asks_everything = hidden or on_sides is not None
    if asks_everything:
        # A host sees the size of a batch, which must not tell it of the trees' shapes.
        splits_at_once = max(splits_at_once, len(trees) << MAX_HIDDEN_DEPTH)
    for rows in in_batches(len(scores), batch_size(len(trees), splits_at_once)):
        asked = routers
        if asks_everything:
            asked = _ask_everything(forest, routers, run_in_parallel, rows)
        add_batch_scores(forest, asked, run_in_parallel, rows, scores, leaves)
        if on_sides is not None:
            on_sides(rows, scores[rows], all_sides(forest, asked, rows))


def _ask_everything(
    forest: Forest, routers: Mapping[int, Router], run_in_parallel: RunInParallel, rows: slice
) -> dict[int, Router]:
    """Have each host answer all its splits for all these rows, and return routers that ask no more.

    The splits are asked in order of id, since their order in the trees would show the shapes.
    """
    splits_of_host = {}
    for party in routers:
        splits = np.sort(forest.split[forest.party == party])
        if party != GUEST_PARTY and len(splits):
            splits_of_host[party] = splits
    calls = [
        partial(routers[party].route, rows, splits, waiting=None)
        for party, splits in splits_of_host.items()
    ]
    answered = {GUEST_PARTY: routers[GUEST_PARTY]}
    for party, left in zip(splits_of_host, run_in_parallel(calls), strict=True):
        answered[party] = AnsweredRouter(left, splits_of_host[party])
    return answered
