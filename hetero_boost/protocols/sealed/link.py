"""The exchanges of secret sharing, carried by a job's channel. Both parties use this."""

import numpy as np

from hetero_boost.wire import variables
from hetero_crypto.numbers import Bytes
from hetero_crypto.secret_sharing.transfers import Transfers
from hetero_transfer.arrays import read_array, write_array
from hetero_transfer.channel import PIECE_BYTES, Channel

_MESSAGE_BYTES = PIECE_BYTES - 64  # leaves room for an array's type and shape
# A channel holds 16 pieces that its party has not read. If both parties sent more than that before
# they read, each would wait for the other.
_MESSAGES_AHEAD = 8
_TAG_LIMIT = 1 << 32
# A look-up pays for a quarter of these now and then, so more would make some look-ups slow.
_SPARE_IN_A_SESSION = 1 << 14


class ChannelLink:
    """A `Link` whose messages are tagged with one table's number, and the count of exchanges."""

    def __init__(self, channel: Channel, table_number: int) -> None:
        self.is_first = channel.role == "guest"
        self._channel = channel
        self._table_number = table_number
        self._exchanges = 0
        self._ours = variables.GUEST_SHARES if self.is_first else variables.HOST_SHARES
        self._theirs = variables.HOST_SHARES if self.is_first else variables.GUEST_SHARES

    def swap(self, outgoing: Bytes, incoming_bytes: int) -> Bytes:
        """Send some bytes, and receive so many of the other party's. Empty ones take no message."""
        channel = self._channel
        tag = (self._table_number, self._exchanges % _TAG_LIMIT)
        self._exchanges += 1
        to_send = _in_messages(outgoing)
        for part in to_send[:_MESSAGES_AHEAD]:
            channel.send(self._ours, write_array(part), tag)
        del to_send[:_MESSAGES_AHEAD]

        incoming = np.empty(incoming_bytes, np.uint8)
        for part in _in_messages(incoming):
            part[:] = read_array(channel, channel.receive(self._theirs, tag), np.uint8, part.shape)
            if to_send:
                channel.send(self._ours, write_array(to_send.pop(0)), tag)
        for part in to_send:
            channel.send(self._ours, write_array(part), tag)
        return incoming


def session_transfers(channel: Channel) -> Transfers:
    """Set up the transfers of a look-up session, which last as long as its channel."""
    return Transfers(ChannelLink(channel, variables.MAIN), most_spare=_SPARE_IN_A_SESSION)


def _in_messages(data: Bytes) -> list[Bytes]:
    """Cut some bytes into views, each of which fits one message."""
    return [data[start : start + _MESSAGE_BYTES] for start in range(0, len(data), _MESSAGE_BYTES)]
