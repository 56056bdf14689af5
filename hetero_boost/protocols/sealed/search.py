"""Finds the best split of each node on secret shares. Both parties run this.

A node has the sums G and H, and a candidate's left child has GL and HL. With

    S = H + 2λ        u = (HL + λ) / S        T = GL - G·u        d = u·(1 - u)

XGBoost's gain is (T²/d - G²·λ/(H + λ)) / S. Only T²/d depends on the candidate. So two candidates
are compared by T₁²·d₂ against T₂²·d₁, and none needs a division of its own. Leaving the node whole
enters the tournament as one more candidate, whose T²/d is what a split of the least gain has.

Rounding moves T by at most 2 + |G|·2⁻²⁶. It moves T² by at most 2⁻³² of the sum of all the node's
T². It makes d larger, by at most 2⁻²³, so a tiny child never wins by rounding.
"""

from dataclasses import dataclass

import numpy as np

from hetero_boost.arrays import Bits
from hetero_boost.protocols.sealed.fixed_point import FIELD_BITS, SUM_BITS, split_pairs
from hetero_boost.protocols.sealed.rules import Rules
from hetero_crypto.secret_sharing import division
from hetero_crypto.secret_sharing.arithmetic import add_public, multiply, rescale, select
from hetero_crypto.secret_sharing.comparison import and_bits, is_negative
from hetero_crypto.secret_sharing.link import WORD_BITS, Words
from hetero_crypto.secret_sharing.transfers import Transfers

_U_BITS = 30  # fraction bits
_U_WIDTH = _U_BITS + 3
_D_BITS = 26  # fraction bits
_D_WIDTH = _D_BITS + 1  # d is little more than 1/4
_D_MARGIN = 3  # added to each d, to outweigh its rounding

# Each node's squares are shifted right by the least of these amounts that makes them all short.
_SHORT_SQUARE_BITS = 37
_SQUARE_SHIFTS = range(0, 25, 4)
_SHORT_SQUARE_WIDTH = WORD_BITS - _SQUARE_SHIFTS[-1]
_MATCH_WIDTH = 63  # holds the difference of two products of a short square and a d

# The last axis of the tournament's entries. A candidate's number counts from 1 among its owner's.
_SQUARE, _D, _LEFT_SUMS, _GUEST_NUMBER, _HOST_NUMBER = range(5)
_ENTRY_LENGTH = 5


@dataclass(frozen=True)
class Field:
    """The candidates of one tree. The guest's come first, and all are in order of column.

    Attributes:
        per_column: How many each column has. The first sends only missing values right.
        guest_count: How many are the guest's.
        needs_missing: [candidate]: shares of `Candidates.needs_missing`.
    """

    per_column: int
    guest_count: int
    needs_missing: Bits


@dataclass(frozen=True)
class Winners:
    """Shares of each node's best split. Each array is [node].

    Attributes:
        left_sums: The pair of sums of its left child.
        guest_numbers: Its number among the guest's candidates, from 1, or 0 if it is not one.
        host_numbers: The same for the host's. Both are 0 if the node is best left whole.
    """

    left_sums: Words
    guest_numbers: Words
    host_numbers: Words


