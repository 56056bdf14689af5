"""A host's half of a look-up session: it consents, and then serves one look-up after another.

This runs at a host. `wire.lookup` says what a session is, and `guest/lookup_sessions.py` is the
guest's half. A session holds no table and no share. Each look-up finds its own.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass

from hetero_boost.arrays import Bits
from hetero_boost.errors import Unavailable
from hetero_boost.host.lookup import FoundIds, failure_for_guest
from hetero_boost.host.policy import Policy
from hetero_boost.protocols.host_half import LookupServer, host_half
from hetero_boost.wire import outcomes, variables
from hetero_boost.wire.lookup import SESSION_IDLE_SECONDS
from hetero_boost.wire.messages_pb2 import Consent, Lookup, LookupVerdict
from hetero_boost.wire.requests import ProtocolChoice, Task
from hetero_crypto.numbers import Malformed
from hetero_transfer.arrays import write_bits
from hetero_transfer.channel import Channel
from hetero_transfer.errors import PeerError, PeerUnavailable


@dataclass(frozen=True)
class AdmittedLookup:
    """A look-up that may go ahead.

    Attributes:
        charge: Counts the known ids as scored, or refuses. It returns which of them get a score.
    """

    found: FoundIds
    charge: Callable[[], Bits]


# Encloses one look-up. On entry it checks the question and finds its ids, or refuses.
Admit = Callable[[Lookup], AbstractContextManager[AdmittedLookup]]


def serve_session(channel: Channel, policy: Policy, admit: Admit, timeout: float) -> None:
    """Serve a session until it ends. The guest is told of a failure, which is then raised.

    Within a look-up, the guest may take `timeout` seconds over a message.
    """
    try:
        channel.patience = timeout
        server = _consent(channel, policy)
        while (question := _next_question(channel)) is not None:
            channel.patience = timeout
            _serve_lookup(channel, server, admit, question)
    except Malformed as error:
        failure = channel.broke(str(error))
        outcomes.abort(channel, failure)
        raise failure from None
    except PeerUnavailable:  # a new session may do better, which this code tells the guest
        outcomes.abort(channel, Unavailable("the guest kept it waiting for too long"))
        raise
    except BaseException as error:
        outcomes.abort(channel, error)
        raise


def _consent(channel: Channel, policy: Policy) -> LookupServer:
    """Accept the guest's request for a session, or refuse it. Then set the protocol up."""
    request = channel.receive(variables.OPEN)
    variables.require_version(request.protocol)
    channel.require(request.task == Task.LOOKUP, "an unknown task")
    policy.require(Task.LOOKUP)
    policy.require_protocol(ProtocolChoice(request.training_protocol))
    set_up = host_half(request.training_protocol).lookup_server()
    channel.send(variables.CONSENT, Consent(training_protocol=request.training_protocol))
    return set_up(channel)


def _next_question(channel: Channel) -> Lookup | None:
    """Wait for the guest's next look-up. Return None if it has left, or has made none for long."""
    channel.patience = SESSION_IDLE_SECONDS
    try:
        return channel.receive(variables.LOOKUP)
    except PeerUnavailable:  # it was lost, or the time is up
        outcomes.abort(channel, Unavailable("the session was idle for too long"))
        return None
    except PeerError:
        if not channel.over:  # it has neither said goodbye nor aborted
            raise
        return None


def _serve_lookup(channel: Channel, server: LookupServer, admit: Admit, question: Lookup) -> None:
    """Serve one look-up. A refusal comes while the parties are in step, so the session goes on.

    Rows count as scored only when the guest asks for their scores. So a look-up that breaks before
    then can be made again at no cost to them.
    """
    with ExitStack() as stack:
        try:
            lookup = stack.enter_context(admit(question))
        except Exception as error:
            channel.send(variables.KNOWN_IDS, LookupVerdict(refusal=failure_for_guest(error)))
            return
        found = lookup.found
        channel.send(variables.KNOWN_IDS, LookupVerdict(ids=write_bits(found.known)))
        open_scores = server.score(found.share, len(found.rows), found.sides)

        channel.receive(variables.WANT_SCORES)
        try:
            is_scored = lookup.charge()
        except Exception as error:
            channel.send(variables.SCORED_IDS, LookupVerdict(refusal=failure_for_guest(error)))
            return
        channel.send(variables.SCORED_IDS, LookupVerdict(ids=write_bits(is_scored)))
        open_scores(is_scored)
