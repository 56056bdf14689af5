"""What the guest records about the job that trained a version.

`TrainingSummary` describes the job and its result, and `Provenance` says what asked for it. Users
see both as one dictionary, `Model.summary`, which is also how they are stored.

A stored summary may lack the fields that have a default here. Such a field stays unset, and is left
out of the dictionary.
"""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict

from hetero_boost.protocols import DEFAULT_PROTOCOL
from hetero_boost.records import Count
from hetero_boost.wire.column_numbers import ColumnNumbers


class _SummaryPart(BaseModel):
    """A part of a summary. Keys that are not declared are kept, so a stored one opens whole."""

    model_config = ConfigDict(frozen=True, extra="allow")


class ColumnImportance(_SummaryPart):
    """The feature importance of one column: the total gain of its splits, and their number.

    A host's column is called HOST.N. It has a `name` or a `reason` only if the host published one.
    In a sealed model there is no `gain`, and all the host's columns have one entry, HOST.*.
    """

    party: str
    column: str
    gain: float | None
    splits: int
    name: str = ""
    reason: str = ""


class LabelProfile(_SummaryPart):
    """The labels of some rows: each class's fraction of the rows, or the mean amount.

    If the rows have weights of their own, the same figures are also given by weight.
    """

    rows: int
    shares: dict[str, float] | None = None
    mean: float | None = None
    weighted_shares: dict[str, float] | None = None
    weighted_mean: float | None = None


class HostSummary(_SummaryPart):
    """What the guest has come to know of one host. The protocol adds facts of its own."""

    ids: int  # in the host's table
    common: int  # of those, how many the guest has too


class TrainingSummary(_SummaryPart):
    """One training job, and how good its model is. docs/training.md describes the keys to users.

    Attributes:
        parent: The number of the version that this one builds on or replaces.
        start_round: How many rounds the model had before the job.
        input_rows: The rows of the guest's training table.
        rows: Of those, the rows that every host knew.
        input_people, people: With `match_by`, the people behind each of those two.
        loss: The training loss after each round of the job, whether or not the round was kept.
        metrics: The same for each metric, under "train" and "validation".
        start_metrics: The metrics before the job's first round.
        labels: The labels of the "matched" and of the "unmatched" rows.
        left_out: The optional hosts that did not join.
        assessment: Metrics and curves on the validation rows, or else on the training rows.
        gain: What the hosts' columns add on the validation rows, against the guest's alone.
        out_of_time: With `validate_from`, the cut, and how many customers are on both sides.
        lineage: When the version was trained, by which release, and from what.
        has_own_model: A model of the guest's columns alone is kept with the version.
        seconds: The time in each phase.
        bytes: What the guest "sent" and "received".
    """

    model_id: str
    version: int
    parent: int | None = None
    objective: str
    start_round: int
    rounds: int
    input_rows: int
    rows: int
    input_people: int | None = None
    people: int | None = None
    loss: list[float]
    metrics: dict[str, dict[str, list[float | None]]]
    start_metrics: dict[str, dict[str, float | None]] = {}
    best_round: int | None
    stop_reason: str
    importance: list[ColumnImportance]
    labels: dict[str, LabelProfile]
    protocol: str = DEFAULT_PROTOCOL
    key_bits: int | None = None
    backend: str | None = None
    left_out: list[str] = []
    hosts: dict[str, HostSummary] = {}
    assessment: dict[str, Any] | None = None
    gain: dict[str, Any] | None = None
    out_of_time: dict[str, Any] | None = None
    lineage: dict[str, Any] | None = None
    has_own_model: bool = False
    job_id: str
    seconds: dict[str, float]
    bytes: dict[str, int]


class UpdateRecord(_SummaryPart):
    """The batch of an `Updater` that made a version, and whether the version was accepted.

    After a crash, the updater finds out from this whether the batch has been trained on.

    Attributes:
        batch: The batch's id in the buffer.
        parent: The version that was current.
        metric: The validation metric that decided, with its value `before` and `after`.
        reason: Why the version was not accepted.
    """

    batch: str
    parent: int
    input_rows: int
    rows: int
    rounds: int
    metric: str | None = None
    before: float | None = None
    after: float | None = None
    accepted: bool
    reason: str | None = None


class HostColumnRecord(_SummaryPart):
    """The numbers of one host's columns in a version, and the guest's choices among them.

    Attributes:
        numbers: The N of HOST.N for the column at each place. Trees know a column by its place.
        ignore: The number for which each entry of that setting stands. A name has None until its
            host has taken part.
        monotone: Likewise.
    """

    numbers: list[Count]
    ignore: dict[str, Count | None]
    monotone: dict[str, Count | None]

    @property
    def known_numbers(self) -> ColumnNumbers:
        chosen = [*self.ignore.values(), *self.monotone.values()]
        known = self.numbers + [number for number in chosen if number is not None]
        return ColumnNumbers(tuple(self.numbers), max(known, default=-1) + 1)


class Promotion(_SummaryPart):
    """The verdict on a version that was to become current only if it is no worse than its parent.

    Attributes:
        metric: The validation metric that decided, with the parent's value `before` and this
            version's `after`. All three are None if the two could not be compared.
        rows: The validation rows that both versions have scored, on which both were measured.
        reason: Why the version was not accepted.
    """

    metric: str | None
    before: float | None
    after: float | None
    rows: int
    accepted: bool
    reason: str | None


class Provenance(BaseModel):
    """What asked for a version. Recovery from a crash reads this, and nothing else of a summary.

    Attributes:
        request: A digest of the `train` command, by which a resumed one knows its own result.
        query_result: A digest of the training table, if that command read it from a database.
        update: The update that made the version.
        promotion: The verdict of `promote_if_better`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    request: str | None = None
    query_result: str | None = None
    update: UpdateRecord | None = None
    promotion: Promotion | None = None

    @property
    def is_rejected(self) -> bool:
        """Whether `promote_if_better` has found that the version must not become current."""
        return self.promotion is not None and not self.promotion.accepted

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """Restore a pickled record, which may be from before some of the fields."""
        unset = dict.fromkeys(type(self).model_fields)
        super().__setstate__(state | {"__dict__": unset | state["__dict__"]})


def join_summary(
    training: TrainingSummary | None,
    provenance: Provenance,
    host_columns: Mapping[str, HostColumnRecord],
) -> dict[str, Any]:
    """Return the records as the one dictionary that is stored and shown."""
    summary = {}
    if training is not None:
        summary = training.model_dump(exclude_unset=True)
    if host_columns:
        summary["host_columns"] = {host: of.model_dump() for host, of in host_columns.items()}
    return summary | provenance.model_dump(exclude_unset=True)


def split_summary(summary: dict[str, Any]) -> dict[str, Any]:
    """Undo `join_summary`. Return the values of the model's fields that it joins."""
    training = dict(summary)
    provenance = {name: training.pop(name) for name in Provenance.model_fields if name in training}
    host_columns = training.pop("host_columns", {})
    return {"training": training or None, "provenance": provenance, "host_columns": host_columns}
