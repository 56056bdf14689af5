"""A host counts what one guest has learnt of one dataset, against the caps in its policy.

Four things are counted: the nodes whose sums the guest got in training or screening, the rows that
it scored, the ids that it offered for matching, and its calls of the task `match`. The counts last
across jobs and restarts, and until the policy renews its caps.

An attempt is one try at a job; a job that is retried or resumed has several. A repeat is work that
an attempt does again, after an earlier one has paid for it. A host cannot tell whether a break was
an accident, so only a few repeats are free.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from hetero_boost.errors import Refusal, Unavailable
from hetero_boost.host.policy import Policy, today
from hetero_boost.host.spent import Counts, PaidRound, Spent

FREE_REPEATS = 5  # of rounds, and as many of scorings
_REMEMBERED = 32  # the jobs whose last rounds are kept, and the scored tables that are
_TOLERANCE = 1e-9  # nodes per row are added up in floating point
_MAX_STORED_AHEAD = 1000
_SHARED_FIELDS = ("offered_ids", "scored_rows")  # all that look-ups count


@dataclass
class Reservation:
    """The part of the caps that is set aside for one attempt. Only its meter changes it.

    It is never stored, so a crash leaves none behind.
    """

    job_id: str
    nodes_per_row: float = 0.0
    scored_rows: int = 0
    repeats_scoring: bool = False  # whether the attempt has been granted a free repeat of scoring
    why_closed: BaseException | None = None  # the attempt's own failure, if that closed it


class UsageMeter:
    """The counts of one guest on one dataset. It refuses whatever would go over a cap.

    Jobs on several threads may use one meter. A count is passed to `store` before the work that it
    pays for is served. To spare the disk, the stored counts of look-ups run a little ahead of the
    true ones until `settle`. So a crash can count too much, but never too little.

    Look-up replicas each have a meter of their own for the same caps. A stored count is raised only
    within `sharing`, which keeps the other meters out, and yields the sum of their stored counts.
    """

    def __init__(
        self,
        policy: Policy,
        spent: Spent | None = None,
        store: Callable[[Spent], None] = lambda spent: None,
        sharing: Callable[[], AbstractContextManager[Counts]] = lambda: nullcontext(Counts()),
    ) -> None:
        self.spent = spent or Spent()  # the true counts
        self._stored = self.spent  # never below them
        self._policy = policy
        self._store = store
        self._sharing = sharing
        self._others = Counts()  # as `sharing` last gave them
        self._reservations: dict[str, Reservation] = {}  # by job id
        self._lock = threading.Lock()

    def follow(self, policy: Policy) -> None:
        """Go on under this policy. Its caps hold at once, for running jobs too."""
        with self._lock:
            self._policy = policy
            self._renew_if_due()
            if self._stored != self.spent:  # what ran ahead was measured against the earlier caps
                self._write(self.spent)

    def open_reservation(self, job_id: str) -> Reservation:
        """Start an attempt's empty reservation, in place of any that its job still has."""
        reservation = Reservation(job_id)
        with self._lock:
            self._reservations[job_id] = reservation
        return reservation

    def close_reservation(self, reservation: Reservation, why: BaseException | None) -> None:
        """Give back what an attempt has not used. It can spend nothing more."""
        with self._lock:
            if self._reservations.get(reservation.job_id) is reservation:
                del self._reservations[reservation.job_id]
                reservation.why_closed = why

    def reserve_rounds(self, reservation: Reservation, rounds: int, nodes: int, rows: int) -> None:
        """Set aside so many rounds of `nodes` each on so many matched rows, or refuse.

        They replace the nodes that the attempt had reserved.
        """
        with self._turn():
            self._require_rounds(reservation, rounds, nodes, rows)
            reservation.nodes_per_row = rounds * nodes / rows

    def reserve_fits(
        self, reservation: Reservation, fits: int, nodes_per_row: float, scored_rows: int
    ) -> None:
        """Set aside the most that all the fits of a job that tunes can use, or refuse."""
        with self._turn():
            self._require_open(reservation)
            cap = self._policy.max_nodes_per_row
            if cap is not None:
                reserved = sum(other.nodes_per_row for other in self._reservations.values())
                left = max(0.0, cap - self._used("nodes_per_row") - reserved)
                if nodes_per_row > left + _TOLERANCE / 2:
                    raise Refusal(
                        f"its policy allows {cap:g} nodes per matched row {self._span}, and "
                        f"{left:.3g} are left, but these {fits:,} fits need up to "
                        f"{nodes_per_row:.3g}" + _next_step("max_nodes_per_row", reserved, ".3g")
                    )
            self._require_rows(scored_rows)
            reservation.nodes_per_row = nodes_per_row
            reservation.scored_rows = scored_rows

    def hand_back(self, reservation: Reservation, nodes_per_row: float, scored_rows: int) -> None:
        """Give back a part of what `reserve_fits` has set aside."""
        with self._lock:
            self._require_open(reservation)
            reservation.nodes_per_row = max(0.0, reservation.nodes_per_row - nodes_per_row)
            reservation.scored_rows -= scored_rows

    def spend_round(
        self, reservation: Reservation, full: PaidRound, rows: int, rounds_after: int, prepaid: int
    ) -> int:
        """Count a round at its `full` cost and reserve the rounds after it, or refuse.

        If it is a repeat, `prepaid` nodes were counted for it before. Return how many of its nodes
        are free for that reason.
        """
        with self._turn():
            spent = self.spent
            free = min(prepaid, full.nodes) if spent.repeated_rounds < FREE_REPEATS else 0
            self._require_rounds(reservation, 1 + rounds_after, full.nodes, rows, free)
            others = [job for job in spent.last_rounds.items() if job[0] != reservation.job_id]
            self._count(
                nodes_per_row=spent.nodes_per_row + (full.nodes - free) / rows,
                repeated_rounds=spent.repeated_rounds + (1 if free else 0),
                last_rounds=dict([*others, (reservation.job_id, full)][-_REMEMBERED:]),
            )
            reservation.nodes_per_row = rounds_after * full.nodes / rows
            return free

    def end_round(self, job_id: str, full: PaidRound, rows: int, used: int, free: int) -> None:
        """Take back the nodes that `spend_round` counted, and that were then not `used`."""
        with self._lock:
            spent = self.spent
            if spent.last_rounds.get(job_id, full) is not full:
                return  # a later attempt is repeating the round, on the strength of its full cost
            paid = full.model_copy(update={"nodes": max(used, free)})
            refund = (full.nodes - paid.nodes) / rows
            changes = {
                "nodes_per_row": max(0.0, spent.nodes_per_row - refund),
                "last_rounds": spent.last_rounds | {job_id: paid},
                "repeated_scorings": 0 if used > free else spent.repeated_scorings,
            }
            self.spent = spent.model_copy(update=changes)

    def reserve_roots(self, reservation: Reservation, roots: int, rows: int) -> None:
        """Set aside so many more root nodes of a screening, on so many matched rows, or refuse."""
        with self._turn():
            self._require_open(reservation)
            cap = self._policy.max_nodes_per_row
            needed = reservation.nodes_per_row + roots / rows
            if cap is not None:
                others = [one for one in self._reservations.values() if one is not reservation]
                reserved = sum(other.nodes_per_row for other in others)
                left = max(0.0, cap - self._used("nodes_per_row") - reserved)
                if needed > left + _TOLERANCE / 2:
                    raise Refusal(
                        f"its policy allows {cap:g} nodes per matched row {self._span}, and "
                        f"{left:.3g} are left, but this screening needs {needed:.3g}"
                        + _next_step("max_nodes_per_row", reserved, ".3g")
                    )
            reservation.nodes_per_row = needed

    def spend_root(self, reservation: Reservation, rows: int) -> None:
        """Count one of the root nodes that were set aside. No repeat of one is free."""
        with self._turn():
            self._require_open(reservation)
            self._count(nodes_per_row=self.spent.nodes_per_row + 1 / rows)
            reservation.nodes_per_row = max(0.0, reservation.nodes_per_row - 1 / rows)

    def reserve_table(
        self, reservation: Reservation, rows_digest: str, rows: int, *, paid: bool
    ) -> None:
        """Set aside the rows that `spend_table` will count, or refuse."""
        with self._turn():
            self._require_open(reservation)
            if not self._is_free_scoring(reservation, rows_digest, paid=paid):
                self._require_rows(rows)
                reservation.scored_rows += rows

    def spend_table(
        self, reservation: Reservation, rows_digest: str, rows: int, *, paid: bool, reserved: bool
    ) -> int:
        """Count a table's rows as scored, unless that is a free repeat. Return how many, or refuse.

        `paid` says that the share which the job builds on has these very rows. `reserved` says that
        `reserve_table` was called for them.
        """
        with self._turn():
            self._require_open(reservation)
            spent = self.spent
            if reserved:
                reservation.scored_rows = max(0, reservation.scored_rows - rows)
            if not self._is_free_scoring(reservation, rows_digest, paid=paid):
                self._require_rows(rows)
                tables = (*spent.scored_tables, (reservation.job_id, rows_digest))
                self._count(
                    scored_rows=spent.scored_rows + rows, scored_tables=tables[-_REMEMBERED:]
                )
                return rows
            if not reservation.repeats_scoring:
                self._count(repeated_scorings=spent.repeated_scorings + 1)
                reservation.repeats_scoring = True
            return 0

    def spend_ids(self, ids: int) -> None:
        """Count the ids that a job offers for matching, or refuse."""
        with self._turn():
            self._require_ids(ids)
            self._count(offered_ids=self.spent.offered_ids + ids)

    def require_match_call(self, ids: int) -> None:
        """Refuse unless `spend_match_call` would succeed now."""
        with self._turn():
            self._require_match_call(ids)

    def spend_match_call(self, ids: int) -> None:
        """Count a call of the task `match`, and the ids that it offers, or refuse."""
        with self._turn():
            self._require_match_call(ids)
            spent = self.spent
            self._count(match_calls=spent.match_calls + 1, offered_ids=spent.offered_ids + ids)

    def spend_lookup(self, ids: int, known_ids: int) -> None:
        """Count a look-up's ids as offered, and the known ones as scored rows too, or refuse."""
        with self._turn(lookup=(ids, known_ids)):
            self._require_ids(ids)
            # These stay counted if the rows are refused, since that shows how many are known.
            self._count_ahead("offered_ids", ids, self._policy.max_offered_ids)
            self._require_rows(known_ids)
            self._count_ahead("scored_rows", known_ids, self._policy.max_scored_rows)

    def settle(self) -> None:
        """Store the true counts, in place of those that ran ahead."""
        with self._lock:
            if self._stored != self.spent:
                self._write(self.spent)

    @property
    def _span(self) -> str:
        return self._policy.cap_span

    @contextmanager
    def _turn(self, lookup: tuple[int, int] | None = None) -> Iterator[None]:
        """Enclose a check of the caps, and the counting that follows it.

        The other meters are left alone for a `lookup` whose ids and rows are stored ahead already.
        """
        with self._lock:
            self._renew_if_due()
            policy = self._policy
            is_capped = policy.max_offered_ids is not None or policy.max_scored_rows is not None
            if not is_capped or (lookup is not None and self._is_stored_ahead(*lookup)):
                yield
                return
            with self._sharing() as others:
                self._others = others
                yield

    def _is_stored_ahead(self, ids: int, rows: int) -> bool:
        return (
            self.spent.offered_ids + ids <= self._stored.offered_ids
            and self.spent.scored_rows + rows <= self._stored.scored_rows
        )

    def _renew_if_due(self) -> None:
        """Start a new period. When caps first come to renew, all counts so far fall into it."""
        start = self._policy.period_start()
        day = self.spent.day
        if start is None:
            if day is not None:
                self._count(day=None, before=Counts())
        elif day is None:
            self._count(day=today())
        elif day < start:
            self._count(day=today(), before=self.spent.totals())
            self._others = Counts()

    def _used(self, field: str) -> Any:
        """Return what has been used of a cap in this period, here and at the other meters."""
        own = max(0, getattr(self.spent, field) - getattr(self.spent.before, field))
        return own + (getattr(self._others, field) if field in _SHARED_FIELDS else 0)

    def _require_open(self, reservation: Reservation) -> None:
        if self._reservations.get(reservation.job_id) is not reservation:
            raise reservation.why_closed or Unavailable("a new attempt has replaced this one")

    def _require_rounds(
        self, reservation: Reservation, rounds: int, nodes: int, rows: int, free_nodes: int = 0
    ) -> None:
        """Refuse unless all of the rounds fit into what the other jobs have left of the cap.

        A job that was stopped half way would have shown the guest sums, and made no model.
        """
        self._require_open(reservation)
        cap = self._policy.max_nodes_per_row
        if cap is None or nodes == 0:  # a sealed round shows no sums
            return
        others = [other for other in self._reservations.values() if other is not reservation]
        reserved = sum(other.nodes_per_row for other in others)
        left = max(0.0, cap - self._used("nodes_per_row") - reserved)
        affordable = rounds_within(left + free_nodes / rows, nodes, rows)
        if affordable < rounds:
            raise Refusal(
                f"its policy allows {cap:g} nodes per matched row {self._span}, and {left:.3g} are "
                f"left: enough for {affordable:,} rounds of this depth on {rows:,} rows"
                + _next_step("max_nodes_per_row", reserved, ".3g")
            )

    def _require_rows(self, rows: int) -> None:
        """Refuse unless so many rows fit under the cap, beside all that are reserved."""
        cap = self._policy.max_scored_rows
        if cap is None:
            return
        reserved = sum(other.scored_rows for other in self._reservations.values())
        left = max(0, cap - self._used("scored_rows") - reserved)
        if rows > left:
            raise Refusal(
                f"its policy allows {cap:,} scored rows {self._span}, and {left:,} are "
                f"left, not {rows:,}" + _next_step("max_scored_rows", reserved, ",")
            )

    def _require_ids(self, ids: int) -> None:
        cap = self._policy.max_offered_ids
        if cap is None:
            return
        left = max(0, cap - self._used("offered_ids"))
        if ids > left:
            raise Refusal(
                f"its policy allows {cap:,} offered ids {self._span}, and {left:,} are left, not "
                f"{ids:,}; every attempt's ids count, so ask its owner to raise max_offered_ids"
            )

    def _require_match_call(self, ids: int) -> None:
        cap = self._policy.max_match_calls
        if cap is not None and self._used("match_calls") >= cap:
            raise Refusal(
                f"its policy allows counting common ids {cap:,} times {self._span}, and none is "
                "left; ask its owner to raise max_match_calls"
            )
        self._require_ids(ids)

    def _is_free_scoring(self, reservation: Reservation, rows_digest: str, *, paid: bool) -> bool:
        """Say whether scoring these rows is a repeat, and within the allowance."""
        is_repeat = paid or (reservation.job_id, rows_digest) in self.spent.scored_tables
        is_allowed = reservation.repeats_scoring or self.spent.repeated_scorings < FREE_REPEATS
        return is_repeat and is_allowed

    def _count(self, **changes: Any) -> None:
        """Store new values for some fields of `spent`. If the store fails, nothing is counted."""
        spent = self.spent.model_copy(update=changes)
        self._write(spent)
        self.spent = spent

    def _count_ahead(self, field: str, amount: int, cap: int | None) -> None:
        """Add to a count. A crash may cost the guest a little more: a hundredth of its cap."""
        total = getattr(self.spent, field) + amount
        if total > getattr(self._stored, field):
            ahead = _MAX_STORED_AHEAD
            if cap is not None:
                ahead = max(0, min(ahead, cap // 100, cap - self._used(field) - amount))
            self._write(self._stored.model_copy(update={field: total + ahead}))
        self.spent = self.spent.model_copy(update={field: total})

    def _write(self, counts: Spent) -> None:
        self._store(counts)
        self._stored = counts


def rounds_within(nodes_per_row: float, nodes_per_round: int, rows: int) -> int:
    """Return how many whole rounds on so many matched rows fit into `nodes_per_row`."""
    nodes = (nodes_per_row + _TOLERANCE / 2) * rows
    return int(nodes // nodes_per_round)


def _next_step(cap_name: str, reserved: float, style: str) -> str:
    """Return the end of a refusal's message. Running jobs hold `reserved` of the cap."""
    if not reserved:
        return f"; ask for less, or ask its owner to raise {cap_name}"
    return f"; running jobs have reserved another {reserved:{style}}, so try again when they end"
