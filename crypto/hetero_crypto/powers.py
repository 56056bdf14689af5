"""Powers, as chains of squarings and products."""

from dataclasses import dataclass

import gmpy2
import numpy as np

from hetero_crypto.numbers import Bytes
from hetero_crypto.ring import Residues, Ring, load_numbers, multiply, multiply_rows

_WINDOW = 6
_TABLE_BYTES = 128 << 20


class Power:
    """Raises a batch to one exponent by sliding windows.

    Further factors can ride along: factor j comes out raised to 2^(j * shift), at the price of one
    product, since the squarings are shared.
    """

    def __init__(self, ring: Ring, exponent: int, riders: int = 0, shift: int = 0) -> None:
        self._ring = ring
        steps = [(j * shift, (1 << _WINDOW - 1) + j) for j in range(riders)]  # (bit, operand)
        bit = gmpy2.bit_scan1(exponent)
        while bit is not None:
            steps.append((bit, (exponent >> bit) % (1 << _WINDOW) // 2))
            bit = gmpy2.bit_scan1(exponent, bit + _WINDOW)
        bits, self._operands = np.array(sorted(steps, reverse=True), np.int64).T
        self._squarings = -np.diff(bits, append=0)

    def __call__(self, bases: Residues, riders: Residues | None = None) -> Residues:
        """Row j * len(bases) + k of the riders is factor j for base k."""
        square = multiply(self._ring, [bases, bases])
        operands = [bases]
        while len(operands) < 1 << _WINDOW - 1:  # the odd powers
            operands.append(multiply(self._ring, [operands[-1], square]))
        source = np.concatenate(operands if riders is None else [*operands, riders])
        index = self._operands * len(bases) + np.arange(len(bases))[:, None]
        return self._ring.chains(source, index, self._squarings)


@dataclass(frozen=True)
class FixedBase:
    """Powers of one base, for exponents as long as the ring's root: one product per window."""

    ring: Ring
    window: int
    table: Residues  # row (j << window) + d is base^(d << j * window)

    def __call__(self, exponents: Bytes) -> Residues:
        starts = np.arange(len(self.table) >> self.window) * self.window
        padded = np.pad(exponents, ((0, 0), (0, 4)))
        words = np.lib.stride_tricks.sliding_window_view(padded, 4, axis=1).view("<u4")[..., 0]
        digits = words[:, starts // 8] >> starts % 8 & (1 << self.window) - 1
        return multiply_rows(self.ring, self.table, digits + (starts // self.window << self.window))


def fixed_base(ring: Ring, base: int, uses: int) -> FixedBase:
    """Build the table that makes this many powers cheapest, within a memory limit."""
    bits = ring.root.bit_length()
    entry_bytes = bits // 3  # near enough on every back end
    fitting = [w for w in range(2, 17) if (-(-bits // w) << w) * entry_bytes <= _TABLE_BYTES]
    window = min(fitting, key=lambda w: -(-bits // w) * ((1 << w) + uses))
    windows = -(-bits // window)

    modulus, doublings = gmpy2.mpz(ring.root) ** 2, [gmpy2.mpz(base)]
    while len(doublings) < windows * window:
        doublings.append(doublings[-1] ** 2 % modulus)
    loaded = load_numbers(ring, [1, *doublings])
    table = np.empty((windows << window, *loaded.shape[1:]), loaded.dtype)
    firsts = np.arange(windows) << window
    table[firsts] = loaded[:1]
    for bit in range(window):
        table[firsts + (1 << bit)] = loaded[1 + bit :: window]
        for start in range(1, 1 << bit, 256):
            known = firsts[:, None] + np.arange(start, min(start + 256, 1 << bit))
            index = np.stack(np.broadcast_arrays(known, firsts[:, None] + (1 << bit)), axis=-1)
            table[known.ravel() + (1 << bit)] = multiply_rows(ring, table, index.reshape(-1, 2))
    return FixedBase(ring, window, table)
