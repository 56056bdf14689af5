"""The host's part in online scoring under a sealed model: it walks the trees with the guest."""

from collections.abc import Callable

from hetero_boost.arrays import Bits
from hetero_boost.protocols.sealed import opening
from hetero_boost.protocols.sealed.link import session_transfers
from hetero_boost.protocols.sealed.walk import OwnSides, SealedForest
from hetero_boost.sealed_trees import trees_in
from hetero_boost.share import Share
from hetero_transfer.channel import Channel


class SealedLookupServer:
    """The `LookupServer` of the sealed protocol. It scores with whole versions only."""

    def __init__(self, channel: Channel) -> None:
        self._transfers = session_transfers(channel)
        self._share: Share | None = None  # of the last look-up
        self._forest: SealedForest | None = None

    def score(self, share: Share, row_count: int, sides: OwnSides) -> Callable[[Bits], None]:
        shares = self._forest_of(share).score(self._transfers, row_count, sides)

        def open_scores(is_scored: Bits) -> None:
            opening.open_scores(self._transfers.link, shares[is_scored])

        return open_scores

    def _forest_of(self, share: Share) -> SealedForest:
        """Lay a share's trees out, unless the last look-up has. That takes as long as a walk."""
        if self._forest is None or self._share is not share:
            rounds = share.sealed_rounds
            booster_dim = len(rounds[0].trees)
            self._forest = SealedForest(trees_in(rounds), booster_dim, is_guest=False)
            self._share = share
        return self._forest
