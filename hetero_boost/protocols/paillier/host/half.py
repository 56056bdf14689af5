"""What the Paillier protocol adds to SecureBoost at a host: the guest's key, and encrypted sums.

A slot is the run of bits that holds one signed integer in a plaintext.
"""

from hetero_boost.host.policy import Policy, require_range
from hetero_boost.params import MAX_KEY_BITS
from hetero_boost.protocols.host_half import JoinedGuest
from hetero_boost.protocols.paillier.host.encrypted_histograms import EncryptedHistograms
from hetero_boost.protocols.paillier.host.sums import HiddenSumServer, NodeSumServer
from hetero_boost.protocols.secureboost.host.booster import SumServer
from hetero_boost.protocols.secureboost.host.half import (
    SecureBoostHost,
    check_slot_bits,
    send_shapes,
)
from hetero_boost.tree.binning import BinnedTable
from hetero_boost.wire import variables
from hetero_boost.wire.requests import SumsRequest, TableRequest
from hetero_crypto import slots
from hetero_crypto.paillier import PublicKey


class PaillierHost(SecureBoostHost):
    """A host's half of the Paillier protocol."""

    def check_request(self, policy: Policy, request: TableRequest) -> None:
        """Refuse what SecureBoost refuses, and a key that is too short or too long."""
        super().check_request(policy, request)
        if isinstance(request, SumsRequest):
            require_range("key bits", request.protocol.key_bits, policy.min_key_bits, MAX_KEY_BITS)

    def sum_server(
        self, guest: JoinedGuest, request: SumsRequest, binned: BinnedTable
    ) -> SumServer:
        """Receive and check the guest's public key, and get ready to add up under it."""
        channel = guest.channel
        noise = guest.policy.noise
        key_bits = request.protocol.key_bits
        message = channel.receive(variables.KEY)
        modulus = int.from_bytes(message.modulus)
        channel.require(modulus.bit_length() == key_bits, "its key is not as long as it declared")
        slot_bits = message.slot_bits
        check_slot_bits(guest, slot_bits)

        key = PublicKey(modulus)
        histograms = EncryptedHistograms(guest.workers, key, slot_bits, binned, noise)
        send_shapes(channel, binned)
        if request.protocol.hide_partitions:
            pairs_per_plaintext = slots.capacity(key_bits, 2 * slot_bits)
            return HiddenSumServer(channel, key, histograms, pairs_per_plaintext)
        return NodeSumServer(channel, key, histograms)