def find_winners(
    transfers: Transfers, rules: Rules, field: Field, totals: Words, left_sums: Words
) -> Winners:
    """Search nodes with these pairs of sums, [node], and left children's, [node, candidate]."""
    link = transfers.link
    nodes, candidates = left_sums.shape
    gradients, hessians = split_pairs(transfers, totals, FIELD_BITS)
    l2 = np.uint64(rules.l2)
    divisors = np.concatenate([hessians + l2, hessians + l2 + l2])
    prepared = division.prepare_divisors(transfers, divisors)
    over_weight, over_s = np.split(division.reciprocals(transfers, prepared), 2)

    squares, d = _score_candidates(transfers, rules, gradients, over_s, left_sums)
    is_allowed = _is_allowed(transfers, rules, field, totals, left_sums)
    squares = select(transfers, is_allowed.ravel(), squares.reshape(-1, 1), WORD_BITS)
    whole_square = _square_of_no_split(transfers, rules, gradients, divisors[nodes:], over_weight)
    squares = np.column_stack([whole_square, squares.reshape(nodes, candidates)])

    entries = np.zeros((nodes, 1 + candidates, _ENTRY_LENGTH), np.uint64)
    entries[:, :, _SQUARE] = _shorten(transfers, squares)
    entries[:, 1:, _D] = d
    entries[:, 1:, _LEFT_SUMS] = left_sums
    if link.is_first:
        entries[:, 0, _SQUARE] += np.uint64(1)  # so that it beats a forbidden candidate's 0
        entries[:, 0, _D] = 1 << (_D_BITS - 2)
        guest_count = field.guest_count
        entries[:, : 1 + guest_count, _GUEST_NUMBER] = np.arange(1 + guest_count)
        entries[:, guest_count:, _HOST_NUMBER] = np.arange(1 + candidates - guest_count)
    best = _tournament(transfers, entries)
    return Winners(best[:, _LEFT_SUMS], best[:, _GUEST_NUMBER], best[:, _HOST_NUMBER])


def _score_candidates(
    transfers: Transfers, rules: Rules, gradients: Words, over_s: Words, left_sums: Words
) -> tuple[Words, Words]:
    """Return T² and d, each [node, candidate]. The other arrays are G and 1/S, [node]."""
    nodes, candidates = left_sums.shape
    pairs = left_sums.ravel()
    # The low field of a pair is its hessian, and a product reads no more of its factor.
    u = _fractions(transfers, pairs + np.uint64(rules.l2), np.repeat(over_s, candidates))
    u_and_g = np.stack([u, np.repeat(gradients, candidates)], axis=1)
    u_squared, u_times_g = multiply(transfers, u, _U_WIDTH, u_and_g, WORD_BITS).T

    # T is made in the high field of the pair. HL stays under it, as less than a quarter.
    long_t = pairs - (u_times_g << np.uint64(FIELD_BITS - _U_BITS))
    t = rescale(transfers, long_t, WORD_BITS, FIELD_BITS, WORD_BITS)
    squares = multiply(transfers, t, FIELD_BITS, t[:, None], WORD_BITS)

    long_d = (u << np.uint64(_U_BITS)) - u_squared
    d = rescale(transfers, long_d, WORD_BITS, 2 * _U_BITS - _D_BITS, _D_WIDTH)
    d = add_public(transfers.link, d, _D_MARGIN)
    return squares.reshape(nodes, candidates), d.reshape(nodes, candidates)


def _fractions(transfers: Transfers, parts: Words, reciprocals: Words) -> Words:
    """Return each part over its whole, of which the reciprocal is given, in the form of u."""
    products = multiply(transfers, parts, FIELD_BITS, reciprocals[:, None], WORD_BITS)
    shift = division.RECIPROCAL_BITS - _U_BITS
    return rescale(transfers, products[:, 0], WORD_BITS, shift, WORD_BITS)


def _is_allowed(
    transfers: Transfers, rules: Rules, field: Field, totals: Words, left_sums: Words
) -> Bits:
    """Return shares of whether each candidate, [node, candidate], has two heavy enough children.

    One that sends missing values their other way also needs enough of those in the node.
    """
    is_first = np.bool_(transfers.link.is_first)  # XOR with this negates a shared bit
    children = np.stack([left_sums, totals[:, None] - left_sums])
    excess_weights = children - np.uint64(rules.min_child_weight)
    left_is_light, right_is_light = is_negative(transfers, excess_weights, SUM_BITS + 1)

    few_missing = np.repeat(right_is_light[:, :: field.per_column], field.per_column, axis=1)
    needs_missing = np.broadcast_to(field.needs_missing, few_missing.shape)
    firsts = np.stack([left_is_light ^ is_first, few_missing])
    seconds = np.stack([right_is_light ^ is_first, needs_missing])
    both_are_heavy, lacks_missing = _and(transfers, firsts, seconds)
    return _and(transfers, both_are_heavy, lacks_missing ^ is_first)


