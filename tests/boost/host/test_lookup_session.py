"""The look-up sessions that a host refuses to open."""

import pytest

from hetero_boost.errors import Refusal
from hetero_boost.host.lookup_session import serve_session
from hetero_boost.host.policy import Policy
from hetero_boost.wire import variables
from hetero_boost.wire.messages_pb2 import Open
from hetero_transfer import PeerError, memory_pair


@pytest.mark.parametrize(
    ("task", "allowed", "asked", "reason"),
    [
        ("predict", "sealed", "sealed", "does not allow this guest to look up ids"),
        ("lookup", "lattice", "sealed", "does not allow this guest the protocol 'sealed'"),
        ("lookup", "sealed", "lattice", "does not allow this guest the protocol 'lattice'"),
        ("lookup", "sealed", "later", "does not know the protocol 'later'"),
        ("lookup", "lattice", "lattice", "takes no session"),
    ],
)
def test_a_session_needs_the_task_and_the_protocol_in_the_policy(task, allowed, asked, reason):
    guest_end, host_end = memory_pair()
    guest = guest_end.open("telco")
    request = Open(protocol=variables.VERSION, task="lookup", training_protocol=asked)
    guest.send(variables.OPEN, request)
    policy = Policy(tasks=(task,), protocols=(allowed,))
    with pytest.raises(Refusal, match=reason):
        serve_session(host_end.open("guest"), policy, admit=None, timeout=5)
    with pytest.raises(PeerError, match=reason):
        guest.receive(variables.CONSENT)
