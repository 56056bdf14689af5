"""A host charges one attempt at a job to its usage meters, before it serves the work.

An attempt is one try at a job; a job that is retried or resumed has several. This module works out
what an attempt needs, and what earlier ones have paid for. `meter.py` decides whether that fits,
and whether a repeat is free.
"""

from collections.abc import Callable

from hetero_boost.host.meter import Reservation, UsageMeter
from hetero_boost.host.spent import PaidRound
from hetero_boost.share import HostShare
from hetero_boost.wire.requests import TrainRequest


class JobAccount:
    """One attempt's reservations, at the meter of each dataset that it uses."""

    def __init__(
        self,
        meter_of: Callable[[str], UsageMeter],
        job_id: str,
        note_scored: Callable[[int], None] = lambda rows: None,
    ) -> None:
        """`note_scored` is told of the rows that are counted as scored, before any is served."""
        self.note_scored = note_scored
        self._meter_of = meter_of
        self._job_id = job_id
        self._opened: dict[str, tuple[UsageMeter, Reservation]] = {}

    def open(self, dataset: str) -> tuple[UsageMeter, Reservation]:
        """Return a dataset's meter, and this attempt's reservation there."""
        if dataset not in self._opened:
            meter = self._meter_of(dataset)
            self._opened[dataset] = (meter, meter.open_reservation(self._job_id))
        return self._opened[dataset]

    def close(self, why: BaseException | None = None) -> None:
        """Give back all that is still reserved. Any thread may call this, any number of times."""
        for meter, reservation in list(self._opened.values()):
            meter.close_reservation(reservation, why)


class RoundBilling:
    """Charges a training job round by round: full trees as one begins, and a refund at its end."""

    def __init__(
        self,
        account: JobAccount,
        request: TrainRequest,
        base: HostShare | None,
        rows_digest: str,
        rows: int,
    ) -> None:
        """`base` is the share that the job builds on. `rows` counts the people matched."""
        self._meter, self._reservation = account.open(request.dataset)
        self._request = request
        self._rows_digest = rows_digest
        self._rows = rows
        self._checkpoint = base if base is not None and base.matched[:1] == (rows_digest,) else None
        last = self._meter.spent.last_rounds.get(request.job_id)
        self._last = last if last is not None and last.rows_digest == rows_digest else None

    def reserve_rounds(self, max_cost: int) -> None:
        """Set aside the rounds that no attempt has begun, at so many nodes each, or refuse.

        A guest that goes back further may only be dropping rounds after early stopping. If it
        trains them again, `serve_round` reserves them before it serves the first.
        """
        begun = self._request.start_round
        if self._checkpoint is not None:
            begun = max(begun, self._checkpoint.paid_rounds)
        if self._last is not None:
            begun = max(begun, self._last.round + 1)
        rounds = max(0, self._request.planned_rounds - begun)
        self._meter.reserve_rounds(self._reservation, rounds, max_cost, self._rows)

    def serve_round(self, round: int, max_cost: int, serve: Callable[[int], int]) -> None:
        """Pay for a round, have it served, and refund what its cost falls short of `max_cost`.

        A round that breaks stays counted in full, as the guest may have had all of its sums.
        """
        full = PaidRound(rows_digest=self._rows_digest, round=round, nodes=max_cost)
        rounds_after = self._request.planned_rounds - round - 1
        prepaid = self._prepaid_nodes(round, max_cost)
        free = self._meter.spend_round(self._reservation, full, self._rows, rounds_after, prepaid)
        used = serve(round)
        self._meter.end_round(self._request.job_id, full, self._rows, used, free)

    def _prepaid_nodes(self, round: int, max_cost: int) -> int:
        """Return what was counted for this round, if it was in flight when the job broke."""
        if self._last is not None:
            is_first = round == self._request.start_round
            return self._last.nodes if is_first and round == self._last.round else 0
        # The first release paid a round ahead, and noted that only in its checkpoint. The guest
        # may be one round behind that checkpoint.
        checkpoint = self._checkpoint
        if checkpoint is not None and checkpoint.paid_rounds > checkpoint.rounds:
            return max_cost if checkpoint.rounds - 1 <= round < checkpoint.paid_rounds else 0
        return 0


class ScoringCharge:
    """Charges a table's rows as scored, once in an attempt however often they are asked about."""

    def __init__(
        self, account: JobAccount, dataset: str, rows_digest: str, rows: int, *, paid: bool = False
    ) -> None:
        """`paid` says that the share which the job builds on has these very rows."""
        self._meter, self._reservation = account.open(dataset)
        self._note_scored = account.note_scored
        self._rows_digest = rows_digest
        self._rows = rows
        self._paid = paid
        self._is_reserved = False
        self._is_charged = False

    def reserve(self) -> None:
        """Set the rows aside, or refuse. This is for a table that is certain to be scored."""
        self._meter.reserve_table(self._reservation, self._rows_digest, self._rows, paid=self._paid)
        self._is_reserved = True

    def __call__(self) -> None:
        """Count the rows unless they have been counted, or refuse."""
        if self._is_charged:
            return
        counted = self._meter.spend_table(
            self._reservation,
            self._rows_digest,
            self._rows,
            paid=self._paid,
            reserved=self._is_reserved,
        )
        self._is_charged = True
        self._note_scored(counted)


def rows_already_paid(request: TrainRequest, base: HostShare | None, rows_digest: str) -> bool:
    """Say whether the share that this job builds on was trained or validated on these very rows."""
    if base is None or rows_digest not in base.matched:
        return False
    starts_afresh = request.start_round == 0 and base.paid_rounds == 0  # as a refit does
    return not starts_afresh
