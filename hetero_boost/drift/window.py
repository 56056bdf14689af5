"""A service compares its recent look-ups with a version's profile, and logs what changes."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

from hetero_boost.arrays import Rows
from hetero_boost.data.table import Table
from hetero_boost.drift.compare import Problem, compare
from hetero_boost.drift.profile import Profile

logger = logging.getLogger(__name__)

WINDOW_PEOPLE = 500
_PEOPLE_BETWEEN_CHECKS = 50

Row = TypeVar("Row")


class DriftWindow(Generic[Row]):
    """The latest row of each of the last people to be looked up. Several threads may add to it.

    A person counts once, so that a probe that repeats one id does not look like a constant column.
    """

    def __init__(
        self, subject: str, profile: Profile | None, read: Callable[[list[Row]], tuple[Table, Rows]]
    ) -> None:
        """`subject` names the version in the log. `read` gives a table, and some rows' places."""
        self._subject = subject
        self._profile = profile
        self._read = read
        self._rows: OrderedDict[Hashable, Row] = OrderedDict()  # by person, oldest first
        self._unchecked: set[Hashable] = set()
        self._problems: dict[str, Problem] = {}  # by column, as last logged
        self._lock = threading.Lock()
        if profile is None:
            logger.warning("%s has no profile, so the check for drift is not available", subject)

    def add(self, rows_by_person: Iterable[tuple[Hashable, Row]]) -> None:
        """Note some people's rows, and check the window if enough have come since the last time."""
        if self._profile is None:
            return
        with self._lock:
            for person, row in rows_by_person:
                self._rows[person] = row
                self._rows.move_to_end(person)
                self._unchecked.add(person)
                if len(self._rows) > WINDOW_PEOPLE:
                    self._rows.popitem(last=False)
            if len(self._unchecked) >= _PEOPLE_BETWEEN_CHECKS:
                self._unchecked.clear()
                self._check(self._profile)

    def _check(self, profile: Profile) -> None:
        """Log each column whose problem is new, or has ended."""
        table, rows = self._read(list(self._rows.values()))
        for drift in compare(profile, table, rows):
            if drift.problem == self._problems.get(drift.column):
                continue
            if drift.problem is None:
                del self._problems[drift.column]
                text = f"column {drift.column!r} no longer shows drift"
            else:
                self._problems[drift.column] = drift.problem
                text = drift.describe(f"the last {len(rows):,} people who were looked up")
            logger.warning("drift in %s: %s", self._subject, text)
