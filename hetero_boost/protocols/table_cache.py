"""One matched table's entry in the guest's cache of scores. Every protocol's scorer uses it."""

import hashlib
from functools import cached_property

import numpy as np

from hetero_boost.arrays import Floats
from hetero_boost.data.table import TableDigest
from hetero_boost.model import Model
from hetero_boost.model.score_cache import Cache, CachedScores
from hetero_boost.protocols.guest_half import JoinedHosts, MatchedTable
from hetero_boost.tree.binning import BinnedTable, bin_table


class TableCache:
    """Finds and keeps the raw scores of one table under the versions of one model."""

    def __init__(self, hosts: JoinedHosts, model: Model, matched: MatchedTable) -> None:
        self._hosts = hosts
        self._model_id = model.model_id
        self._matched = matched
        self._cells_digest: str | None = None  # worked out once, by whoever reads the cells first

    def recall(self, cache: Cache, model: Model, rounds: int) -> CachedScores | None:
        """Return the cached scores, if they are of at most `rounds` of this model's rounds."""
        if rounds == 0:  # nothing to look for, so do not read the table for its key
            return None
        cached = cache.get(self._key)
        shape = (len(self._matched.rows), model.booster_dim)
        if cached is None or cached.rounds > rounds or cached.scores.shape != shape:
            return None
        return cached if cached.digest == model.digest(cached.rounds) else None

    def remember(self, cache: Cache, model: Model, rounds: int, scores: Floats) -> None:
        """Cache the scores after so many rounds, if those are exactly the model's."""
        if rounds == model.rounds:
            cache.put(self._key, CachedScores(rounds, model.digest(rounds), scores.copy()))

    def bin_columns(self, max_bins: int) -> BinnedTable:
        """Bin the table for training.

        The cache's key is hashed in the same pass, as a large table's columns come from the disk.
        """
        table = self._matched.table
        if self._cells_digest is not None:
            return bin_table(table, max_bins)
        digest = TableDigest(table)
        binned = bin_table(table.observed(digest.add), max_bins)
        self._cells_digest = digest.hexdigest()
        return binned

    @cached_property
    def _key(self) -> str:
        """A hash of the model's id, the hosts' tables, our cells and offsets, and matched ids."""
        matched = self._matched
        if self._cells_digest is None:
            self._cells_digest = matched.table.digest()
        host_tables = sorted(self._hosts.fingerprints(matched.number).items())
        key = hashlib.sha256(repr((self._model_id, host_tables, self._cells_digest)).encode())
        is_matched = np.isin(matched.ids.rows_in_id_order, matched.rows, kind="table")
        key.update(matched.ids.digest)
        key.update(matched.ids.key_of_row[is_matched].tobytes())
        return key.hexdigest()
