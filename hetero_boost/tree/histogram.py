"""A host's per-bin sums of encrypted gradients: one block of rows and one group at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hetero_boost.binning import Shape
from hetero_boost.tree.columns import Rows
from hetero_boost.tree.grouping import Group
from hetero_crypto.ring import Residues, Ring, multiply_lists


@dataclass(frozen=True)
class Block:
    ring: Ring
    shapes: Sequence[Shape]
    bins: NDArray[np.uint8]  # [column, row]
    ciphertexts: Residues


def make_block(
    ring: Ring, shapes: Sequence[Shape], bins: NDArray[np.uint8], parts: list[Residues]
) -> Block:
    return Block(ring, shapes, bins, np.concatenate(parts))


def group_sums(block: Block, group: Group, node_of_row: Rows, nodes: range) -> Residues:
    """The sums of the bins that are sent, by column of the group, then node, then bin."""
    rows = np.flatnonzero((node_of_row >= nodes.start) & (node_of_row < nodes.stop))
    node = node_of_row[rows].astype(np.intp) - nodes.start
    return np.concatenate(_fold(block, group, block.ciphertexts, rows, rows, node, len(nodes)))


def _fold(
    block: Block, group: Group, source: Residues, items: Rows, rows: Rows, node: Rows, nodes: int
) -> list[Residues]:
    """source[items[k]] belongs to node[k], and falls in the same bins as rows[k]."""
    key, needed = node, np.zeros(len(rows), bool)
    for column in group.columns:
        shape, bins = block.shapes[column], block.bins[column][rows]
        key = key * shape.bins + bins
        needed |= bins != shape.fullest
    order = np.flatnonzero(needed)
    keys = key[order].astype(np.min_scalar_type(key.max(initial=0)))  # short keys sort by radix
    order = order[np.argsort(keys, kind="stable" if keys.itemsize <= 2 else None)]

    if not group.parts:
        lengths = np.bincount(keys, minlength=nodes * shape.bins).reshape(nodes, shape.bins)
        return [multiply_lists(block.ring, source, items[order], lengths[:, shape.sent].ravel())]
    starts = np.flatnonzero(np.diff(key[order], prepend=-1))
    cells = multiply_lists(block.ring, source, items[order], np.diff(starts, append=len(order)))
    first = order[starts]
    folded = (cells, np.arange(len(cells)), rows[first], node[first], nodes)
    return [sums for part in group.parts for sums in _fold(block, part, *folded)]
