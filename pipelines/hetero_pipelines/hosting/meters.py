"""A host service keeps one guest's usage meters on disk, in a `.spent` file for each dataset."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from hetero_boost.errors import Unavailable
from hetero_boost.host.meter import UsageMeter
from hetero_boost.host.scorings import ScoringCounts
from hetero_boost.host.spent import Counts
from hetero_pipelines.hosting.guest_scorings import GuestScorings
from hetero_pipelines.hosting.settings import GuestPolicy
from hetero_pipelines.hosting.spent_files import open_spent, spent_path, spent_paths, stored_use
from hetero_pipelines.jobs.history import History
from hetero_pipelines.storage.files import write_record
from hetero_pipelines.storage.locks import folder_lock

_LOCKED_OUT_SECONDS = 1
_AUDITED = {*Counts.model_fields, "repeated_rounds", "repeated_scorings"}


class GuestMeters:
    """One guest's meter for each dataset that it may use. The counts outlast a restart."""

    def __init__(
        self, folder: Path, policy: GuestPolicy, history: History, replica: str | None
    ) -> None:
        """Read the counts so far from `folder`, which is this guest's in the service's state."""
        self._folder = folder
        self._policy = policy
        self._history = history
        self._replica = replica
        self._meters: dict[str, UsageMeter] = {}
        self._others: dict[str, set[Path]] = {}  # by dataset: the files of the other processes
        self._open_meters(policy)
        self._scorings = GuestScorings(folder, policy)

    def open_for(self, policy: GuestPolicy) -> None:
        """Read any further counts that a new policy needs. Nothing follows that policy yet."""
        self._open_meters(policy)
        self._scorings.open_for(policy)

    def follow(self, policy: GuestPolicy) -> None:
        """Go on under a policy that `open_for` has been given."""
        self._policy = policy
        self._scorings.follow(policy)
        for meter in self._meters.values():
            with suppress(OSError):  # it has the policy, and stores its counts with its next use
                meter.follow(policy)

    @property
    def scorings(self) -> ScoringCounts:
        """How often the guest has scored each id, over all datasets."""
        return self._scorings.counts

    def meter(self, dataset: str) -> UsageMeter:
        """Return the meter of a dataset that the guest's policy lists."""
        return self._meters[dataset]

    def used(self, dataset: str) -> Counts:
        """Return what counts towards a dataset's caps now, over all of the host's processes."""
        own = self._meters[dataset].spent.since(self._policy.period_start())
        return own + self._used_by_others(dataset)

    def is_locked_out(self) -> bool:
        """Say whether another process keeps the guest's counts locked, as a frozen one would."""
        if not self._folder.is_dir():
            return False
        try:
            with folder_lock(self._folder, _LOCKED_OUT_SECONDS):
                return False
        except Unavailable:
            return True

    def settle(self) -> dict[str, Any]:
        """Store exactly what the guest has spent. Return that as fields of an audit record."""
        spent = {}
        for dataset, meter in self._meters.items():
            with suppress(OSError):  # the stored counts then stay a little ahead
                meter.settle()
            spent[self._path(dataset).stem] = meter.spent.model_dump(include=_AUDITED)
        return {"spent": spent} | self._scorings.audited()

    def _open_meters(self, policy: GuestPolicy) -> None:
        opened = dict(self._meters)  # other threads go on reading the old one
        for dataset in policy.datasets:
            if dataset not in opened:
                path = self._path(dataset)
                spent = open_spent(path, policy, self._history)
                sharing = partial(self._sharing, dataset)
                opened[dataset] = UsageMeter(policy, spent, partial(write_record, path), sharing)
        self._meters = opened

    def _path(self, dataset: str) -> Path:
        return spent_path(self._folder, dataset, self._replica)

    @contextmanager
    def _sharing(self, dataset: str) -> Iterator[Counts]:
        with folder_lock(self._folder):
            yield self._used_by_others(dataset)

    def _used_by_others(self, dataset: str) -> Counts:
        """Read the other processes' files. One that has gone is an error, and no count of 0."""
        paths = self._others.get(dataset, set()) | spent_paths(self._folder, dataset)
        self._others[dataset] = paths - {self._path(dataset)}
        return stored_use(self._others[dataset], self._policy)
