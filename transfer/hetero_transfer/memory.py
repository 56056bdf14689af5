"""Both ends of a connection in one process. Messages are still serialised."""

import queue

from hetero_transfer.channel import PATIENCE, Channel, Endpoint
from hetero_transfer.errors import PeerUnavailable
from hetero_transfer.wire_pb2 import Frame


class _Link:
    peer: Channel

    def transmit(self, frame: Frame, timeout: float) -> None:
        self.peer.deliver(frame, timeout)

    def finish(self, last: Frame) -> None:
        self.peer.deliver(last)

    def release(self) -> None:
        pass


class _GuestEnd:
    def __init__(self, jobs: queue.SimpleQueue[Channel | None], patience: float) -> None:
        self._jobs, self._patience = jobs, patience

    def open(self, peer: str) -> Channel:
        out, back = _Link(), _Link()
        back.peer = Channel(out, "guest", peer, self._patience)
        out.peer = Channel(back, "host", "guest", self._patience)
        self._jobs.put(out.peer)
        return back.peer

    def close(self) -> None:
        """No more jobs will come, so a host that waits for one should stop."""
        self._jobs.put(None)


class _HostEnd:
    def __init__(self, jobs: queue.SimpleQueue[Channel | None], patience: float) -> None:
        self._jobs, self._patience = jobs, patience

    def open(self, peer: str) -> Channel:
        try:
            channel = self._jobs.get(timeout=self._patience)
        except queue.Empty:
            raise PeerUnavailable(peer, f"opened no job within {self._patience:g} s") from None
        if channel is None:
            self._jobs.put(None)
            raise PeerUnavailable(peer, "has closed its end")
        return channel


def memory_pair(patience: float = PATIENCE) -> tuple[_GuestEnd, Endpoint]:
    """The guest's end and the host's. No wait lasts longer than `patience` seconds."""
    jobs: queue.SimpleQueue[Channel | None] = queue.SimpleQueue()
    return _GuestEnd(jobs, patience), _HostEnd(jobs, patience)
