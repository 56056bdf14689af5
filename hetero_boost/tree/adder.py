"""A host's big-number work for one fit, cut into tasks for its workers."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future

import numpy as np

from hetero_boost.binning import Binned
from hetero_boost.tree.columns import Bits, Rows
from hetero_boost.tree.grouping import Group, plan_groups
from hetero_boost.tree.histogram import Block, group_sums, make_block
from hetero_boost.workers import Workers, spans
from hetero_crypto.noise import Noise
from hetero_crypto.numbers import Bytes
from hetero_crypto.paillier import Packer, PublicKey
from hetero_crypto.ring import Residues, multiply

Packs = Iterator[tuple[int, Bytes]]  # how many sums, and their ciphertexts

_BLOCK_ROWS = 1 << 17
_LEAST_BLOCK_ROWS = 1 << 13
_SLAB_ROWS = 1 << 14
_BATCH_SUMS = 1 << 16  # deep levels are built a batch of nodes at a time
_TASK_CIPHERTEXTS = 32


class Adder:
    def __init__(
        self, workers: Workers, key: PublicKey, slot_bits: int, binned: Binned, noise: float
    ) -> None:
        self._workers, self._key, self._binned = workers, key, binned
        added = Noise(noise, slot_bits) if noise else None
        self._packers = functools.cache(lambda pairs: Packer(key, 2 * pairs * slot_bits, added))
        self._plans: dict[int, list[Group]] = {}
        self._blocks: list[tuple[slice, Future[Block]]] = []

    def root(
        self,
        columns: Rows,
        sampled: Bits,
        ciphertexts: Iterable[Bytes],
        pairs: int = 1,
        *,
        keep: bool = True,
    ) -> Packs:
        """Add up all rows, a slab at a time while they arrive. Each has so many pairs of slots.

        With `keep`, they stay for the levels below.
        """
        self._packer = self._packers(pairs)
        self._columns, self._blocks = columns.tolist(), []
        self._sizes = [len(shape.sent) for shape in self._binned.shapes]
        rows = np.flatnonzero(sampled)
        # Narrow tables have few groups, so they need more blocks to occupy many workers.
        blocks = max(-(-len(rows) // _BLOCK_ROWS), 4 * self._workers.count // len(columns))
        self._block_rows = max(-(-len(rows) // blocks), min(_LEAST_BLOCK_ROWS, len(rows)))
        slab_rows = -(-self._block_rows // max(1, self._block_rows // _SLAB_ROWS))
        groups, root = self._groups(slab_rows), np.zeros(len(rows), np.intp)

        def gather(start: int, parts: list[Future[Residues]]) -> tuple[slice, Future[Block]]:
            bins = self._binned.bins[:, _as_slice(rows[start:stop])]
            task = (self._key.ring, self._binned.shapes, bins, parts)
            return slice(start, stop), self._workers.submit(make_block, *task)

        block_start = slab_start = stop = 0
        in_block: list[Future[Residues]] = []
        in_slab, partial = [], []
        for part in ciphertexts:
            in_slab.append(self._workers.submit(self._key.load, part))
            stop += len(part)
            block_ends = stop - block_start >= self._block_rows or stop == len(rows)
            if block_ends or stop - slab_start >= slab_rows:
                slab = gather(slab_start, in_slab)
                partial.append(self._add(slab, groups, root, range(1)))
                if not keep:
                    block_start = stop
                elif block_ends:
                    self._blocks.append(
                        gather(block_start, in_block + in_slab) if in_block else slab
                    )
                    block_start, in_block = stop, []
                else:
                    in_block += in_slab
                slab_start, in_slab = stop, []
        return self._pack(groups, partial, 1)

    def level(self, node_of_row: Rows, count: int) -> Packs:
        batch = max(1, _BATCH_SUMS // max(1, sum(self._sizes[c] for c in self._columns)))
        share = np.count_nonzero(node_of_row < count) / len(node_of_row) / count
        groups = self._groups(int(share * self._block_rows))
        for first in range(0, count, batch):
            nodes = range(first, min(first + batch, count))
            partial = [self._add(block, groups, node_of_row, nodes) for block in self._blocks]
            yield from self._pack(groups, partial, len(nodes))

    def _groups(self, node_rows: int) -> list[Group]:
        """Planned once for each order of node size, on that many of the table's rows."""
        size = node_rows.bit_length()
        if size not in self._plans:
            rows = self._binned.bins.shape[1]
            sample = np.linspace(0, rows - 1, min(rows, 1 + (3 << size) // 4)).astype(np.intp)
            self._plans[size] = plan_groups(self._binned.bins[:, sample], self._binned.shapes)
        columns = set(self._columns)
        return [kept for group in self._plans[size] for kept in group.only(columns)]

    def _add(
        self,
        block: tuple[slice, Future[Block]],
        groups: list[Group],
        node_of_row: Rows,
        nodes: range,
    ) -> list[Future[Residues]]:
        rows, kept = block
        return [self._workers.submit(group_sums, kept, g, node_of_row[rows], nodes) for g in groups]

    def _pack(
        self, groups: list[Group], partial: list[list[Future[Residues]]], nodes: int
    ) -> Packs:
        """Sums travel by node, column and bin. The grouping tells of the data, and stays here."""
        if not groups:
            return
        workers, ring, per = self._workers, self._key.ring, self._packer.per_ciphertext
        merged = [workers.submit(multiply, ring, list(own)) for own in zip(*partial, strict=True)]
        partial.clear()
        sums = workers.submit(_in_wire_order, merged, self._wire_order(groups, nodes))
        del merged
        total = nodes * sum(self._sizes[column] for column in self._columns)
        parts = spans(total, workers, _TASK_CIPHERTEXTS * per, ring.lanes * per)
        packs = [workers.submit(_pack_part, self._packer, sums, part) for part in parts]
        for part, pack in zip(parts, packs, strict=True):
            yield part.stop - part.start, pack.result()

    def _wire_order(self, groups: Sequence[Group], nodes: int) -> Rows:
        places, start = {}, 0
        for column in (column for group in groups for column in group.columns):
            places[column] = start + np.arange(nodes * self._sizes[column]).reshape(nodes, -1)
            start += places[column].size
        return np.hstack([places[column] for column in sorted(places)]).ravel()


def _as_slice(rows: Rows) -> slice | Rows:
    """Without sampling, a block's bins need no copy."""
    return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] == len(rows) - 1 else rows


def _in_wire_order(sums: list[Residues], order: Rows) -> Residues:
    return np.concatenate(sums)[order]


def _pack_part(packer: Packer, sums: Residues, part: slice) -> Bytes:
    return packer.pack(sums[part])
