"""Computes each row's gradient and hessian from its shared margin. Both parties run this.

A margin is a score with an offset that the guest has added. Under squared loss it is the error.
The result is the root's vector: a shared pair for each row, as `fixed_point` describes.
"""

from dataclasses import dataclass

import numpy as np

from hetero_boost.protocols.sealed import curves
from hetero_boost.protocols.sealed.fixed_point import (
    FIELD_BITS,
    SCORE_FRACTION_BITS,
    SCORE_WIDTH,
    score_width,
)
from hetero_boost.protocols.sealed.walk import row_batches
from hetero_crypto.secret_sharing.arithmetic import cross_products, rescale
from hetero_crypto.secret_sharing.clamping import clamp
from hetero_crypto.secret_sharing.link import Words
from hetero_crypto.secret_sharing.transfers import Transfers

WEIGHT_BITS = 20
# An error is clipped at a bound of at most this many units.
MAX_ERROR_LIMIT = 1 << 15


@dataclass(frozen=True)
class SquaredTerms:
    """The guest's private numbers for squared loss. Each array is [row].

    Attributes:
        weights: The gradient is the error times this, over 2^`squared_shift`.
        hessians: These do not depend on the score.
        limits: The size at which the error is clipped, so that the gradients' sum is bounded.
    """

    weights: Words
    hessians: Words
    limits: Words


def by_table(
    transfers: Transfers,
    grid: curves.Grid,
    margins: Words,
    rounds: int,
    guest_curves: curves.Curves | None,
) -> Words:
    """Return the root's vector, where the guest's two curves are the gradient and the hessian."""
    points = curves.nearby_points(transfers, grid, margins, rounds, grid.points.bit_length() - 1)
    gradients, hessians = curves.evaluate(transfers, grid, points, guest_curves)
    return (gradients << np.uint64(FIELD_BITS)) + hessians


def squared_shift(row_count: int) -> int:
    """Return the shift at which the weights of so many rows are a few hundred on average."""
    return row_count.bit_length() + 1


def of_squared_loss(
    transfers: Transfers, errors: Words, rounds: int, terms: SquaredTerms | None
) -> Words:
    """Return the root's vector under squared loss. The host has no terms."""
    zeros = np.zeros_like(errors)
    terms = terms or SquaredTerms(zeros, zeros, zeros)
    shift = squared_shift(len(errors))
    width = shift + FIELD_BITS
    pairs = np.empty_like(errors)
    for rows in row_batches(WEIGHT_BITS, len(errors)):
        clipped = clip_errors(transfers, errors[rows], terms.limits[rows], rounds)
        clipped = rescale(transfers, clipped, SCORE_WIDTH, 0, width)
        products = _times_guests_weights(transfers, clipped, terms.weights[rows], width)
        gradients = rescale(transfers, products, width, shift, FIELD_BITS)
        pairs[rows] = (gradients << np.uint64(FIELD_BITS)) + terms.hessians[rows]
    return pairs


def clip_errors(transfers: Transfers, errors: Words, limits: Words, rounds: int) -> Words:
    """Clip shared errors. One that is within a unit of its limit may be moved onto the limit."""
    compared_bits = range(SCORE_FRACTION_BITS, score_width(rounds) + 1)
    return clamp(transfers, errors, (-limits, limits), compared_bits, SCORE_WIDTH)


def _times_guests_weights(transfers: Transfers, shares: Words, weights: Words, width: int) -> Words:
    """Multiply shared numbers by the guest's weights, with a transfer for each of their bits."""
    places = np.arange(WEIGHT_BITS, dtype=np.uint64)[:, None]
    if transfers.link.is_first:
        bits = (weights >> places & 1).astype(np.bool_).ravel()
        terms, _ = cross_products(transfers, bits, np.empty((0, 1), np.uint64), width)
    else:
        multiples = (shares << places).reshape(-1, 1)
        _, terms = cross_products(transfers, np.empty(0, np.bool_), multiples, width)
    products: Words = weights * shares + terms.reshape(WEIGHT_BITS, -1).sum(axis=0)
    return products
