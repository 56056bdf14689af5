"""What one guest has spent of one dataset's caps, as a host stores it in a `.spent` file."""

import datetime
from typing import Literal

from pydantic import Field

from hetero_boost.records import Count, RandomId, Record


class Counts(Record):
    """The counts that a policy can cap. An audit record shows them too."""

    nodes_per_row: float = Field(0.0, ge=0)  # each job adds its nodes over its matched rows
    scored_rows: int = Field(0, ge=0)
    offered_ids: int = Field(0, ge=0)
    match_calls: int = Field(0, ge=0)

    def __add__(self, other: "Counts") -> "Counts":
        names = Counts.model_fields
        return Counts(**{name: getattr(self, name) + getattr(other, name) for name in names})


class PaidRound(Record):
    """The last round that a job began, which is the one that it repeats if it breaks."""

    rows_digest: str  # of the training rows
    round: Count
    nodes: int = Field(ge=0)  # that have been counted for it


class Spent(Counts):
    """A guest's counts for a dataset, and what its jobs may repeat without paying again.

    Format 1 has only `nodes_per_row` and `scored_rows`. Format 2 lacks `match_calls`. Format 3
    lacks `day` and `before`. The counts are totals, which no renewal of the caps lowers.

    Attributes:
        day: If the caps renew, some day of the period in which the latest counts were made.
        before: The totals as that period began.
        repeated_rounds: The rounds that were served again for free, in all.
        repeated_scorings: The attempts that scored rows again for free, since the guest last paid
            for a round.
        last_rounds: For the latest training jobs, oldest first, by job id.
        scored_tables: The latest tables whose rows were counted, oldest first. Each is a job id and
            a digest of the rows.
    """

    format: Literal[1, 2, 3, 4] = 4
    day: datetime.date | None = None
    before: Counts = Counts()
    repeated_rounds: Count = 0
    repeated_scorings: Count = 0
    last_rounds: dict[RandomId, PaidRound] = Field(default_factory=dict)
    scored_tables: tuple[tuple[RandomId, str], ...] = ()

    def totals(self) -> Counts:
        """Return the counts alone."""
        return Counts(**{name: getattr(self, name) for name in Counts.model_fields})

    def since(self, period_start: datetime.date | None) -> Counts:
        """Return what counts towards caps that last renewed on this day, or that never do."""
        if period_start is None:
            return self.totals()
        if self.day is not None and self.day < period_start:
            return Counts()
        added = {name: getattr(self, name) - earlier for name, earlier in self.before}
        return Counts(**{name: max(0, amount) for name, amount in added.items()})
