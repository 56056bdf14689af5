"""Powers, as chains of squarings and products."""

from dataclasses import dataclass

import gmpy2
import numpy as np

from hetero_crypto.numbers import Bytes
from hetero_crypto.ring import Residues, Ring, load_numbers, multiply

_WINDOW = 6
_TABLE_BYTES = 128 << 20
_ENTRY_COST = 6  # making an entry, over using one
_BATCH_ENTRIES = 1 << 11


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
    """Maps x to base^(x - c), for x as long as the ring's root: one product per window.

    The even constant c has the top bit of each window set. It makes each window's entries inverses
    of one another, which `Ring.tabulate` needs.
    """

    ring: Ring
    window: int
    table: Residues  # row (j << window) + d is base^(d - 2^(window - 1) << j * window)

    def __call__(self, exponents: Bytes) -> Residues:
        starts = np.arange(len(self.table) >> self.window) * self.window
        padded = np.pad(exponents, ((0, 0), (0, 4)))
        words = np.lib.stride_tricks.sliding_window_view(padded, 4, axis=1).view("<u4")[..., 0]
        digits = words[:, starts // 8] >> starts % 8 & (1 << self.window) - 1
        index = digits + (starts // self.window << self.window)
        one = 1 << self.window - 1
        index = np.pad(index, ((0, 0), (0, -len(starts) % 4)), constant_values=one)
        return self.ring.lookups(self.table, index)


def fixed_base(ring: Ring, base: int, uses: int) -> FixedBase:
    """Build the table that makes this many powers cheapest, within a memory limit."""
    bits = ring.root.bit_length()
    entry_bytes = bits // 3  # near enough on every back end
    fitting = [w for w in range(2, 17) if (-(-bits // w) << w) * entry_bytes <= _TABLE_BYTES]
    window = min(fitting, key=lambda w: -(-bits // w) * ((_ENTRY_COST << w) + uses))
    windows = -(-bits // window)

    modulus, doublings = gmpy2.mpz(ring.root) ** 2, [gmpy2.mpz(base)]
    while len(doublings) < windows * window:
        doublings.append(doublings[-1] ** 2 % modulus)
    steps = load_numbers(ring, doublings)
    lowest = load_numbers(ring, [gmpy2.invert(x, modulus) for x in doublings[window - 1 :: window]])
    table = np.empty((windows << window, *steps.shape[1:]), steps.dtype)
    together = max(1, _BATCH_ENTRIES >> window)
    for j in range(0, windows, together):
        own = steps[j * window : (j + together) * window]
        table[j << window : j + together << window] = _entries(ring, lowest[j : j + together], own)
    return FixedBase(ring, window, table)


def _entries(ring: Ring, lowest: Residues, steps: Residues) -> Residues:
    """Some windows of a table, from each one's first entry and the steps for each of its bits."""
    count, window = len(lowest), len(steps) // len(lowest)
    known = lowest  # row d * count + j is entry d of window j
    for bit in range(window):
        factors = steps[bit::window][np.arange(len(known)) % count]
        known = np.concatenate([known, multiply(ring, [known, factors])])
    known = np.concatenate([known, steps[window - 1 :: window]])  # the inverses of the lowest
    places = np.arange(len(known)).reshape(-1, count).T
    return ring.tabulate(known[places[:, :-1].ravel()], known[places[:, :0:-1].ravel()])
