"""A host service bounds the look-up sessions that each guest holds, and ends them when it stops.

Sessions are counted apart from jobs, so neither kind can keep the other out.
"""

import threading
from collections import defaultdict

from hetero_boost.errors import Unavailable
from hetero_boost.host.lookup_session import Admit, serve_session
from hetero_boost.host.policy import Policy
from hetero_boost.wire import outcomes
from hetero_transfer.channel import Channel

MOST_SESSIONS = 16  # for each guest


class LookupSessions:
    """The open sessions of all guests."""

    def __init__(self, timeout: float) -> None:
        """Within a look-up, a guest may take `timeout` seconds over a message."""
        self._timeout = timeout
        self._stopping = Unavailable("it is stopping")
        self._lock = threading.Lock()  # guards the one below
        self._channels: dict[str, set[Channel]] = defaultdict(set)  # by guest

    def serve(self, channel: Channel, guest: str, policy: Policy, admit: Admit) -> None:
        """Serve a session to its end, or refuse it. A failure goes to the guest, and is raised."""
        with self._lock:
            channels = self._channels[guest]
            has_room = sum(1 for other in channels if not other.over) < MOST_SESSIONS
            channels.add(channel)
            if not has_room:
                full = Unavailable(f"this guest has {MOST_SESSIONS} look-up sessions open")
                outcomes.abort(channel, full)
        try:
            channel.check()
            serve_session(channel, policy, admit, self._timeout)
        except Unavailable as error:
            if error is not self._stopping:
                raise
        finally:
            with self._lock:
                channels.remove(channel)

    @property
    def are_open(self) -> bool:
        """Whether any guest has a session."""
        with self._lock:
            return any(self._channels.values())

    def close(self) -> None:
        """End every session, since the service stops."""
        with self._lock:
            channels = [channel for held in self._channels.values() for channel in held]
        for channel in channels:
            outcomes.abort(channel, self._stopping)
