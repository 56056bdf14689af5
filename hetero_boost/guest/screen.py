"""The guest's side of one attempt at screening with labels. `host/screen.py` is a host's side.

The steps are those of docs/protocol.md: open, match, name, and the sums of each period.

An addend is a number for each row that is added up by bin, such as 1 for an event.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from hetero_boost.arrays import Bits, Floats
from hetero_boost.data.columns import loose_name
from hetero_boost.data.labels import as_targets
from hetero_boost.data.table import Table
from hetero_boost.errors import DataError
from hetero_boost.guest.column_names import ColumnChoice
from hetero_boost.guest.joining import join_hosts
from hetero_boost.guest.matching import Matches, match_ids
from hetero_boost.guest.root_sums import RootSums, roots_for
from hetero_boost.guest.screen_plan import ScreenPlan
from hetero_boost.guest.session import Session
from hetero_boost.params import MAX_COLUMNS
from hetero_boost.protocols.guest_half import GuestHalf, JoinedHosts, RootGoal
from hetero_boost.screening.addends import Addends, Figures, addends_for, describe_labels
from hetero_boost.screening.doubts import warn_of_doubtful_figures
from hetero_boost.screening.figures import ScreenedColumn, column_figures
from hetero_boost.screening.result import Screening
from hetero_boost.tree.binning import BinnedTable, ColumnShape, bin_table
from hetero_boost.tree.local import LocalColumns
from hetero_boost.tree.rebinning import bin_like
from hetero_boost.wire import variables
from hetero_boost.wire.column_names import PublishedColumn, receive_published
from hetero_boost.wire.messages_pb2 import Nothing, Number
from hetero_boost.wire.requests import ScreenRequest
from hetero_transfer.channel import Channel

_GUEST = "guest"  # which no host may be named


@dataclass(frozen=True)
class _ListedColumns:
    """The columns that a host has listed.

    Attributes:
        numbers: The N of HOST.N, by the column's place among the host's shapes.
        published: By number.
    """

    numbers: list[int]
    published: Mapping[int, PublishedColumn]


def screen(session: Session, protocol: GuestHalf[Any], plan: ScreenPlan) -> Screening:
    """Make one attempt at a screening."""
    tracker = session.tracker
    hosts = _open(session, protocol, plan)
    with tracker.timer.phase("match"):
        matches = [
            match_ids(hosts, number, people, plan.params.min_matched, second_ids="compared ids")
            for number, people in enumerate(plan.people)
        ]
    rows = matches[variables.MAIN].rows
    tracker.rows = len(rows)

    y = as_targets(plan.labelled.labels, plan.params, plan.classes)
    addends = addends_for(y[rows], plan.labelled.weight[rows], plan.classes, binary=plan.is_binary)
    with tracker.timer.phase("screen"):
        root_count = Number(value=roots_for(addends.count))
        hosts.with_each(lambda channel: channel.send(variables.ROOT_COUNT, root_count))
        listed = hosts.with_each(_receive_columns)
        ignored = _ignored_columns(plan.ignored, listed)
        figures = _Screener(protocol, hosts, plan, matches, listed).figures(addends)
        columns = [one for one in figures if (one["party"], one["column"]) not in ignored]
        hosts.with_each(lambda channel: channel.send(variables.SCREENED, Nothing()))

    summary = _summary(session, plan, hosts, matches, y, columns)
    warn_of_doubtful_figures(summary, y[rows])
    return Screening(summary)


def _open(session: Session, protocol: GuestHalf[Any], plan: ScreenPlan) -> JoinedHosts:
    """Ask the hosts to screen."""
    requests = {}
    for name, link in session.hosts.items():
        compare_dataset = link.validation_dataset or link.dataset
        requests[name] = ScreenRequest(
            job_id=session.tracker.job_id,
            dataset=link.dataset,
            compare_dataset=None if plan.later is None else compare_dataset,
            id_columns=link.id_columns_to_send(plan.match_columns),
            bins=plan.params.bins,
            protocol=protocol.training_choice(plan.params),
            repeats=bool(plan.params.match_by),
        )
    return join_hosts(session, protocol, requests, session.hosts.connecting.optional_host)


def _receive_columns(channel: Channel) -> _ListedColumns:
    """Receive the names and the numbers of a host's columns."""
    published = receive_published(channel)
    numbers = list(channel.receive(variables.COLUMN_NUMBERS).numbers)
    are_rising = all(lower < higher for lower, higher in pairwise(numbers))
    channel.require(are_rising and len(numbers) <= MAX_COLUMNS, "its columns are out of range")
    return _ListedColumns(numbers, published)


def _ignored_columns(
    choices: Sequence[ColumnChoice], listed: Mapping[str, _ListedColumns]
) -> set[tuple[str, str]]:
    """Return the host and the HOST.N of each column that the guest leaves out of the figures.

    Hosts are not told. Raises DataError for a choice that stands for no column.
    """
    ignored = set()
    for choice in choices:
        hosts = [host for host in listed if choice.host in (host, None)]
        found = {
            (host, f"{host}.{number}")
            for host in hosts
            for number in listed[host].numbers
            if _is_chosen(choice, number, listed[host].published.get(number, PublishedColumn()))
        }
        if hosts and not found:
            raise DataError(
                f"ignore: the table has no column {choice.spelling!r}, and no host has one with "
                "that number or published name"
            )
        ignored |= found
    return ignored


def _is_chosen(choice: ColumnChoice, number: int, published: PublishedColumn) -> bool:
    if choice.name is None:
        return choice.number == number
    return loose_name(choice.name) == loose_name(published.name)


