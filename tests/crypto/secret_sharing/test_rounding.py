"""Rounding to the nearest against Python integers, at the edges of its range too."""

import pytest
from sharing_pair import Pair, share, signed, within

from hetero_crypto.secret_sharing.rounding import round_to_nearest


@pytest.fixture(scope="module")
def pair():
    return Pair()


@pytest.mark.parametrize("shift", [0, 1, 2, 9, 25, 60])
def test_rounding_is_exact_whatever_the_shares_are(pair, shift):
    step = 2**shift
    secrets = within(2**62 - step, 600)
    near_halves = within(2**61 // step, 300) * step + step // 2
    secrets[::2] = near_halves + within(2, 300, seed=1)
    shares = pair.run(round_to_nearest, share(secrets, 64), [shift] * 2)
    assert (signed(shares, 64) == (secrets + step // 2) // step).all()
