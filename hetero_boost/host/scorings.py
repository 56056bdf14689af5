"""A host counts how often one guest has been shown each id's score under a sealed model.

Differences between scores of one id tell the guest much more of the host's values than one score
does. So the policy's `max_scorings_per_id` caps them, over all of the guest's models and datasets.

An id is known by its *id hash*: 64 bits of a hash under a secret key. Two ids with the same hash
share one count, which can only withhold a score too early.
"""

import hashlib
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hetero_boost.arrays import Bits, Rows
from hetero_boost.data.ids import Ids
from hetero_boost.errors import Refusal

Hashes = NDArray[np.uint64]
Counts = NDArray[np.int64]

KEY_BYTES = 32
_HASH_BYTES = 8
_MAX_RECENT = 4096


@dataclass(frozen=True)
class Tally:
    """A count for each of some id hashes, which are distinct and sorted."""

    hashes: Hashes
    counts: Counts

    @classmethod
    def empty(cls) -> Self:
        """Return the tally in which every count is 0."""
        return cls(np.empty(0, np.uint64), np.empty(0, np.int64))

    @classmethod
    def summed(cls, hashes: Hashes, counts: Counts) -> Self:
        """Add up counts whose hashes come in any order, and may be repeated."""
        order = np.argsort(hashes, kind="stable")  # which is fast on sorted runs
        hashes = hashes[order]
        starts = np.flatnonzero(_is_first_of_run(hashes))
        return cls(hashes[starts], np.add.reduceat(counts[order], starts))

    def __add__(self, other: "Tally") -> "Tally":
        hashes = np.concatenate([self.hashes, other.hashes])
        return Tally.summed(hashes, np.concatenate([self.counts, other.counts]))

    def counts_of(self, hashes: Hashes) -> Counts:
        """Return the count of each of these hashes."""
        if len(self.hashes) == 0:
            return np.zeros(len(hashes), np.int64)
        places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        return np.where(self.hashes[places] == hashes, self.counts[places], 0)


@dataclass(frozen=True)
class News:
    """How stored counts have changed: by what others have added, or else to a whole new tally."""

    tally: Tally
    is_whole: bool


def hash_ids(encoded_ids: NDArray[np.object_], key: bytes) -> Hashes:
    """Return the id hashes: keyed BLAKE2b, read as little-endian numbers."""
    digests = [
        hashlib.blake2b(encoded, digest_size=_HASH_BYTES, key=key).digest()
        for encoded in encoded_ids.tolist()
    ]
    return np.frombuffer(b"".join(digests), "<u8")


class ScoringCounts:
    """One guest's scorings of each id. Jobs and look-ups on several threads may use it at once.

    Attributes:
        cap: The most scorings of an id. With None, nothing is counted.
    """

    def __init__(
        self,
        cap: int | None,
        key: bytes | None = None,
        earlier: Tally | None = None,
        store: Callable[[Tally], None] = lambda added: None,
        sharing: Callable[[], AbstractContextManager[News | None]] = nullcontext,
    ) -> None:
        """`store` gets each addition to the counts, and must have it on the disk when it returns.

        `earlier` has the counts so far, by hashes under `key`. `sharing` keeps other processes from
        the stored counts, and yields what has become of them since its last call.
        """
        self.cap = cap
        self._key = key or secrets.token_bytes(KEY_BYTES)
        self._store = store
        self._sharing = sharing
        # An id's count is the sum of two tallies, so that a look-up rewrites only the small one.
        self._earlier = earlier or Tally.empty()
        self._recent = Tally.empty()
        self._lock = threading.Lock()

    def admit(self, ids: Ids, rows: Rows) -> Bits:
        """Count a scoring of each of these rows of a table, and say which of them may be scored.

        A row that is named twice counts twice, and its first places are admitted first. A row that
        is withheld is not counted. If the counts cannot be stored, this raises and counts nothing.
        """
        if self.cap is None:
            return np.ones(len(rows), bool)
        hashes = hash_ids(ids.keys_of(rows), self._key)
        order = np.argsort(hashes, kind="stable")
        hashes = hashes[order]
        is_first = _is_first_of_run(hashes)
        repeats_before = np.arange(len(hashes)) - np.flatnonzero(is_first)[np.cumsum(is_first) - 1]

        with self._turn():
            so_far = self._earlier.counts_of(hashes) + self._recent.counts_of(hashes)
            fits = so_far + repeats_before < self.cap
            if fits.any():
                self._add(Tally.summed(hashes[fits], np.ones(np.count_nonzero(fits), np.int64)))
        admitted = np.empty(len(rows), bool)
        admitted[order] = fits
        return admitted

    def require_room(self, ids: Ids, rows: Rows, times: Counts) -> None:
        """Refuse unless each of these rows could be scored so many `times`. Nothing is counted."""
        if self.cap is None:
            return
        needed = Tally.summed(hash_ids(ids.keys_of(rows), self._key), times)
        with self._turn():
            so_far = self._earlier.counts_of(needed.hashes) + self._recent.counts_of(needed.hashes)
        left = np.maximum(0, self.cap - so_far)
        shortfall = needed.counts - left
        if (shortfall > 0).any():
            worst = shortfall.argmax()
            raise Refusal(
                f"its policy allows {self.cap:,} sealed scores of each id, and "
                f"{np.count_nonzero(shortfall > 0):,} ids have too few left: one needs "
                f"{needed.counts[worst]:,} and has {left[worst]:,}; each trial scores every row "
                "once, so ask for fewer, or ask its owner to raise max_scorings_per_id"
            )

    def catch_up(self) -> None:
        """Take in any change of the stored counts, so that an erased one leaves memory too."""
        with self._turn():
            pass

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Enclose a use of the counts, which are up to date within it."""
        with self._lock, self._sharing() as news:
            if news is not None and news.is_whole:
                self._earlier = news.tally
                self._recent = Tally.empty()
            elif news is not None:
                self._remember(news.tally)
            yield

    def _add(self, added: Tally) -> None:
        self._store(added)
        self._remember(added)

    def _remember(self, added: Tally) -> None:
        self._recent += added
        if len(self._recent.hashes) > _MAX_RECENT:
            self._earlier += self._recent
            self._recent = Tally.empty()


def _is_first_of_run(sorted_hashes: Hashes) -> Bits:
    """Say which hashes differ from the one before."""
    is_first = np.ones(len(sorted_hashes), bool)
    is_first[1:] = sorted_hashes[1:] != sorted_hashes[:-1]
    return is_first
