"""A relay in front of a host, which holds bytes back as a long or thin link would."""

import contextlib
import math
import queue
import socket
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from hetero_transfer.client import Client

_PACKET_BYTES = 1 << 18


@dataclass(frozen=True)
class Link:
    """A link's round trip in seconds, and what it carries each way."""

    round_trip: float = 0.0
    bits_per_second: float = math.inf


THIN_LINK = Link(round_trip=0.02, bits_per_second=200e6)


def reroute(process, path: str, link: Link) -> None:
    """Have a running local host's next connection pass through a relay that listens at `path`."""
    listener = socket.create_server(path, family=socket.AF_UNIX)
    threading.Thread(target=_relay, args=(listener, process._socket, link), daemon=True).start()
    process._client.close()
    process._client = Client(path)


def _relay(listener: socket.socket, path: str, link: Link) -> None:
    with listener:
        near, _ = listener.accept()
    far = socket.socket(socket.AF_UNIX)
    far.connect(path)
    _join(near, far, link)


@contextlib.contextmanager
def relayed(port: int, link: Link) -> Iterator[int]:
    """Yield a port on loopback that leads to a service's `port` through the relay."""
    with socket.create_server(("127.0.0.1", 0)) as listener, contextlib.ExitStack() as connections:

        def accept() -> None:
            with contextlib.suppress(OSError):  # the listener has been shut down
                while True:
                    near, _ = listener.accept()
                    far = socket.create_connection(("127.0.0.1", port))
                    for end in (near, far):
                        connections.enter_context(end)
                        # Nagle's algorithm would add a delay that the link does not have.
                        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                    _join(near, far, link)

        threading.Thread(target=accept, daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def _join(near: socket.socket, far: socket.socket, link: Link) -> None:
    for ends in ((near, far), (far, near)):
        threading.Thread(target=_carry, args=(*ends, link), daemon=True).start()


def _carry(source: socket.socket, target: socket.socket, link: Link) -> None:
    """Carry one direction. Each packet is due by the link's own clock, so delays do not add up."""
    held: queue.SimpleQueue[tuple[float, bytes] | None] = queue.SimpleQueue()

    def deliver() -> None:
        with contextlib.suppress(OSError):
            for due, packet in iter(held.get, None):
                time.sleep(max(0, due - time.monotonic()))
                target.sendall(packet)
            target.shutdown(socket.SHUT_WR)

    threading.Thread(target=deliver, daemon=True).start()
    busy_until = 0.0
    with contextlib.suppress(OSError):
        while packet := source.recv(_PACKET_BYTES):
            busy_until = max(busy_until, time.monotonic()) + 8 * len(packet) / link.bits_per_second
            held.put((busy_until + link.round_trip / 2, packet))
    held.put(None)
