"""Extends 128 base transfers to any number of correlated keys, for four bytes each.

This is SoftSpokenOT (Roy, 2022) with k = 4, for parties that follow the protocol. Each party is the
`Chooser` one way and the `Offerer` the other. For each new transfer, the chooser gets a random bit
u and a 128-bit key t. The offerer gets q = t XOR u·Δ, where Δ is its own secret for all transfers.

The 128 bits are made in 32 groups of four. In a group, the chooser has 16 seeds, numbered by four
bits x. The offerer has all but the one whose number is that group's part of Δ. Each seed gives a
stream r(x), with one bit for each transfer. Then, with sums meaning XOR:

    chooser    u = the sum of all r(x)       t[j] = the sum of those r(x) whose x has bit j set
    offerer    the same sums over x XOR Δ, which do not need the missing stream, are t[j] + u·Δ[j]

Each group has a u of its own. So the chooser sends how each differs from the first group's, and the
missing streams hide those differences.
"""

import secrets
from collections.abc import Callable, Sequence
from hashlib import blake2b
from typing import Protocol

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from hetero_crypto.numbers import Bytes
from hetero_crypto.secret_sharing.base_transfers import COUNT, KEY_BYTES
from hetero_crypto.secret_sharing.link import Bits, Words

STEP = 1 << 11  # transfers are made in multiples of this

_GROUP_BITS = 4
_GROUPS = COUNT // _GROUP_BITS
_SEEDS = 1 << _GROUP_BITS  # in a group

# The chooser's set-up message has each seed once for each bit of its number.
_SEALED_SHAPE = (_GROUPS, _SEEDS, _GROUP_BITS, KEY_BYTES)
SETUP_BYTES = int(np.prod(_SEALED_SHAPE))


def correction_bytes(transfers: int) -> int:
    """Return the size of the chooser's message for so many transfers."""
    return (_GROUPS - 1) * transfers // 8


class Streams(Protocol):
    """One party's streams for one way, from seeds that are [group, place in the group, byte]."""

    def choose(self, choices: Bits, keys: Words) -> Bytes:
        """Fill in more bits u and keys t, [transfer, 2], and return the offerer's correction.

        A correction is [step, group from the second, byte], flattened.
        """

    def offer(self, delta: Words, correction: Bytes, keys: Words) -> None:
        """Fill in q, [transfer, 2], for as many transfers as the chooser has made."""


class Chooser:
    """The end of the extension that gets a bit and one key for each transfer.

    Attributes:
        setup: The message from which the offerer learns all but one seed of each group.
    """

    def __init__(
        self, offered: Sequence[tuple[bytes, bytes]], streams: Callable[[Bytes], Streams]
    ) -> None:
        """`offered` has both keys of each base transfer, in which the offerer has chosen."""
        random_bytes = secrets.token_bytes(_GROUPS * _SEEDS * KEY_BYTES)
        seeds = np.frombuffer(random_bytes, np.uint8).reshape(_GROUPS, _SEEDS, KEY_BYTES)
        # The base choice c opens the seeds whose bit is not c. Four choices open all but one.
        pads = b"".join(
            _seed_pad(offered[group * _GROUP_BITS + bit][1 - (number >> bit & 1)], number)
            for group, number, bit in np.ndindex(_GROUPS, _SEEDS, _GROUP_BITS)
        )
        sealed = np.frombuffer(pads, np.uint8).reshape(_SEALED_SHAPE) ^ seeds[:, :, None]
        self.setup: Bytes = sealed.ravel()
        self._streams = streams(seeds)

    def extend(self, choices: Bits, keys: Words) -> Bytes:
        """Make more transfers, as `Streams.choose` says."""
        return self._streams.choose(choices, keys)


class Offerer:
    """The end of the extension that gets q for each transfer, and so has both keys: q and q XOR Δ.

    Attributes:
        delta: Δ, as two words.
    """

    def __init__(
        self,
        choices: Bits,
        chosen: Sequence[bytes],
        setup: Bytes,
        streams: Callable[[Bytes], Streams],
    ) -> None:
        """`choices` and `chosen` are from the base transfers. The choices become Δ."""
        self.delta: Words = np.packbits(choices, bitorder="little").view("<u8")
        sealed = setup.reshape(_SEALED_SHAPE)
        # In order of x XOR Δ. The first is the missing one, and enters no sum that we use.
        seeds = np.zeros((_GROUPS, _SEEDS, KEY_BYTES), np.uint8)
        for group, bits in enumerate(choices.reshape(_GROUPS, _GROUP_BITS)):
            missing = int(np.packbits(bits, bitorder="little")[0])
            for difference in range(1, _SEEDS):
                number = missing ^ difference
                bit = difference.bit_length() - 1
                pad = _seed_pad(chosen[group * _GROUP_BITS + bit], number)
                seeds[group, difference] = sealed[group, number, bit] ^ np.frombuffer(pad, np.uint8)
        self._streams = streams(seeds)

    def extend(self, correction: Bytes, keys: Words) -> None:
        """Make more transfers, as `Streams.offer` says."""
        self._streams.offer(self.delta, correction, keys)


