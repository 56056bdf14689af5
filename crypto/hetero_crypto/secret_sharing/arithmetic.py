"""Products and rescaling of shared numbers. Both parties call each function with their own shares.

A share is a word, and two shares add up to their secret modulo 2^width. Bits of a share above that
width mean nothing. Sums, and products with public numbers, need no exchange: each party does them
on its own shares. A function takes at most one exchange, however long its arrays are, beside any
that `Transfers.take` needs.
"""

import numpy as np

from hetero_crypto.secret_sharing.link import WORD_BITS, Bits, Link, Words, low_bits
from hetero_crypto.secret_sharing.pads import masked_bytes
from hetero_crypto.secret_sharing.transfers import Transfers


def add_public(link: Link, shares: Words, constant: int) -> Words:
    """Return shares of the secrets plus a number that both parties know."""
    if not link.is_first:
        return shares
    return shares + np.uint64(constant % (1 << WORD_BITS))


def cross_products(
    transfers: Transfers, bits: Bits, values: Words, width: int
) -> tuple[Words, Words]:
    """Multiply each party's private bits by the other's private values.

    Our `bits`, [row], meet its values, and its bits meet our `values`, [row, value]. The two ways
    may have different numbers of rows, even none. Return our shares of the products of our bits,
    and those of the products of our values.
    """
    return _cross_terms(transfers, bits, values, values, 1, width)


def select(transfers: Transfers, bit_shares: Bits, shares: Words, width: int) -> Words:
    """Return shares of each row of secrets, [row, value], if its secret bit is set, else of zeros.

    For bits b and c, (b XOR c)·x = b·x + c·(1 - 2b)·x. Each party applies that to its own share.
    """
    own_part = bit_shares[:, None] * shares
    by_our_bits, by_their_bits = cross_products(transfers, bit_shares, shares - 2 * own_part, width)
    return own_part + by_our_bits + by_their_bits


def rescale(transfers: Transfers, shares: Words, width: int, shift: int, new_width: int) -> Words:
    """Divide signed secrets by 2^shift, and return their shares modulo 2^new_width.

    The secrets must be under 2^(width - 2) in size. A quotient that is a whole number is exact. Any
    other is rounded up or down by the shares' low bits, so it is right on average if the shares are
    uniform. A party that is shown a quotient learns a little of the dropped bits from its own
    share, so use `rounding` for one that is opened. With no shift, this only widens the shares.

    An offset first clears each secret's top bit. The sum of its shares then wraps exactly when
    either share has its top bit set, as in Cheetah (Huang et al., 2022).
    """
    if not 0 <= shift <= width - 2:
        raise ValueError("the shift does not suit the width")
    link = transfers.link
    offset = 1 << (width - 2)
    # The shift loses the carry between the shares' low parts. With one taken off before it and
    # put back after, that loss rounds with no bias.
    cleared = low_bits(add_public(link, shares, offset - 1), width)
    quotients = cleared >> np.uint64(shift)
    wrap_bit = width - shift
    if wrap_bit < new_width:  # or else a wrap is a multiple of the new modulus
        top_bits = (cleared >> np.uint64(width - 1)).astype(np.bool_)
        wraps = either(transfers, top_bits.ravel(), new_width - wrap_bit)
        quotients -= wraps.reshape(shares.shape) << np.uint64(wrap_bit)
    return add_public(link, quotients, 1 - (offset >> shift))


def multiply(
    transfers: Transfers, factors: Words, factor_width: int, shares: Words, width: int
) -> Words:
    """Return shares of each secret factor, [row], times its row of secrets, [row, value].

    A factor is signed, shared modulo 2^factor_width, and under 2^(factor_width - 2) in size. The
    other secrets and the products are modulo 2^width. The cost is one transfer each way for each
    bit of `factor_width`, so give the shorter operand as the factor. This is Gilboa's product.
    """
    if not 2 <= factor_width <= width:
        raise ValueError("the factors are wider than the products")
    offset = 1 << (factor_width - 2)
    cleared = low_bits(add_public(transfers.link, factors, offset), factor_width)
    as_bytes = np.ascontiguousarray(cleared, "<u8").reshape(-1, 1).view(np.uint8)
    bits = np.unpackbits(as_bytes, axis=1, count=factor_width, bitorder="little").view(np.bool_)

    # With its top bit cleared, a factor is the sum of its two shares read as signed numbers, and
    # of 2^factor_width if both have their top bits set. The top bit's transfer carries that term:
    # it offers our values if our own top bit is set, and their negatives if not.
    top_bits = cleared[:, None] >> np.uint64(factor_width - 1)
    signed_share = cleared[:, None] - (top_bits << np.uint64(factor_width - 1)) * np.uint64(2)
    top_values = np.multiply(shares, 2 * top_bits - np.uint64(1))
    by_our_bits, by_their_bits = _cross_terms(
        transfers, bits.ravel(), shares, top_values, factor_width, width
    )
    own_part = np.multiply(signed_share - np.uint64(offset), shares)
    products: Words = own_part + by_our_bits + by_their_bits
    return products


def _cross_terms(
    transfers: Transfers, bits: Bits, values: Words, top_values: Words, terms: int, width: int
) -> tuple[Words, Words]:
    """Return shares of the sum over i of 2^i times one party's bit i and the other's values.

    `bits` is [row, i], flattened. The last bit meets `top_values` instead. The results are those of
    `cross_products`.

    The offerer has pads p0 and p1, and sends c = x - (p1 - p0) for its value x. The chooser has the
    pad p of its random choice, and sends the flip e of its bit b. Then b·x is the sum of its share
    b·c + (1 - 2e)·p, and the offerer's share, which is p1 if e is set and -p0 if not.
    """
    pads = transfers.pads
    offers, length = values.shape
    taken = transfers.take(bits, offers * terms)
    masked = pads.mask_values(taken.offering, values, top_values, terms, width)
    incoming_bytes = len(bits) // terms * length * masked_bytes(terms, width)
    their_flips, their_masked = transfers.exchange(taken, masked, incoming_bytes)
    by_our_bits = pads.sum_pads(taken.choosing, taken.flips, terms, length)
    pads.add_masked(their_masked, bits, terms, width, by_our_bits)
    by_their_bits = pads.sum_pads(taken.offering, their_flips, terms, length)
    return by_our_bits, np.negative(by_their_bits, out=by_their_bits)


def either(transfers: Transfers, bits: Bits, width: int) -> Words:
    """Return shares of the OR of the two parties' private bits, which is b + c - b·c."""
    own = bits.astype(np.uint64)
    if transfers.link.is_first:
        products, _ = cross_products(transfers, bits, np.empty((0, 1), np.uint64), width)
    else:
        _, products = cross_products(transfers, np.empty(0, np.bool_), own[:, None], width)
    return own - products[:, 0]
