"""A host service admits one guest's look-ups by its policy, and counts them for the audit."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from hetero_boost.arrays import Bits
from hetero_boost.errors import Unavailable
from hetero_boost.host.lookup import check_question, read_question
from hetero_boost.host.lookup_session import AdmittedLookup
from hetero_boost.wire.messages_pb2 import LookedUp, Lookup
from hetero_boost.wire.requests import Task
from hetero_pipelines.hosting.lookup_cache import LookupCache
from hetero_pipelines.hosting.meters import GuestMeters
from hetero_pipelines.hosting.settings import GuestPolicy

_BURST_SECONDS = 1  # how far a guest may run ahead of its rate


@dataclass(frozen=True)
class _Counts:
    """How many look-ups a guest has made, as the audit file records them."""

    calls: int = 0
    ids: int = 0  # in the calls that were answered
    unknown_ids: int = 0  # of those, the ids that the table lacks
    withheld_ids: int = 0  # and those that had been scored too often
    refused: int = 0  # calls

    def __add__(self, other: "_Counts") -> "_Counts":
        return _Counts(
            calls=self.calls + other.calls,
            ids=self.ids + other.ids,
            unknown_ids=self.unknown_ids + other.unknown_ids,
            withheld_ids=self.withheld_ids + other.withheld_ids,
            refused=self.refused + other.refused,
        )


class GuestLookups:
    """Answers the look-ups that one guest's policy, rate limit and caps allow."""

    def __init__(self, policy: GuestPolicy, cache: LookupCache, meters: GuestMeters) -> None:
        self._policy = policy
        self._cache = cache
        self._meters = meters
        # By dataset. Calls that were refused before their dataset was accepted are under None.
        self._counts: dict[str | None, _Counts] = defaultdict(_Counts)
        self._paid_until = 0.0  # when the ids so far will have been earned, at the allowed rate
        self._lock = threading.Lock()

    def answer(self, data: bytes) -> LookedUp:
        """Answer a serialised question, or refuse it. Either way, count the call."""
        dataset = None
        counts = _Counts(calls=1, refused=1)
        try:
            question = read_question(data)
            self._policy.require(Task.LOOKUP)
            self._policy.require_sides()
            if question.shap:
                self._policy.require_shap()
            self._policy.require_dataset(question.dataset)
            dataset = question.dataset
            asked = len(question.ids)
            self._limit_rate(asked)
            answer = self._cache.answer(question)
            known = int.from_bytes(answer.known).bit_count()  # `known` has a bit for each id
            self._meters.meter(dataset).spend_lookup(asked, known)
            counts = _Counts(calls=1, ids=asked, unknown_ids=asked - known)
            return answer
        finally:
            with self._lock:
                self._counts[dataset] += counts

    @contextmanager
    def admit(self, question: Lookup) -> Iterator[AdmittedLookup]:
        """Enclose one look-up of a session, or refuse it. Either way, count the call.

        Its ids count as offered at once, since the guest is then told which are known. A call that
        ends before its rows are charged counts as refused.
        """
        dataset = None
        counts = _Counts(calls=1, refused=1)
        try:
            check_question(question)
            self._policy.require_dataset(question.dataset)
            dataset = question.dataset
            asked = len(question.ids)
            self._limit_rate(asked)
            found = self._cache.find(question)
            meter = self._meters.meter(dataset)
            meter.spend_lookup(ids=asked, known_ids=0)

            def charge() -> Bits:
                nonlocal counts
                known = len(found.rows)
                meter.spend_lookup(ids=0, known_ids=known)
                is_scored = self._meters.scorings.admit(found.ids, found.rows)
                withheld = known - int(is_scored.sum())
                counts = _Counts(1, ids=asked, unknown_ids=asked - known, withheld_ids=withheld)
                return is_scored

            yield AdmittedLookup(found, charge)
        finally:
            with self._lock:
                self._counts[dataset] += counts

    def count_refused_session(self) -> None:
        """Count a session that was refused as one refused call."""
        with self._lock:
            self._counts[None] += _Counts(calls=1, refused=1)

    def take_counts(self) -> list[dict[str, Any]]:
        """Return each dataset's counts since the last call, as fields of an audit record."""
        with self._lock:
            taken = self._counts
            self._counts = defaultdict(_Counts)
        records = []
        for dataset, counts in taken.items():
            datasets = [] if dataset is None else [dataset]
            records.append({"datasets": datasets} | asdict(counts))
        return records

    def _limit_rate(self, ids: int) -> None:
        """Charge so many ids to the guest's rate, or refuse if it is too far ahead already.

        A large call is paid for afterwards, so no call is too large ever to be answered.
        """
        rate = self._policy.lookups_per_second
        if rate is None or ids == 0:
            return
        now = time.monotonic()
        with self._lock:
            if self._paid_until >= now + _BURST_SECONDS:
                raise Unavailable(f"its policy allows this guest {rate:g} ids a second")
            self._paid_until = max(self._paid_until, now) + ids / rate
