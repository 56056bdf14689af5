"""Evaluates the guest's private functions at shared scores, by table. Both parties run this.

A row's *margin* is the shared number on which its loss depends: its score, with an offset that the
guest has added. For each row, the guest lists two functions of the margin at the points of a grid.
The margin is rounded at random to a point next to it, and clamped to the grid. The parties then get
shares of that entry. On average, this is linear interpolation.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hetero_boost.arrays import Floats, Integers
from hetero_boost.protocols.sealed.fixed_point import (
    SCORE_FRACTION_BITS,
    SCORE_WIDTH,
    as_words,
    score_width,
    split_pairs,
)
from hetero_boost.protocols.sealed.walk import row_batches
from hetero_crypto.secret_sharing import tables
from hetero_crypto.secret_sharing.arithmetic import add_public, rescale
from hetero_crypto.secret_sharing.clamping import clamp
from hetero_crypto.secret_sharing.link import Words
from hetero_crypto.secret_sharing.transfers import Transfers

# The guest's two functions for some rows, as signed integers: each is [row, point].
Curves = Callable[[slice], tuple[Integers, Integers]]

_ENTRIES_PER_CELL = 4  # an entry of a table needs this much less memory than a transfer does
_ENTRIES_IN_CACHE = 1 << 15


@dataclass(frozen=True)
class Grid:
    """Evenly spaced margins around zero.

    Attributes:
        points: How many there are, a power of two.
        step_bits: They are 2^-this units apart.
        field_bits: A function's values are under 2^(this - 2) in size.
    """

    points: int
    step_bits: int
    field_bits: int

    @property
    def shift(self) -> int:
        """The bits of a shared score that lie under one step."""
        return SCORE_FRACTION_BITS - self.step_bits

    def padded_margins(self) -> Floats:
        """Return the margins in units, with one more at each end."""
        half = self.points // 2
        return np.arange(-half - 1, half + 1, dtype=np.float64) / (1 << self.step_bits)


# Log odds reach ±16, logarithms ±8 from the start score, and Huber's errors ±8 units. Squared loss
# needs no grid. Amounts may have heavy tails, and so get longer fields.
GRIDS = {
    "binary": Grid(points=64, step_bits=1, field_bits=16),
    "multiclass": Grid(points=64, step_bits=1, field_bits=16),
    "poisson": Grid(points=64, step_bits=2, field_bits=24),
    "tweedie": Grid(points=64, step_bits=2, field_bits=24),
    "huber": Grid(points=256, step_bits=4, field_bits=24),
}


def nearby_points(
    transfers: Transfers, grid: Grid, margins: Words, rounds: int, width: int
) -> Words:
    """Return shares, modulo 2^width, of the number of each row's point. They count from 0.

    `rounds` is how many the scores include, which bounds them.
    """
    link = transfers.link
    compared_bits = range(score_width(rounds) - grid.shift)
    points = np.empty_like(margins)
    for rows in row_batches(len(compared_bits), len(margins)):
        needed_width = max(width, len(compared_bits))
        steps = rescale(transfers, margins[rows], SCORE_WIDTH, grid.shift, needed_width)
        first = np.zeros_like(steps)
        last = add_public(link, first, grid.points - 1)
        from_first = add_public(link, steps, grid.points // 2)
        points[rows] = clamp(transfers, from_first, (first, last), compared_bits, width)
    return points


def evaluate(
    transfers: Transfers, grid: Grid, points: Words, curves: Curves | None
) -> tuple[Words, Words]:
    """Return shares, modulo 2⁶⁴, of both functions at each row's point. The host has no curves."""
    pairs = np.empty_like(points)
    width = 2 * grid.field_bits
    for rows in row_batches(grid.points // _ENTRIES_PER_CELL, len(points)):
        if curves is None:
            pairs[rows] = tables.look_up(transfers, points[rows], grid.points, width)
        else:
            pairs[rows] = tables.offer_table(transfers, _tables(grid, curves, points, rows), width)
    return split_pairs(transfers, pairs, grid.field_bits)


def _tables(grid: Grid, curves: Curves, points: Words, rows: slice) -> Words:
    """At the guest, make some rows' tables, in which the host's share of the point is the index."""
    rotated = np.empty((rows.stop - rows.start, grid.points), np.uint64)
    rows_in_cache = _ENTRIES_IN_CACHE // grid.points
    for start in range(0, len(rotated), rows_in_cache):
        part = rotated[start : start + rows_in_cache]
        part_rows = slice(rows.start + start, rows.start + start + len(part))
        highs, lows = curves(part_rows)
        pairs = as_words((highs << grid.field_bits) + lows)
        our_points = (points[part_rows] % np.uint64(grid.points)).astype(np.intp)
        # A table that starts at our share of the point, and wraps around, is a window of these.
        twice = np.concatenate([pairs, pairs], axis=1)
        windows = np.lib.stride_tricks.sliding_window_view(twice, grid.points, axis=1)
        part[:] = windows[np.arange(len(part)), our_points]
    return rotated
