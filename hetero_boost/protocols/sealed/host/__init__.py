"""The host's half of the sealed protocol: what its policy lets the guest have opened."""

from hetero_boost.protocols.host_half import HostHalf
from hetero_boost.protocols.sealed.host.half import SealedHost
from hetero_boost.protocols.sealed.host.scorer import SealedScoreServer

HALF: HostHalf[SealedScoreServer] = SealedHost()