@dataclass(frozen=True)
class _Screener:
    """Gets the sums of all parties' columns, once the hosts have listed theirs."""

    protocol: GuestHalf[Any]
    hosts: JoinedHosts
    plan: ScreenPlan
    matches: Sequence[Matches]  # of the first period, and then of any second
    listed: Mapping[str, _ListedColumns]

    def figures(self, addends: Addends) -> list[Figures]:
        """Return the figures of the guest's columns, and then of each host's."""
        plan = self.plan
        table = plan.labelled.table.take(self.matches[variables.MAIN].rows)
        own = bin_table(table, plan.params.bins)
        first = self._set_up(variables.MAIN, own, addends.count, plan.params.bins)
        sums = first.add_up(addends.addend, addends.count)
        later_rows = self._count_later_rows(own, first)

        columns = {_GUEST: _own_columns(table, own)}
        for host in self.listed:
            columns[host] = self._host_columns(host, first.parties[host].shapes)
        figures = []
        for party, of_party in columns.items():
            for place, column in enumerate(of_party):
                later = None if later_rows is None else later_rows[party][place]
                figures.append(column_figures(column, addends, sums[party][place], later))
        return figures

    def _host_columns(self, host: str, shapes: Sequence[ColumnShape]) -> list[ScreenedColumn]:
        """Describe a host's columns. The guest cannot tell its dates from its numbers."""
        listed = self.listed[host]
        return [
            ScreenedColumn(
                party=host,
                column=f"{host}.{number}",
                name=listed.published.get(number, PublishedColumn()).name or None,
                kind="category" if shape.categorical else "number",
                noisy=self.hosts.consents[host].noise > 0,
            )
            for number, shape in zip(listed.numbers, shapes, strict=True)
        ]

    def _count_later_rows(
        self, own: BinnedTable, first: RootSums
    ) -> dict[str, list[Floats]] | None:
        """Return each party's rows of any second period, as [column][bin]."""
        if self.plan.later is None:
            return None
        rows = self.matches[variables.VALIDATION].rows
        own_later = bin_like(self.plan.later.take(rows), own)
        with_new_bin = self.plan.params.bins + 1
        later = self._set_up(variables.VALIDATION, own_later, 1, with_new_bin)
        for name, channel in self.hosts.channels.items():
            pairs = zip(first.parties[name].shapes, later.parties[name].shapes, strict=True)
            alike = all(then.bins <= now.bins <= then.bins + 1 for then, now in pairs)
            channel.require(alike, "its two periods have different bins")
        sums = later.add_up(lambda number: np.ones(len(rows)), 1)
        return {party: [counts for [counts] in columns] for party, columns in sums.items()}

    def _set_up(self, table_number: int, own: BinnedTable, addends: int, bins: int) -> RootSums:
        """Set every party's columns up for the sums of one table."""
        matches = self.matches[table_number]
        goal = RootGoal(len(matches.rows), matches.people, roots_for(addends), bins)
        connected = self.protocol.root_columns(self.hosts, self.plan.params, goal)
        for name, channel in self.hosts.channels.items():
            as_listed = len(connected.columns[name].shapes) == len(self.listed[name].numbers)
            channel.require(as_listed, "it has other columns than it listed")
        return RootSums(
            table_number,
            parties={_GUEST: LocalColumns(own, []), **connected.columns},
            gradient_bits=connected.gradient_bits,
            run_in_parallel=self.hosts.run_in_parallel,
        )


def _own_columns(table: Table, binned: BinnedTable) -> list[ScreenedColumn]:
    return [
        ScreenedColumn(_GUEST, column.name, column.name, column.kind, contents)
        for column, contents in zip(table.columns, binned.contents, strict=True)
    ]


def _summary(
    session: Session,
    plan: ScreenPlan,
    hosts: JoinedHosts,
    matches: Sequence[Matches],
    y: Floats,
    columns: list[Figures],
) -> Figures:
    """Describe a finished screening. `y` has the labels of all the guest's rows, as numbers."""
    first = matches[variables.MAIN]
    is_matched = np.zeros(len(y), bool)
    is_matched[first.rows] = True

    def labels_of(rows: Bits) -> Figures:
        weight = plan.labelled.weight[rows]
        return describe_labels(y[rows], weight, plan.classes, binary=plan.is_binary)

    compared = None
    if plan.later is not None:
        compared = _match_figures(matches[variables.VALIDATION], plan.later.rows)
    status = session.tracker.status()
    return {
        **_match_figures(first, len(y)),
        "hosts": {
            name: {
                "ids": overlap.host_ids,
                "common": overlap.common_ids,
                "columns": sum(column["party"] == name for column in columns),
                "noise": hosts.consents[name].noise,
            }
            for name, overlap in first.overlaps.items()
        },
        "left_out": [name for name in session.hosts if name not in hosts.channels],
        "objective": plan.params.objective,
        "classes": plan.classes,
        "labels": {"matched": labels_of(is_matched), "unmatched": labels_of(~is_matched)},
        "compare": compared,
        "noisy": any(column["noisy"] for column in columns),
        "columns": columns,
        "protocol": plan.params.protocol,
        "job_id": status.job_id,
        "seconds": status.seconds,
        "bytes": status.bytes,
    }


def _match_figures(matches: Matches, input_rows: int) -> Figures:
    rows = len(matches.rows)
    return {"input_rows": input_rows, "rows": rows, "match_rate": rows / input_rows}
