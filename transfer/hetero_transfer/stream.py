"""A channel over one gRPC stream: what the client and the server have in common."""

import threading
from collections.abc import Callable, Iterable, Iterator

import grpc

from hetero_transfer.channel import Channel
from hetero_transfer.errors import PeerFailure, PeerUnavailable
from hetero_transfer.mailbox import Mailbox
from hetero_transfer.wire_pb2 import Frame

SERVICE, METHOD, ASK = "hetero_transfer.Host", "Job", "Ask"
_LINGER = 1.0

Options = list[tuple[str, int]]


def heartbeat_options(timeout: float) -> Options:
    """HTTP/2 pings. gRPC answers them on its own threads, so a busy party is not a silent one."""
    milliseconds = int(1000 * timeout)
    return [
        ("grpc.keepalive_time_ms", milliseconds // 4),
        ("grpc.keepalive_timeout_ms", milliseconds // 2),
        ("grpc.http2.ping_timeout_ms", milliseconds // 2),
        ("grpc.keepalive_permit_without_calls", 1),
        ("grpc.http2.max_pings_without_data", 0),
        ("grpc.http2.min_ping_interval_without_data_ms", 100),
        ("grpc.http2.max_ping_strikes", 0),
    ]


class Stream:
    """The Link of one call."""

    def __init__(self) -> None:
        self._outbox = Mailbox()
        self._over = threading.Event()
        self.cancel: Callable[[], object] | None = None

    def transmit(self, frame: Frame, timeout: float) -> None:
        self._outbox.put(frame, timeout)

    def finish(self, last: Frame) -> None:
        self._outbox.end(last, drop=last.HasField("abort"))

    def release(self) -> None:
        self._over.wait(_LINGER)
        cancel, self.cancel = self.cancel, None
        if cancel is not None:
            cancel()

    def outgoing(self) -> Iterator[Frame]:
        return iter(self._outbox.get, None)

    def pump(
        self,
        incoming: Iterable[Frame],
        channel: Channel,
        explain: Callable[[str], PeerFailure] | None = None,
    ) -> None:
        """Deliver frames until the call ends. Runs on a thread of its own."""
        failure: PeerFailure = closed(channel)
        try:
            for frame in incoming:
                channel.deliver(frame)
        except grpc.RpcError as error:
            if explain and isinstance(error, grpc.Call) and not channel.over:
                failure = explain(error.details() or "")
        finally:
            channel.lose(failure)
            self._over.set()


def closed(channel: Channel) -> PeerUnavailable:
    return PeerUnavailable(channel.peer, "was lost: the connection closed")
