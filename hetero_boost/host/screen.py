"""A host's side of screening, once ids are matched. `guest/screen.py` is the guest's side.

The host bins its columns as for training, and gives the guest the sums of a few root nodes. It
stores nothing but what those count towards its caps.
"""

from collections.abc import Sequence

from hetero_boost.data.table import read_columns
from hetero_boost.doubts.totals import warn_of_named_totals
from hetero_boost.errors import TooFewRows
from hetero_boost.host.accepted import AcceptedJob, MatchedSnapshot
from hetero_boost.host.column_numbers import numbered_columns
from hetero_boost.tree.binning import BinnedTable, bin_table
from hetero_boost.tree.rebinning import MAX_COMPARED_BINS, bin_like
from hetero_boost.wire import variables
from hetero_boost.wire.column_names import publish
from hetero_boost.wire.messages_pb2 import ColumnNumbers
from hetero_boost.wire.requests import MAX_SCREENED_ROOTS, ScreenRequest


def serve_screening(
    job: AcceptedJob, request: ScreenRequest, matched: Sequence[MatchedSnapshot]
) -> None:
    """Serve a screening. `matched` has the table with labels, and then any to compare with it."""
    channel = job.guest.channel
    has_room = request.compare_dataset is None or request.bins <= MAX_COMPARED_BINS
    channel.require(has_room, "it asks for too many bins")
    _require_people(matched, job.guest.policy.min_rows)

    root_count = channel.receive(variables.ROOT_COUNT).value
    channel.require(0 < root_count <= MAX_SCREENED_ROOTS, "its number of roots is out of range")
    root_counts = [root_count, 1][: len(matched)]  # a second period's rows are only counted
    for table, roots in zip(matched, root_counts, strict=True):
        meter, reservation = job.account.open(table.dataset)
        meter.reserve_roots(reservation, roots, table.people)

    binned_tables = _name_and_bin(job, request, matched)
    for table, binned, roots in zip(matched, binned_tables, root_counts, strict=True):
        serve_root = job.protocol.root_server(job.guest, request, binned)
        meter, reservation = job.account.open(table.dataset)
        for root in range(roots):
            meter.spend_root(reservation, table.people)
            serve_root(table.number, root)
    channel.receive(variables.SCREENED)


def _require_people(matched: Sequence[MatchedSnapshot], min_rows: int) -> None:
    """Hold each period to the policy's floor, since the guest gets the counts of both."""
    matched[variables.MAIN].require_people(min_rows)
    for later in matched[variables.VALIDATION :]:
        try:
            later.require_people(min_rows)
        except TooFewRows as refusal:
            raise TooFewRows(f"{refusal}, in the period to compare too") from None


def _name_and_bin(
    job: AcceptedJob, request: ScreenRequest, matched: Sequence[MatchedSnapshot]
) -> list[BinnedTable]:
    """Tell the guest the columns' numbers and names. Bin each table with the first one's bins."""
    first = matched[variables.MAIN]
    rules = first.snapshot.rules
    warn_of_named_totals(first.snapshot.frame.index)
    whole_frame, date_orders = first.snapshot.frame_to_screen()
    frame = whole_frame.take(first.rows)
    numbered = numbered_columns(job, first.dataset, frame, rules)
    numbers = [number for number, column in enumerate(numbered) if not column.retired]
    columns = [numbered[number] for number in numbers]
    job.guest.channel.send(variables.PUBLISHED, publish(rules, numbered))
    job.guest.channel.send(variables.COLUMN_NUMBERS, ColumnNumbers(numbers=numbers))

    binned = [bin_table(read_columns(frame, columns, lazily=True, training=True), request.bins)]
    for later in matched[variables.VALIDATION :]:
        frame = later.snapshot.frame_to_score(columns, date_orders).take(later.rows)
        binned.append(bin_like(read_columns(frame, columns, lazily=True), binned[variables.MAIN]))
    return binned
