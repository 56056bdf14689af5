"""The guest's half of a SecureBoost protocol, complete but for how it gets the hosts' sums.

A slot is the run of bits that holds one signed integer in a plaintext. A row's side is whether it
goes left or right at a split. A consent is the message with which a host accepts a request.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hetero_boost.evaluation.targets import Targets
from hetero_boost.guest.lookup import LookupHost
from hetero_boost.model import Model
from hetero_boost.params import Params, PredictSettings
from hetero_boost.protocols.guest_half import (
    GradientFunction,
    JoinedHosts,
    MatchedTable,
    RootColumns,
    RootGoal,
    TrainingGoal,
)
from hetero_boost.protocols.secureboost.guest import noise
from hetero_boost.protocols.secureboost.guest.booster import ConnectedHosts, TreeBooster
from hetero_boost.protocols.secureboost.guest.host_columns import (
    HostColumns,
    SumSource,
)
from hetero_boost.protocols.secureboost.guest.online import PlainRowScorer
from hetero_boost.protocols.secureboost.guest.sampling import sampled_row_count
from hetero_boost.protocols.secureboost.guest.scorer import PlainScorer
from hetero_boost.protocols.secureboost.guest.sides import HiddenSides, NodeSides
from hetero_boost.tree.binning import ColumnShape
from hetero_boost.tree.columns import Columns
from hetero_boost.tree.gradients import slot_bits
from hetero_boost.wire.messages_pb2 import Consent
from hetero_boost.wire.requests import ProtocolChoice
from hetero_transfer.channel import Channel

# Objectives whose gradients are all of about one size, unless the rows have weights.
_EVEN_OBJECTIVES = ("binary", "multiclass", "squared", "huber")

# Sets one host up for training. It returns what `receive_shapes` gave, and the source of the sums.
SetUpHost = Callable[[Channel], tuple[Sequence[ColumnShape], SumSource]]


@dataclass(frozen=True)
class SumsPlan:
    """The sums that one job will need from its hosts."""

    params: Params
    rows: int  # matched, in the training table
    trees: int  # the most that will be grown
    slot_bits: int  # every sum fits a signed integer of this width, a host's noise included


class SecureBoostGuest(ABC):
    """A `GuestHalf` for SecureBoost. A protocol derives from it, and adds its source of sums."""

    @abstractmethod
    def sum_sources(self, hosts: JoinedHosts, plan: SumsPlan) -> SetUpHost:
        """Make one job's secrets. Return the function that sets one host up with them."""

    @abstractmethod
    def job_facts(self, params: Params, hosts: JoinedHosts) -> dict[str, Any]:
        """Return what the summary says about the protocol's cryptography."""

    def check_training(
        self, params: Params, hosts: int, gradients: GradientFunction | None
    ) -> None:
        """Accept every job: with plain sums, the guest can apply all of its settings."""
        return

    def check_screening(self, params: Params, hosts: int) -> None:
        """Accept what training accepts: a screening is the first step of a few trees."""
        self.check_training(params, hosts, None)

    def check_prediction(self, settings: PredictSettings) -> None:
        """Accept every prediction: the guest sees each row's leaves."""
        return

    def check_optional_hosts(self) -> None:
        """Accept them: the trees grow on the columns of whoever joins."""
        return

    def check_cluster(self) -> None:
        """Accept one: the cryptography runs on whatever workers the job has."""
        return

    def training_choice(self, params: Params) -> ProtocolChoice:
        return ProtocolChoice(params.protocol, params.hide_partitions)

    def prediction_choice(self, params: Params) -> ProtocolChoice:
        return ProtocolChoice(params.protocol, params.hide_partitions)

    def check_consent(self, channel: Channel, asked: ProtocolChoice, consent: Consent) -> None:
        """Blame a host that consents to another mode than was asked, or to invalid noise."""
        same_mode = consent.hide_partitions == asked.hide_partitions
        channel.require(same_mode, "it consents to another mode")
        noise.check_declared(channel, consent)

    def score_unit(self, params: Params, targets: Targets, start_scores: list[float]) -> None:
        """Return None: the leaves are in the clear."""
        return

    def scorer(self, hosts: JoinedHosts, model: Model, table: MatchedTable) -> PlainScorer:
        return PlainScorer(hosts, model, table)

    def row_scorer(
        self, model: Model, hosts: Mapping[str, LookupHost], *, average: bool, fallback: bool
    ) -> PlainRowScorer:
        return PlainRowScorer(model, hosts, average=average, fallback=fallback)

    def booster(
        self, hosts: JoinedHosts, model: Model, scorers: Sequence[PlainScorer], goal: TrainingGoal
    ) -> TreeBooster:
        """Bin the guest's columns, set up every host's, and return what adds the rounds."""
        params = model.params
        rows = scorers[0].row_count
        gradient_bits = _gradient_bits(hosts, params, goal, rows)
        plan = SumsPlan(
            params=params,
            rows=rows,
            trees=goal.rounds * model.booster_dim,
            slot_bits=noise.with_room_for_noise(gradient_bits, rows, noise.largest(hosts)),
        )
        own_bins = scorers[0].cached_table.bin_columns(params.bins)
        connected = ConnectedHosts(
            hosts=hosts,
            columns=self.host_columns(hosts, plan),
            facts=self.job_facts(params, hosts),
        )
        return TreeBooster(model, own_bins, connected, scorers, goal, gradient_bits)

    def root_columns(self, hosts: JoinedHosts, params: Params, goal: RootGoal) -> RootColumns:
        """Set every host up as for trees of depth 1 on all rows."""
        sigma = noise.largest(hosts)
        if sigma:  # the scale that training has, since a finer one would weaken the noise
            gradient_bits = slot_bits(goal.people, uneven=False)
        else:  # whatever the labels and weights, so that the width says nothing of them
            gradient_bits = slot_bits(goal.rows, uneven=True)
        plan = SumsPlan(
            params=params.model_copy(update={"depth": 1, "row_sample": 1.0, "bins": goal.bins}),
            rows=goal.rows,
            trees=goal.roots,
            slot_bits=noise.with_room_for_noise(gradient_bits, goal.rows, sigma),
        )
        return RootColumns(self.host_columns(hosts, plan), gradient_bits)

    def host_columns(self, hosts: JoinedHosts, plan: SumsPlan) -> dict[str, Columns]:
        """Set every host up for training. Return its columns as the grower uses them, by name."""
        if not hosts.channels:
            return {}
        set_up = self.sum_sources(hosts, plan)

        def connect(channel: Channel) -> Columns:
            """Set up one host, and return its columns as the grower uses them."""
            shapes, sum_source = set_up(channel)
            sides = HiddenSides(channel) if plan.params.hide_partitions else NodeSides(channel)
            exact = hosts.consents[channel.peer].noise == 0
            return HostColumns(channel, shapes, sum_source, sides, exact=exact)

        return hosts.with_each(connect)


def _gradient_bits(hosts: JoinedHosts, params: Params, goal: TrainingGoal, rows: int) -> int:
    """Choose the width of the integers that the guest's gradients are scaled to."""
    if noise.largest(hosts):
        # A host sets its noise in units of those integers, so a finer scale would weaken it.
        # The scale follows the people, or each one's repeated rows would add up to drown the noise.
        return slot_bits(sampled_row_count(params, goal.people), uneven=False)
    weighted = bool((goal.targets[0].weight != 1).any())
    uneven = weighted or goal.gradients is not None or params.objective not in _EVEN_OBJECTIVES
    return slot_bits(rows, uneven=uneven)
