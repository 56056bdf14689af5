"""Turns shared scores for several classes into log odds. Both parties run this.

A class's log odds against all the others are its own score, less the logarithm of the sum of the
others' exponentials. Its probability is the sigmoid of that. So the gradients of softmax come from
the same tables as those for two classes, and stay accurate where a probability is close to 1.
"""

import numpy as np

from hetero_boost.protocols.sealed.fixed_point import (
    SCORE_FRACTION_BITS,
    SCORE_WIDTH,
    as_words,
    score_width,
)
from hetero_boost.protocols.sealed.walk import row_batches
from hetero_crypto.secret_sharing import tables
from hetero_crypto.secret_sharing.arithmetic import add_public, rescale
from hetero_crypto.secret_sharing.clamping import shortfall
from hetero_crypto.secret_sharing.link import Words
from hetero_crypto.secret_sharing.transfers import Transfers

# log(1 + exp(-x)) is listed for x from 0 to under 8, in steps of a quarter.
_POINTS = 32
_STEP_BITS = 2
_SHIFT = SCORE_FRACTION_BITS - _STEP_BITS
_VALUE_FRACTION_BITS = 14
_VALUE_WIDTH = 16
_VALUES = np.rint(
    np.ldexp(np.logaddexp(0, -np.ldexp(np.arange(_POINTS), -_STEP_BITS)), _VALUE_FRACTION_BITS)
)
_CELLS_PER_CLASS = 32  # about the most transfers that one exchange takes for a score


def log_odds(transfers: Transfers, scores: Words, rounds: int) -> Words:
    """Return shares of each class's log odds against the rest. Both arrays are [row, class]."""
    row_count, classes = scores.shape
    odds = np.empty_like(scores)
    for rows in row_batches(_CELLS_PER_CLASS * classes, row_count):
        odds[rows] = scores[rows] - _of_the_others(transfers, scores[rows].T, rounds).T
    return odds


def _of_the_others(transfers: Transfers, scores: Words, rounds: int) -> Words:
    """For each of the scores, [class, row], return the log of the sum of the others' exponentials.

    Classes are joined in pairs. A class's others are its partner, and the others of its pair.
    """
    if len(scores) == 2:
        return scores[::-1]
    paired = len(scores) // 2 * 2
    of_pairs = _log_add_exp(transfers, scores[0:paired:2], scores[1:paired:2], rounds)
    outside = _of_the_others(transfers, np.concatenate([of_pairs, scores[paired:]]), rounds)
    outside_pairs, outside_last = np.split(outside, [len(of_pairs)])
    partners = scores[np.arange(paired) ^ 1]
    in_pairs = _log_add_exp(transfers, np.repeat(outside_pairs, 2, axis=0), partners, rounds)
    return np.concatenate([in_pairs, outside_last])


def _log_add_exp(transfers: Transfers, a: Words, b: Words, rounds: int) -> Words:
    """Return shares of log(exp(a) + exp(b)), as max(a, b) + log(1 + exp(-|a - b|))."""
    link = transfers.link
    width = score_width(rounds)
    larger = a + shortfall(transfers, a - b, range(width), SCORE_WIDTH)
    distance = (larger + larger - a - b).ravel()
    steps = rescale(transfers, distance, SCORE_WIDTH, _SHIFT, width - _SHIFT)
    room = add_public(link, -steps, _POINTS - 1)
    points = steps - shortfall(transfers, room, range(width - _SHIFT), _POINTS.bit_length())

    if link.is_first:
        rotated = (points[:, None] + np.arange(_POINTS, dtype=np.uint64)) % np.uint64(_POINTS)
        values = tables.offer_table(transfers, as_words(_VALUES)[rotated], _VALUE_WIDTH)
    else:
        values = tables.look_up(transfers, points, _POINTS, _VALUE_WIDTH)
    values = rescale(transfers, values, _VALUE_WIDTH, 0, SCORE_WIDTH).reshape(a.shape)
    return larger + (values << np.uint64(SCORE_FRACTION_BITS - _VALUE_FRACTION_BITS))
