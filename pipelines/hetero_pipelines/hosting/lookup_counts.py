"""A host service counts one guest's look-ups, for an audit record on each dataset each minute."""

import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from hetero_boost.wire.requests import Task
from hetero_pipelines.accounts.trail import AuditTrail, OpenRecord
from hetero_pipelines.logs import log, now

_MAX_VERSIONS = 32  # in one record, whose draft has to stay small


@dataclass(frozen=True)
class Counts:
    """How many look-ups a guest has made, as the audit file records them."""

    calls: int = 0
    ids: int = 0  # in the calls that were answered
    unknown_ids: int = 0  # of those, the ids that the table lacks
    withheld_ids: int = 0  # and those that had been scored too often
    refused: int = 0  # calls

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            calls=self.calls + other.calls,
            ids=self.ids + other.ids,
            unknown_ids=self.unknown_ids + other.unknown_ids,
            withheld_ids=self.withheld_ids + other.withheld_ids,
            refused=self.refused + other.refused,
        )


REFUSED = Counts(calls=1, refused=1)


@dataclass
class _Minute:
    """The look-ups on one dataset since its last record, and when each version was last used."""

    record: OpenRecord
    counts: Counts = Counts()
    versions: dict[str, str] = field(default_factory=dict)


class LookupCounts:
    """One guest's look-ups that are not in the audit file yet. Several threads may add to them."""

    def __init__(self, guest: str, trail: AuditTrail, observe: Callable[[Counts], None]) -> None:
        """`observe` is told of each addition."""
        self._guest = guest
        self._trail = trail
        self._observe = observe
        # By dataset. Calls that were refused before their dataset was accepted are under None.
        self._minutes: dict[str | None, _Minute] = {}
        self._lock = threading.Lock()

    def add(self, dataset: str | None, counts: Counts, version_id: str = "") -> None:
        """Count a call. Do so before it is answered, so that no crash can lose it."""
        with self._lock:
            if dataset not in self._minutes:
                self._minutes[dataset] = _Minute(OpenRecord(self._trail))
            minute = self._minutes[dataset]
            minute.counts += counts
            if counts.ids:
                if version_id in minute.versions or len(minute.versions) < _MAX_VERSIONS:
                    minute.versions[version_id] = now()
                minute.record.update(self._fields(dataset, minute))
        self._observe(counts)

    def sync(self) -> None:
        """Put the counts so far on the disk, against a power cut."""
        with self._lock:
            records = [minute.record for minute in self._minutes.values()]
        for record in records:
            record.sync()

    def audit(self, fields: dict[str, Any], settle: Callable[[], dict[str, Any]]) -> None:
        """Write a record for each dataset with look-ups, and start to count afresh.

        Each has these further `fields`, and those that `settle` gives.
        """
        with self._lock:
            minutes = self._minutes
            self._minutes = {}
        for dataset, minute in minutes.items():
            record = self._fields(dataset, minute) | fields | settle()
            log("job ended", **record)
            minute.record.close(record)

    def _fields(self, dataset: str | None, minute: _Minute) -> dict[str, Any]:
        replica = self._trail.replica
        return {
            "guest": self._guest,
            "task": Task.LOOKUP.value,
            **({} if replica is None else {"replica": replica}),
            "datasets": [] if dataset is None else [dataset],
            **asdict(minute.counts),
            "versions": minute.versions,
        }
