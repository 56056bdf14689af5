"""A host service keeps one guest's usage meters on disk, in a `.spent` file for each dataset."""

import contextlib
from functools import partial
from pathlib import Path
from typing import Any

from hetero_boost.host.meter import UsageMeter
from hetero_boost.host.scorings import ScoringCounts
from hetero_boost.host.spent import Counts
from hetero_pipelines.hosting.guest_scorings import GuestScorings
from hetero_pipelines.hosting.settings import GuestPolicy
from hetero_pipelines.hosting.spent_files import open_spent
from hetero_pipelines.jobs.history import History
from hetero_pipelines.storage.files import write_record

_AUDITED = {*Counts.model_fields, "repeated_rounds", "repeated_scorings"}


class GuestMeters:
    """One guest's meter for each dataset that it may use. The counts outlast a restart."""

    def __init__(self, folder: Path, policy: GuestPolicy, history: History) -> None:
        """Read the counts so far from `folder`, which is this guest's in the service's state."""
        self._meters = {
            dataset: _open_meter(folder / f"{dataset}.spent", policy, history)
            for dataset in policy.datasets
        }
        self._scorings = GuestScorings(folder, policy)

    @property
    def scorings(self) -> ScoringCounts:
        """How often the guest has scored each id, over all datasets."""
        return self._scorings.counts

    def meter(self, dataset: str) -> UsageMeter:
        """Return the meter of a dataset that the guest's policy lists."""
        return self._meters[dataset]

    def settle(self) -> dict[str, Any]:
        """Store exactly what the guest has spent. Return that as fields of an audit record."""
        spent = {}
        for dataset, meter in self._meters.items():
            with contextlib.suppress(OSError):  # the stored counts then stay a little ahead
                meter.settle()
            spent[dataset] = meter.spent.model_dump(include=_AUDITED)
        return {"spent": spent} | self._scorings.audited()


def _open_meter(path: Path, policy: GuestPolicy, history: History) -> UsageMeter:
    """Make a meter that starts from this file, and stores its counts there."""
    spent = open_spent(path, policy, history)
    return UsageMeter(policy, spent, store=partial(write_record, path))
