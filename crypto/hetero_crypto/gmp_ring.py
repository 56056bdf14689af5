"""The portable back end."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import gmpy2
import numpy as np

from hetero_crypto.numbers import Bytes, byte_length, from_rows, to_rows
from hetero_crypto.ring import Index, Residues, local_ring


class GmpRing:
    lanes = 1

    def __init__(self, root: int) -> None:
        self.root = root
        self._modulus = gmpy2.mpz(root) ** 2

    def __reduce__(self) -> tuple[Any, ...]:
        return local_ring, (self.root,)

    def load(self, digits: Bytes, weights: Sequence[int]) -> Residues:
        factors = [gmpy2.mpz(weight) for weight in weights]
        return _collect(
            sum(d * w for d, w in zip(from_rows(row), factors, strict=True)) % self._modulus
            for row in digits
        )

    def store(self, source: Residues) -> Bytes:
        return to_rows(source, 2 * byte_length(self.root))

    def products(self, source: Residues, index: Index, offsets: Index) -> Residues:
        factors, zeros = source[index].tolist(), [0] * len(index)
        return _collect(self._chain(factors[a:b], zeros) for a, b in pairwise(offsets.tolist()))

    def chains(self, source: Residues, index: Index, squarings: Index) -> Residues:
        counts = squarings.tolist()
        return _collect(self._chain(source[row].tolist(), counts) for row in index)

    def tabulate(self, source: Residues, inverses: Residues) -> Residues:
        return source

    def lookups(self, table: Residues, index: Index) -> Residues:
        return self.chains(table, index, np.zeros(index.shape[1], np.int64))

    def _chain(self, factors: list[Any], squarings: list[int]) -> Any:
        x, modulus = gmpy2.mpz(1), self._modulus
        for factor, count in zip(factors, squarings, strict=False):
            x = x * factor % modulus
            for _ in range(count):
                x = x * x % modulus
        return x


def _collect(numbers: Iterator[Any]) -> Residues:
    return np.fromiter(numbers, object)
