"""Paillier keys, with generator n + 1: a ciphertext is (1 + m n) r^n modulo n²."""

import math
import secrets

import gmpy2
import numpy as np

from hetero_crypto import slots
from hetero_crypto.backends import make_ring
from hetero_crypto.noise import Noise
from hetero_crypto.numbers import Bytes, Malformed, below, byte_length, from_rows, uniform
from hetero_crypto.powers import Power
from hetero_crypto.ring import Residues, load_numbers, load_rows, multiply, multiply_lists

KEY_BITS = range(512, 4097, 256)


class PublicKey:
    def __init__(self, n: int) -> None:
        if n.bit_length() not in KEY_BITS or n % 2 == 0:
            raise Malformed("not a Paillier modulus of a supported length")
        self.n = n
        self.bits = n.bit_length()
        self.ciphertext_bytes = 2 * byte_length(n)
        self.ring = make_ring(n)

    def load(self, ciphertexts: Bytes) -> Residues:
        """Check ciphertexts and make them ready to add: multiplying adds their plaintexts."""
        if not below(ciphertexts, self.n**2).all():
            raise Malformed("a ciphertext is not below n²")
        loaded, count = load_rows(self.ring, ciphertexts), len(ciphertexts)
        product = multiply_lists(self.ring, loaded, np.arange(count), np.array([count]))
        if gmpy2.gcd(from_rows(self.ring.store(product))[0], self.n) != 1:
            raise Malformed("a ciphertext shares a factor with n")
        return loaded

    def embed(self, values: slots.Values, slot_bits: int) -> Residues:
        """1 + m n for each row of values: a ciphertext that still lacks its randomness."""
        if values.shape[1] > slots.capacity(self.bits, slot_bits):
            raise OverflowError("too many slots for this key")
        biased = slots.encode(values, slot_bits)
        digits = np.zeros((len(values), 2, biased.shape[1]), np.uint8)
        digits[:, 0, 0], digits[:, 1] = 1, biased
        return self.ring.load(digits, [1 - slots.bias(values.shape[1], slot_bits) * self.n, self.n])


class Packer:
    """The only way out for sums: several to a ciphertext, re-randomised by a uniform r^n."""

    def __init__(self, key: PublicKey, sum_bits: int, noise: Noise | None = None) -> None:
        self._key, self._sum_bits, self._noise = key, sum_bits, noise
        self.per_ciphertext = slots.capacity(key.bits, sum_bits)
        self._power = Power(key.ring, key.n, self.per_ciphertext, sum_bits)

    def pack(self, sums: Residues) -> Bytes:
        ring, count = self._key.ring, -(-len(sums) // self.per_ciphertext)
        order = np.arange(count * self.per_ciphertext).reshape(count, -1).T.ravel()
        padded = np.concatenate([sums, load_numbers(ring, [1])])[np.minimum(order, len(sums))]
        packed = self._power(load_rows(ring, uniform(self._key.n, count)), padded)
        if noise := self._noise:
            values = noise.draw(count, self.per_ciphertext * self._sum_bits // noise.slot_bits)
            packed = multiply(ring, [packed, self._key.embed(values, noise.slot_bits)])
        return ring.store(packed)


class PrivateKey:
    """Always freshly drawn, with gcd(p - 1, q - 1) = 2."""

    def __init__(self, bits: int) -> None:
        p = _prime(bits // 2, partner=3)
        q = _prime(bits // 2, partner=p)
        self.primes = (p, q)
        self.public = PublicKey(p * q)
        self.rings = (make_ring(p), make_ring(q))
        self._powers = [Power(ring, ring.root - 1) for ring in self.rings]
        # (1 + m n)^(p - 1) = 1 - m q p modulo p², so this turns the bracket into m's part modulo n.
        self._weights = [pow(-b * b, -1, a) * b for a, b in ((p, q), (q, p))]

    def decrypt(self, ciphertexts: Bytes, slot_count: int, slot_bits: int) -> slots.Values:
        """Modulo both primes, always: using one for short plaintexts can give the key away."""
        n = self.public.n
        if not below(ciphertexts, n**2).all():
            raise Malformed("a ciphertext is not below n²")
        plaintexts = [0] * len(ciphertexts)
        for ring, power, weight in zip(self.rings, self._powers, self._weights, strict=True):
            for k, x in enumerate(from_rows(ring.store(power(load_rows(ring, ciphertexts))))):
                bracket, remainder = divmod(x, ring.root)
                if remainder != 1:
                    raise Malformed("a ciphertext shares a factor with n")
                plaintexts[k] += bracket * weight
        return slots.decode(plaintexts, n, slot_count, slot_bits)


def _prime(bits: int, partner: int) -> int:
    while True:
        # With the top two bits set, a product of two has full length.
        candidate = secrets.randbits(bits) | 3 << bits - 2 | 1
        if math.gcd(candidate - 1, partner - 1) == 2 and gmpy2.is_prime(candidate, 30):
            return candidate
