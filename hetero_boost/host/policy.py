"""What a host lets one guest do.

With hidden partitions, a host is not told which rows are in which node. A row's side is whether it
goes left or right at a split.
"""

import datetime
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from hetero_boost.errors import Refusal
from hetero_boost.params import (
    MAX_BINS,
    MAX_DEPTH,
    MAX_KEY_BITS,
    MAX_NOISE,
    MAX_ROUNDS,
    MAX_ROWS,
    SECURE_KEY_BITS,
)
from hetero_boost.protocols import DEFAULT_PROTOCOL, PROTOCOL_NAMES, ProtocolName, predict_alike
from hetero_boost.settings import Settings
from hetero_boost.wire.requests import (
    MatchRequest,
    PredictRequest,
    ProtocolChoice,
    ScreenRequest,
    SumsRequest,
    TableRequest,
    Task,
    TrainRequest,
    is_served_by,
)

_MAX_SCORINGS = 1_000_000_000  # a count is stored in 32 bits


def today() -> datetime.date:
    """Return the date in UTC, by which policies end and caps renew."""
    return datetime.datetime.now(datetime.UTC).date()


class Policy(Settings):
    """A host's limits for one guest. By default it allows no task at all.

    This class checks the limits that hold for every protocol. A protocol's host half applies those
    that concern its own options, and `meter.py` and `scorings.py` apply the caps across jobs.
    """

    tasks: tuple[Literal["train", "predict", "lookup", "match"], ...] = Field(
        (),
        description="What this guest may do. match only counts the common ids, and train includes "
        "it.",
    )
    protocols: tuple[ProtocolName, ...] = Field(
        (DEFAULT_PROTOCOL,),
        description="The protocols that it may train with. Either of paillier and lattice allows "
        "it to score with models of both. With sealed alone, it is never shown a sum or a side.",
    )
    min_key_bits: int = Field(
        SECURE_KEY_BITS, ge=512, le=MAX_KEY_BITS, description="The shortest key."
    )
    min_rows: int = Field(100, ge=1, description="The fewest matched people to train on.")
    max_ids: int = Field(
        10_000_000,
        ge=1,
        le=MAX_ROWS,
        description="The most ids in one table, and the most matched rows where ids repeat.",
    )
    max_bins: int = Field(MAX_BINS, ge=2, le=MAX_BINS, description="The most bins.")
    max_depth: int = Field(8, ge=1, le=MAX_DEPTH, description="The deepest trees.")
    max_rounds: int = Field(1000, ge=1, le=MAX_ROUNDS, description="The most rounds in a model.")
    allow_hidden_partitions: bool = Field(
        False,
        description="Allow hidden partitions, in which the guest gets each split's side for all "
        "rows.",
    )
    allow_shap: bool = Field(
        False,
        description="Allow SHAP values, for which the guest gets each scored row's side at all "
        "splits.",
    )
    share_drift: bool = Field(
        False,
        description="Tell the guest how many of our columns have drifted in the rows that it "
        "scores, but not which.",
    )
    max_nodes_per_row: float | None = Field(
        None, gt=0, description="The most nodes' sums per matched row, over all jobs on a dataset."
    )
    max_scored_rows: int | None = Field(
        None, ge=0, description="The most rows scored, over all jobs and look-ups on a dataset."
    )
    max_offered_ids: int | None = Field(
        None,
        ge=0,
        description="The most ids offered for matching, over all jobs and look-ups on a dataset.",
    )
    max_match_calls: int | None = Field(
        20, ge=0, description="How often the guest may count the common ids of a dataset."
    )
    caps_renew: Literal["day", "month", "year"] | None = Field(
        None,
        description="Start the counts of these four caps and of max_scorings_per_id afresh with "
        "each calendar day, month or year, in UTC. By default they never do.",
    )
    min_rounds: int = Field(
        10,
        ge=0,
        le=MAX_ROUNDS,
        description="The fewest rounds with this host's columns that a sealed version adds.",
    )
    max_scorings_per_id: int | None = Field(
        12,
        ge=0,
        le=_MAX_SCORINGS,
        description="The most sealed scores of one id, over all models, jobs and look-ups.",
    )
    open_loss: bool = Field(
        False,
        description="Show the guest the loss after each sealed round. Early stopping needs it.",
    )
    noise: float = Field(
        0,
        ge=0,
        le=MAX_NOISE,
        description="The standard deviation of Gaussian noise on each sum, in slot units.",
    )

    @property
    def cap_span(self) -> str:
        """The time for which a cap holds, as the end of a phrase such as "100 rows in all"."""
        return "in all" if self.caps_renew is None else f"each {self.caps_renew}"

    def period_start(self) -> datetime.date | None:
        """Return the day on which the caps last renewed, or None if they never do."""
        day = today()
        match self.caps_renew:
            case "day":
                return day
            case "month":
                return day.replace(day=1)
            case "year":
                return day.replace(month=1, day=1)
        return None

    def require(self, task: Task) -> None:
        """Refuse a task that is not allowed."""
        if task not in self.tasks:
            deed = "look up ids" if task is Task.LOOKUP else task.value
            raise Refusal(f"its policy does not allow this guest to {deed}")

    def require_protocol(self, protocol: ProtocolChoice) -> None:
        """Refuse a protocol that is not itself among those allowed."""
        _require_known(protocol)
        if protocol.name not in self.protocols:
            raise _not_allowed(protocol, self.protocols)

    def require_sides(self) -> None:
        """Refuse a look-up that shows sides, unless a protocol that shows them is allowed."""
        if not any(predict_alike(DEFAULT_PROTOCOL, allowed) for allowed in self.protocols):
            raise _not_allowed(ProtocolChoice(DEFAULT_PROTOCOL), self.protocols)

    def require_shap(self) -> None:
        """Refuse SHAP values unless they are allowed."""
        if not self.allow_shap:
            raise Refusal(
                "its policy does not allow SHAP values, which need each row's side at all of its "
                "splits; its operator can set allow_shap"
            )

    def check(self, request: TableRequest) -> None:
        """Refuse a request whose task, protocol or trees are not allowed."""
        if isinstance(request, ScreenRequest):
            self._require_screening()
        else:
            self.require(request.task)
        _require_known(request.protocol)
        if not any(is_served_by(request, allowed) for allowed in self.protocols):
            raise _not_allowed(request.protocol, self.protocols)
        if isinstance(request, PredictRequest) and request.shap:
            self.require_shap()
        if isinstance(request, SumsRequest):
            require_range("bins", request.bins, 2, self.max_bins)
        if isinstance(request, TrainRequest):
            require_range("levels of depth", request.depth, 1, self.max_depth)
            require_range("rounds", request.planned_rounds, 1, self.max_rounds)

    def check_match(self, request: MatchRequest) -> None:
        """Refuse to count common ids, unless that is allowed, or training, which shows them."""
        if Task.MATCH not in self.tasks and Task.TRAIN not in self.tasks:
            raise Refusal(
                "its policy does not allow this guest to count common ids, which needs the task "
                "'match' or 'train'"
            )
        require_room_for_ids(request.id_count, self.max_ids)

    def _require_screening(self) -> None:
        """Refuse screening unless training is allowed, since it shows the sums of a tree's root."""
        if Task.TRAIN not in self.tasks:
            raise Refusal(
                "its policy does not allow this guest to screen with labels, which needs the "
                "task 'train'"
            )


