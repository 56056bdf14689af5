"""A host's side of the protocol seam: what its training and prediction loops ask of a protocol.

The loops in `host/` do what every protocol needs. They apply the policy, match ids, count usage,
keep checkpoints and commit. Whatever touches a gradient, a sum or a side is behind `HostHalf`.

A row's side is whether it goes left or right at a split. A consent is the message with which a host
accepts a request.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol, TypeVar

from hetero_boost.arrays import Bits, Rows
from hetero_boost.data.table import Table
from hetero_boost.host.committed_rounds import CommittedRoundStore
from hetero_boost.host.policy import Policy
from hetero_boost.params import HostRules
from hetero_boost.protocols import PROTOCOL_NAMES
from hetero_boost.share import HostShare, Share
from hetero_boost.tree.binning import BinnedTable
from hetero_boost.wire.messages_pb2 import Consent
from hetero_boost.wire.requests import ScreenRequest, TableRequest, TrainRequest
from hetero_boost.workers.interface import Workers
from hetero_transfer.channel import Channel


@dataclass(frozen=True)
class JoinedGuest:
    """The guest whose job this host has consented to, and the host's means of working with it."""

    channel: Channel
    policy: Policy  # what this guest may do
    workers: Workers  # the host's own


@dataclass(frozen=True)
class ScoredTable:
    """The matched rows of one of a host's tables, which the guest will score.

    Attributes:
        number: `variables.MAIN` or `variables.VALIDATION`.
        table: The cells. In training it has a row for each of the guest's, so that it is binned as
            the joined table would be. In prediction it has each matched row once.
        row_of_match: If `table` has fewer rows than the guest's, its row for each of those.
        host_rows: The row of the whole dataset for each of the guest's, which tells people apart.
        charge: Counts the rows towards the policy's caps, or refuses. Call it before every answer.
        admit: Counts a scoring of the id of each of the guest's rows, and says which rows are
            within `max_scorings_per_id`. Call it before opening scores.
    """

    number: int
    table: Table
    row_of_match: Rows | None
    host_rows: Rows
    charge: Callable[[], None]
    admit: Callable[[], Bits]


class HostScorer(Protocol):
    """A host's part in scoring one table."""

    def serve(self, share: Share) -> None:
        """Serve one `Scorer.advance` or `Scorer.rewind` of the guest's, with this share."""

    def open(self, share: Share) -> None:
        """Serve one `Scorer.open` of the guest's, with the share of a finished version."""


class HostBooster(Protocol):
    """A host's part in adding rounds to a model."""

    @property
    def share(self) -> Share:
        """The host's share, with all rounds served so far. Later rounds may add to its list."""

    def serve_round(self, round: int) -> int:
        """Serve one `Booster.add_round` of the guest's. Return its cost, as in `max_round_cost`."""

    def serve_measure(self) -> None:
        """Serve one `Booster.measure` of the guest's."""

    def finish(self, rounds: int, store: CommittedRoundStore) -> Share:
        """Return the share of a finished version with so many rounds, or raise `Refusal`.

        A protocol that limits how versions may overlap keeps its record of them in `store`.
        """


class LookupServer(Protocol):
    """A host's part in the look-ups of one session."""

    def score(
        self, share: Share, row_count: int, sides: Callable[[slice], Bits]
    ) -> Callable[[Bits], None]:
        """Score some rows with the guest. Return the function that shows it the chosen scores.

        `sides` gives [split, row]: which of a run of those rows go left at the share's splits.
        """


# Gives the guest the sums of one root node in screening. It gets the table's number and the root's.
RootServer = Callable[[int, int], None]

ScorerT = TypeVar("ScorerT", bound=HostScorer)


class HostHalf(Protocol[ScorerT]):
    """A host's half of one protocol. It keeps nothing from one job to the next."""

    def check_request(self, policy: Policy, request: TableRequest) -> None:
        """Raise `Refusal` if the policy does not allow the protocol's options in this request."""

    def check_rules(self, rules: HostRules) -> None:
        """Raise `Refusal` if the protocol cannot train on a table under these rules of ours."""

    def check_cluster(self) -> None:
        """Raise `Refusal` unless the host's work can run on a Dask cluster."""

    def check_base(self, policy: Policy, request: TrainRequest, base: HostShare | None) -> None:
        """Raise `Refusal` if the policy does not let the job build on this share as it plans to."""

    def check_rows(
        self, policy: Policy, request: TrainRequest, row_sample: float, tables: Sequence[Rows]
    ) -> None:
        """Raise `Refusal` if the booster would, for too few people among the tables' host rows.

        A job that tunes asks this of every fit before it serves the first.
        """

    def consent(self, policy: Policy, request: TableRequest) -> Consent:
        """Return the fields of the consent that belong to the protocol."""

    def max_round_cost(self, request: TrainRequest, booster_dim: int) -> int:
        """Return the most nodes whose sums one round can show the guest, which the caps count."""

    def scorer(self, guest: JoinedGuest, request: TableRequest, table: ScoredTable) -> ScorerT:
        """Make the scorer of one table. Nothing is received yet."""

    def lookup_server(self) -> Callable[[Channel], LookupServer]:
        """Return what sets a look-up session up, or raise `Refusal` if the protocol has none."""

    def root_server(
        self, guest: JoinedGuest, request: ScreenRequest, binned: BinnedTable
    ) -> RootServer:
        """Set up with the guest's `root_columns`, to screen one table."""

    def booster(
        self,
        guest: JoinedGuest,
        request: TrainRequest,
        table: Table,
        share: Share,
        booster_dim: int,
        scorers: Sequence[ScorerT],
    ) -> HostBooster:
        """Set up for training with the guest, on the matched rows and the rounds in `share`.

        There is a scorer for the training table, and then for any validation table.
        """


def host_half(name: str) -> HostHalf[Any]:
    """Load a host's half of the protocol with this name, which the policy has allowed."""
    if name not in PROTOCOL_NAMES:  # it comes from the guest, and is about to name a module
        raise LookupError(f"there is no protocol {name!r}")
    half: HostHalf[Any] = import_module(f"hetero_boost.protocols.{name}.host").HALF
    return half
