"""A host service admits one guest's look-ups by its policy, and has each one counted."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from hetero_boost.arrays import Bits
from hetero_boost.errors import Unavailable
from hetero_boost.host.lookup import check_question, read_question
from hetero_boost.host.lookup_session import AdmittedLookup
from hetero_boost.protocols import SEALED
from hetero_boost.wire.messages_pb2 import LookedUp, Lookup
from hetero_boost.wire.requests import ProtocolChoice, Task
from hetero_pipelines.hosting.lookup_cache import LookupCache
from hetero_pipelines.hosting.lookup_counts import REFUSED, Counts, LookupCounts
from hetero_pipelines.hosting.meters import GuestMeters
from hetero_pipelines.hosting.settings import GuestPolicy

_BURST_SECONDS = 1  # how far a guest may run ahead of its rate


class GuestLookups:
    """Answers the look-ups that one guest's policy, rate limit and caps allow.

    Attributes:
        policy: It is read anew for each look-up, even within a session.
    """

    def __init__(
        self,
        policy: GuestPolicy,
        cache: LookupCache,
        meters: GuestMeters,
        counts: LookupCounts,
        *,
        is_replica: bool,
    ) -> None:
        self._is_replica = is_replica
        self.policy = policy
        self.cache = cache
        self.counts = counts
        self._meters = meters
        self._paid_until = 0.0  # when the ids so far will have been earned, at the allowed rate
        self._lock = threading.Lock()

    @property
    def can_hold_rate(self) -> bool:
        """False at a replica whose policy has a rate. Only the service answers then."""
        return not (self._is_replica and self.policy.has_lookup_rate)

    def answer(self, data: bytes) -> LookedUp:
        """Answer a serialised question, or refuse it. Either way, count the call."""
        policy = self.policy
        dataset = None
        try:
            question = read_question(data)
            policy.require_in_force()
            policy.require(Task.LOOKUP)
            policy.require_sides()
            if question.shap:
                policy.require_shap()
            policy.require_dataset(question.dataset)
            dataset = question.dataset
            asked = len(question.ids)
            self._limit_rate(asked)
            answer = self.cache.answer(question)
            known = int.from_bytes(answer.known).bit_count()  # `known` has a bit for each id
            self._meters.meter(dataset).spend_lookup(asked, known)
        except BaseException:
            self.counts.add(dataset, REFUSED)
            raise
        counts = Counts(calls=1, ids=asked, unknown_ids=asked - known)
        self.counts.add(dataset, counts, question.version_id)
        return answer

    @contextmanager
    def admit(self, question: Lookup) -> Iterator[AdmittedLookup]:
        """Enclose one look-up of a session, or refuse it. Either way, count the call.

        Its ids count as offered at once, since the guest is then told which are known. A call that
        ends before its rows are charged counts as refused.
        """
        policy = self.policy
        dataset = None
        is_counted = False
        try:
            check_question(question)
            policy.require_in_force()
            policy.require(Task.LOOKUP)
            policy.require_protocol(ProtocolChoice(SEALED))
            policy.require_dataset(question.dataset)
            dataset = question.dataset
            asked = len(question.ids)
            self._limit_rate(asked)
            found = self.cache.find(question)
            meter = self._meters.meter(dataset)
            meter.spend_lookup(ids=asked, known_ids=0)

            def charge() -> Bits:
                nonlocal is_counted
                known = len(found.rows)
                meter.spend_lookup(ids=0, known_ids=known)
                is_scored = self._meters.scorings.admit(found.ids, found.rows)
                withheld = known - int(is_scored.sum())
                counts = Counts(1, ids=asked, unknown_ids=asked - known, withheld_ids=withheld)
                self.counts.add(dataset, counts, question.version_id)
                is_counted = True
                return is_scored

            yield AdmittedLookup(found, charge)
        finally:
            if not is_counted:
                self.counts.add(dataset, REFUSED)

    def _limit_rate(self, ids: int) -> None:
        """Charge so many ids to the guest's rate, or refuse if it is too far ahead already.

        A large call is paid for afterwards, so no call is too large ever to be answered.
        """
        if not self.can_hold_rate:
            raise Unavailable("its policy has a rate, which a replica cannot hold")
        rate = self.policy.lookups_per_second
        if rate is None or ids == 0:
            return
        now = time.monotonic()
        with self._lock:
            if self._paid_until >= now + _BURST_SECONDS:
                raise Unavailable(f"its policy allows this guest {rate:g} ids a second")
            self._paid_until = max(self._paid_until, now) + ids / rate