def _require_known(protocol: ProtocolChoice) -> None:
    if protocol.name not in PROTOCOL_NAMES:
        raise Refusal(f"it does not know the protocol {protocol.shown_name!r}; it needs an upgrade")


def _not_allowed(protocol: ProtocolChoice, allowed: Sequence[str]) -> Refusal:
    others = " and ".join(map(repr, allowed)) or "none"
    return Refusal(
        f"its policy does not allow this guest the protocol {protocol.shown_name!r}; it allows "
        f"{others}, and its operator can add to the policy's `protocols`"
    )


def require_room_for_ids(ids: int, max_ids: int) -> None:
    """Refuse a table of the guest's with more ids than the policy allows."""
    if ids > max_ids:
        raise Refusal(f"its policy allows at most {max_ids:,} ids, not {ids:,}")


def require_range(unit: str, asked: int, least: int, most: int) -> None:
    """Refuse a request for a number of `unit` outside the range that the policy allows."""
    if not least <= asked <= most:
        raise Refusal(f"its policy allows {least:,} to {most:,} {unit}, not {asked:,}")


# For a host that the guest's own user runs, who has both tables anyway.
UNRESTRICTED = Policy(
    tasks=("train", "predict", "lookup"),
    protocols=PROTOCOL_NAMES,
    min_key_bits=512,
    min_rows=1,
    allow_hidden_partitions=True,
    allow_shap=True,
    share_drift=True,
    max_ids=MAX_ROWS,
    max_depth=MAX_DEPTH,
    max_rounds=MAX_ROUNDS,
    max_match_calls=None,
    min_rounds=0,
    max_scorings_per_id=None,
    open_loss=True,
)
