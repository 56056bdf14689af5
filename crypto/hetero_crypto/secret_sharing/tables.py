"""One party looks up the other's private table at a private index. Both get shares of the entry.

This is the 1-of-T transfer of Naor and Pinkas (1999). Each bit of the index chooses one of two long
pads, which have a part for every entry. An entry is sent under the XOR of its own part of the pads
that its number would choose. For any other entry than the chosen one, the chooser lacks one such
pad, and no part of a pad serves two entries.
"""

import secrets

import numpy as np

from hetero_crypto.numbers import Bytes
from hetero_crypto.secret_sharing.link import Words, byte_count
from hetero_crypto.secret_sharing.transfers import Transfers

_WORD_BYTES = 8


def offer_table(transfers: Transfers, tables: Words, width: int) -> Words:
    """Offer a table for each row, [row, entry], and return our shares of the chosen entries.

    The number of entries must be a power of two. The other party calls `look_up`.
    """
    rows, entries = tables.shape
    shares = np.frombuffer(secrets.token_bytes(_WORD_BYTES * rows), np.uint64).copy()
    send_entries(transfers, transfers.pads.pack_tables(tables, shares, width), entries)
    return shares


def look_up(transfers: Transfers, indices: Words, entries: int, width: int) -> Words:
    """Return our shares of the entry at each row's index, in the tables that are offered.

    An index is taken modulo `entries`, like any share.
    """
    return receive_entries(transfers, indices, entries, entries * byte_count(width))


def send_entries(transfers: Transfers, tables: Bytes, entries: int) -> None:
    """Send tables, [row, byte], of which the other party can read one entry each.

    A table's bits, from the least significant of its first byte, are its equally long entries. The
    tables are sealed in place, so they must be contiguous.
    """
    index_bits = _index_bits(entries)
    taken = transfers.take(np.empty(0, np.bool_), index_bits * len(tables))
    their_flips, _ = transfers.exchange(taken)
    transfers.pads.seal_tables(taken.offering, their_flips, index_bits, tables)
    transfers.link.swap(tables.ravel(), incoming_bytes=0)


def receive_entries(transfers: Transfers, indices: Words, entries: int, table_bytes: int) -> Words:
    """Receive the tables of `send_entries`, and return the entry at each one's index."""
    index_bits = _index_bits(entries)
    short_type = np.min_scalar_type(entries - 1)  # NumPy is quicker on fewer bytes
    bit_values = (1 << np.arange(index_bits)).astype(short_type)
    choices = (indices.astype(short_type) & bit_values[:, None]).astype(np.bool_)
    taken = transfers.take(choices.ravel(), 0)
    transfers.exchange(taken)
    incoming = transfers.link.swap(np.empty(0, np.uint8), len(indices) * table_bytes)
    sealed = incoming.reshape(len(indices), table_bytes)
    return transfers.pads.open_entries(taken.choosing, indices, index_bits, sealed)


def _index_bits(entries: int) -> int:
    if entries < 2 or entries.bit_count() != 1:
        raise ValueError("a table's length must be a power of two")
    return entries.bit_length() - 1
