"""Division, clamping and dither against Python integers, at the edges of their ranges too."""

import random
from fractions import Fraction

import numpy as np
import pytest
from sharing_pair import Pair, share, signed, within

from hetero_crypto.secret_sharing import arithmetic, clamping, dither, division


@pytest.fixture(scope="module")
def pair():
    return Pair()


@pytest.fixture(scope="module")
def divisors():
    """Each power of two with its neighbours, and some numbers of every length."""
    draw = random.Random(0)
    values = []
    for bits in range(division.DIVISOR_BITS):
        values += [2**bits, 2**bits + 1, 2 ** (bits + 1) - 1]
        values += [draw.randrange(2**bits, 2 ** (bits + 1)) for _ in range(9)]
    return np.array(values, object)


@pytest.fixture(scope="module")
def prepared(pair, divisors):
    return pair.run(division.prepare_divisors, share(divisors, 64))


def test_a_divisors_scale_is_the_power_of_two_that_gives_it_thirty_bits(divisors, prepared):
    scales = signed([half.scales for half in prepared], 64)
    assert scales.tolist() == [2 ** (30 - divisor.bit_length()) for divisor in divisors]


def test_a_reciprocal_has_the_stated_relative_error(pair, divisors, prepared):
    reciprocals = signed(pair.run(division.reciprocals, prepared), 64)
    errors = abs(reciprocals * divisors - 2**division.RECIPROCAL_BITS)
    assert errors.max() < 2 ** (division.RECIPROCAL_BITS - 26)


@pytest.mark.parametrize("quotient_bits", [1, 14, division.QUOTIENT_BITS])
def test_a_quotient_has_the_stated_error(pair, divisors, prepared, quotient_bits):
    dividends = np.array(
        [
            within(divisor * 2**quotient_bits + 1, 1, seed)[0]
            for seed, divisor in enumerate(divisors)
        ],
        object,
    )
    quotients = signed(pair.run(division.divide, share(dividends, 64), prepared), 64)
    for quotient, dividend, divisor in zip(quotients, dividends, divisors, strict=True):
        exact = Fraction(dividend, divisor)
        assert abs(quotient - exact) <= 2 + abs(exact) / 2**26, (dividend, divisor)


@pytest.mark.parametrize(("compared", "width"), [(3, 3), (12, 48), (35, 48), (64, 64)])
def test_clamping_on_all_bits_is_exact(pair, compared, width):
    values, one, other = (within(2 ** (compared - 2), 300, seed) for seed in range(3))
    least = np.minimum(one, other)
    greatest = np.maximum(one, other)
    clamped = pair.run(
        lambda t, x, *bounds: clamping.clamp(t, x, bounds, range(compared), width),
        share(values, width, 1),
        share(least, width, 2),
        share(greatest, width, 3),
    )
    assert (signed(clamped, width) == np.clip(values, least, greatest)).all()


def test_a_shortfall_on_the_high_bits_errs_only_for_secrets_under_those_bits(pair):
    near_zero = within(2**19, 300)
    values = np.concatenate([within(2**35 - 2**18, 300), near_zero, [2**18] * 20])
    found = pair.run(lambda t, x: clamping.shortfall(t, x, range(18, 36), 48), share(values, 48))
    found = signed(found, 48)
    is_right = found == np.maximum(-values, 0)
    is_taken_for_negative = (values >= 0) & (values < 2**18) & (found == -values)
    assert (is_right | is_taken_for_negative).all()


def test_dither_keeps_the_secrets(pair):
    secrets = within(2**63, 60).reshape(20, 3)
    shares = pair.run(lambda t, x: dither.with_random_low_bits(t.link, x), share(secrets, 64))
    assert (signed(shares, 64) == secrets).all()


def test_dither_makes_a_number_that_one_party_holds_round_without_bias(pair):
    count = 20_000
    held = np.full(count, 3 << 16, np.uint64), np.zeros(count, np.uint64)

    def mean_rounded(shares):
        rounded = pair.run(lambda t, x: arithmetic.rescale(t, x, 48, 18, 48), shares)
        return signed(rounded, 48).mean()

    dithered = pair.run(lambda t, x: dither.with_random_low_bits(t.link, x), held)
    assert mean_rounded(held) == 1
    assert mean_rounded(dithered) == pytest.approx(0.75, abs=0.02)  # six standard errors
