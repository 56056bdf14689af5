"""Keeps shared numbers within bounds. Both parties call each function with their own shares.

A bound is shared too. One that a single party knows is that party's share, and the other's is zero.
"""

import numpy as np

from hetero_crypto.secret_sharing.arithmetic import select
from hetero_crypto.secret_sharing.comparison import is_negative
from hetero_crypto.secret_sharing.link import Words
from hetero_crypto.secret_sharing.transfers import Transfers


def clamp(
    transfers: Transfers,
    shares: Words,
    bounds: tuple[Words, Words],
    compared_bits: range,
    width: int,
) -> Words:
    """Return shares, modulo 2^width, of each secret or of the bound that it is beyond.

    `bounds` are the least values and the greatest. The other two arguments are as in `shortfall`.
    """
    least, greatest = bounds
    differences = np.stack([shares - least, greatest - shares])
    under, over = shortfall(transfers, differences, compared_bits, width)
    clamped: Words = shares + under - over
    return clamped


def shortfall(transfers: Transfers, shares: Words, compared_bits: range, width: int) -> Words:
    """Return shares, modulo 2^width, of how far each secret is under zero, or of 0 if it is not.

    A comparison's cost grows with `compared_bits`. The secrets must fit a signed number that ends
    where those bits do. A secret that has only lower bits set may be taken for a negative one.
    """
    coarse = shares >> np.uint64(compared_bits.start)
    is_under = is_negative(transfers, coarse, len(compared_bits))
    return select(transfers, is_under.ravel(), -shares.reshape(-1, 1), width).reshape(shares.shape)
