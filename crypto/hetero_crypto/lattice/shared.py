"""Sums of a secret-shared vector over each party's private sets of people. Both parties run this.

This is the package's scheme in both directions at once, and with no answer. Each party owns a 0/1
table D, whose rows are its *subsets*, and sends the hint H for it. For a vector, each party
encrypts its own share v as b, with Δ = 2⁴⁰. Then, for either table:

    its owner keeps          [R | D]·b + Δ·D·(its own share)
    the other party keeps    -H·s

These two add up to Δ·D·(the vector) + z. Nobody is shown that sum, so z needs no flooding. It is
taken off on the shares, which leaves exact shares modulo 2⁶⁴.

The lowest three bytes of each number in b are not sent. That adds an error to z for each person,
which is uniform within ±2²³. For the most people allowed, z then has a standard deviation under
2³⁴. It has room up to 2³⁸, which by Hoeffding's bound it passes less than once in 2⁹⁰ sums.
"""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from hetero_crypto.lattice import parameters, wide
from hetero_crypto.lattice.arithmetic import PublicMatrix
from hetero_crypto.lattice.parameters import DEGREE
from hetero_crypto.lattice.randomness import SEED_BYTES, Seed, Small, fresh_key
from hetero_crypto.lattice.wide import Numbers
from hetero_crypto.secret_sharing.arithmetic import either
from hetero_crypto.secret_sharing.link import WORD_BITS, Bits, Link, Words
from hetero_crypto.secret_sharing.transfers import Transfers

Columns = NDArray[np.intp]

HINT_BYTES_PER_SUBSET = DEGREE * wide.NUMBER_BYTES

_UNSENT_BYTES = 3
_SENT_BYTES = wide.NUMBER_BYTES - _UNSENT_BYTES
_SENT_NUMBER = np.dtype([("unsent", f"V{_UNSENT_BYTES}"), ("sent", f"V{_SENT_BYTES}")])
_MIDDLE_OF_UNSENT = np.void((1 << (8 * _UNSENT_BYTES - 1)).to_bytes(_UNSENT_BYTES, "little"))

_SUBSETS_PER_PART = 16  # of a hint, which are computed together
_PARTS_PER_EXCHANGE = 8
_SECRETS_PER_BATCH = 64
_VECTORS_PER_PASS = 2 * parameters.MAX_PAIRS
_RING_PRODUCTS_PER_EXCHANGE = 128  # blocks times vectors


@dataclass(frozen=True)
class Subsets:
    """One party's private sets of people. Each is a union of some bins of one column.

    Attributes:
        bins: [column, person].
        members: [column, subset of the column, bin].
    """

    bins: NDArray[np.uint8]
    members: Bits


