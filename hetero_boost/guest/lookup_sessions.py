"""The guest keeps a few look-up sessions with one host open, and uses each for many look-ups.

This runs at the guest. `wire.lookup` says what a session is, and `host/lookup_session.py` is the
host's half. What a protocol has set up for a session is its *state*. That exists only in memory,
and is thrown away with the session after any failure.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from hetero_boost.arrays import Bits
from hetero_boost.wire import outcomes, variables
from hetero_boost.wire.lookup import SESSION_IDLE_SECONDS
from hetero_boost.wire.messages_pb2 import Lookup, LookupVerdict, Nothing, Open
from hetero_boost.wire.outcomes import AbortCode
from hetero_boost.wire.requests import Task
from hetero_crypto.numbers import Malformed
from hetero_transfer.arrays import read_bits
from hetero_transfer.background import run_in_background
from hetero_transfer.channel import Channel, Variable, failure_of
from hetero_transfer.errors import PeerFailure, PeerUnavailable

State = TypeVar("State")
Result = TypeVar("Result")

MOST_SESSIONS = 4  # with one host
_REUSE_SECONDS = 0.9 * SESSION_IDLE_SECONDS  # so that the host does not end one as it is taken


@dataclass(frozen=True)
class SessionProtocol(Generic[State]):
    """How one protocol starts a session.

    Attributes:
        set_up: Makes the state, together with the host.
        set_up_bytes: About how much that sends and receives.
    """

    name: str
    set_up: Callable[[Channel], State]
    set_up_bytes: int


@dataclass(frozen=True)
class SessionHost:
    """How sessions reach one host.

    Attributes:
        open: Starts a session's channel.
        seconds_for: The time that the host has for a step in which so many bytes cross.
        guard: Encloses each look-up, as a circuit breaker does.
    """

    name: str
    dataset: str
    open: Callable[[], Channel]
    seconds_for: Callable[[float], float]
    guard: Callable[[], AbstractContextManager[None]]


class LookupSession(Generic[State]):
    """One session. One thread at a time may use it.

    Attributes:
        state: The protocol's.
        last_used: When its last look-up ended, on the monotonic clock.
        refusal: The host's latest refusal. That ends a look-up, but leaves the parties in step.
        is_late: The host has missed a deadline, which has ended the session.
        has_verdict: The host has answered the latest question.
        has_asked_for_scores: The host may have counted the latest question's rows as scored.
    """

    def __init__(self, host: SessionHost, protocol: SessionProtocol[State]) -> None:
        """Open the session, and set the protocol up."""
        self._host = host
        self._channel = host.open()
        self.refusal: PeerFailure | None = None
        self.is_late = False
        self.has_verdict = False
        self.has_asked_for_scores = False
        self.last_used = time.monotonic()
        request = Open(
            protocol=variables.VERSION,
            task=Task.LOOKUP.value,
            training_protocol=protocol.name,
        )
        with self._step(0):
            self._channel.send(variables.OPEN, request)
            consent = self._channel.receive(variables.CONSENT)
            self._channel.require(consent.training_protocol == protocol.name, "another protocol")
        with self._step(protocol.set_up_bytes):
            self.state = protocol.set_up(self._channel)

    @property
    def is_open(self) -> bool:
        return not self._channel.over

    def look_up(self, question: Lookup, size: float, score: "Score[State, Result]") -> Result:
        """Ask a question for which about `size` bytes will cross, and score the known ids."""
        self.has_verdict = False
        self.has_asked_for_scores = False
        try:
            with self._step(question.ByteSize() + size):
                self._channel.send(variables.LOOKUP, question)
                return score(self, self._receive_verdict(variables.KNOWN_IDS, len(question.ids)))
        finally:
            self.last_used = time.monotonic()

    def ask_for_scores(self, known_ids: int) -> Bits:
        """Have the host count the known ids as scored. Return which of them it will score."""
        self.has_asked_for_scores = True
        self._channel.send(variables.WANT_SCORES, Nothing())
        return self._receive_verdict(variables.SCORED_IDS, known_ids)

    def close(self) -> None:
        """End the session, without waiting for the host to hear of it."""
        run_in_background(self._channel.close)

    def _receive_verdict(self, variable: Variable[LookupVerdict], ids: int) -> Bits:
        """Return the host's bit for each of so many ids, or raise its refusal."""
        verdict = self._channel.receive(variable)
        self.has_verdict = True
        if verdict.HasField("refusal"):
            self.refusal = failure_of(self._host.name, verdict.refusal, "refused the look-up")
            raise self.refusal
        return read_bits(self._channel, verdict.ids, ids)

    @contextmanager
    def _step(self, size: float) -> Iterator[None]:
        """Give a block its deadline. End the session if it fails, other than by a refusal."""
        seconds = self._host.seconds_for(size)
        deadline = threading.Timer(seconds, self._give_up, [seconds])
        deadline.daemon = True
        deadline.start()
        try:
            try:
                yield
            except Malformed as error:
                raise self._channel.broke(str(error)) from None
        except BaseException as error:
            if error is not self.refusal:
                outcomes.abort(self._channel, error)
                self.close()
            raise
        finally:
            deadline.cancel()

    def _give_up(self, seconds: float) -> None:
        self.is_late = True
        late = PeerUnavailable(self._host.name, f"did not answer within {seconds:.3g} s")
        self._channel.abort(AbortCode.TRY_AGAIN.value, "it could wait no longer", late)


