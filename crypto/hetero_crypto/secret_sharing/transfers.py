"""A supply of oblivious transfers, both ways. Both parties use this.

`extension` makes transfers with random choices ahead. To use one, the chooser sends a *flip*:
whether its real choice differs from the random one. The offerer has both keys already, so it can
send values under their pads in the same exchange (Beaver, 1995).

Each way keeps about as many spare transfers as it has used, within limits. The corrections for new
ones travel with ordinary exchanges. Only an operation that needs more than are spare costs an
exchange of its own. Both parties count alike, so they agree on all this without a word.
"""

from dataclasses import dataclass, field
from hashlib import blake2b
from typing import NoReturn

import numpy as np

from hetero_crypto.numbers import Bytes
from hetero_crypto.secret_sharing import backends, extension
from hetero_crypto.secret_sharing.base_transfers import KEY_BYTES, run_base_transfers
from hetero_crypto.secret_sharing.link import Bits, Link, Words, byte_count
from hetero_crypto.secret_sharing.pads import Batch

_MIN_SPARE = 1 << 12
_MAX_SPARE = 1 << 19
_MAX_IDLE_ROOM = 1 << 22  # a supply gives back its memory if it has grown beyond this many keys
_NOTHING: Bytes = np.empty(0, np.uint8)


@dataclass(frozen=True)
class Taken:
    """The transfers of one operation. The next `Transfers.take` may overwrite their keys.

    Attributes:
        choosing: Those in which this party chooses.
        flips: Whether each of its choices differs from that transfer's random one.
        offering: Those in which the other party chooses.
    """

    choosing: Batch
    flips: Bits = field(repr=False)
    offering: Batch


class Transfers:
    """One party's supply of transfers with the other. Each is used once, and none is stored.

    Attributes:
        link: The connection to the other party.
        pads: The back end that turns keys into pads.
    """

    def __init__(self, link: Link, most_spare: int = _MAX_SPARE) -> None:
        """Set up with the other party, from new base transfers. This takes three exchanges.

        Each way keeps up to `most_spare` transfers ahead. Both parties must give the same number.
        """
        self.link = link
        backend = backends.chosen()
        self.pads = backend.pads
        self._is_broken = False
        base = run_base_transfers(link)
        self._chooser = extension.Chooser(base.offered, backend.streams)
        # Each way has hash keys of its own, which come from the point that its chooser sent.
        self._choosing = _Supply(base.our_point, np.zeros(2, np.uint64), most_spare)
        correction = self._chooser.extend(*self._choosing.append(_MIN_SPARE))
        outgoing = np.concatenate([self._chooser.setup, correction])
        setup, correction = np.split(link.swap(outgoing, len(outgoing)), [extension.SETUP_BYTES])
        self._offerer = extension.Offerer(base.choices, base.chosen, setup, backend.streams)
        self._offering = _Supply(base.their_point, self._offerer.delta, most_spare)
        _, keys = self._offering.append(_MIN_SPARE)
        self._offerer.extend(correction, keys)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a copy would use the same transfers again")

    def take(self, choices: Bits, offers: int) -> Taken:
        """Take a transfer for each of our choices, and so many for the other party's.

        This costs an exchange if too few are spare. Call `exchange` next.
        """
        self._choosing.make_room(len(choices))
        self._offering.make_room(offers)
        new_choosing = self._choosing.shortfall(len(choices))
        new_offering = self._offering.shortfall(offers)
        if new_choosing or new_offering:
            self._swap([], 0, new_choosing, new_offering)
        random_choices, choosing = self._choosing.pop(len(choices))
        _, offering = self._offering.pop(offers)
        return Taken(choosing, choices ^ random_choices, offering)

    def exchange(
        self, taken: Taken, message: Bytes = _NOTHING, incoming_bytes: int = 0
    ) -> tuple[Bits, Bytes]:
        """Send our flips and a flat message. Return the other party's flips and its message."""
        offers = len(taken.offering.keys)
        flip_bytes = byte_count(offers)
        incoming = self._swap(
            [np.packbits(taken.flips), message],
            flip_bytes + incoming_bytes,
            self._choosing.top_up(),
            self._offering.top_up(),
        )
        flips = np.unpackbits(incoming[:flip_bytes], count=offers).view(np.bool_)
        return flips, incoming[flip_bytes:]

    def _swap(
        self, parts: list[Bytes], incoming_bytes: int, new_choosing: int, new_offering: int
    ) -> Bytes:
        """Swap messages, and with them the corrections for so many new transfers each way."""
        if self._is_broken:
            raise RuntimeError("an exchange has failed, so the two parties are out of step")
        self._is_broken = True  # until this exchange is over
        if new_choosing:
            parts = [*parts, self._chooser.extend(*self._choosing.append(new_choosing))]
        outgoing = parts[0] if len(parts) == 1 else np.concatenate([_NOTHING, *parts])
        correction_bytes = extension.correction_bytes(new_offering)
        incoming = np.ascontiguousarray(self.link.swap(outgoing, incoming_bytes + correction_bytes))
        if new_offering:
            _, keys = self._offering.append(new_offering)
            self._offerer.extend(incoming[incoming_bytes:], keys)
        self._is_broken = False
        return incoming[:incoming_bytes]