class SharedSums:
    """One party's end of the sums over both parties' subsets. It stores none of its secrets."""

    def __init__(self, transfers: Transfers, ours: Subsets, their_columns: int) -> None:
        """Exchange the hints. Both parties have as many people, and as many subsets to a column."""
        columns, self._subsets_per_column, _ = ours.members.shape
        self._people = ours.bins.shape[1]
        if self._people > parameters.MAX_ROWS:
            raise ValueError("too many rows")
        self._transfers = transfers
        self._ours = ours
        self._matrix = PublicMatrix(_agree_on_seed(transfers.link), self._people)
        self._arithmetic = self._matrix.arithmetic
        self._mask = Seed().ternary(0, columns * self._subsets_per_column)  # R
        self._their_subsets = their_columns * self._subsets_per_column
        self._their_hint = self._swap_hints()
        # Secrets s that no vector has had yet, and H·s for each.
        self._secrets: Small = np.empty((0, DEGREE), np.int8)
        self._hint_products = np.empty((0, self._their_subsets, 2), np.uint64)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a copy would hand its secrets out again")

    def add_up(self, vectors: Words, our_columns: Columns, their_columns: Columns) -> Words:
        """Add up shared vectors, [vector, person], over the subsets of some columns of each party.

        Return shares of the sums as [vector, subset], with the first party's subsets first.
        """
        passes = []
        for start in range(0, len(vectors), _VECTORS_PER_PASS):
            batch = vectors[start : start + _VECTORS_PER_PASS]
            secrets, hint_products = self._take_secrets(len(batch))
            ours = self._swap_vectors(batch, secrets, our_columns, len(their_columns) > 0)
            theirs = -hint_products[:, self._subsets_of(their_columns)]
            in_order = [ours, theirs] if self._transfers.link.is_first else [theirs, ours]
            passes.append(np.concatenate(in_order, axis=1))
        return self._without_noise(np.concatenate(passes))

    def _swap_hints(self) -> list[Numbers]:
        """Send our hint as it is made. Return the other party's in parts, each [N, subset]."""
        subsets_per_exchange = _PARTS_PER_EXCHANGE * _SUBSETS_PER_PART
        their_parts = []
        for start in range(0, max(len(self._mask), self._their_subsets), subsets_per_exchange):
            stop = start + subsets_per_exchange
            our_parts = [np.empty((DEGREE, 0, wide.NUMBER_BYTES), np.uint8)]
            for first in range(len(self._mask))[start:stop:_SUBSETS_PER_PART]:
                our_parts.append(self._hint_part(first))
            outgoing = np.concatenate(our_parts, axis=1).ravel()
            expected = len(range(self._their_subsets)[start:stop])
            incoming = self._transfers.link.swap(outgoing, expected * HINT_BYTES_PER_SUBSET)
            if expected:
                their_parts.append(incoming.reshape(DEGREE, expected, wide.NUMBER_BYTES))
        return their_parts

    def _hint_part(self, first: int) -> Numbers:
        """Return some rows of H = [R | D]·A + E, transposed to [N, subset]."""
        mask = self._mask[first : first + _SUBSETS_PER_PART]
        table = np.zeros((len(mask), parameters.block_count(self._people) * DEGREE), np.int8)
        table[:, :DEGREE] = mask
        for subset, row in enumerate(table, first):
            column, place = divmod(subset, self._subsets_per_column)
            is_member = self._ours.members[column, place].take(self._ours.bins[column])
            row[DEGREE : DEGREE + self._people] = is_member
        random = Seed().error_bytes(0, len(mask), DEGREE)
        return self._arithmetic.table_product(self._matrix.spectra, table, random)

    def _take_secrets(self, count: int) -> tuple[Small, Words]:
        """Use up so many secrets. Return them, and H·s as [secret, their subset, word]."""
        if len(self._secrets) < count:
            self._secrets = Seed().ternary(0, _SECRETS_PER_BATCH)
            products = [np.empty((_SECRETS_PER_BATCH, 0, 2), np.uint64)]
            for part in self._their_hint:
                products.append(self._arithmetic.ternary_product(self._secrets, part))
            self._hint_products = np.concatenate(products, axis=1)
        secrets, self._secrets = np.split(self._secrets, [count])
        hint_products, self._hint_products = np.split(self._hint_products, [count])
        return secrets, hint_products

    def _swap_vectors(
        self, vectors: Words, secrets: Small, our_columns: Columns, they_need_ours: bool
    ) -> Words:
        """Exchange the encrypted shares. Return what an owner keeps, [vector, subset, word]."""
        count = len(vectors)
        members = self._ours.members[our_columns]
        columns, _, bin_count = members.shape
        starts = bin_count * np.arange(columns + 1)
        padded_count = count + count % 2  # the arithmetic takes vectors in pairs

        def swap(first_block: int, shares: Words) -> Numbers:
            """Exchange some rows of b. Return the other party's, with our shares added."""
            outgoing = np.empty(0, np.uint8)
            if they_need_ours:
                outgoing = self._encrypt(first_block, secrets, shares)
            expected = shares.size * _SENT_BYTES if columns else 0
            incoming = self._transfers.link.swap(outgoing, expected)
            numbers = np.zeros((len(shares), padded_count, wide.NUMBER_BYTES), np.uint8)
            if columns:
                fields = numbers.view(_SENT_NUMBER)[:, :count, 0]
                fields["sent"] = incoming.view(_SENT_NUMBER["sent"]).reshape(shares.shape)
                fields["unsent"] = _MIDDLE_OF_UNSENT
                wide.high_words(numbers)[:, :count] += shares
            return numbers

        mask_block = swap(0, np.zeros((DEGREE, count), np.uint64))
        by_bin = np.zeros((columns * bin_count, padded_count, 2), np.uint64)
        people_per_exchange = _RING_PRODUCTS_PER_EXCHANGE // count * DEGREE
        for start in range(0, self._people, people_per_exchange):
            people = slice(start, start + people_per_exchange)
            numbers = swap(1 + start // DEGREE, vectors[:, people].T)
            bins = self._ours.bins[our_columns, people]
            by_bin += self._arithmetic.histogram(bins, numbers, starts)

        by_column = by_bin.reshape(columns, bin_count, padded_count * 2)
        by_subset = (members.astype(np.uint64) @ by_column).reshape(-1, padded_count, 2)
        mask = self._mask[self._subsets_of(our_columns)]
        by_subset += self._arithmetic.ternary_product(mask, mask_block)
        return by_subset.swapaxes(0, 1)[:count]

    def _encrypt(self, first_block: int, secrets: Small, shares: Words) -> NDArray[np.uint8]:
        """Return the bytes to send for some rows of A·s + e + Δ·v. `shares` is [person, vector]."""
        people, count = shares.shape
        blocks = parameters.block_count(people) - 1
        spectra = self._matrix.spectra[first_block : first_block + blocks]
        random = Seed().error_bytes(0, count, people)
        numbers = self._arithmetic.secrets_product(spectra, secrets, random)
        wide.high_words(numbers)[...] += shares
        return np.ascontiguousarray(numbers.view(_SENT_NUMBER)["sent"]).view(np.uint8).ravel()

    def _subsets_of(self, columns: Columns) -> Columns:
        """Return the numbers of all the subsets of these columns."""
        places = np.arange(self._subsets_per_column)
        subsets: Columns = np.add.outer(self._subsets_per_column * columns, places)
        return subsets.ravel()

    def _without_noise(self, words: Words) -> Words:
        """Turn shares of Δ·sum + z, [..., word], into exact shares of the sum.

        With 2³⁸ added, z is positive and under 2³⁹. The two low words then carry into the sum
        exactly when either has its top bit set.
        """
        if self._transfers.link.is_first:
            words[..., wide.LOW] += np.uint64(1 << (wide.LOW_BITS - 2))
        top_bits = (words[..., wide.LOW] >> np.uint64(wide.LOW_BITS - 1) & 1).astype(np.bool_)
        carries = either(self._transfers, top_bits.ravel(), WORD_BITS)
        return wide.carried_high_words(words) + carries.reshape(top_bits.shape)


def _agree_on_seed(link: Link) -> bytes:
    """Return a new public seed for the matrix A, to which both parties have added their own."""
    ours = np.frombuffer(fresh_key(), np.uint8)
    return bytes(ours ^ link.swap(ours, SEED_BYTES))
