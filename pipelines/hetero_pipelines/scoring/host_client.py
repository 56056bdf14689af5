"""The scoring service's client for look-ups at one address. It runs at the guest.

A look-up asks a host which way a few ids go at all its splits, for online scoring. A local host is
a host that the guest starts itself, as a child process, instead of calling a service.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from google.protobuf.message import DecodeError

from hetero_boost.guest.hosts import HostLink
from hetero_boost.guest.lookup_sessions import SessionHost, SessionPool, SessionProtocol, State
from hetero_boost.wire.messages_pb2 import LookedUp, Lookup
from hetero_pipelines.connecting.local_process import HostProcess
from hetero_pipelines.logs import log
from hetero_transfer.client import Client
from hetero_transfer.errors import PeerUnavailable

_SMALL_BYTES = 16_384  # a question and its answer of this size get no time for the network
_SLOWEST_RATE = 100_000  # bytes a second, a little under 1 Mbit/s


class HostClient:
    """Sends look-ups to one host, behind a circuit breaker. Several threads may use it at once.

    While the host is silent, one request at a time waits for it, and the others fail at once.
    """

    def __init__(self, name: str, link: HostLink, seconds: float) -> None:
        """Prepare to call the host of this name, which has so many `seconds` for each answer."""
        endpoint = link.endpoint
        client = endpoint.client(name) if isinstance(endpoint, HostProcess) else endpoint
        assert isinstance(client, Client)
        self.client = client
        self.address = "(local)" if link.local else client.address
        self._endpoint = endpoint
        self._name = name
        self._dataset = link.dataset
        self._seconds = seconds
        self._answer_bytes_per_id = 0.0  # one bit for each of the host's splits
        self._lock = threading.Lock()  # guards the three below
        self._pools: dict[str, SessionPool[Any]] = {}  # by protocol
        self._outage: PeerUnavailable | None = None  # the last call's failure, if it got no answer
        self._probing_until = 0.0  # the deadline of the one call that is trying the silent host

    def has_died(self) -> bool:
        """Tell whether this is a local host whose process has ended. It does not come back."""
        return isinstance(self._endpoint, HostProcess) and self._endpoint.process.poll() is not None

    @property
    def is_down(self) -> bool:
        """Whether the last look-up got no answer."""
        return self._outage is not None

    def __call__(self, question: Lookup) -> bytes:
        """Address a question to the host's dataset, send it, and return the answer's bytes."""
        question.dataset = self._dataset
        data = question.SerializeToString()
        seconds = self._seconds_for(len(data) + len(question.ids) * self._answer_bytes_per_id)
        with self._circuit_breaker():
            answer = self.client.ask(self._name, data, seconds)
        self._note_size(answer)
        return answer

    def sessions(self, protocol: SessionProtocol[State]) -> SessionPool[State]:
        """Return the host's look-up sessions under a protocol. They end with the connection."""
        host = SessionHost(
            name=self._name,
            dataset=self._dataset,
            open=partial(self.client.open_session, self._name),
            seconds_for=self._seconds_for,
            guard=self._circuit_breaker,
        )
        with self._lock:
            return self._pools.setdefault(protocol.name, SessionPool(host, protocol))

    @contextmanager
    def _circuit_breaker(self) -> Iterator[None]:
        """Enclose one look-up. Fail at once if it is not its turn to try a silent host."""
        self._require_turn()
        outage = None
        try:
            yield
        except PeerUnavailable as failure:
            # A failure with a code is the host's own answer, such as that it is over its rate.
            if not failure.code:
                outage = failure
            raise
        finally:
            self._record(outage)

    def _seconds_for(self, size: float) -> float:
        """Return the host's time, and on top what a slow link needs for so many bytes."""
        return self._seconds + max(0, size - _SMALL_BYTES) / _SLOWEST_RATE

    def _note_size(self, answer: bytes) -> None:
        """Learn from an answer how long the next may be. A malformed one is refused later."""
        with suppress(DecodeError):
            self._answer_bytes_per_id = LookedUp.FromString(answer).splits / 8

    def _require_turn(self) -> None:
        """Fail at once if the host is silent and another call is already trying it."""
        with self._lock:
            if self._outage is None:
                return
            if time.monotonic() < self._probing_until:
                raise PeerUnavailable(self._name, self._outage.problem)
            self._probing_until = time.monotonic() + self._seconds

    def _record(self, outage: PeerUnavailable | None) -> None:
        """Note whether a call found the host silent, and log it if the host went down or up."""
        with self._lock:
            was_down = self._outage is not None
            self._outage = outage
            self._probing_until = 0.0
        is_down = outage is not None
        if is_down != was_down:
            event = "host down" if is_down else "host up"
            log(event, host=self._name, address=self.address, message=str(outage or ""))