# A protocol's part in a look-up. It is given which ids the host knows, and calls `ask_for_scores`.
Score = Callable[[LookupSession[State], Bits], Result]


class Sessions(Protocol[State]):
    """A host's sessions under one protocol, at whichever of its addresses."""

    def look_up(self, question: Lookup, size: float, score: Score[State, Result]) -> Result:
        """Make a look-up, for which about `size` bytes will cross. `score` may be called again."""


class SessionPool(Generic[State]):
    """The sessions with one host, for all versions of a model. Several threads may use it at once.

    A session is opened when a look-up finds none idle.
    """

    def __init__(self, host: SessionHost, protocol: SessionProtocol[State]) -> None:
        self._host = host
        self._protocol = protocol
        self._turns = threading.Semaphore(MOST_SESSIONS)
        self._lock = threading.Lock()  # guards the one below
        self._idle: list[LookupSession[State]] = []  # the last used comes last

    def look_up(self, question: Lookup, size: float, score: Score[State, Result]) -> Result:
        """Make a look-up, for which about `size` bytes will cross, in a session of its own."""
        question.dataset = self._host.dataset
        if not self._turns.acquire(timeout=self._host.seconds_for(0)):
            busy = f"is busy with {MOST_SESSIONS} earlier look-ups"
            raise PeerUnavailable(self._host.name, busy, AbortCode.TRY_AGAIN)
        try:
            with self._host.guard():
                return self._look_up_or_repeat(question, size, score)
        finally:
            self._turns.release()

    def _look_up_or_repeat(
        self, question: Lookup, size: float, score: Score[State, Result]
    ) -> Result:
        """Use an idle session. Use a new one if there is none, or it turns out to have been lost.

        A look-up is repeated only before the host's first verdict, so no scoring counts twice.
        """
        session = self._take_idle()
        if session is not None:
            try:
                return self._use(session, question, size, score)
            except PeerUnavailable:
                if session.has_verdict or session.is_late:
                    raise
        return self._use(LookupSession(self._host, self._protocol), question, size, score)

    def _use(
        self,
        session: LookupSession[State],
        question: Lookup,
        size: float,
        score: Score[State, Result],
    ) -> Result:
        """Make a look-up in a session, and keep that for another unless it has ended."""
        try:
            return session.look_up(question, size, score)
        except PeerFailure as failure:
            if session.has_asked_for_scores and failure is not session.refusal:
                problem = f"{failure.problem}; it may have counted these ids as scored"
                raise type(failure)(failure.party, problem, failure.code) from None
            raise
        finally:
            with self._lock:
                self._idle.append(session)
                self._drop_ended()

    def _take_idle(self) -> LookupSession[State] | None:
        with self._lock:
            self._drop_ended()
            return self._idle.pop() if self._idle else None

    def _drop_ended(self) -> None:
        """Close the idle sessions that have ended, or that the host will end soon."""
        oldest = time.monotonic() - _REUSE_SECONDS
        for session in list(self._idle):
            if not session.is_open or session.last_used < oldest:
                self._idle.remove(session)
                session.close()
