"""All that the sealed protocol ever shows a party. No other code puts two shares together.

To *open* a secret to a party is to send it the other share. Both parties call each function.

The share that is sent need not be fresh: it is the secret less the receiver's own share, and so
shows just the secret. That holds only within the secret's width, so no higher bit is sent.
"""

import numpy as np

from hetero_boost.arrays import Bits, Rows
from hetero_boost.protocols.sealed.fixed_point import SCORE_WIDTH
from hetero_crypto.numbers import Malformed
from hetero_crypto.secret_sharing.link import (
    WORD_BITS,
    Link,
    Words,
    low_bits,
    swap_bits,
    swap_words,
)

_NUMBER_WIDTH = 32
_NOTHING: Words = np.empty(0, np.uint64)


def open_winners(link: Link, ours: Words, theirs: Words, candidates: int) -> tuple[Rows, Bits]:
    """Show each party which of its own candidates has won each node, and both parties who has.

    `ours` and `theirs` are shares, [node], of the winner's number among that party's candidates.
    The numbers count from 1, and 0 says that the party has not won. Return our numbers, and whether
    the other party has won.
    """
    numbers = low_bits(ours + swap_words(link, theirs, _NUMBER_WIDTH, len(ours)), _NUMBER_WIDTH)
    if (numbers > candidates).any():
        raise Malformed("a split that does not exist has won")
    we_won = numbers != 0
    they_won = swap_bits(link, we_won, len(ours))
    if (we_won & they_won).any():
        raise Malformed("two splits have won one node")
    return numbers.astype(np.intp), they_won


def open_scores(link: Link, shares: Words) -> Words:
    """Show the guest some scores. The host gets an empty array."""
    return _open_to_guest(link, shares, SCORE_WIDTH)


def open_loss(link: Link, share: Words) -> Words:
    """Show the guest a rounded sum of losses. The host gets an empty array."""
    return _open_to_guest(link, share, WORD_BITS)


def _open_to_guest(link: Link, shares: Words, width: int) -> Words:
    if not link.is_first:
        return swap_words(link, shares, width, 0)
    return shares + swap_words(link, _NOTHING, width, shares.size).reshape(shares.shape)
