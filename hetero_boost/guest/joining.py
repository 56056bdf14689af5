"""The guest opens a job: it sends each host a request, and collects their consents.

A consent is the message with which a host accepts a request. A fingerprint is a keyed hash of a
host's table, which shows whether the table has changed.
"""

import logging
import time
from collections.abc import Collection, Mapping
from concurrent.futures import wait
from functools import partial
from typing import Any

from hetero_boost.errors import Aborted
from hetero_boost.guest.roster import HostState
from hetero_boost.guest.session import Session
from hetero_boost.protocols import DEFAULT_PROTOCOL
from hetero_boost.protocols.guest_half import GuestHalf, JoinedHosts
from hetero_boost.wire import variables
from hetero_boost.wire.messages_pb2 import Consent
from hetero_boost.wire.requests import (
    UNKNOWN_TASK,
    PredictRequest,
    TableRequest,
    TrainRequest,
    is_served_by,
)
from hetero_transfer.channel import Channel
from hetero_transfer.errors import PeerError, PeerFailure, PeerUnavailable

logger = logging.getLogger(__name__)

_FINGERPRINT_LENGTH = 64
_SECONDS_BETWEEN_CALLS = 0.5
_POLL_SECONDS = 0.1
_LEFT_OUT = "it went ahead without this host"


def join_hosts(
    session: Session,
    protocol: GuestHalf[Any],
    requests: Mapping[str, TableRequest],
    optional: Collection[str] = (),
) -> JoinedHosts:
    """Send each host its request, and return those that have consented.

    A required host that refuses or cannot be reached fails the job. An optional one is called
    again and again until `join_seconds` are over, and is then left out.
    """
    for name in requests:
        session.roster.add(name)
    calls = _HostCalls(session, protocol, requests)
    deadline = time.monotonic() + session.hosts.connecting.join_seconds
    with session.tracker.timer.phase("open"):
        attempts = [session.start(partial(calls.join_optional, name)) for name in optional]
        required = [name for name in requests if name not in optional]
        session.run_in_parallel([partial(calls.join_required, name) for name in required])
        while wait(attempts, _POLL_SECONDS).not_done and time.monotonic() < deadline:
            session.check()  # a host that has joined may fail meanwhile

    for name in optional:
        calls.leave_out_unless_joined(name)
    joined = [name for name, state in session.roster.states.items() if state is HostState.JOINED]
    _require_enough(session, joined, optional)
    channels = {name: calls.channels[name] for name in joined}
    session.establish(list(channels.values()))
    return JoinedHosts(
        channels=channels,
        consents={name: calls.consents[name] for name in joined},
        workers=session.workers,
        run_in_parallel=session.run_in_parallel,
    )


class _HostCalls:
    """The guest's calls to its hosts while a job opens. Each host's runs on a thread of its own."""

    def __init__(
        self, session: Session, protocol: GuestHalf[Any], requests: Mapping[str, TableRequest]
    ) -> None:
        self.channels: dict[str, Channel] = {}
        self.consents: dict[str, Consent] = {}
        self._session = session
        self._protocol = protocol
        self._requests = requests
        self._last_failures: dict[str, PeerFailure] = {}  # of optional hosts

    def join_required(self, name: str) -> None:
        """Call a host once. From its consent on, its failure stops the job."""
        self._join(name)
        self.channels[name].watch(self._session.abort)

    def join_optional(self, name: str) -> None:
        """Keep calling a host until it consents or refuses, or the job goes ahead without it."""
        roster = self._session.roster
        while roster.states[name] is HostState.PENDING:
            try:
                self._join(name)
            except PeerUnavailable as failure:
                self._last_failures[name] = failure
                time.sleep(_SECONDS_BETWEEN_CALLS)
            except PeerFailure as failure:
                self._last_failures[name] = failure
                roster.move(name, HostState.FAILED)

    def leave_out_unless_joined(self, name: str) -> None:
        """At the deadline, give up on an optional host that has not joined, and say why."""
        session = self._session
        if session.roster.move(name, HostState.DISCARDED):
            session.hang_up(name, Aborted(_LEFT_OUT))
        if session.roster.states[name] is not HostState.JOINED:
            why = self._last_failures.get(name) or f"host {name} did not answer in time"
            logger.warning("%s; it is left out", why)

    def _join(self, name: str) -> None:
        """Send a host its request, and check its consent."""
        request = self._requests[name]
        channel = self._session.dial(name, request)
        consent = _receive_consent(channel, request)
        # A host that is too old to read the protocol's name would go on with the default.
        if not is_served_by(request, consent.training_protocol or DEFAULT_PROTOCOL):
            problem = f"does not know the protocol {request.protocol.name!r}; it needs an upgrade"
            raise PeerError(name, problem)
        if isinstance(request, TrainRequest) and request.repeats and not consent.max_repeated_rows:
            raise PeerError(name, "is too old to train with `match_by`; it needs an upgrade")
        if isinstance(request, TrainRequest) and request.tuning is not None and not consent.tuning:
            raise PeerError(name, "is too old to tune; it needs an upgrade")
        if isinstance(request, PredictRequest) and request.shap and not consent.shap:
            raise PeerError(name, "is too old for `shap`; it needs an upgrade")
        self._protocol.check_consent(channel, request.protocol, consent)
        lengths = [len(fingerprint) for fingerprint in consent.fingerprints]
        expected_lengths = [_FINGERPRINT_LENGTH] * len(request.datasets)
        channel.require(lengths == expected_lengths, "it sent no fingerprint")
        self.channels[name] = channel
        self.consents[name] = consent
        if not self._session.roster.move(name, HostState.JOINED):  # the deadline came first
            self._session.hang_up(name, Aborted(_LEFT_OUT))


def _receive_consent(channel: Channel, request: TableRequest) -> Consent:
    """Receive a host's consent. A released host blames the guest for a task that it lacks."""
    try:
        return channel.receive(variables.CONSENT)
    except PeerError as error:
        if error.problem.endswith(UNKNOWN_TASK):
            problem = f"is too old to {request.task.value}; it needs an upgrade"
            raise PeerError(channel.peer, problem) from None
        raise


def _require_enough(session: Session, joined: Collection[str], optional: Collection[str]) -> None:
    """Fail a job with optional hosts if fewer than `min_hosts` have joined in all."""
    min_hosts = session.hosts.connecting.min_hosts
    absent = [name for name in optional if name not in joined]
    if not absent or len(joined) >= min_hosts:
        return
    problem = f"did not join, and `min_hosts` is {min_hosts}"
    if session.roster.states[absent[0]] is HostState.FAILED:
        raise PeerError(absent[0], problem)
    raise PeerUnavailable(absent[0], problem)
