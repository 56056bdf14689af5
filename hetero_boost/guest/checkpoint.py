"""The guest's checkpoint: an unfinished version, with all that it takes to resume its job.

An attempt is one try at a job; a job that is retried or resumed has several. A fingerprint is a
keyed hash of a host's table, which shows whether the table has changed. Bands are the deciles of a
raw score in training, against which drift is measured.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol, Self

from pydantic import model_validator

from hetero_boost.evaluation.round_metrics import RoundMetrics
from hetero_boost.guest.stopping import StopDecision, StoppingRule
from hetero_boost.model import Model
from hetero_boost.model.model import ModelFormat
from hetero_boost.model.summary import HostColumnRecord
from hetero_boost.records import Count, ExtendedRecord, RandomId
from hetero_boost.sealed_trees import SealedRound
from hetero_boost.share import Split
from hetero_boost.tree.flat import Tree

COMPARED = "promote_if_better"  # among a checkpoint's flags


class TrainedRound(ExtendedRecord):
    """All that one round adds to a checkpoint.

    Attributes:
        round: Its number in the model, counted from 0.
        splits: The guest's own new splits.
        sealed: In a sealed model, the guest's half of the round. It then has no `trees`.
    """

    later_fields = ("sealed",)

    round: Count
    trees: list[Tree]
    splits: list[Split]
    metrics: RoundMetrics
    sealed: SealedRound | None = None


class Checkpoint(ExtendedRecord):
    """A training job after some of its rounds. Every host has stored at least these rounds.

    Attributes:
        model: With every round so far, even those that early stopping will drop.
        start_round: How many rounds the model had before the job.
        history: The metrics before the job's first round, and after each since.
        data: A digest of the guest's tables.
        fingerprints: For each host of the job, those of its tables.
        flags: The kind of job, by the names of the options that were on, such as "warm_start".
        least_rounds: The fewest rounds that the host of a sealed model lets the job add.
    """

    later_fields = ("least_rounds",)

    format: ModelFormat = 1  # as the model's
    job_id: RandomId
    model: Model
    start_round: Count
    history: list[RoundMetrics]
    data: str
    fingerprints: dict[str, list[str]]
    flags: tuple[str, ...] = ()
    least_rounds: Count = 0

    @model_validator(mode="after")
    def _history_covers_the_rounds(self) -> Self:
        if not self.history or self.start_round + self.trained_rounds != self.model.rounds:
            raise ValueError("its history and its trees disagree")
        return self

    @property
    def trained_rounds(self) -> int:
        """How many rounds the job has added."""
        return len(self.history) - 1

    def stopping_rule(self) -> StoppingRule:
        """Return the job's rule for stopping, as it stands after these rounds."""
        return StoppingRule(self.model.params, self.start_round, self.history, self.least_rounds)

    def decision(self) -> StopDecision:
        """Decide whether training stops here."""
        return self.stopping_rule().decide()

    def metrics_at(self, rounds: int) -> RoundMetrics:
        """Return the metrics of the model when it had so many rounds in all."""
        return self.history[rounds - self.start_round]

    def kept(self) -> Model:
        """Return the model without the rounds that early stopping drops."""
        rounds = self.decision().keep
        return self.model.first_rounds(rounds, self.metrics_at(rounds).bands)

    def with_metrics_at(self, rounds: int, metrics: RoundMetrics) -> Self:
        """Return the checkpoint with other metrics for the model with so many rounds in all."""
        history = list(self.history)
        history[rounds - self.start_round] = metrics
        return self.model_copy(update={"history": history})

    def with_rounds(self, rounds: Sequence[TrainedRound]) -> Self:
        """Return the checkpoint after these further rounds of the same attempt."""
        model = self.model.with_own_lists()
        for trained in rounds:
            model.append_round(trained.trees, trained.splits, trained.sealed)
        history = [*self.history, *(trained.metrics for trained in rounds)]
        return self.model_copy(update={"model": model, "history": history})

    def with_host_columns(self, host_columns: dict[str, HostColumnRecord]) -> Self:
        """Return the checkpoint with the numbers that the hosts have given in a new attempt."""
        return self.model_copy(update={"model": self.model.with_host_columns(host_columns)})

    def for_attempt(self, version_id: str, fingerprints: Mapping[str, str]) -> Self:
        """Return the checkpoint with a new attempt's version id, and the hosts that joined it."""
        return self.model_copy(update={"model": self.model.for_attempt(version_id, fingerprints)})


class CheckpointWriter(Protocol):
    """Where an attempt puts its progress: a whole checkpoint at its start, and then each round."""

    def save(self, checkpoint: Checkpoint) -> None:
        """Store a checkpoint in place of the last. After a crash, one of the two must be whole."""

    def append(self, trained: TrainedRound) -> None:
        """Add a round to the stored checkpoint. After a crash it must be whole, or absent."""


class CheckpointStore(CheckpointWriter, Protocol):
    """A place that keeps the latest checkpoint of one model's job beyond the process."""

    def locked(self) -> AbstractContextManager[object]:
        """Keep other jobs away from the store, for the length of a `with` statement."""

    def load(self) -> Checkpoint | None:
        """Return the latest checkpoint with its appended rounds, or None if there is none."""


class NoCheckpoints:
    """The `CheckpointStore` of a job that cannot be resumed once its process has ended."""

    def locked(self) -> nullcontext[None]:
        return nullcontext()

    def load(self) -> None:
        return None

    def save(self, checkpoint: Checkpoint) -> None:
        """Drop it."""

    def append(self, trained: TrainedRound) -> None:
        """Drop it."""
