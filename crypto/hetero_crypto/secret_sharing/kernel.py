"""The extension's streams and the pads, on the C++ transfer kernel. Both parties may use this.

Each class gives the bytes of the NumPy class that it replaces.
`lanes` is the number of blocks of AES in an instruction.
"""

import numpy as np

from hetero_crypto import _transfers
from hetero_crypto.numbers import Bytes
from hetero_crypto.secret_sharing.extension import correction_bytes
from hetero_crypto.secret_sharing.link import Bits, Words, byte_count
from hetero_crypto.secret_sharing.pads import Batch, masked_bytes


class KernelStreams:
    """Does what `extension.NumpyStreams` does."""

    def __init__(self, seeds: Bytes, lanes: int) -> None:
        self._seeds = seeds
        self._lanes = lanes
        self._made = 0

    def choose(self, choices: Bits, keys: Words) -> Bytes:
        correction = np.empty(correction_bytes(len(keys)), np.uint8)
        _transfers.choose(self._lanes, self._seeds, self._made, choices, keys, correction)
        self._made += len(keys)
        return correction

    def offer(self, delta: Words, correction: Bytes, keys: Words) -> None:
        _transfers.offer(self._lanes, self._seeds, self._made, delta, correction, keys)
        self._made += len(keys)


class KernelPads:
    """Does what `pads.NumpyPads` does."""

    def __init__(self, lanes: int) -> None:
        self._lanes = lanes

    def mask_values(
        self, batch: Batch, values: Words, top_values: Words, terms: int, width: int
    ) -> Bytes:
        masked = np.empty(values.size * masked_bytes(terms, width), np.uint8)
        _transfers.mask_values(self._load(batch), values, top_values, terms, width, masked)
        return masked

    def sum_pads(self, batch: Batch, flips: Bits, terms: int, length: int) -> Words:
        total = np.empty((len(flips) // terms, length), np.uint64)
        _transfers.sum_pads(self._load(batch), flips, terms, total)
        return total

    def add_masked(self, masked: Bytes, bits: Bits, terms: int, width: int, total: Words) -> None:
        _transfers.add_masked(masked, bits, terms, width, total)

    def pad_bits(self, batch: Batch, other_key: bool, count: int) -> Bits:
        bits = np.empty((count, len(batch.keys)), np.bool_)
        _transfers.pad_bits(self._load(batch), other_key, bits)
        return bits

    def pack_tables(self, tables: Words, shares: Words, width: int) -> Bytes:
        rows, entries = tables.shape
        packed = np.empty((rows, entries * byte_count(width)), np.uint8)
        _transfers.pack_tables(tables, shares, width, packed)
        return packed

    def seal_tables(self, batch: Batch, flips: Bits, index_bits: int, tables: Bytes) -> None:
        _transfers.seal_tables(self._load(batch), flips, index_bits, tables)

    def open_entries(self, batch: Batch, indices: Words, index_bits: int, sealed: Bytes) -> Words:
        entries = np.empty(len(sealed), np.uint64)
        _transfers.open_entries(self._load(batch), indices, index_bits, sealed, entries)
        return entries

    def _load(self, batch: Batch) -> _transfers.Batch:
        return _transfers.Batch(self._lanes, batch.hash_key, batch.keys, batch.delta, batch.first)
