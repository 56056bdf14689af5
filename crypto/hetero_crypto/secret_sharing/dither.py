"""Makes the low bits of shares random, so that `rescale` rounds them without bias."""

import secrets

import numpy as np

from hetero_crypto.secret_sharing.link import Link, Words, byte_count, unpack_words

_RANDOM_BITS = 24


def with_random_low_bits(link: Link, shares: Words) -> Words:
    """Return other shares of the same secrets. The change is public, so it hides nothing."""
    size = shares.size * byte_count(_RANDOM_BITS)
    if link.is_first:
        random = np.frombuffer(secrets.token_bytes(size), np.uint8)
        link.swap(random, 0)
        return shares + unpack_words(random, _RANDOM_BITS).reshape(shares.shape)
    random = link.swap(np.empty(0, np.uint8), size)
    return shares - unpack_words(random, _RANDOM_BITS).reshape(shares.shape)
