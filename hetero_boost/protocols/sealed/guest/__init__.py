"""The guest's half of the sealed protocol: the labels' part in it, and the opened scores."""

from hetero_boost.protocols.guest_half import GuestHalf
from hetero_boost.protocols.sealed.guest.half import SealedGuest
from hetero_boost.protocols.sealed.guest.scorer import SealedScorer

HALF: GuestHalf[SealedScorer] = SealedGuest()
