"""How the sealed protocol holds its numbers as integers, and why none overflows.

**Scores.** A shared score is a raw score less the row's starting score, in the model's *unit*. The
unit is 1 for log odds and logarithms, and follows the labels' spread for amounts. A leaf is at most
1,000 units, so 100,000 rounds stay under 2⁴⁵.

**Sums.** A row's gradient g and hessian h are integers in one word, g·2³² + h. The guest scales
them so that the sizes of all g add up to under 2³⁰, whatever the scores are. So do all h, with
twice the L2 penalty. Any sum of such *pairs* is then a pair again.
"""

import numpy as np
from numpy.typing import ArrayLike

from hetero_boost.arrays import Floats
from hetero_boost.sealed_trees import LEAF_SHARE_BITS
from hetero_crypto.secret_sharing.arithmetic import rescale
from hetero_crypto.secret_sharing.link import WORD_BITS, Words
from hetero_crypto.secret_sharing.transfers import Transfers

SCORE_WIDTH = LEAF_SHARE_BITS  # scores and leaves are shared modulo 2^this
SCORE_FRACTION_BITS = 18
MAX_LEAF = 1000  # in units
MAX_LABEL = 1 << 14  # in units, from the start score

FIELD_BITS = 32  # of each half of a pair
SUM_BITS = 30


def score_width(rounds: int) -> int:
    """Return the signed width that holds a difference of two scores, or of a score and a label."""
    largest = 2 * rounds * MAX_LEAF + 2 * MAX_LABEL
    return largest.bit_length() + 1 + SCORE_FRACTION_BITS


def as_words(integers: ArrayLike) -> Words:
    """Return signed whole numbers as words."""
    return np.asarray(integers).astype(np.int64).view(np.uint64)


def encode_scores(units: Floats) -> Words:
    """Turn scores in units into the words that stand for them."""
    return as_words(np.rint(np.ldexp(units, SCORE_FRACTION_BITS)))


def decode_scores(words: Words) -> Floats:
    """Turn the sums of two shares into scores in units."""
    spare_bits = WORD_BITS - SCORE_WIDTH
    signed = (words << np.uint64(spare_bits)).view(np.int64) >> spare_bits
    return np.ldexp(signed.astype(np.float64), -SCORE_FRACTION_BITS)


def split_pairs(transfers: Transfers, pairs: Words, field_bits: int) -> tuple[Words, Words]:
    """Return exact shares, modulo 2⁶⁴, of the high and of the low field of each shared pair.

    Each field is signed, and under 2^(field_bits - 2) in size.
    """
    low = rescale(transfers, pairs, field_bits, 0, WORD_BITS)
    high = rescale(transfers, pairs - low, 2 * field_bits, field_bits, WORD_BITS)
    return high, low
