"""The scoring service spreads one host's look-ups over its addresses. It runs at the guest.

A look-up that one address fails to answer goes to the next. A refusal is the host's own decision,
so it is never taken elsewhere. Each address gets a copy of the question, which it fills in.
"""

import copy
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from hetero_boost.guest.lookup_sessions import Result, Score, SessionProtocol, State
from hetero_boost.wire.messages_pb2 import Lookup
from hetero_pipelines.scoring.host_client import HostClient
from hetero_transfer.background import run_in_background
from hetero_transfer.errors import PeerUnavailable

Answer = TypeVar("Answer")


class HostReplicas:
    """One host, at one address or several. Several threads may use it at once.

    Attributes:
        clients: One for each address. They are replaced when the certificates are read again.
    """

    def __init__(self, clients: Sequence[HostClient]) -> None:
        self.clients = clients
        self._turns = itertools.count()

    def __call__(self, question: Lookup) -> bytes:
        """Send the host a stateless question, and return the bytes of its answer."""
        return self.ask(question, lambda client: client(copy.copy(question)))

    def sessions(self, protocol: SessionProtocol[State]) -> "_Sessions[State]":
        """Return the host's look-up sessions under a protocol."""
        return _Sessions(self, protocol)

    def ask(self, question: Lookup, ask: Callable[[HostClient], Answer]) -> Answer:
        """Get an answer from some address. If none gives one, raise the most telling failure.

        A question with no ids is meant to make the host ready, so it goes to every address. That
        is also how one that was down is found to be back, with no request waiting for it.
        """
        clients = self.clients
        if len(clients) == 1:
            return ask(clients[0])
        if not question.ids:
            return _ask_all(clients, ask)
        first = next(self._turns) % len(clients)
        in_turn = [*clients[first:], *clients[:first]]
        failures = []
        for client in sorted(in_turn, key=lambda client: client.is_down):
            try:
                return ask(client)
            except PeerUnavailable as failure:
                failures.append(failure)
        raise _most_telling(failures)


@dataclass(frozen=True)
class _Sessions(Generic[State]):
    """The sessions at all of a host's addresses."""

    host: HostReplicas
    protocol: SessionProtocol[State]

    def look_up(self, question: Lookup, size: float, score: Score[State, Result]) -> Result:
        def ask(client: HostClient) -> Result:
            return client.sessions(self.protocol).look_up(copy.copy(question), size, score)

        return self.host.ask(question, ask)


def _ask_all(clients: Sequence[HostClient], ask: Callable[[HostClient], Answer]) -> Answer:
    """Ask every address at once, and return one answer. Any refusal is raised."""
    answers = []
    failures = []
    for asked in [run_in_background(partial(ask, client)) for client in clients]:
        try:
            answers.append(asked.result())
        except PeerUnavailable as failure:
            failures.append(failure)
    if not answers:
        raise _most_telling(failures)
    return answers[0]


def _most_telling(failures: Sequence[PeerUnavailable]) -> PeerUnavailable:
    """Return a failure that the host itself has reported, or else the first."""
    return next((failure for failure in failures if failure.code), failures[0])
