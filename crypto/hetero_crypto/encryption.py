"""Encryption for the key's owner: (1 + m n) h^x, for a random n-th power h and x uniform mod λ."""

import secrets
from collections.abc import Sequence

import gmpy2
import numpy as np

from hetero_crypto import slots
from hetero_crypto.numbers import Bytes, uniform
from hetero_crypto.paillier import PrivateKey
from hetero_crypto.powers import FixedBase, fixed_base
from hetero_crypto.ring import Batch, Residues, multiply


class SpentMasks(RuntimeError):
    """A task that had used some randomness was run again."""


class Masks:
    """Randomness for some ciphertexts. It can be used once."""

    def __init__(self, batch: Batch) -> None:
        self._unused = [batch]

    def __sizeof__(self) -> int:
        return sum(batch.__sizeof__() for batch in self._unused)

    def spend(self) -> Residues:
        try:
            return self._unused.pop().residues
        except IndexError:
            raise SpentMasks("this randomness has been used") from None


def draw_base(key: PrivateKey) -> int:
    """h, a random n-th power."""
    n = key.public.n
    return int(gmpy2.powmod(1 + secrets.randbelow(n - 1), n, n * n))


def mask_table(key: PrivateKey, base: int, prime: int, uses: int) -> FixedBase:
    """For h modulo the square of the first or second prime. `uses` sizes the table."""
    ring = key.rings[prime]
    return fixed_base(ring, base % ring.root**2, uses)


class Encryptor:
    def __init__(self, key: PrivateKey, tables: Sequence[FixedBase]) -> None:
        """`tables` has what `mask_table` made for each prime."""
        self._key, self._tables = key, tables
        p, q = key.primes
        self._crt = [int(gmpy2.invert(b * b, a * a)) * b * b for a, b in ((p, q), (q, p))]

    def masks(self, count: int) -> Masks:
        """The costly part, which needs no data."""
        exponents = draw_exponents(self._key, count)
        halves = [t.ring.store(t(x)) for t, x in zip(self._tables, exponents, strict=True)]
        ring = self._key.public.ring
        return Masks(Batch(ring, ring.load(np.stack(halves, axis=1), self._crt)))

    def encrypt(self, masks: Masks, values: slots.Values, slot_bits: int) -> Bytes:
        """One ciphertext per row of values."""
        key = self._key.public
        return key.ring.store(multiply(key.ring, [key.embed(values, slot_bits), masks.spend()]))


def draw_exponents(key: PrivateKey, count: int) -> tuple[Bytes, Bytes]:
    """The remainders, modulo p - 1 and q - 1, of exponents uniform modulo λ.

    As gcd(p - 1, q - 1) = 2, those are exactly the pairs of equal parity, each once. Taking
    an even constant from each remainder, as the tables do, only reorders those pairs.
    """
    for_p, for_q = (uniform(prime - 1, count) for prime in key.primes)
    for_q[:, 0] = for_q[:, 0] & 0xFE | for_p[:, 0] & 1
    return for_p, for_q
