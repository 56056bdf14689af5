"""The guest's cache of raw scores, which makes prediction lazy.

A warm start adds rounds and changes none. So a table that an earlier version has scored needs a
walk through the newer rounds only.
"""

from dataclasses import dataclass
from typing import Protocol

from hetero_boost.arrays import Floats

_TABLES_IN_MEMORY = 8


@dataclass(frozen=True)
class CachedScores:
    """The raw scores of one table's matched rows, after a model's first rounds."""

    rounds: int
    digest: str  # of those rounds, as `Model.digest` gives it
    scores: Floats  # [matched row, class]


class Cache(Protocol):
    """A place for raw scores.

    A key covers all that the scores depend on, other than the trees: the model's id, the matched
    ids, the guest's cells and offsets, and the fingerprints of the hosts' tables.
    """

    def get(self, key: str) -> CachedScores | None:
        """Return the scores under this key, or None if there are none."""

    def put(self, key: str, cached: CachedScores, /) -> None:
        """Keep these scores, in place of any others under this key."""


class MemoryScoreCache:
    """A `Cache` that holds the scores of the last few tables in memory."""

    def __init__(self) -> None:
        self._entries: dict[str, CachedScores] = {}  # oldest first

    def get(self, key: str) -> CachedScores | None:
        return self._entries.get(key)

    def put(self, key: str, cached: CachedScores, /) -> None:
        """Keep these scores, and drop the oldest entry if there are then too many."""
        # A new dictionary replaces the old in one step, so jobs on other threads need no lock.
        entries = dict(self._entries)
        entries.pop(key, None)
        entries[key] = cached
        self._entries = dict(list(entries.items())[-_TABLES_IN_MEMORY:])
