"""Hashes the keys of transfers into pads, and masks messages with those. Both parties use this.

The two keys of every transfer differ by the same Δ, so the hash must be *tweakable correlation
robust*. It is π(π(key) XOR tweak) XOR π(key), where π is AES under a public key (Guo, Katz, Wang
and Yu, 2020). A tweak is the transfer's number and the block's, so no two blocks share one.

One guess at π can be checked against all the blocks that were hashed under its key. So with n such
blocks, finding Δ takes about 2¹²⁸/n evaluations of AES. Each batch therefore has a key of its own,
and n is bounded by the largest operation, however long the job is.

A product has one transfer for each *term*, in the order [row, term]. Term i has the weight 2^i, so
it matters only modulo 2^(width - i), and no more of it is sent. A table has one transfer for each
bit of its index, in the order [bit, row].
"""

import functools
from dataclasses import dataclass, field

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from hetero_crypto.numbers import Bytes
from hetero_crypto.secret_sharing.link import Bits, Words, byte_count, pack_words, unpack_words


@dataclass(frozen=True)
class Batch:
    """One party's end of some consecutive transfers that go the same way.

    Attributes:
        keys: [transfer, 2]. The offerer's is key 0. The chooser's is that of its random choice.
        delta: Δ, which turns key 0 into key 1. It is zero at the chooser, who has only one key.
        first: The number of the first transfer.
        hash_key: The public key of π.
    """

    keys: Words = field(repr=False)
    delta: Words = field(repr=False)
    first: int
    hash_key: bytes


@functools.cache
def masked_bytes(terms: int, width: int) -> int:
    """Return how many bytes one value takes in all terms of a product."""
    return sum(byte_count(width - term) for term in range(terms))


class NumpyPads:
    """All that is done with pads, in NumPy. It is the kernel's oracle."""

    def mask_values(
        self, batch: Batch, values: Words, top_values: Words, terms: int, width: int
    ) -> Bytes:
        """Return each row of values less the difference of its two pads, once for each term.

        The last term has `top_values` instead. The bytes are [row, term, value], flattened.
        """
        rows, length = values.shape
        differences = hash_keys(batch, True, length) - hash_keys(batch, False, length)
        by_term = differences.reshape(rows, terms, length)
        packed = []
        for term in range(terms):
            masked = (top_values if term == terms - 1 else values) - by_term[:, term]
            size = length * byte_count(width - term)
            packed.append(pack_words(masked, width - term).reshape(rows, size))
        return np.hstack(packed).ravel()

    def sum_pads(self, batch: Batch, flips: Bits, terms: int, length: int) -> Words:
        """Return each row's weighted sum of pads. A flip takes the other key, and negates a pad."""
        pads = hash_keys(batch, flips, length)
        signed = np.where(flips[:, None], -pads, pads).reshape(len(pads) // terms, terms, length)
        total: Words = (signed << np.arange(terms, dtype=np.uint64)[:, None]).sum(axis=1)
        return total

    def add_masked(self, masked: Bytes, bits: Bits, terms: int, width: int, total: Words) -> None:
        """Add to `total`, [row, value], each term of `mask_values` whose bit is set, weighted."""
        rows, length = total.shape
        by_row = masked.reshape(rows, length * masked_bytes(terms, width))
        for term in range(terms):
            data, by_row = np.hsplit(by_row, [length * byte_count(width - term)])
            values = unpack_words(data, width - term).reshape(total.shape)
            total += bits[term::terms, None] * values << np.uint64(term)

    def pad_bits(self, batch: Batch, other_key: bool, count: int) -> Bits:
        """Return the first bits of one pad of each transfer, [bit, transfer]. At most 64."""
        words = hash_keys(batch, other_key, 1)[:, 0]
        return (words >> np.arange(count, dtype=np.uint64)[:, None] & 1).astype(np.bool_)

    def pack_tables(self, tables: Words, shares: Words, width: int) -> Bytes:
        """Return each table, [row, entry], less its row's share, as [row, byte]."""
        rows, entries = tables.shape
        packed = pack_words(tables - shares[:, None], width)
        return packed.reshape(rows, entries * byte_count(width))

    def seal_tables(self, batch: Batch, flips: Bits, index_bits: int, tables: Bytes) -> None:
        """XOR each entry of the tables, [row, byte], with its part of the pads that choose it.

        A table's bits, from the least significant of its first byte, are its equally long entries.
        """
        table_bytes = tables.shape[1]
        if_zero = table_pads(batch, flips, index_bits, table_bytes)
        if_one = table_pads(batch, ~flips, index_bits, table_bytes)
        entry_of_bit = np.repeat(np.arange(1 << index_bits), 8 * table_bytes >> index_bits)
        for bit in range(index_bits):
            has_bit = np.packbits(entry_of_bit >> bit & 1, bitorder="little")
            tables ^= (if_one[bit] & has_bit) | (if_zero[bit] & ~has_bit)

    def open_entries(self, batch: Batch, indices: Words, index_bits: int, sealed: Bytes) -> Words:
        """Return each sealed table's entry at its index. An entry is 1, 2 or 4 bits, or bytes."""
        rows, table_bytes = sealed.shape
        pads = table_pads(batch, False, index_bits, table_bytes)
        tables = sealed ^ np.bitwise_xor.reduce(pads, axis=0)
        entry_bits = 8 * table_bytes >> index_bits
        starts = (indices % (1 << index_bits)).astype(np.intp) * entry_bits
        places = starts[:, None] // 8 + np.arange(byte_count(entry_bits))
        words = unpack_words(tables[np.arange(rows)[:, None], places], entry_bits)
        entries: Words = words >> (starts % 8).astype(np.uint64) & np.uint64((1 << entry_bits) - 1)
        return entries


def hash_keys(batch: Batch, other_key: Bits | bool, words: int) -> Words:
    """Return a pad for each transfer, [transfer, word]: of key 1 where `other_key` is set."""
    cipher = Cipher(algorithms.AES128(batch.hash_key), modes.ECB()).encryptor()

    def permute(blocks: Words) -> Words:
        return np.frombuffer(cipher.update(blocks.tobytes()), "<u8").reshape(blocks.shape)

    count = len(batch.keys)
    blocks = (words + 1) // 2
    tweaks = np.empty((count, blocks, 2), np.uint64)
    tweaks[:, :, 0] = np.arange(batch.first, batch.first + count)[:, None]
    tweaks[:, :, 1] = np.arange(blocks)
    keys = batch.keys ^ (np.reshape(other_key, (-1, 1)) * batch.delta)
    permuted = permute(keys)[:, None, :]
    hashed = permute(permuted ^ tweaks) ^ permuted
    return hashed.reshape(count, 2 * blocks)[:, :words]


def table_pads(batch: Batch, other_key: Bits | bool, index_bits: int, table_bytes: int) -> Bytes:
    """Return pads as [bit of the index, row, byte of the table]."""
    words = (table_bytes + 7) // 8
    pads = np.ascontiguousarray(hash_keys(batch, other_key, words))
    by_row = pads.reshape(index_bits, len(pads) // index_bits, words)
    return by_row.view(np.uint8)[:, :, :table_bytes]