def _and(transfers: Transfers, firsts: Bits, seconds: Bits) -> Bits:
    return and_bits(transfers, firsts.ravel(), seconds.reshape(-1, 1)).reshape(firsts.shape)


def _square_of_no_split(
    transfers: Transfers, rules: Rules, gradients: Words, s: Words, over_weight: Words
) -> Words:
    """Return the T² at which a candidate whose d is 1/4 has just the least gain, [node].

    That is a quarter of G²·λ/(H + λ) + S·(the least gain). `over_weight` is 1/(H + λ).
    """
    shrinkage = _fractions(transfers, np.full_like(s, rules.l2), over_weight)
    shrunk = multiply(transfers, shrinkage, _U_WIDTH, gradients[:, None], WORD_BITS)
    shrunk = rescale(transfers, shrunk[:, 0], WORD_BITS, _U_BITS, WORD_BITS)
    factors = np.concatenate([gradients, s])
    others = np.concatenate([shrunk, np.full_like(s, rules.min_gain)])
    terms = multiply(transfers, factors, FIELD_BITS, others[:, None], WORD_BITS)
    return rescale(transfers, terms.reshape(2, -1).sum(axis=0), WORD_BITS, 2, WORD_BITS)


def _shorten(transfers: Transfers, squares: Words) -> Words:
    """Divide each node's squares, [node, entry], by one secret power of two, so that all are short.

    The squares of a large node and of a small one lie many orders apart. This keeps the leading
    bits of either. The shift is chosen by the sum of the squares, which bounds the largest.
    """
    link = transfers.link
    nodes, entries = squares.shape
    count_bits = entries.bit_length()
    terms = rescale(transfers, squares, WORD_BITS, count_bits, WORD_BITS)
    bounds = add_public(link, terms.sum(axis=1), entries)  # as if each term were rounded down
    limits = [1 << (_SHORT_SQUARE_BITS + shift - count_bits) for shift in _SQUARE_SHIFTS[:-1]]
    room = np.stack([add_public(link, -bounds, limit) for limit in limits])
    is_too_little = is_negative(transfers, room, 2 * SUM_BITS + 2)  # [shift, node]

    # Each shift that is too little adds the step from its result to that of the next.
    shifted = np.stack(
        [
            rescale(transfers, squares, WORD_BITS, shift, _SHORT_SQUARE_WIDTH)
            for shift in _SQUARE_SHIFTS
        ]
    )
    steps = np.diff(shifted, axis=0).reshape(-1, entries)
    taken = select(transfers, is_too_little.ravel(), steps, _SHORT_SQUARE_WIDTH)
    short = shifted[0] + taken.reshape(-1, nodes, entries).sum(axis=0)
    return rescale(transfers, short, _SHORT_SQUARE_WIDTH, 0, WORD_BITS)


def _tournament(transfers: Transfers, entries: Words) -> Words:
    """Return each node's entry with the largest T²/d. The entries are [node, entry, part]."""
    while entries.shape[1] > 1:
        paired = entries.shape[1] // 2 * 2
        holders = entries[:, 0:paired:2]
        challengers = entries[:, 1:paired:2]
        squares = np.stack([holders[..., _SQUARE], challengers[..., _SQUARE]])
        others_d = np.stack([challengers[..., _D], holders[..., _D]])
        products = multiply(
            transfers, others_d.ravel(), _D_WIDTH, squares.reshape(-1, 1), _MATCH_WIDTH
        )
        of_holders, of_challengers = products.reshape(2, -1)
        is_beaten = is_negative(transfers, of_holders - of_challengers, _MATCH_WIDTH)

        changes = (challengers - holders).reshape(-1, _ENTRY_LENGTH)
        winners = holders + select(transfers, is_beaten, changes, WORD_BITS).reshape(holders.shape)
        entries = np.concatenate([winners, entries[:, paired:]], axis=1)
    return entries[:, 0]
