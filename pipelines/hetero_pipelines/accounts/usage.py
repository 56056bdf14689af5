"""Adds a host's entries up by guest, month and dataset, and says what is left of each cap."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hetero_boost.host.policy import today
from hetero_boost.host.spent import Counts, Spent
from hetero_pipelines.accounts.entries import Entry
from hetero_pipelines.hosting.settings import GuestPolicy
from hetero_pipelines.hosting.spent_files import (
    audited_counts,
    caps_of,
    dated,
    raised_to,
    read_spent,
    spent_path,
    spent_paths,
)

SUMS = ("jobs", "failed_jobs", "trained_rows", "scored_rows", "lookups", "scored_lookups")
CAPS_LEFT = tuple(f"{name}_left" for name in Counts.model_fields)
_MONTH_CHARACTERS = len("2027-01")
_JOB_TASKS = ("train", "predict", "tune", "screen", "match")  # and not a check, release or prune


class Usage:
    """The sums of all of a host's entries.

    Attributes:
        since: The time of the first entry, if there is one.
        open_records: How many of the entries are not in the audit file yet.
        estimated_months: Those with an entry whose scored rows are not known exactly.
    """

    def __init__(self, entries: Iterable[tuple[Entry, bool]]) -> None:
        """Add up entries, each of which comes with whether its record is still open."""
        self.since: str | None = None
        self.open_records = 0
        self.estimated_months: set[str] = set()
        self._sums: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
        for entry, is_open in entries:
            month = entry.time[:_MONTH_CHARACTERS]
            self.since = min(entry.time, self.since or entry.time)
            self.open_records += is_open
            if entry.is_estimated:
                self.estimated_months.add(month)
            if amounts := _amounts(entry):
                self._sums[entry.guest, month, entry.dataset] += amounts

    def rows(self, policies: Mapping[str, GuestPolicy], state: Path) -> list[dict[str, Any]]:
        """Return a row for each guest, month and dataset. Only the present month has caps left."""
        left = {
            (guest, f"{today():%Y-%m}", dataset): _caps_left(state / guest, dataset, policy)
            for guest, policy in policies.items()
            if not policy.has_ended
            for dataset in policy.datasets
        }
        return [
            dict(zip(("guest", "month", "dataset"), key, strict=True))
            | {name: self._sums[key][name] for name in SUMS}
            | dict.fromkeys(CAPS_LEFT)
            | left.get(key, {})
            for key in sorted(self._sums.keys() | left.keys())
        ]


def _amounts(entry: Entry) -> Counter[str]:
    """Return what one entry adds to the sums, without any zeros."""
    amounts = Counter(
        trained_rows=entry.trained_rows,
        scored_rows=entry.scored_rows,
        lookups=entry.lookups,
        scored_lookups=entry.scored_lookups,
    )
    if entry.task in _JOB_TASKS and entry.outcome:
        amounts["jobs" if entry.outcome == "success" else "failed_jobs"] = 1
    return +amounts


def _caps_left(folder: Path, dataset: str, policy: GuestPolicy) -> dict[str, float]:
    """Return what a guest may still use of each cap, as the service would find on starting."""
    used = Counts()
    for path in spent_paths(folder, dataset) | {spent_path(folder, dataset)}:
        audited = audited_counts(path)  # first, as a running service stores its counts first
        spent = read_spent(path) if path.exists() else Spent()
        if path != spent_path(folder, dataset):
            spent = dated(spent, path)
        used += raised_to(spent, audited or Spent()).since(policy.period_start())
    return {
        f"{name}_left": max(0, cap - getattr(used, name)) for name, cap in caps_of(policy).items()
    }
