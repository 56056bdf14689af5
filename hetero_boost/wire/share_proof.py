"""How the guest and a host prove that their shares belong together. Both parties use this.

The guest's trees name a host's splits by id: 0, 1, 2 and so on, in the order in which they were
made. If the host's share is from an earlier moment, as after a restore, or is another host's, the
same ids name other splits or none. The scores would then be wrong, with no error.

Both parties know the round and the column of each of the host's splits. So the guest sends a digest
of those with every request that uses a share, and the host compares it with its own. That tells
neither party anything new. `guest/share_proof.py` and `host/share_proof.py` are the two halves.

For a sealed model the digest is of each round's id and the shapes of its trees.
"""

import hashlib
from collections.abc import Iterable

import numpy as np

from hetero_boost.sealed_trees import rounds_digest
from hetero_boost.share import Share

# The next step, in every message about a share that is stale.
WAY_OUT = (
    "Restore the host's state from a backup that was made after this version was trained, "
    "or else use an earlier version or train afresh"
)


def splits_digest(rounds_and_columns: Iterable[tuple[int, int]]) -> bytes:
    """Hash the round and the column of each of one host's splits, given in order of id."""
    return hashlib.sha256(np.array(list(rounds_and_columns), "<u4").tobytes()).digest()


def share_digest(share: Share, rounds: int) -> bytes:
    """Return the digest of the first rounds of a host's share, or of either half if sealed."""
    if share.sealed is not None:
        return rounds_digest(share.sealed[:rounds])
    return splits_digest(
        (split.round, split.column) for split in share.splits if split.round < rounds
    )