class _Supply:
    """The spare transfers of one way, in arrays that are used again: fresh memory is slow."""

    def __init__(self, name: bytes, delta: Words, most_spare: int) -> None:
        self._name = name
        self._delta = delta
        self._most_spare = most_spare
        self._choices: Bits = np.empty(_MIN_SPARE, np.bool_)  # only the chooser fills these in
        self._keys: Words = np.empty((_MIN_SPARE, 2), np.uint64)
        self._start = 0  # the spare ones lie from here
        self._end = 0
        self._used = 0

    def shortfall(self, needed: int) -> int:
        """Return how many transfers to make, so that `needed` are spare."""
        return _in_steps(max(0, needed - (self._end - self._start)))

    def top_up(self) -> int:
        """Return how many transfers to make ahead: none until a quarter of the spare is gone."""
        wanted = self._wanted_spare(self._used)
        return self.shortfall(wanted) if 4 * (self._end - self._start) < 3 * wanted else 0

    def make_room(self, needed: int) -> None:
        """Have room for `needed` transfers and the top-up after them. This may move the keys."""
        wanted = self._wanted_spare(self._used + needed)
        room = needed + wanted + extension.STEP
        if self._start + room <= len(self._keys):
            return
        spare = self._end - self._start
        choices = self._choices[self._start : self._end]
        keys = self._keys[self._start : self._end]
        size = room + 2 * wanted  # so that the keys seldom move
        if not size <= len(self._keys) <= max(2 * size, _MAX_IDLE_ROOM):
            self._choices = np.empty(size + size // 4, np.bool_)
            self._keys = np.empty((len(self._choices), 2), np.uint64)
        self._choices[:spare] = choices
        self._keys[:spare] = keys
        self._start = 0
        self._end = spare

    def append(self, count: int) -> tuple[Bits, Words]:
        """Return the places for so many more choices and keys, which the caller must fill."""
        new = slice(self._end, self._end + count)
        if new.stop > len(self._keys):
            raise RuntimeError("no room was made for these transfers")
        self._end = new.stop
        return self._choices[new], self._keys[new]

    def pop(self, count: int) -> tuple[Bits, Batch]:
        """Give out the next transfers, with their random choices, and a hash key of their own."""
        taken = slice(self._start, self._start + count)
        batch_name = self._name + self._used.to_bytes(8)
        hash_key = blake2b(batch_name, digest_size=KEY_BYTES, person=b"hetero OT hash").digest()
        batch = Batch(self._keys[taken], self._delta, self._used, hash_key)
        self._start += count
        self._used += count
        return self._choices[taken], batch

    def _wanted_spare(self, used: int) -> int:
        return min(max(used, _MIN_SPARE), self._most_spare)


def _in_steps(count: int) -> int:
    """Round up to a number of transfers that the extension can make."""
    return (count + extension.STEP - 1) // extension.STEP * extension.STEP
