"""Division by shared numbers. Both parties call each function with their own shares.

A divisor is first multiplied by the power of two that brings it between 2²⁹ and 2³⁰. Goldschmidt's
iteration then finds its reciprocal. All shares here are modulo 2⁶⁴.
"""

from dataclasses import dataclass

import numpy as np

from hetero_crypto.secret_sharing.arithmetic import add_public, multiply, rescale, select
from hetero_crypto.secret_sharing.comparison import is_negative
from hetero_crypto.secret_sharing.link import WORD_BITS, Words
from hetero_crypto.secret_sharing.transfers import Transfers

DIVISOR_BITS = 30  # a divisor is from 1 to under 2^this
QUOTIENT_BITS = 28  # a quotient is at most 2^this in size
RECIPROCAL_BITS = 59  # the fraction bits of a reciprocal

_MANTISSA_BITS = RECIPROCAL_BITS - DIVISOR_BITS  # fraction bits
_FACTOR_WIDTH = DIVISOR_BITS + 3  # holds a scale or a mantissa as the factor of a product

# For x from 1/2 to 1, the line 2.9142 - 2x is within 8.6% of 1/x (Catrina and Saxena, 2010). Each
# step squares that error, so after three it is smaller than those of rounding.
_FIRST_GUESS = round(2.9142 * 2**_MANTISSA_BITS)
_STEPS = 3
_ERROR_WIDTH = _MANTISSA_BITS - 1


@dataclass(frozen=True)
class Divisors:
    """Shared divisors, [row], made ready to divide by.

    Attributes:
        scales: The power of two that brings each between 2²⁹ and 2³⁰.
        mantissas: 2⁵⁹ over each scaled divisor, with a relative error under 2⁻²⁶.
    """

    scales: Words
    mantissas: Words


def prepare_divisors(transfers: Transfers, divisors: Words) -> Divisors:
    """Do the costly part of a division, in about 14 exchanges."""
    link = transfers.link
    scales, scaled = _normalise(transfers, divisors)
    mantissas = add_public(link, -scaled, _FIRST_GUESS)
    products = multiply(transfers, scaled, _FACTOR_WIDTH, mantissas[:, None], WORD_BITS)
    errors = add_public(link, -products[:, 0], 1 << RECIPROCAL_BITS)
    errors = rescale(transfers, errors, WORD_BITS, DIVISOR_BITS, WORD_BITS)
    for _ in range(_STEPS):
        both = np.stack([mantissas, errors], axis=1)
        products = multiply(transfers, errors, _ERROR_WIDTH, both, WORD_BITS)
        products = rescale(transfers, products, WORD_BITS, _MANTISSA_BITS, WORD_BITS)
        mantissas = mantissas + products[:, 0]
        errors = products[:, 1]
    return Divisors(scales, mantissas)


def reciprocals(transfers: Transfers, divisors: Divisors) -> Words:
    """Return shares of 2⁵⁹ over each divisor."""
    mantissas = divisors.mantissas[:, None]
    return multiply(transfers, divisors.scales, _FACTOR_WIDTH, mantissas, WORD_BITS)[:, 0]


def divide(transfers: Transfers, dividends: Words, divisors: Divisors) -> Words:
    """Return shares of each quotient, to within 2 and a relative error of 2⁻²⁶.

    No quotient may be larger than 2^`QUOTIENT_BITS` in size.
    """
    scaled = multiply(transfers, divisors.scales, _FACTOR_WIDTH, dividends[:, None], WORD_BITS)
    scaled = rescale(transfers, scaled, WORD_BITS, QUOTIENT_BITS, WORD_BITS)
    products = multiply(transfers, divisors.mantissas, _FACTOR_WIDTH, scaled, WORD_BITS)
    shift = RECIPROCAL_BITS - QUOTIENT_BITS
    return rescale(transfers, products[:, 0], WORD_BITS, shift, WORD_BITS)


def _normalise(transfers: Transfers, divisors: Words) -> tuple[Words, Words]:
    """Return shares of each divisor's scale, and of the divisor times its scale.

    The scale is 1, plus 2^(29 - k) for each power 2^k that the divisor is under.
    """
    link = transfers.link
    exponents = np.arange(1, DIVISOR_BITS, dtype=np.uint64)
    ones = add_public(link, np.zeros_like(divisors), 1)
    differences = divisors[:, None] - (ones[:, None] << exponents)
    is_under = is_negative(transfers, differences, DIVISOR_BITS + 1)

    both = np.stack([ones, divisors], axis=1)
    terms = both[:, None, :] << (exponents[::-1, None] - np.uint64(1))
    kept = select(transfers, is_under.ravel(), terms.reshape(-1, 2), WORD_BITS)
    totals = both + kept.reshape(terms.shape).sum(axis=1)
    return totals[:, 0], totals[:, 1]
