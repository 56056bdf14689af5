"""An oblivious function of ids, by Diffie-Hellman: tag(id) = hash(b * point(id))."""

import secrets
from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
from nacl.bindings import crypto_scalarmult
from nacl.exceptions import CryptoError

from hetero_crypto.curve import hash_to_field, map_to_curve
from hetero_crypto.numbers import Bytes, Malformed

POINT_BYTES = 32
TAG_BYTES = 16
_ORDER = 2**252 + 27742317777372353535851937790883648493


class Blinder:
    """A fresh secret scalar, and its inverse."""

    def __init__(self) -> None:
        # X25519 clamps scalars to 8 * [2^251, 2^252). A point and its negative share their x, so
        # either sign of the inverse will do, and one of them is nearly always in that range.
        inverse = 0
        while inverse >> 251 != 1:
            scalar = 8 * (1 << 251 | secrets.randbits(251))
            inverse = pow(8 * scalar, -1, _ORDER)
            inverse = max(inverse, _ORDER - inverse)
        self._scalar = scalar.to_bytes(32, "little")
        self._inverse = (8 * inverse).to_bytes(32, "little")

    def blind(self, items: Iterable[bytes], domain: bytes) -> Bytes:
        return _times(self._scalar, (map_to_curve(hash_to_field(i, domain)) for i in items))

    def blind_again(self, points: Bytes) -> Bytes:
        return _times(self._scalar, _each(points))

    def tags(self, items: Iterable[bytes], domain: bytes) -> Bytes:
        """The function's values, for the party that holds its key."""
        return _shorten(self.blind(items, domain))

    def unblind(self, points: Bytes) -> Bytes:
        """The function's values, from our blinded points after the other party has blinded them."""
        return _shorten(_times(self._inverse, _each(points)))


def _each(points: Bytes) -> list[bytes]:
    rows: list[bytes] = np.ascontiguousarray(points).view(f"V{POINT_BYTES}").ravel().tolist()
    return rows


def _times(scalar: bytes, points: Iterable[bytes]) -> Bytes:
    try:
        data = b"".join([crypto_scalarmult(scalar, point) for point in points])
    except CryptoError:
        raise Malformed("a point has small order") from None
    return np.frombuffer(data, np.uint8).reshape(-1, POINT_BYTES)


def _shorten(points: Bytes) -> Bytes:
    data = b"".join([blake2b(point, digest_size=TAG_BYTES).digest() for point in _each(points)])
    return np.frombuffer(data, np.uint8).reshape(-1, TAG_BYTES)
