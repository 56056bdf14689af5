"""Computes the values of a tree's leaves on secret shares. Both parties run this."""

import numpy as np

from hetero_boost.protocols.sealed.fixed_point import FIELD_BITS, SCORE_WIDTH, split_pairs
from hetero_boost.protocols.sealed.rules import Rules
from hetero_crypto.secret_sharing import division
from hetero_crypto.secret_sharing.arithmetic import multiply
from hetero_crypto.secret_sharing.clamping import clamp
from hetero_crypto.secret_sharing.link import WORD_BITS, Words, low_bits
from hetero_crypto.secret_sharing.transfers import Transfers


def leaf_values(transfers: Transfers, rules: Rules, totals: Words) -> Words:
    """Return shares of each leaf's clipped value, from shares of its pair of sums."""
    gradients, hessians = split_pairs(transfers, totals, FIELD_BITS)
    weights = hessians + np.uint64(rules.l2)
    factors = np.concatenate([-gradients, weights])
    constants = np.repeat(np.array([rules.leaf_factor, rules.max_leaf], np.uint64), len(totals))
    products = multiply(transfers, factors, FIELD_BITS, constants[:, None], WORD_BITS)
    dividends, limits = products.reshape(2, -1)

    # The dividend is clipped, and not the quotient, which could overflow.
    dividends = clamp(transfers, dividends, (-limits, limits), range(WORD_BITS), WORD_BITS)
    divisors = division.prepare_divisors(transfers, weights)
    return low_bits(division.divide(transfers, dividends, divisors), SCORE_WIDTH)
