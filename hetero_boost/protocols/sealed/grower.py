"""Grows one tree on secret shares, level by level. Both parties run this.

A node's *vector* has the pair of gradient and hessian for each row in the node, and zero for every
other row. It is shared, so neither party knows which rows those are.
"""

from dataclasses import dataclass

import numpy as np

from hetero_boost.arrays import Bits, Rows
from hetero_boost.protocols.sealed import opening
from hetero_boost.protocols.sealed.candidates import Candidates
from hetero_boost.protocols.sealed.leaves import leaf_values
from hetero_boost.protocols.sealed.rules import Rules
from hetero_boost.protocols.sealed.search import Field, find_winners
from hetero_boost.protocols.sealed.walk import row_batches, times_sides
from hetero_boost.sealed_trees import LEAF, SealedTree, owner_mark
from hetero_crypto.lattice.shared import SharedSums
from hetero_crypto.secret_sharing.link import WORD_BITS, Words
from hetero_crypto.secret_sharing.transfers import Transfers

_CANDIDATES_AT_ONCE = 1 << 15  # over all the nodes that are searched together


@dataclass(frozen=True)
class SampledColumns:
    """The columns that one tree may split on."""

    ours: Rows
    theirs: Rows


@dataclass(frozen=True)
class GrownTree:
    """One party's half of a new tree, and the candidates with which it has won, in node order."""

    tree: SealedTree
    winners: Rows


@dataclass(frozen=True)
class _LevelSplits:
    """What the search of one level has found. Each array is [node]."""

    our_numbers: Rows  # among our sampled candidates, from 1; 0 where we have not won
    they_won: Bits
    left_sums: Words


class Grower:
    """One party's part in growing the trees of a job."""

    def __init__(
        self, transfers: Transfers, sums: SharedSums, own: Candidates, rules: Rules, depth: int
    ) -> None:
        self._transfers = transfers
        self._sums = sums
        self._own = own
        self._rules = rules
        self._depth = depth

    def grow(self, root: Words, columns: SampledColumns) -> GrownTree:
        """Grow a tree from the root's vector, [row]."""
        is_guest = self._transfers.link.is_first
        our_candidates = self._own.of_columns(columns.ours)
        field = self._field(our_candidates, len(columns.theirs))
        owners = ""
        winners = [np.empty(0, np.intp)]
        leaf_totals = []

        vectors = root[None]
        totals = vectors.sum(axis=1)
        candidate_sums = self._sums.add_up(vectors, columns.ours, columns.theirs)
        for level in range(self._depth):
            found = self._search(field, len(our_candidates), totals, candidate_sums)
            we_won = found.our_numbers != 0
            is_split = we_won | found.they_won
            marks = np.where(we_won, owner_mark(is_guest), owner_mark(not is_guest))
            owners += "".join(np.where(is_split, marks, LEAF))
            winners.append(our_candidates[found.our_numbers[we_won] - 1])
            leaf_totals.append(totals[~is_split])
            totals = _with_right_siblings(found.left_sums[is_split], totals[is_split])
            if level == self._depth - 1 or not is_split.any():
                break
            parents = vectors[is_split]
            lefts = self._left_vectors(parents, we_won[is_split], winners[-1])
            left_sums = self._sums.add_up(lefts, columns.ours, columns.theirs)
            candidate_sums = _with_right_siblings(left_sums, candidate_sums[is_split])
            if level < self._depth - 2:  # the last level's children get their sums from the search
                vectors = _with_right_siblings(lefts, parents)

        owners += LEAF * len(totals)
        leaves = leaf_values(self._transfers, self._rules, np.concatenate([*leaf_totals, totals]))
        return GrownTree(SealedTree(nodes=owners, leaves=leaves.tolist()), np.concatenate(winners))

    def _field(self, our_candidates: Rows, their_columns: int) -> Field:
        """Describe a tree's candidates. Our share of the other party's private bits is zero."""
        per_column = self._own.per_column
        ours = self._own.needs_missing.ravel()[our_candidates]
        theirs = np.zeros(their_columns * per_column, bool)
        guests, hosts = (ours, theirs) if self._transfers.link.is_first else (theirs, ours)
        return Field(per_column, len(guests), np.concatenate([guests, hosts]))

    def _search(self, field: Field, our_count: int, totals: Words, sums: Words) -> _LevelSplits:
        """Find each node's best split, and show it to its owner. `sums` is [node, candidate]."""
        link = self._transfers.link
        nodes_at_once = max(1, _CANDIDATES_AT_ONCE // (1 + sums.shape[1]))
        batches = []
        for start in range(0, len(totals), nodes_at_once):
            nodes = slice(start, start + nodes_at_once)
            best = find_winners(self._transfers, self._rules, field, totals[nodes], sums[nodes])
            batches.append(np.stack([best.left_sums, best.guest_numbers, best.host_numbers]))
        left_sums, guests, hosts = np.concatenate(batches, axis=1)
        ours, theirs = (guests, hosts) if link.is_first else (hosts, guests)
        our_numbers, they_won = opening.open_winners(link, ours, theirs, our_count)
        return _LevelSplits(our_numbers, they_won, left_sums)

    def _left_vectors(self, parents: Words, is_ours: Bits, our_winners: Rows) -> Words:
        """Return the vectors of the left children of some split nodes, [node, row]."""
        lefts = np.empty_like(parents)
        for rows in row_batches(*parents.shape):
            sides = self._own.sides(our_winners, rows)
            lefts[:, rows] = times_sides(
                self._transfers, parents[:, rows], is_ours, sides, WORD_BITS
            )
        return lefts


def _with_right_siblings(lefts: Words, parents: Words) -> Words:
    """Return each left child's shares, and after each its sibling's: the parent's less its own."""
    children = np.empty((2 * len(lefts), *lefts.shape[1:]), np.uint64)
    children[0::2] = lefts
    np.subtract(parents, lefts, out=children[1::2])
    return children
