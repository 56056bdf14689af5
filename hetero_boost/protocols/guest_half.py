"""The guest's side of the protocol seam: what its training and prediction loops ask of a protocol.

The loops in `guest/` do what every protocol needs. They open the job, match ids, count rounds, keep
checkpoints and commit. Whatever touches a gradient, a sum or a side is behind `GuestHalf`.

A row's side is whether it goes left or right at a split. A consent is the message with which a host
accepts a request. A fingerprint is a keyed hash of a host's table, which shows whether the table
has changed.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hetero_boost.arrays import Floats, PackedBits, Rows
from hetero_boost.data.ids import Ids
from hetero_boost.data.table import Table
from hetero_boost.evaluation.round_metrics import RoundMetrics
from hetero_boost.evaluation.targets import Targets
from hetero_boost.guest.lookup import LookupHost
from hetero_boost.model import Model
from hetero_boost.model.reasons import Explaining
from hetero_boost.model.score_cache import Cache
from hetero_boost.model.scores import Prediction
from hetero_boost.params import Params, PredictSettings
from hetero_boost.protocols import ProtocolName
from hetero_boost.sealed_trees import SealedRound
from hetero_boost.share import Split
from hetero_boost.tree.columns import Columns
from hetero_boost.tree.flat import Tree
from hetero_boost.tree.grower import RunInParallel
from hetero_boost.tree.split_table import Cells
from hetero_boost.wire.messages_pb2 import Consent
from hetero_boost.wire.requests import ProtocolChoice
from hetero_boost.workers.interface import Workers
from hetero_transfer.channel import Channel

T = TypeVar("T")

# A user's own objective: (labels, raw scores) -> (gradients, hessians).
GradientFunction = Callable[[Floats, Floats], tuple[ArrayLike, ArrayLike]]


@dataclass(frozen=True)
class JoinedHosts:
    """The hosts that have consented to a job, and the guest's means of working with them.

    There may be none, and the guest then works alone.
    """

    channels: Mapping[str, Channel]  # by host name
    consents: Mapping[str, Consent]
    workers: Workers  # the guest's own
    run_in_parallel: RunInParallel

    def with_each(self, dialogue: Callable[[Channel], T]) -> dict[str, T]:
        """Hold the same dialogue with every host at once. Return the results by host name."""
        calls = [partial(dialogue, channel) for channel in self.channels.values()]
        results = self.run_in_parallel(calls)
        return dict(zip(self.channels, results, strict=True))

    def fingerprints(self, table_number: int) -> dict[str, str]:
        """Return the fingerprint of each host's dataset for one of the job's tables."""
        return {name: consent.fingerprints[table_number] for name, consent in self.consents.items()}


@dataclass(frozen=True)
class MatchedTable:
    """One of the guest's tables, cut down to the rows that every host knows, in the job's order."""

    number: int  # `variables.MAIN` or `variables.VALIDATION`
    ids: Ids  # of the whole table
    rows: Rows  # the matched rows' places in the whole table
    table: Table  # the cells of those rows


# Gets a batch of matched rows, their raw scores [row, class], and their sides [node, bit per row].
OnSides = Callable[[slice, Floats, PackedBits], None]


class Scorer(Protocol):
    """The raw scores of one matched table after some of a model's rounds. It starts with none."""

    @property
    def rounds(self) -> int:
        """How many rounds the scores include."""

    def recall(self, cache: Cache, model: Model, rounds: int) -> None:
        """Start from cached scores, if there are any for at most `rounds` of the model's rounds."""

    def advance(
        self,
        model: Model,
        rounds: int,
        leaves: NDArray[np.int16] | None = None,
        on_sides: OnSides | None = None,
    ) -> None:
        """Walk the trees with the hosts, until the scores include the model's first `rounds`.

        The leaf that each row reaches is written to `leaves`, [row, tree], if that is given.
        With `on_sides`, the hosts answer every split for every row, as they have consented to.
        """

    def rewind(self, model: Model) -> None:
        """Score the rows afresh with a model that has fewer rounds than the scores include."""

    def open(self, model: Model) -> None:
        """Bring the scores of a whole, finished version into the clear, if they are not yet."""

    def remember(self, cache: Cache, model: Model) -> None:
        """Put the scores into the cache, if they are in the clear and include all the rounds."""

    def raw_scores(self) -> Floats:
        """Return the scores, [row, class], after `open`. A row that a host withholds has NaN."""


@dataclass(frozen=True)
class NewRound:
    """What one round adds to the guest's share."""

    trees: list[Tree]  # one for each class, unless the round is sealed
    splits: list[Split]  # the guest's own, whose ids follow on from its earlier ones
    sealed: SealedRound | None = None


