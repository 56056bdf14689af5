"""The host's half of the sealed protocol, and the requests that it refuses."""

from collections.abc import Sequence
from typing import NoReturn

from hetero_boost.arrays import Rows
from hetero_boost.data.table import Table
from hetero_boost.errors import Refusal
from hetero_boost.host.policy import Policy, require_range
from hetero_boost.params import HostRules
from hetero_boost.protocols.host_half import JoinedGuest, ScoredTable
from hetero_boost.protocols.sealed import sizes
from hetero_boost.protocols.sealed.host.booster import (
    SealedRoundServer,
    require_people_in_sample,
    rows_to_measure,
)
from hetero_boost.protocols.sealed.host.online import SealedLookupServer
from hetero_boost.protocols.sealed.host.scorer import SealedScoreServer
from hetero_boost.protocols.sealed.host.versions import check_plan
from hetero_boost.share import HostShare, Share
from hetero_boost.tree.binning import BinnedTable
from hetero_boost.wire.messages_pb2 import Consent
from hetero_boost.wire.requests import ScreenRequest, TableRequest, TrainRequest

_NO_SCREENING = "the sealed protocol shows no sums, so it cannot screen columns"


class SealedHost:
    """The `HostHalf` of the sealed protocol."""

    def check_request(self, policy: Policy, request: TableRequest) -> None:
        if isinstance(request, ScreenRequest):
            raise Refusal(_NO_SCREENING)
        if not isinstance(request, TrainRequest):
            return
        require_range("levels of depth", request.depth, 1, sizes.MAX_DEPTH)
        if policy.noise:
            raise Refusal(
                "its policy has noise, which the sealed protocol cannot add: it shows no sum "
                "to add it to"
            )
        if request.protocol.needs_loss and not policy.open_loss:
            raise Refusal(
                "`early_stopping_rounds` and `tol` need the loss after each round, which its "
                "policy does not show; its operator can allow that with `open_loss`"
            )

    def check_rules(self, rules: HostRules) -> None:
        if any(rules.monotone.values()):
            raise Refusal("it has monotone constraints, which the sealed protocol cannot keep")

    def check_cluster(self) -> None:
        raise Refusal(
            "its settings name a Dask scheduler, which the sealed protocol cannot use: the parties "
            "compute in step, and not on a cluster"
        )

    def check_base(self, policy: Policy, request: TrainRequest, base: HostShare | None) -> None:
        check_plan(policy, request, base)

    def check_rows(
        self, policy: Policy, request: TrainRequest, row_sample: float, tables: Sequence[Rows]
    ) -> None:
        training = tables[0]
        require_people_in_sample(policy, training, max(1, round(row_sample * len(training))))
        rows_to_measure(policy, request, tables)

    def consent(self, policy: Policy, request: TableRequest) -> Consent:
        return Consent()

    def max_round_cost(self, request: TrainRequest, booster_dim: int) -> int:
        """Return 0: the guest is shown no node's sums."""
        return 0

    def scorer(
        self, guest: JoinedGuest, request: TableRequest, table: ScoredTable
    ) -> SealedScoreServer:
        return SealedScoreServer(guest.channel, table)

    def lookup_server(self) -> type[SealedLookupServer]:
        return SealedLookupServer

    def root_server(
        self, guest: JoinedGuest, request: ScreenRequest, binned: BinnedTable
    ) -> NoReturn:
        raise Refusal(_NO_SCREENING)

    def booster(
        self,
        guest: JoinedGuest,
        request: TrainRequest,
        table: Table,
        share: Share,
        booster_dim: int,
        scorers: Sequence[SealedScoreServer],
    ) -> SealedRoundServer:
        scores = [scorer.shared for scorer in scorers]
        for of_table in scores:
            agrees = of_table.shares.shape[1] == booster_dim
            is_up_to_date = of_table.rounds == request.start_round
            guest.channel.require(agrees and is_up_to_date, "its scores are of other rounds")
        return SealedRoundServer(guest, request, table, share, scorers)
