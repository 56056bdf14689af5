"""Comparison of shared numbers, with a shared bit as the result. Both parties call each function.

A secret is negative if its top bit is set. That bit is the XOR of the shares' top bits, and of the
carry out of their other bits. Whether there is a carry is a comparison of two private numbers, for
which this is the millionaires' protocol of CrypTFlow2 (Rathee et al., 2020). The numbers are cut
into digits, a table look-up compares each pair of digits, and a tree of ANDs joins the results.
"""

import secrets

import numpy as np

from hetero_crypto.secret_sharing import tables
from hetero_crypto.secret_sharing.link import WORD_BITS, Bits, Words, byte_count, low_bits
from hetero_crypto.secret_sharing.transfers import Transfers

_DIGIT_BITS = 4
_DIGIT_VALUES = 1 << _DIGIT_BITS

# An entry of a digit's table has two bits, so a whole table is one 32-bit number.
_GREATER = 0
_EQUAL = 1
_RESULT_BITS = np.array([[1 << _GREATER], [1 << _EQUAL]], np.uint8)
_TABLE_BYTES = 4
_IN_EVERY_ENTRY = 0x55555555  # times two bits, this repeats them
_TABLE_OF_DIGIT = np.array(
    [
        sum(
            ((theirs > ours) << _GREATER | (theirs == ours) << _EQUAL) << (2 * theirs)
            for theirs in range(_DIGIT_VALUES)
        )
        for ours in range(_DIGIT_VALUES)
    ],
    "<u4",
)


def is_negative(transfers: Transfers, shares: Words, width: int) -> Bits:
    """Return shares of whether each secret, read as a signed number of `width` bits, is below 0."""
    if width < 2:
        raise ValueError("a signed number needs two bits")
    top_bits = (shares >> np.uint64(width - 1) & 1).astype(np.bool_)
    # x + y carries exactly when x is greater than y with all its bits inverted.
    private = low_bits(shares if transfers.link.is_first else ~shares, width - 1)
    carries = _first_is_greater(transfers, private.ravel(), width - 1)
    negative: Bits = top_bits ^ carries.reshape(shares.shape)
    return negative


def and_bits(transfers: Transfers, bit_shares: Bits, row_shares: Bits) -> Bits:
    """Return shares of each secret bit, [row], AND each bit of its row, [row, at most 64 bits]."""
    if row_shares.shape[1] > WORD_BITS:
        raise ValueError("a row is longer than its pad")
    return _and_columns(transfers, bit_shares, np.ascontiguousarray(row_shares.T)).T


def _and_columns(transfers: Transfers, bit_shares: Bits, column_shares: Bits) -> Bits:
    """Do as `and_bits` does, on [bit of the row, row], where NumPy is quicker.

    This is the product of `arithmetic` modulo 2, where signs do not matter.
    """
    count, rows = column_shares.shape
    taken = transfers.take(bit_shares, rows)
    if_zero = transfers.pads.pad_bits(taken.offering, False, count)
    differences = transfers.pads.pad_bits(taken.offering, True, count) ^ if_zero
    masked = np.packbits(column_shares ^ differences)
    their_flips, incoming = transfers.exchange(taken, masked, byte_count(count * rows))
    their_masked = np.unpackbits(incoming, count=count * rows).view(np.bool_).reshape(count, rows)
    products = transfers.pads.pad_bits(taken.choosing, False, count)
    products ^= bit_shares & (column_shares ^ their_masked)
    products ^= if_zero ^ (their_flips & differences)
    return products


def _first_is_greater(transfers: Transfers, numbers: Words, width: int) -> Bits:
    """Return shares of whether the first party's private number is greater than the second's."""
    shifts = np.arange(0, width, _DIGIT_BITS, dtype=np.uint64)
    digits = numbers >> shifts[:, None]
    digits &= np.uint64(_DIGIT_VALUES - 1)
    # [greater or equal, digit from the lowest, number]
    results = _compare_digits(transfers, digits.ravel()).reshape(2, *digits.shape)
    while results.shape[1] > 1:
        paired = results.shape[1] // 2 * 2
        lower = results[:, 0:paired:2]
        upper = results[:, 1:paired:2]
        # The lower digit counts only where the upper ones are equal, and so not greater.
        joined = _and_columns(transfers, upper[_EQUAL].ravel(), lower.reshape(2, -1))
        joined = joined.reshape(lower.shape)
        joined[_GREATER] ^= upper[_GREATER]
        results = np.concatenate([joined, results[:, paired:]], axis=1)
    greater: Bits = results[_GREATER, 0]
    return greater


def _compare_digits(transfers: Transfers, digits: Words) -> Bits:
    """Return shares of whether the first party's digit is greater, and whether they are equal."""
    if transfers.link.is_first:
        received = tables.receive_entries(transfers, digits, _DIGIT_VALUES, _TABLE_BYTES)
        entries = received.astype(np.uint8)
    else:
        random_bytes = np.frombuffer(secrets.token_bytes(byte_count(2 * len(digits))), np.uint8)
        random_bits = np.unpackbits(random_bytes, count=2 * len(digits)).reshape(2, -1)
        entries = random_bits[0] + 2 * random_bits[1]
        masked = _TABLE_OF_DIGIT.take(digits.view(np.int64))
        masked ^= entries * np.uint32(_IN_EVERY_ENTRY)
        tables.send_entries(transfers, masked[:, None].view(np.uint8), _DIGIT_VALUES)
    results: Bits = (entries & _RESULT_BITS).astype(np.bool_)
    return results
