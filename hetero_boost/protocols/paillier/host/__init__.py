"""A host's half of the Paillier protocol. It adds up ciphertexts that it cannot read."""

from typing import Any

from hetero_boost.protocols.host_half import HostHalf
from hetero_boost.protocols.paillier.host.half import PaillierHost

HALF: HostHalf[Any] = PaillierHost()
