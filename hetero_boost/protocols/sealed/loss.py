"""Adds up the rows' losses on secret shares, and shows the guest the rounded sum.

Both parties run this, and only if the host's policy has `open_loss`. Each function returns the
mean to the guest, and None to the host.

No row has a weight here: a loss with all its weight on one row would be that row's score. But one
label far from all others has the same effect, and the host cannot see labels. So a guest that
chooses its labels can read one row's score from each loss, which is why the policy must allow it.

A margin is a score with an offset that the guest has added. Under squared loss it is the error.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hetero_boost.protocols.sealed import curves, opening
from hetero_boost.protocols.sealed.fixed_point import (
    FIELD_BITS,
    SCORE_FRACTION_BITS,
    SCORE_WIDTH,
    score_width,
)
from hetero_boost.protocols.sealed.gradients import clip_errors
from hetero_boost.protocols.sealed.walk import row_batches
from hetero_crypto.secret_sharing.arithmetic import add_public, multiply, rescale
from hetero_crypto.secret_sharing.link import WORD_BITS, Words
from hetero_crypto.secret_sharing.rounding import round_to_nearest
from hetero_crypto.secret_sharing.transfers import Transfers

# In the guest's curves, 2^this stands for the mean loss of the start scores.
CURVE_FRACTION_BITS = 10

_MAX_TRAINING_ROWS = 20_000  # more would cost as much as the tree does
_REMAINDER_BITS = 8  # the fraction bits of a margin's distance from its point, in steps
_ERROR_FRACTION_BITS = 8
_MAX_ERROR_BITS = 11  # a larger error, in units, is clipped
_OPENED_FRACTION_BITS = 16  # of the mean


def measured_training_rows(row_count: int, least: int) -> slice:
    """Return the evenly spaced rows, at least `least`, over which the training loss is taken."""
    return slice(None, None, max(1, row_count // max(least, _MAX_TRAINING_ROWS)))


def by_table(
    transfers: Transfers,
    grid: curves.Grid,
    margins: Words,
    rounds: int,
    guest_curves: Sequence[curves.Curves | None],
) -> float | None:
    """Return the mean loss, as a multiple of that of the start scores.

    `margins` is [row, class], and the guest has two curves for each class: the loss, and its change
    over one step. So the loss is followed along its tangent, from the row's point to its margin.
    """
    grid = replace(grid, field_bits=FIELD_BITS)
    dropped_bits = grid.shift - _REMAINDER_BITS
    remainder_width = score_width(rounds) - dropped_bits + 2
    total = np.zeros(1, np.uint64)
    for of_class, class_curves in zip(margins.T, guest_curves, strict=True):
        points = curves.nearby_points(transfers, grid, of_class, rounds, SCORE_WIDTH)
        losses, slopes = curves.evaluate(transfers, grid, points, class_curves)
        steps = add_public(transfers.link, points, -(grid.points // 2))
        remainders = of_class - (steps << np.uint64(grid.shift))
        remainders = rescale(transfers, remainders, SCORE_WIDTH, dropped_bits, remainder_width)
        total += (losses << np.uint64(_REMAINDER_BITS)).sum()
        total += _dot(transfers, remainders, remainder_width, slopes)
    return _open_mean(transfers, total, CURVE_FRACTION_BITS + _REMAINDER_BITS, len(margins))


def of_squared_loss(transfers: Transfers, errors: Words, rounds: int) -> float | None:
    """Return the mean squared error, in units squared."""
    largest = 1 << (_MAX_ERROR_BITS + SCORE_FRACTION_BITS)
    limits = add_public(transfers.link, np.zeros_like(errors), largest)
    shift = SCORE_FRACTION_BITS - _ERROR_FRACTION_BITS
    error_width = _MAX_ERROR_BITS + _ERROR_FRACTION_BITS + 3
    total = np.zeros(1, np.uint64)
    for rows in row_batches(error_width, len(errors)):
        clipped = clip_errors(transfers, errors[rows], limits[rows], rounds)
        coarse = rescale(transfers, clipped, SCORE_WIDTH, shift, WORD_BITS)
        total += _dot(transfers, coarse, error_width, coarse)
    return _open_mean(transfers, total, 2 * _ERROR_FRACTION_BITS, len(errors))


def _dot(transfers: Transfers, factors: Words, factor_width: int, others: Words) -> Words:
    """Return a share of the sum of the products of two shared arrays, as an array of one."""
    total = np.zeros(1, np.uint64)
    for rows in row_batches(factor_width, len(factors)):
        products = multiply(transfers, factors[rows], factor_width, others[rows, None], WORD_BITS)
        total += products.sum(axis=0)
    return total


def _open_mean(transfers: Transfers, total: Words, fraction_bits: int, rows: int) -> float | None:
    """Round a shared sum over so many rows, and show the guest their mean."""
    shift = fraction_bits - _OPENED_FRACTION_BITS + rows.bit_length() - 1
    opened = opening.open_loss(transfers.link, round_to_nearest(transfers, total, shift))
    if not transfers.link.is_first:
        return None
    return max(0.0, float(np.ldexp(float(opened.view(np.int64)[0]), shift - fraction_bits)) / rows)
