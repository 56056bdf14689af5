"""One party's shares of the scores of one matched table. Both parties use this."""

import numpy as np

from hetero_boost.arrays import Bits, Rows
from hetero_boost.data.table import Table
from hetero_boost.protocols.sealed.link import ChannelLink
from hetero_boost.protocols.sealed.walk import SealedForest
from hetero_boost.sealed_trees import count_splits, owner_mark, trees_in
from hetero_boost.share import Share
from hetero_boost.tree.split_table import LocalRouter
from hetero_crypto.numbers import Malformed
from hetero_crypto.secret_sharing.link import Words
from hetero_crypto.secret_sharing.transfers import Transfers
from hetero_transfer.channel import Channel


class SharedScores:
    """Shares of a table's scores after some rounds, and the transfers that compute on them.

    Attributes:
        shares: [row, class], in the form that `fixed_point` describes.
        rounds: How many rounds they include.
    """

    def __init__(
        self, channel: Channel, table_number: int, table: Table, row_of_match: Rows | None = None
    ) -> None:
        """If the guest repeats ids, a host gives the row of `table` for each row to score."""
        self._channel = channel
        self.link = ChannelLink(channel, table_number)
        self._table = table
        self._row_of_match = row_of_match
        self.row_count = table.rows if row_of_match is None else len(row_of_match)
        self.shares: Words = np.zeros((self.row_count, 1), np.uint64)
        self.rounds = 0
        self._walked_splits = 0  # our own, in those rounds
        self._transfers: Transfers | None = None

    @property
    def transfers(self) -> Transfers:
        """This table's own transfers, which both parties set up when they first need one."""
        # Not a `cached_property`: in Python 3.11, its lock would hold up a local host's thread.
        if self._transfers is None:
            try:
                self._transfers = Transfers(self.link)
            except Malformed as error:  # a point of the other party's
                raise self._channel.broke(str(error)) from None
        return self._transfers

    def restart(self, share: Share, rounds: int, shares: Words) -> None:
        """Go on from these shares, which stand for the model's first rounds."""
        self.shares = shares
        self.rounds = rounds
        self._walked_splits = count_splits(share.sealed_rounds[:rounds], self._own_mark)

    def walk(self, share: Share, rounds: int) -> None:
        """Add the further rounds of our half of a model, until the scores include so many."""
        new_rounds = share.sealed_rounds[self.rounds : rounds]
        if new_rounds and self.row_count:
            trees = trees_in(new_rounds)
            forest = SealedForest(trees, self.shares.shape[1], is_guest=self.link.is_first)
            splits = self._walked_splits + np.arange(forest.own_splits)
            # Every row meets every split, so its side changes no work. The time does depend on
            # how many columns the splits use, and on how many splits are on categories.
            router = LocalRouter(self._table, share.splits)

            def own_sides(rows: slice) -> Bits:
                own_rows = rows if self._row_of_match is None else self._row_of_match[rows]
                packed = router.route(own_rows, splits, waiting=None)
                return np.unpackbits(packed, axis=1, count=rows.stop - rows.start).view(np.bool_)

            self.shares += forest.score(self.transfers, self.row_count, own_sides)
        self.rounds = rounds
        self._walked_splits += count_splits(new_rounds, self._own_mark)

    def add_round(self, shares: Words, own_splits: int) -> None:
        """Add a round that has been walked in training, with so many splits of our own."""
        self.shares += shares
        self.rounds += 1
        self._walked_splits += own_splits

    @property
    def _own_mark(self) -> str:
        return owner_mark(self.link.is_first)
