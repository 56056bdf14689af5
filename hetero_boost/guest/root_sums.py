"""The guest adds up a few numbers for each row in the bins of every party's columns.

That is what a tree's root node does with a gradient and a hessian. So the numbers, which are called
addends, go two at a time in the place of those, and are rounded to integers in the same way. The
scale is a power of two, so an addend of zeros and ones gives exact counts.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from hetero_boost.arrays import Floats
from hetero_boost.tree.columns import Columns, Level
from hetero_boost.tree.gradients import Gradients, quantise
from hetero_boost.tree.grower import RunInParallel

_ADDENDS_PER_ROOT = 2


def roots_for(addends: int) -> int:
    """Return how many root nodes it takes to add up so many addends."""
    return math.ceil(addends / _ADDENDS_PER_ROOT)


@dataclass(frozen=True)
class RootSums:
    """The parties' columns in one matched table, set up to give the sums of root nodes.

    Attributes:
        parties: By name.
        gradient_bits: The width of the integers that an addend is scaled to.
    """

    table_number: int
    parties: Mapping[str, Columns]
    gradient_bits: int
    run_in_parallel: RunInParallel

    def add_up(self, addend: Callable[[int], Floats], count: int) -> dict[str, list[Floats]]:
        """Return each party's sums of so many addends, as [column][addend, bin].

        `addend` gives one of them by its number, as [row]. Only the first may be negative.
        """
        by_root = []
        for first in range(0, count, _ADDENDS_PER_ROOT):
            g = addend(first)
            h = addend(first + 1) if first + 1 < count else np.zeros_like(g)
            tag = (self.table_number, first // _ADDENDS_PER_ROOT)
            gradients = quantise(tag, g, h, np.ones(len(g), bool), self.gradient_bits)
            calls = [partial(self._one_root, name, gradients) for name in self.parties]
            by_root.append(self.run_in_parallel(calls))

        sums = {}
        for number, (name, party) in enumerate(self.parties.items()):
            padded = np.concatenate([of_root[number] for of_root in by_root], axis=2)
            sums[name] = [
                of_column[: shape.bins, :count].T
                for shape, of_column in zip(party.shapes, padded, strict=True)
            ]
        return sums

    def _one_root(self, name: str, gradients: Gradients) -> Floats:
        """Return one party's sums of two addends, as [column, bin, 2], in the addends' units."""
        root = Level(
            depth=0,
            node_of_row=np.zeros(len(gradients.sampled), np.intp),
            parents=np.empty(0, np.intp),
            totals=gradients.integers.sum(axis=1)[None],
            sampled=gradients.sampled,
        )
        party = self.parties[name]
        party.start(gradients, np.arange(len(party.shapes)))
        [integers] = party.sums(root)
        sums: Floats = np.ldexp(integers, -gradients.exponents.astype(np.int32))
        return sums
