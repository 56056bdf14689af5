"""Rounds shared numbers that are about to be opened. Both parties call this with their own shares.

`rescale` rounds by the shares' low bits. A party that is shown its result knows its own, and so
learns something of the bits that were dropped. Here the result depends on the secret alone.
"""

import numpy as np

from hetero_crypto.secret_sharing.arithmetic import add_public, rescale, select
from hetero_crypto.secret_sharing.comparison import is_negative
from hetero_crypto.secret_sharing.link import WORD_BITS, Words, low_bits
from hetero_crypto.secret_sharing.transfers import Transfers


def round_to_nearest(transfers: Transfers, shares: Words, shift: int) -> Words:
    """Return shares of each secret, [row], over 2^shift. A half is rounded up.

    All shares are modulo 2⁶⁴. A secret and 2^shift together must be under 2⁶² in size.
    """
    if shift == 0:
        return shares
    link = transfers.link
    raised = add_public(link, shares, 1 << (shift - 1))
    # The low parts add up to the remainder, and to 2^shift more if their sum has that bit set.
    low_parts = low_bits(raised, shift)
    carries = is_negative(transfers, low_parts, shift + 1)
    steps = add_public(link, np.zeros_like(shares), 1 << shift)
    remainders = low_parts - select(transfers, carries, steps[:, None], WORD_BITS)[:, 0]
    return rescale(transfers, raised - remainders, WORD_BITS, shift, WORD_BITS)
