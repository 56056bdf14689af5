"""The training protocols: the ways in which the guest and its hosts can grow trees together.

A protocol is a folder here, with a module or package `guest` and another named `host`. Each has an
object `HALF`, which implements `guest_half.GuestHalf` or `host_half.HostHalf`. The guest chooses
the protocol by name when it opens a job, and each party then loads its own half.

To add a protocol, make its folder and add its name to `ProtocolName`. The settings, the flags and
the hosts' policies all take their choices from that line.

`secureboost` is no protocol itself. It holds what all those have in common that show the guest the
sums of gradients in the clear.
"""

from typing import Literal, get_args

ProtocolName = Literal["paillier", "lattice", "sealed"]

PROTOCOL_NAMES: tuple[ProtocolName, ...] = get_args(ProtocolName)
DEFAULT_PROTOCOL: ProtocolName = "paillier"
SEALED: ProtocolName = "sealed"  # the one whose models have their leaves as secret shares

# These differ only in training. Their shares are alike, and prediction takes the same messages.
_SECUREBOOST_PROTOCOLS = {"paillier", "lattice"}


def predict_alike(first: str, second: str) -> bool:
    """Say whether a party that predicts under one of two protocols also serves the other."""
    return first == second or {first, second} <= _SECUREBOOST_PROTOCOLS
