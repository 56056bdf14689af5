"""Trains sealed rounds, and measures their loss. Both parties run this, each with its own inputs.

A row's *margin* is the shared number on which its loss depends. The guest makes it by adding an
offset to its share of the score. The host's offsets are zero.
"""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hetero_boost.protocols.sealed import curves, gradients, loss, softmax
from hetero_boost.protocols.sealed.candidates import Candidates
from hetero_boost.protocols.sealed.grower import Grower, SampledColumns
from hetero_boost.protocols.sealed.rules import Rules
from hetero_boost.protocols.sealed.shared_scores import SharedScores
from hetero_boost.protocols.sealed.walk import SealedForest
from hetero_boost.sealed_trees import SealedRound
from hetero_boost.share import Split
from hetero_crypto.lattice.shared import SharedSums, Subsets
from hetero_crypto.secret_sharing.dither import with_random_low_bits
from hetero_crypto.secret_sharing.link import Link, Words

_ROUND_ID_BYTES = 16


@dataclass(frozen=True)
class Setup:
    """What both parties know of a job's trees."""

    objective: str
    depth: int
    guest_rounds: int
    their_columns: int


@dataclass(frozen=True)
class TreeInputs:
    """What one party brings to one tree. Only the guest has one of the last two, by objective."""

    columns: SampledColumns
    guest_curves: curves.Curves | None = None
    squared_terms: gradients.SquaredTerms | None = None


@dataclass(frozen=True)
class LossInputs:
    """What one party brings to the loss of some rows. The host has zeros, and no curves.

    Attributes:
        offsets: [row, class].
        jitter: [row]: a random part of a step, by which each row's curves are moved. A margin then
            lies anywhere between two points, even where all rows have the same score.
        guest_curves: For each class.
    """

    offsets: Words
    jitter: Words
    guest_curves: Sequence[curves.Curves | None]


class Trainer:
    """One party's part in adding rounds to a sealed model."""

    def __init__(self, scores: SharedScores, setup: Setup, own: Candidates, rules: Rules) -> None:
        """Set up with the other party, on the training table's scores and our own candidates."""
        self._scores = scores
        self._setup = setup
        self._transfers = scores.transfers
        self._own = own
        scores.shares = with_random_low_bits(scores.link, scores.shares)
        subsets = Subsets(own.binned.bins, own.left)
        sums = SharedSums(self._transfers, subsets, setup.their_columns)
        self._grower = Grower(self._transfers, sums, self._own, rules, setup.depth)

    def add_round(
        self, offsets: Words, inputs_of_class: Callable[[int], TreeInputs]
    ) -> tuple[SealedRound, list[Split]]:
        """Grow a tree for each class, and add them to the scores. Also return our new splits."""
        scores = self._scores
        round = scores.rounds
        margins = _margins(scores, self._setup.objective, scores.shares + offsets)
        trees = []
        winners = []
        for class_index, of_class in enumerate(margins.T):
            inputs = inputs_of_class(class_index)
            grown = self._grower.grow(self._root(of_class, inputs), inputs.columns)
            trees.append(grown.tree)
            winners.append(grown.winners)

        candidates = np.concatenate(winners)
        forest = SealedForest(trees, len(trees), is_guest=scores.link.is_first)
        own_sides = partial(self._own.sides, candidates)
        scores.add_round(forest.score(self._transfers, len(margins), own_sides), len(candidates))
        is_joint = round >= self._setup.guest_rounds
        sealed = SealedRound(id=_new_round_id(scores.link), joint=is_joint, trees=trees)
        return sealed, [self._own.split(round, candidate) for candidate in candidates.tolist()]

    def _root(self, margins: Words, inputs: TreeInputs) -> Words:
        """Return shares of each row's pair of gradient and hessian."""
        transfers = self._transfers
        rounds = self._scores.rounds
        if self._setup.objective == "squared":
            return gradients.of_squared_loss(transfers, margins, rounds, inputs.squared_terms)
        grid = curves.GRIDS[self._setup.objective]
        return gradients.by_table(transfers, grid, margins, rounds, inputs.guest_curves)


def mean_loss(
    scores: SharedScores, objective: str, rows: slice, inputs: LossInputs
) -> float | None:
    """Show the guest the mean loss of some rows, on the scale that `loss` gives it."""
    margins = _margins(scores, objective, scores.shares[rows] + inputs.offsets)
    if objective == "squared":
        return loss.of_squared_loss(scores.transfers, margins[:, 0], scores.rounds)
    jittered = margins + inputs.jitter[:, None]
    grid = curves.GRIDS[objective]
    return loss.by_table(scores.transfers, grid, jittered, scores.rounds, inputs.guest_curves)


def _margins(scores: SharedScores, objective: str, with_offsets: Words) -> Words:
    """Return the margins, [row, class]. With several classes, they are each one's log odds."""
    if objective == "multiclass":
        return softmax.log_odds(scores.transfers, with_offsets, scores.rounds)
    return with_offsets


def _new_round_id(link: Link) -> str:
    """Return the id of a new round. The host draws it, since its policy counts rounds by id."""
    if link.is_first:
        return link.swap(np.empty(0, np.uint8), _ROUND_ID_BYTES).tobytes().hex()
    drawn = secrets.token_bytes(_ROUND_ID_BYTES)
    link.swap(np.frombuffer(drawn, np.uint8), 0)
    return drawn.hex()
