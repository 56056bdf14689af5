"""A job that a host has accepted, as its training and prediction loops get it.

A snapshot is a host's table, held fixed while it is in use. A fingerprint is a keyed hash of a
host's table, which shows whether the table has changed.
"""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from hetero_boost.arrays import Bits, Rows
from hetero_boost.errors import TooFewRows
from hetero_boost.host.billing import JobAccount
from hetero_boost.host.column_register import ModelNumbering
from hetero_boost.host.repeats import count_people
from hetero_boost.host.resources import HostResources
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.protocols.host_half import HostHalf, JoinedGuest
from hetero_boost.wire.phases import PhaseTimer


@dataclass
class HostStatus:
    """How far a host has got with one job. The job writes it, and the history reads it."""

    timer: PhaseTimer = field(default_factory=PhaseTimer)
    fingerprints: list[str] = field(default_factory=list)  # of the job's snapshots
    offered_ids: int = 0  # by the guest for matching, in all tables
    rows: int | None = None  # matched, in the main table
    people: int | None = None  # in those rows
    scored_rows: int = 0  # that have counted towards `max_scored_rows`
    trained_rows: int = 0  # matched, once a version or a first fit of them is finished
    withheld_rows: int = 0  # whose ids had been scored too often
    drifted_columns: int | None = None  # in a prediction, if they could be compared
    round: int | None = None  # the rounds in the latest checkpoint
    metrics: dict[str, dict[str, float]] = field(default_factory=dict)  # if the guest shares them
    fits: list[dict[str, int]] = field(default_factory=list)  # those begun, in a job that tunes


@dataclass
class GuestChoices:
    """What the guest has chosen of a host's columns. The job fills it in as it opens."""

    numbering: ModelNumbering | None = None  # from which the guest has chosen
    ignore: set[str] = field(default_factory=set)  # as the table spells them
    monotone: dict[int, Literal[-1, 0, 1]] = field(default_factory=dict)  # by number


@dataclass(frozen=True)
class AcceptedJob:
    """What a host works with, once it has consented to a job."""

    guest: JoinedGuest
    protocol: HostHalf[Any]
    resources: HostResources
    status: HostStatus
    account: JobAccount
    choices: GuestChoices = field(default_factory=GuestChoices)

    def admit_scorings(self, matched: "MatchedSnapshot") -> Bits:
        """Count a scoring of each matched row's id, and say which rows the policy lets us score."""
        admitted = self.resources.scorings.admit(matched.snapshot.ids, matched.rows)
        self.status.withheld_rows += len(admitted) - int(admitted.sum())
        return admitted


@dataclass(frozen=True)
class MatchedSnapshot:
    """One of a job's tables at a host, with the rows that the guest has matched in it."""

    number: int  # `variables.MAIN` or `variables.VALIDATION`
    dataset: str
    snapshot: Snapshot
    rows: Rows  # in the job's order; a row is there once for each of the guest's that has its id

    @cached_property
    def people(self) -> int:
        """The number of distinct rows, which is what the policy's floor and caps count."""
        return count_people(self.rows)

    def require_people(self, min_rows: int) -> None:
        """Refuse to show anything of a table in which fewer people have matched."""
        if self.people < min_rows:
            unit = "rows" if self.people == len(self.rows) else "people"
            raise TooFewRows(f"its policy needs {min_rows:,} matched {unit}, not {self.people:,}")

    @cached_property
    def digest(self) -> str:
        """A hash of the snapshot and of these rows, by which a later job knows the same rows."""
        return hashlib.sha256(self.snapshot.fingerprint.encode() + self.rows.tobytes()).hexdigest()