class NumpyStreams:
    """The `Streams` in NumPy. It is the kernel's oracle."""

    def __init__(self, seeds: Bytes) -> None:
        self._streams = [[_Stream(seed.tobytes()) for seed in group] for group in seeds]

    def choose(self, choices: Bits, keys: Words) -> Bytes:
        totals, bit_sums = _sum_streams(self._streams, len(keys))
        choices[:] = np.unpackbits(totals[0], bitorder="little")
        keys[:] = _transpose(bit_sums)
        differences: Bytes = (totals[1:] ^ totals[0]).reshape(_GROUPS - 1, -1, STEP // 8)
        return differences.swapaxes(0, 1).ravel()

    def offer(self, delta: Words, correction: Bytes, keys: Words) -> None:
        _, bit_sums = _sum_streams(self._streams, len(keys))
        differences = correction.reshape(-1, _GROUPS - 1, STEP // 8).swapaxes(0, 1)
        delta_bits = np.unpackbits(delta.view(np.uint8), bitorder="little")
        by_group = delta_bits.reshape(_GROUPS, _GROUP_BITS, 1)
        bit_sums[1:] ^= differences.reshape(_GROUPS - 1, 1, -1) * by_group[1:]
        keys[:] = _transpose(bit_sums)


class _Stream:
    """The bytes of AES-128 in counter mode under one seed. None is given twice."""

    def __init__(self, seed: bytes) -> None:
        self._cipher = Cipher(algorithms.AES128(seed), modes.CTR(bytes(16))).encryptor()

    def read(self, zeros: bytes) -> Bytes:
        """Return as many further bytes as there are zeros."""
        return np.frombuffer(self._cipher.update(zeros), np.uint8)


def _seed_pad(key: bytes, number: int) -> bytes:
    """Return what encrypts the seed with this number under a base transfer's key."""
    return blake2b(bytes([number]), key=key, digest_size=KEY_BYTES).digest()


def _sum_streams(streams: Sequence[Sequence[_Stream]], transfers: int) -> tuple[Bytes, Bytes]:
    """XOR the next bits of each group's streams.

    Return the sum of all, [group, byte], and for each j that of the streams whose place in the
    group has bit j set, [group, j, byte].
    """
    zeros = bytes(transfers // 8)
    totals = np.empty((_GROUPS, len(zeros)), np.uint8)
    bit_sums = np.empty((_GROUPS, _GROUP_BITS, len(zeros)), np.uint8)
    for group, group_streams in enumerate(streams):
        rows = np.stack([stream.read(zeros) for stream in group_streams])
        # The upper half has the top bit set. Adding it onto the lower half drops that bit.
        for bit in reversed(range(_GROUP_BITS)):
            lower, upper = np.split(rows, 2)
            np.bitwise_xor.reduce(upper, axis=0, out=bit_sums[group, bit])
            rows = lower ^ upper
        totals[group] = rows[0]
    return totals, bit_sums


def _transpose(bit_sums: Bytes) -> Words:
    """Turn 128 rows with a bit for each transfer into a 128-bit key for each, [transfer, 2]."""
    # Each word is a square of 8 rows by 8 transfers: [byte of the row, byte of the key].
    by_byte = bit_sums.reshape(COUNT, -1).T
    squares = np.ascontiguousarray(by_byte).view("<u8")
    # Swap bits across the square's diagonal: single ones, then in blocks of 2 by 2, then of 4 by 4.
    for distance, mask in ((7, 0x00AA00AA00AA00AA), (14, 0x0000CCCC0000CCCC), (28, 0xF0F0F0F0)):
        differing = (squares ^ (squares >> distance)) & np.uint64(mask)
        squares ^= differing | (differing << distance)
    keys = squares.view(np.uint8).reshape(-1, KEY_BYTES, 8).swapaxes(1, 2)
    return np.ascontiguousarray(keys).view("<u8").reshape(-1, 2)
