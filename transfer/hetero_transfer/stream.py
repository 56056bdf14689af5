"""A channel's link over one gRPC call. The guest's client and a host's server both use it."""

import threading
import time
from collections.abc import Callable, Iterable

import grpc

from hetero_transfer.channel import PIECE_BYTES, Channel
from hetero_transfer.errors import PeerFailure, PeerUnavailable
from hetero_transfer.pacing import GREETING, PART, RECEIPT, PacedOutbox, SizedFrame
from hetero_transfer.progress import Progress
from hetero_transfer.wire_pb2 import Frame

SERVICE = "hetero_transfer.Host"
JOB_METHOD = "Job"  # one job: a stream of frames each way
SESSION_METHOD = "Session"  # as a job, but for many look-ups. Released hosts lack it.
ASK_METHOD = "Ask"  # one question and its answer, outside any job

_LAST_FRAME_SECONDS = 1.0  # how long a goodbye or an abort has to reach the peer
_POLL_SECONDS = 0.01


def heartbeat_options(timeout: float) -> list[tuple[str, int]]:
    """Return the gRPC options with which a dead or frozen peer is noticed within `timeout` seconds.

    The heartbeat is HTTP/2's ping. gRPC answers pings on its own threads, so a party that is busy
    is not taken for dead. A ping travels behind the data, whose queue `pacing` keeps short.
    """
    milliseconds = int(1000 * timeout)
    return [
        ("grpc.keepalive_time_ms", milliseconds // 4),
        ("grpc.keepalive_timeout_ms", milliseconds // 2),
        ("grpc.http2.ping_timeout_ms", milliseconds // 2),
        # By default gRPC neither sends nor tolerates many pings on a connection with no data.
        ("grpc.keepalive_permit_without_calls", 1),
        ("grpc.http2.max_pings_without_data", 0),
        ("grpc.http2.min_ping_interval_without_data_ms", 100),
        ("grpc.http2.max_ping_strikes", 0),
    ]


class GrpcLink:
    """The `Link` of one job, which is one streaming gRPC call.

    Args:
        outbox: Where the link puts the frames to send. gRPC must be reading them from there.
        cancel: Ends the call at once.
        progress: When the call last carried some of the job's data, either way.
        timeout: The seconds for which the frames before a goodbye may stand still.
    """

    def __init__(
        self, outbox: PacedOutbox, cancel: Callable[[], object], progress: Progress, timeout: float
    ) -> None:
        self._outbox = outbox
        self._cancel: Callable[[], object] | None = cancel
        self._progress = progress
        self._settling_seconds = timeout
        self._call_ended = threading.Event()
        self._parts = bytearray()  # of the peer's next piece

    def transmit(self, frame: Frame, timeout: float) -> None:
        """Queue a frame for the peer. Raise `TimeoutError` if no room comes within `timeout`."""
        self._outbox.put(frame, timeout)

    def finish(self, last: Frame) -> None:
        """Send a goodbye after the frames that wait, or an abort in their place."""
        is_abort = last.HasField("abort")
        if is_abort:
            self._settling_seconds = _LAST_FRAME_SECONDS
        self._outbox.end(last, drop=is_abort)

    def release(self) -> None:
        """Let our frames arrive for as long as they move. Then give the call a moment to end."""
        since = time.monotonic()
        while not (self._outbox.is_settled or self._call_ended.is_set()):
            if self._progress.seconds_still(since) > self._settling_seconds:
                break
            self._call_ended.wait(_POLL_SECONDS)
        else:
            self._call_ended.wait(_LAST_FRAME_SECONDS)
        cancel = self._cancel
        self._cancel = None  # lets go of the call, which may refer back to this link
        if cancel is not None:
            cancel()
        self._outbox.end(drop=True)  # frees gRPC's thread, if that still waits for a receipt

    def deliver_incoming(
        self,
        incoming: Iterable[Frame],
        channel: Channel,
        explain: Callable[[str], PeerFailure] | None = None,
    ) -> None:
        """Hand the peer's frames to the channel until the call ends. Needs a thread of its own.

        If the call fails in the middle of the job, `explain` turns gRPC's account of that into the
        channel's error.
        """
        failure: PeerFailure = connection_closed(channel)
        try:
            for frame in incoming:
                self._take(frame, channel)
        except grpc.RpcError as error:
            if explain is not None and isinstance(error, grpc.Call) and not channel.over:
                failure = explain(error.details() or "")
        finally:
            channel.lose(failure)
            self._outbox.hear_no_more()
            self._call_ended.set()

    def _take(self, frame: Frame, channel: Channel) -> None:
        """Act on a frame that is meant for the link, and hand any other to the channel."""
        piece = frame.piece
        if piece.name == GREETING and channel.role == "guest" and piece.tag:
            self._outbox.agree(piece.tag[0], greet=False)
            return
        if not self._outbox.peer_paces:
            self._deliver(frame, channel)
            return
        if piece.name == RECEIPT:
            if self._outbox.confirm():
                self._progress.note()
            return
        counts = SizedFrame(frame).counts
        if counts:
            self._outbox.send_receipt()
            self._progress.note()
        # The channel refuses a part by its name, if it is too short or makes a piece too long.
        if piece.name == PART and counts and len(self._parts) < PIECE_BYTES:
            self._parts += piece.data
            return
        if self._parts and frame.HasField("piece"):
            self._parts += piece.data
            piece.data = bytes(self._parts)
            self._parts.clear()
        self._deliver(frame, channel)

    def _deliver(self, frame: Frame, channel: Channel) -> None:
        """Hand a frame to the channel, and wait for room there without holding up our own."""
        try:
            channel.deliver(frame, timeout=0)
        except TimeoutError:
            with self._outbox.deaf():
                channel.deliver(frame)


def connection_closed(channel: Channel) -> PeerUnavailable:
    """Return the error for a call that ended with neither a goodbye nor an abort from the peer."""
    return PeerUnavailable(channel.peer, "was lost: the connection closed")
