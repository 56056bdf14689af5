"""What a host has for one guest's job: its tables, its stored shares, its workers and its limits.

A job gets all of these through `HostResources`. So the same code serves a guest from memory, from a
local process and from a long-lived service.

A snapshot is a host's table, held fixed while it is in use.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from hetero_boost.callbacks import Callback
from hetero_boost.data.date_orders import DateOrderStore
from hetero_boost.drift.profile import Profile
from hetero_boost.host.column_register import (
    DatasetRegisters,
    ModelRegisterStore,
    RegistersInMemory,
)
from hetero_boost.host.committed_rounds import CommittedRoundStore
from hetero_boost.host.meter import UsageMeter
from hetero_boost.host.policy import UNRESTRICTED, Policy
from hetero_boost.host.scorings import ScoringCounts
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.share import CheckpointStep, HostShare
from hetero_boost.workers.interface import Workers


class Shares(DateOrderStore, CommittedRoundStore, ModelRegisterStore, Protocol):
    """The shares that a host keeps for one guest: finished versions, and checkpoints."""

    def load(self, model_id: str, version_id: str) -> HostShare | None:
        """Return the finished version with this id, or else the checkpoint, or else None."""

    def has(self, model_id: str, version_id: str) -> bool:
        """Say whether there is a finished version with this id."""

    def checkpoint(self, share: HostShare) -> None:
        """Keep an unfinished share, in place of any earlier checkpoint of the same version."""

    def extend_checkpoint(self, model_id: str, version_id: str, step: CheckpointStep) -> None:
        """Add a step to a checkpoint, at a cost that does not grow with the rounds before it."""

    def discard_checkpoint(self, model_id: str, version_id: str) -> None:
        """Delete a checkpoint, if there is one."""

    def commit(self, share: HostShare) -> None:
        """Keep a finished share for good, and delete its checkpoint."""

    def keep_profile(self, model_id: str, version_id: str, profile: Profile) -> None:
        """Keep the profile of a version in training. It goes if its checkpoint is discarded."""

    def profile(self, share: HostShare) -> Profile | None:
        """Return a version's profile, or None if it has none that can be used."""

    def delete(self, model_id: str, version_id: str) -> bool:
        """Delete a finished version with its profile, and say whether there was one."""


@dataclass(frozen=True)
class HostResources:
    """All that one job may use of a host.

    Attributes:
        dataset: Gives the snapshot of a dataset by its name, or refuses. Its second argument names
            the id columns, for a table whose own settings do not.
        shares: This guest's shares.
        workers: Starts the workers for one job.
        has_cluster: Those workers are a Dask cluster's.
        guest: This guest's name.
        policy: What this guest may do.
        callbacks: The host's own, for training.
        release: Ends this guest's jobs and frees their snapshots. It returns how many there were.
        meter: Gives this guest's usage meter for a dataset, by the dataset's name.
        scorings: How often this guest has scored each id under a sealed model.
        column_registers: The numbers by which this guest knows each dataset's columns.
        keep_fingerprint_key: Stores that key, at a host that otherwise waits for its first share.
        record_use: Puts the job's scored and trained rows on record, before the guest has them.
    """

    dataset: Callable[[str, Sequence[str]], Snapshot]
    shares: Shares
    workers: Callable[[], Workers]
    has_cluster: bool = False
    guest: str = "local"
    policy: Policy = UNRESTRICTED
    callbacks: Sequence[Callback] = ()
    release: Callable[[], int] = lambda: 0
    meter: Callable[[str], UsageMeter] = lambda dataset: UsageMeter(UNRESTRICTED)
    scorings: ScoringCounts = field(default_factory=lambda: ScoringCounts(cap=None))
    column_registers: DatasetRegisters = field(default_factory=RegistersInMemory)
    keep_fingerprint_key: Callable[[], None] = lambda: None
    record_use: Callable[[], None] = lambda: None
