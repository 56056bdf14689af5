"""Which number, the N of HOST.N, each of a host's columns has in one model. Both parties use this.

Shares and trees know a column by its *place* among the model's columns.
"""

from dataclasses import dataclass

from hetero_boost.params import MAX_COLUMN_NUMBERS
from hetero_boost.wire.messages_pb2 import KnownNumbers
from hetero_transfer.channel import Channel


@dataclass(frozen=True)
class ColumnNumbers:
    """What the guest knows of one host's numbers. With nothing known, each number is its place.

    Attributes:
        by_place: The number of the column at each place.
        count: One more than the highest number that the guest knows, be it of an ignored column.
    """

    by_place: tuple[int, ...] = ()
    count: int = 0

    def number_at(self, place: int) -> int:
        """Return a place's number. Places that a released host has added take the next ones."""
        if place < len(self.by_place):
            return self.by_place[place]
        if not self.by_place:
            return place
        return self.count + place - len(self.by_place)

    def as_message(self) -> KnownNumbers:
        return KnownNumbers(by_place=self.by_place, count=self.count)


def read_column_numbers(channel: Channel, message: KnownNumbers) -> ColumnNumbers:
    """At a host, check the numbers in the guest's request."""
    in_range = max(message.by_place, default=-1) < message.count <= MAX_COLUMN_NUMBERS
    channel.require(in_range, "its column numbers are out of range")
    return ColumnNumbers(tuple(message.by_place), message.count)
