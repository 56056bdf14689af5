"""Several signed integers in one plaintext: the sum of values[j] * 2^(j * bits)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hetero_crypto.numbers import Bytes, Malformed, to_rows

Values = NDArray[np.int64]


def capacity(key_bits: int, bits: int) -> int:
    """How many slots of this width fit below any modulus of this length."""
    return (key_bits - 1) // bits


def bias(slots: int, bits: int) -> int:
    """What makes every slot non-negative, so that none borrows from its neighbour."""
    return sum(1 << (j + 1) * bits - 1 for j in range(slots))


def encode(values: Values, bits: int) -> Bytes:
    """Each row's plaintext, plus the bias."""
    half = 1 << bits - 1
    if values.min(initial=0) < -half or values.max(initial=0) >= half:
        raise OverflowError(f"a value does not fit a slot of {bits} bits")
    words = np.ascontiguousarray(values + half, "<u8")[..., None].view(np.uint8)
    spread = np.unpackbits(words, axis=-1, count=bits, bitorder="little")
    return np.packbits(spread.reshape(len(values), -1), axis=-1, bitorder="little")


def decode(plaintexts: Sequence[int], modulus: int, slots: int, bits: int) -> Values:
    offset = bias(slots, bits)
    shifted = [(plaintext + offset) % modulus for plaintext in plaintexts]
    if any(number >> slots * bits for number in shifted):
        raise Malformed("a plaintext overflows its slots")
    rows = to_rows(shifted, (slots * bits + 7) // 8)
    spread = np.unpackbits(rows, axis=-1, count=slots * bits, bitorder="little")
    return spread.reshape(-1, slots, bits) @ (1 << np.arange(bits)) - (1 << bits - 1)
