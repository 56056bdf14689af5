"""What the guest and a host must agree on to match ids, by private set intersection.

`guest/matching.py` and `host/matching.py` are the two halves of this dialogue. It is Diffie-Hellman
on Curve25519, where P(id) is the point that an id hashes to:

1. The guest draws a fresh secret r, and sends r·P(id) for each of its ids.
2. The host multiplies each point by its own secret b, and sends them back in the same order.
3. The host also sends a tag for each of its own ids, which is a hash of b·P(id). It sorts the tags,
   so their order says nothing about its table.
4. The guest divides r out, hashes the points in the same way, and looks the tags up in that list.
5. The guest names the entries of the list that the job will use.

Without b the guest cannot make the tag of an id that it did not send. Without r the host cannot
tell which ids it was sent, until step 5 names the common ones.

With one host and equally many ids on both sides, the same steps first run on a single digest of
each whole set. If the sets are equal, nothing more is needed.

The task `match` only counts the common ids, in `guest/counting.py` and `host/counting.py`. There
the host shuffles the points in step 2, and step 5 is left out. So the guest cannot tell which of
its ids a tag stands for. This is the intersection size protocol of Agrawal, Evfimievski and
Srikant, "Information Sharing Across Private Databases" (2003).
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hetero_crypto.blinding import POINT_BYTES, TAG_BYTES
from hetero_crypto.numbers import Bytes
from hetero_transfer.channel import Channel

# Domain separation tags (RFC 9380, section 3.1), so that no id hashes to the point of a whole set.
ID_DOMAIN = b"hetero-boost-V01-id-with-curve25519_XMD:SHA-512_ELL2_NU_"
WHOLE_SET_DOMAIN = b"hetero-boost-V01-set-with-curve25519_XMD:SHA-512_ELL2_NU_"

IDS_PER_TASK = 2048


def read_point(channel: Channel, data: bytes) -> Bytes:
    """Check the length of one point from the other party, and return it as [1, byte]."""
    channel.require(len(data) == POINT_BYTES, "a point has the wrong length")
    return np.frombuffer(data, np.uint8).reshape(1, POINT_BYTES)


def sortable_tags(parts: Sequence[Bytes]) -> NDArray[np.bytes_]:
    """Join arrays of [id, byte] into one byte string for each id, which NumPy can sort."""
    tags = np.concatenate(parts)
    return tags.view(f"S{TAG_BYTES}")[:, 0]
