"""The vector back ends: constants for the C++ kernel, and arrays for its results."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hetero_crypto import _kernel
from hetero_crypto.numbers import Bytes, byte_length
from hetero_crypto.ring import Index, Residues, local_ring, multiply

_MOST_LOOKUPS = 120  # the kernel's limit

# Having freed one block this large, glibc keeps smaller ones for reuse (mallopt(3), on its dynamic
# threshold). Otherwise every batch's arrays are fresh pages, which cost as much as filling them.
np.empty(30 << 20, np.uint8)


class LaneRing:
    def __init__(self, root: int, lanes: str) -> None:
        self.root = root
        self.lanes = 4 if lanes == "avx2" else 8
        self._bits, self.limbs = _kernel.shape(lanes, root.bit_length())
        self._radix = 1 << self._bits * self.limbs
        self._weights: dict[tuple[int, ...], Residues] = {}
        self.kernel = _kernel.Kernel(
            lanes,
            root.bit_length(),
            pow(-root, -1, 1 << self._bits),
            self._split(root, self.limbs),
            self._split((1 - self._radix) % root, self.limbs),
            self._split(root**2, 2 * self.limbs),
            self._pair(self._radix),
        )

    def _split(self, number: int, limbs: int) -> list[int]:
        return [number >> self._bits * i & ((1 << self._bits) - 1) for i in range(limbs)]

    def _pair(self, number: int) -> list[int]:
        high, low = divmod(number % self.root**2, self.root)
        halves = zip(self._split(low, self.limbs), self._split(high, self.limbs), strict=True)
        return [limb for pair in halves for limb in pair]

    def _empty(self, count: int) -> Residues:
        return np.empty((count, 2 * self.limbs), np.uint64)

    def __reduce__(self) -> tuple[Any, ...]:
        return local_ring, (self.root,)

    def load(self, digits: Bytes, weights: Sequence[int]) -> Residues:
        key = tuple(weights)
        if key not in self._weights:
            # One radix puts the result in Montgomery form; the product takes the other away.
            pairs = [self._pair(weight * self._radix**2) for weight in weights]
            self._weights[key] = np.array(pairs, np.uint64)
        out = self._empty(len(digits))
        self.kernel.load(np.ascontiguousarray(digits), self._weights[key], out)
        return out

    def store(self, source: Residues) -> Bytes:
        out = np.empty((len(source), 2 * byte_length(self.root)), np.uint8)
        self.kernel.store(np.ascontiguousarray(source), out)
        return out

    def products(self, source: Residues, index: Index, offsets: Index) -> Residues:
        out = self._empty(len(offsets) - 1)
        self.kernel.products(source, np.ascontiguousarray(index), offsets, out)
        return out

    def chains(self, source: Residues, index: Index, squarings: Index) -> Residues:
        out = self._empty(len(index))
        self.kernel.chains(source, np.ascontiguousarray(index), squarings, out)
        return out

    def tabulate(self, source: Residues, inverses: Residues) -> Residues:
        # x0 + x1 N = x0 (1 + t N), and t N is x1 N over the number.
        high = source.copy()
        high[:, 0::2] = 0
        return np.hstack([source[:, 0::2], multiply(self, [high, inverses])[:, 1::2]])

    def lookups(self, table: Residues, index: Index) -> Residues:
        parts = []
        for start in range(0, index.shape[1], _MOST_LOOKUPS):
            parts.append(self._empty(len(index)))
            own = np.ascontiguousarray(index[:, start : start + _MOST_LOOKUPS])
            self.kernel.lookups(table, own, parts[-1])
        return multiply(self, parts)
