"""The back-end seam: batches of products and powers modulo N²."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from hetero_crypto.numbers import Bytes, byte_length, to_rows

Residues = NDArray[Any]  # one number per row, in the back end's own form
Index = NDArray[np.int64]

_LONGEST_LIST = 128


class Ring(Protocol):
    """The integers modulo root², for an odd root."""

    root: int
    lanes: int  # batches of a multiple of this waste no work

    def load(self, digits: Bytes, weights: Sequence[int]) -> Residues:
        """Row k is the sum of digits[k, d] * weights[d]: up to four digits, as long as root."""

    def store(self, source: Residues) -> Bytes:
        """Rows twice as long as root."""

    def products(self, source: Residues, index: Index, offsets: Index) -> Residues:
        """Row k is the product of source[index[offsets[k]:offsets[k + 1]]]."""

    def chains(self, source: Residues, index: Index, squarings: Index) -> Residues:
        """Row k starts at 1. Step s multiplies by source[index[k, s]], then squares so often."""

    def tabulate(self, source: Residues, inverses: Residues) -> Residues:
        """The same numbers as entries for `lookups`, a form that is cheaper to multiply by."""

    def lookups(self, table: Residues, index: Index) -> Residues:
        """Row k is the product of the entries table[index[k]], whose number four divides."""


def local_ring(root: int) -> Ring:
    """A ring that is sent to another of this party's processes takes the back end there."""
    from hetero_crypto.backends import make_ring

    return make_ring(root)


@dataclass(frozen=True, eq=False)
class Batch:
    """Residues with their ring. They travel as plain integers, which suit any back end."""

    ring: Ring
    residues: Residues

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self.ring, self.ring.store(self.residues))

    def __sizeof__(self) -> int:
        return len(self.residues) * self.ring.root.bit_length() * 3 // 8  # on any back end, roughly


def _arrive(ring: Ring, rows: Bytes) -> Batch:
    return Batch(ring, load_rows(ring, rows))


def load_rows(ring: Ring, rows: Bytes) -> Residues:
    """Load numbers that are one to four times as long as the ring's root."""
    size = byte_length(ring.root)
    digits = rows.shape[1] // size
    weights = [1 << 8 * size * digit for digit in range(digits)]
    return ring.load(rows.reshape(len(rows), digits, size), weights)


def load_numbers(ring: Ring, numbers: Sequence[int]) -> Residues:
    return load_rows(ring, to_rows(numbers, 2 * byte_length(ring.root)))


def multiply_rows(ring: Ring, source: Residues, index: Index) -> Residues:
    """Row k is the product of source[index[k]]."""
    return ring.chains(source, index, np.zeros(index.shape[1], np.int64))


def multiply(ring: Ring, factors: Sequence[Residues]) -> Residues:
    """The row-by-row product of equally long batches."""
    if len(factors) == 1:
        return factors[0]
    index = np.arange(len(factors) * len(factors[0])).reshape(len(factors), -1).T
    return multiply_rows(ring, np.concatenate(factors), index)


def multiply_lists(ring: Ring, source: Residues, index: Index, lengths: Index) -> Residues:
    """The product of each list. Long lists are cut up first, so that one keeps all lanes busy."""
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    if lengths.max(initial=0) <= max(_LONGEST_LIST, len(index) // (16 * ring.lanes)):
        return ring.products(source, index, offsets)
    cuts = np.union1d(offsets, np.arange(0, len(index), _LONGEST_LIST))
    pieces = ring.products(source, index, cuts)
    return ring.products(pieces, np.arange(len(pieces)), np.searchsorted(cuts, offsets))
