"""Hashing onto Curve25519: RFC 9380's curve25519_XMD:SHA-512_ELL2_NU_, x-coordinate only.

The cofactor is left to X25519, whose scalars are multiples of 8.
"""

from hashlib import sha512

import gmpy2

_P = gmpy2.mpz(2**255 - 19)
_A = gmpy2.mpz(486662)
_FIELD_BYTES = 48


def hash_to_field(message: bytes, domain: bytes) -> int:
    """Sections 5.2 and 5.3.1, for one element, which takes one block of output."""
    suffix = domain + bytes([len(domain)])
    first = sha512(bytes(128) + message + bytes([0, _FIELD_BYTES, 0]) + suffix).digest()
    uniform = sha512(first + b"\x01" + suffix).digest()[:_FIELD_BYTES]
    element: int = gmpy2.mpz.from_bytes(uniform) % _P
    return element


def map_to_curve(u: int) -> bytes:
    """Elligator 2 (section 6.7.1). -1/2 is no square, so the denominator is never zero."""
    x = -_A * gmpy2.invert(1 + 2 * u * u, _P) % _P
    if gmpy2.legendre(((x + _A) * x + 1) * x % _P, _P) < 0:
        x = (-x - _A) % _P
    return bytes(x.to_bytes(32, "little"))
