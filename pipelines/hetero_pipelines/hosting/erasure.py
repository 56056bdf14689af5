"""How a person who has left a host's tables leaves its service, within `erase_seconds`.

The service has people in two places.

- Snapshots, with all that is made from them, are in memory. One is let go at the latest half of
  that time after the table was last seen to have all of its people, even if that ends a job.
- The counts of sealed scorings are on the disk. Four times within that time, those of ids that no
  dataset has are erased. So one pass comes after the last job that could add to such a count.
"""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hetero_boost.arrays import Bits
from hetero_boost.host.scorings import Hashes, hash_ids
from hetero_boost.host.snapshot import Snapshot
from hetero_pipelines.hosting.datasets import DatasetSource
from hetero_pipelines.logs import log
from hetero_pipelines.storage.locks import folder_lock
from hetero_pipelines.storage.scorings_file import read_scorings, write_scorings

_COLLECT_SECONDS = 60


@dataclass(frozen=True)
class ErasureTimes:
    """The parts of `erase_seconds`."""

    erase_seconds: float

    @property
    def pass_seconds(self) -> float:
        """The time between two passes over the counts, and the most between two runs of a query."""
        return self.erase_seconds / 4

    @property
    def collect_seconds(self) -> float:
        """The time between two runs of the garbage collector. An idle process makes none itself."""
        return min(_COLLECT_SECONDS, self.erase_seconds / 8)

    def has_outlasted(self, snapshot: Snapshot) -> bool:
        """Say whether a snapshot has to be let go."""
        return self.is_too_long_ago(snapshot.checked_at)

    def must_go(self, held: Snapshot, latest: Snapshot | None) -> bool:
        """Say whether a job has to give its snapshot up. It need not while nobody has left.

        If the `latest` table still has all of its people, the snapshot is marked as checked anew.
        """
        if self.has_outlasted(held) and latest is not None:
            is_known, _ = latest.ids.find(held.ids.keys.tolist())
            if is_known.all():
                held.checked_at = latest.checked_at
        return self.has_outlasted(held)

    def is_too_long_ago(self, moment: float) -> bool:
        """Say whether what was current at this moment, by the monotonic clock, has to be let go."""
        return time.monotonic() - moment > self.erase_seconds / 2


def erase_scorings(path: Path, sources: Iterable[DatasetSource]) -> None:
    """Erase one guest's counts of the ids that none of these datasets has now.

    If a dataset cannot be read, this raises and erases nothing.
    """
    stored = read_scorings(path)  # before the tables, or a newcomer's count would look left over
    counted_at = time.monotonic()
    gone = stored.tally.hashes
    for source in sources:
        if len(gone) == 0:
            return
        ids = source.snapshot(since=counted_at).ids
        gone = gone[_is_not_among(gone, hash_ids(ids.keys, stored.key))]
    if len(gone) == 0:
        return
    with folder_lock(path.parent):
        latest = read_scorings(path)
        write_scorings(path, latest.keeping(_is_not_among(latest.tally.hashes, gone)))
    message = f"the counts of {len(gone):,} ids that no dataset has any more are erased"
    log("erased", guest=path.parent.name, ids=len(gone), message=message)


def _is_not_among(hashes: Hashes, others: Hashes) -> Bits:
    """Say which of some hashes are absent from the others."""
    return np.isin(hashes, others, invert=True, kind="sort")  # NumPy 2.0's other kind overflows