class Booster(Protocol):
    """Adds rounds to a model, together with the hosts' boosters."""

    def least_rounds(self, start_round: int) -> int:
        """Return the fewest rounds that the hosts let a job add to so many, or 0 for any."""

    def add_round(self, round: int) -> NewRound:
        """Train the round with this number, counted from 0, and add it to the training scores."""

    def measure(self) -> RoundMetrics:
        """Measure the scores as they stand, as far as the guest may see them."""

    def job_facts(self) -> dict[str, Any]:
        """Return what the summary says about the protocol's work."""

    def host_facts(self, host: str) -> dict[str, Any]:
        """Return what the summary says about one host, beside its numbers of ids."""


@dataclass(frozen=True)
class TrainingGoal:
    """What a booster is to learn."""

    targets: Sequence[Targets]  # of the training table, then of any validation table
    people: int  # behind the training rows; fewer than those only with `match_by`
    gradients: GradientFunction | None  # in place of the objective's
    rounds: int  # the most that will be added
    # A booster that knows the leaf of each training row calls this with each tree and those leaves.
    on_tree: Callable[[Tree, Rows], None] = lambda tree, leaf_of_row: None


@dataclass(frozen=True)
class ScoredBatch:
    """The scores of some consecutive rows of an online request."""

    prediction: Prediction
    is_fallback: bool = False  # a host was down, and they are averages


class RowScorer(Protocol):
    """Scores a few rows at a time by look-ups, with one version. Several threads may use it."""

    def prepare_hosts(self) -> None:
        """Look up no ids, which makes the hosts load their shares, or refuse."""

    def score(
        self,
        ids: Sequence[bytes],
        cells: Cells,
        offsets: Floats | None,
        explaining: Explaining | None,
    ) -> list[ScoredBatch]:
        """Score rows in order, by their encoded ids, our cells, [column, row], and any offsets."""


@dataclass(frozen=True)
class RootGoal:
    """The root nodes whose sums a screening will ask for, in one matched table."""

    rows: int
    people: int  # the distinct ids behind those rows
    roots: int
    bins: int  # the most that a column has for its values


@dataclass(frozen=True)
class RootColumns:
    """The hosts' columns in one matched table. Each tree on them ends with its root's sums."""

    columns: Mapping[str, Columns]  # by host name
    gradient_bits: int  # the width that `quantise` must be given for them


ScorerT = TypeVar("ScorerT", bound=Scorer)


class GuestHalf(Protocol[ScorerT]):
    """The guest's half of one protocol. It keeps nothing from one job to the next."""

    def check_training(
        self, params: Params, hosts: int, gradients: GradientFunction | None
    ) -> None:
        """Raise `InvalidArgument` for a job that the protocol cannot do, before any work."""

    def check_screening(self, params: Params, hosts: int) -> None:
        """Raise `InvalidArgument` unless the protocol can show a root's sums, before any work."""

    def check_prediction(self, settings: PredictSettings) -> None:
        """Raise `InvalidArgument` for a prediction that it cannot make, before any work."""

    def check_optional_hosts(self) -> None:
        """Raise `InvalidArgument` unless training can go ahead without a host that was called."""

    def check_cluster(self) -> None:
        """Raise `InvalidArgument` unless the guest's work can run on a Dask cluster."""

    def training_choice(self, params: Params) -> ProtocolChoice:
        """Return what a request to train tells a host of the protocol."""

    def prediction_choice(self, params: Params) -> ProtocolChoice:
        """Return the same for a request to predict with a model that was trained so."""

    def check_consent(self, channel: Channel, asked: ProtocolChoice, consent: Consent) -> None:
        """End the job unless the host consents to exactly the options that were asked for."""

    def score_unit(
        self, params: Params, targets: Targets, start_scores: list[float]
    ) -> float | None:
        """Return the unit of a new model's sealed leaves, or None if it has them in the clear."""

    def scorer(self, hosts: JoinedHosts, model: Model, table: MatchedTable) -> ScorerT:
        """Make the scorer of one table. Nothing is sent yet."""

    def row_scorer(
        self, model: Model, hosts: Mapping[str, LookupHost], *, average: bool, fallback: bool
    ) -> RowScorer:
        """Make the online scorer of one version, or raise `InvalidArgument`. Nothing is sent yet.

        With `average`, a row that some host does not know gets an average over the hosts'
        branches. With `fallback`, all rows get one while a host is unavailable.
        """

    def root_columns(self, hosts: JoinedHosts, params: Params, goal: RootGoal) -> RootColumns:
        """Set up with the hosts to screen one table."""

    def booster(
        self, hosts: JoinedHosts, model: Model, scorers: Sequence[ScorerT], goal: TrainingGoal
    ) -> Booster:
        """Set up for training with the hosts. There is a scorer for each of the goal's targets."""


def guest_half(name: ProtocolName) -> GuestHalf[Any]:
    """Load the guest's half of the protocol with this name."""
    half: GuestHalf[Any] = import_module(f"hetero_boost.protocols.{name}.guest").HALF
    return half
