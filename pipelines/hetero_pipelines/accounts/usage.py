"""Adds a host's entries up by guest, month and dataset, and says what is left of each cap."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hetero_boost.host.policy import today
from hetero_boost.host.spent import Counts, Spent
from hetero_pipelines.accounts.entries import Entry
from hetero_pipelines.hosting.settings import GuestPolicy
from hetero_pipelines.hosting.spent_files import (
    audited_counts,
    caps_of,
    raised_to,
    read_spent,
    spent_path,
    spent_paths,
)

SUMS = ("jobs", "failed_jobs", "trained_rows", "scored_rows", "lookups", "scored_lookups")
CAPS_LEFT = tuple(f"{name}_left" for name in Counts.model_fields)
_JOB_TASKS = ("train", "predict", "tune", "screen", "match")  # and not a check, release or prune


def usage_by_month(
    entries: Sequence[Entry], policies: Mapping[str, GuestPolicy], state: Path
) -> list[dict[str, Any]]:
    """Return a row for each guest, month and dataset. Only the present month has caps left."""
    this_month = f"{today():%Y-%m}"
    sums: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    only_dataset = _only_datasets(entries, policies)
    for entry in entries:
        if amounts := _amounts(entry):
            dataset = entry.dataset or only_dataset.get(entry.guest, "")
            sums[entry.guest, entry.time[: len(this_month)], dataset] += amounts
    left = {
        (guest, this_month, dataset): _caps_left(state / guest, dataset, policy)
        for guest, policy in policies.items()
        for dataset in policy.datasets
    }
    return [
        dict(zip(("guest", "month", "dataset"), key, strict=True))
        | {name: sums[key][name] for name in SUMS}
        | dict.fromkeys(CAPS_LEFT)
        | left.get(key, {})
        for key in sorted(sums.keys() | left.keys())
    ]


def _only_datasets(entries: Sequence[Entry], policies: Mapping[str, GuestPolicy]) -> dict[str, str]:
    """Return the dataset of each guest that has only one. A job that was refused names none."""
    datasets = defaultdict(set, {guest: set(policy.datasets) for guest, policy in policies.items()})
    for entry in entries:
        if entry.dataset:
            datasets[entry.guest].add(entry.dataset)
    return {guest: names.pop() for guest, names in datasets.items() if len(names) == 1}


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
        used += raised_to(spent, audited or Spent()).since(policy.period_start())
    return {
        f"{name}_left": max(0, cap - getattr(used, name)) for name, cap in caps_of(policy).items()
    }
