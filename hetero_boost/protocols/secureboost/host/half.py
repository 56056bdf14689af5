"""A host's half of a SecureBoost protocol, complete but for how it gives the guest its sums.

With hidden partitions, a host is not told which rows are in which node. A consent is the message
with which a host accepts a request.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import NoReturn

from hetero_boost.arrays import Rows
from hetero_boost.data.table import Table
from hetero_boost.errors import Refusal
from hetero_boost.host.policy import Policy, require_range
from hetero_boost.params import MAX_HIDDEN_DEPTH, HostRules
from hetero_boost.protocols.host_half import JoinedGuest, RootServer, ScoredTable
from hetero_boost.protocols.secureboost.host.booster import ColumnServer, SumServer, serve_root
from hetero_boost.protocols.secureboost.host.routing import RouteServer
from hetero_boost.share import HostShare, Share
from hetero_boost.tree.binning import BinnedTable, bin_table
from hetero_boost.tree.columns import max_histograms
from hetero_boost.tree.gradients import MAX_SLOT_BITS
from hetero_boost.wire import variables
from hetero_boost.wire.messages_pb2 import Consent, Shapes
from hetero_boost.wire.requests import (
    PredictRequest,
    ScreenRequest,
    SumsRequest,
    TableRequest,
    TrainRequest,
)
from hetero_crypto.noise import reach
from hetero_transfer.channel import Channel

_TOO_FEW_SLOT_BITS = 24  # an honest guest takes this many, and more for the number of rows


class SecureBoostHost(ABC):
    """A `HostHalf` for SecureBoost. A protocol derives from it, and adds its server of sums."""

    @abstractmethod
    def sum_server(
        self, guest: JoinedGuest, request: SumsRequest, binned: BinnedTable
    ) -> SumServer:
        """Set up with the guest's `SumSource`, with a call of `send_shapes` on the way.

        The sums must carry the noise of the policy.
        """

    def check_request(self, policy: Policy, request: TableRequest) -> None:
        """Refuse hidden partitions if the policy forbids them, or the trees are too deep."""
        if not request.protocol.hide_partitions:
            return
        if not policy.allow_hidden_partitions:
            raise Refusal("its policy does not allow hidden partitions")
        if isinstance(request, TrainRequest):
            deepest = min(policy.max_depth, MAX_HIDDEN_DEPTH)
            require_range("levels of depth", request.depth, 1, deepest)

    def check_rules(self, rules: HostRules) -> None:
        """Accept any rules."""
        return

    def check_cluster(self) -> None:
        """Accept one: the cryptography runs on whatever workers the job has."""
        return

    def check_base(self, policy: Policy, request: TrainRequest, base: HostShare | None) -> None:
        """Accept any share that fits the guest's model."""
        return

    def check_rows(
        self, policy: Policy, request: TrainRequest, row_sample: float, tables: Sequence[Rows]
    ) -> None:
        """Accept any rows: `min_rows` concerns only the whole table."""
        return

    def consent(self, policy: Policy, request: TableRequest) -> Consent:
        """Confirm the mode, and declare the noise that any sums will carry."""
        consent = Consent(hide_partitions=request.protocol.hide_partitions)
        if isinstance(request, SumsRequest):
            consent.noise = policy.noise
        return consent

    def max_round_cost(self, request: TrainRequest, booster_dim: int) -> int:
        return booster_dim * max_histograms(request.depth)

    def scorer(self, guest: JoinedGuest, request: TableRequest, table: ScoredTable) -> RouteServer:
        wants_shap = isinstance(request, PredictRequest) and request.shap
        hidden = request.protocol.hide_partitions or wants_shap  # both ask about every row
        return RouteServer(guest.channel, table, hidden=hidden)

    def lookup_server(self) -> NoReturn:
        raise Refusal("a look-up under this protocol takes no session")

    def root_server(
        self, guest: JoinedGuest, request: ScreenRequest, binned: BinnedTable
    ) -> RootServer:
        return partial(serve_root, guest.channel, binned, self.sum_server(guest, request, binned))

    def booster(
        self,
        guest: JoinedGuest,
        request: TrainRequest,
        table: Table,
        share: Share,
        booster_dim: int,
        scorers: Sequence[RouteServer],
    ) -> ColumnServer:
        """Bin the table, and set up the sums."""
        binned = bin_table(table, request.bins)
        sum_server = self.sum_server(guest, request, binned)
        return ColumnServer(guest.channel, request, binned, share, sum_server, booster_dim)


def send_shapes(channel: Channel, binned: BinnedTable) -> None:
    """Tell the guest the outline of each column."""
    shapes = [Shapes.Shape(**asdict(shape)) for shape in binned.shapes]
    channel.send(variables.SHAPES, Shapes(columns=shapes))


def check_slot_bits(guest: JoinedGuest, slot_bits: int) -> None:
    """End the job unless the guest's slots, which hold one sum each, have room for the noise."""
    too_narrow = max(_TOO_FEW_SLOT_BITS, reach(guest.policy.noise).bit_length())
    guest.channel.require(too_narrow < slot_bits <= MAX_SLOT_BITS, "its slots are out of range")
