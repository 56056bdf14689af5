"""The host's end of gRPC connections: one thread per job."""

import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from hetero_transfer.channel import PATIENCE, Channel
from hetero_transfer.stream import ASK, METHOD, SERVICE, Stream, closed, heartbeat_options
from hetero_transfer.wire_pb2 import Frame, Piece

if TYPE_CHECKING:
    from hetero_transfer.tls import HostTls

_LINGER_SECONDS = 0.2


@dataclass(frozen=True)
class Caller:
    guest: str | None  # None: its certificate is no known guest's
    certificate: str = ""


Answer = Callable[[bytes, Caller], Frame]  # to one question, outside any job


class Server:
    def __init__(
        self,
        address: str,
        run_job: Callable[[Channel, Caller], None],
        tls: "HostTls | None" = None,
        timeout: float = 30,
        patience: float = PATIENCE,
        most_calls: int = 64,
        answer: Answer | None = None,
    ) -> None:
        """`address` is MACHINE:PORT with TLS, and a Unix socket's path without."""
        self._run_job, self._tls, self._patience = run_job, tls, patience
        handlers: dict[str, Any] = {
            METHOD: grpc.stream_stream_rpc_method_handler(
                self._call, Frame.FromString, Frame.SerializeToString
            )
        }
        if answer is not None:
            handlers[ASK] = grpc.unary_unary_rpc_method_handler(
                lambda piece, context: answer(piece.data, self._caller(context)),
                Piece.FromString,
                Frame.SerializeToString,
            )
        self._server = grpc.server(
            _BriefThreads(),
            [grpc.method_handlers_generic_handler(SERVICE, handlers)],
            options=[
                *heartbeat_options(timeout),
                ("grpc.so_reuseport", 0),
                ("grpc.server_handshake_timeout_ms", int(1000 * timeout)),
            ],
            maximum_concurrent_rpcs=most_calls,
        )
        self._health = health.HealthServicer()
        self._health.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        try:
            if tls is None:
                self.port = self._server.add_insecure_port(f"unix:{address}")
            else:
                self.port = self._server.add_secure_port(address, tls.credentials)
        except RuntimeError:
            raise OSError(f"cannot listen on {address}; is it this machine's, and free?") from None
        self._server.start()

    def _caller(self, context: grpc.ServicerContext) -> Caller:
        return Caller(*self._tls.identify(context)) if self._tls else Caller("local")

    def _call(self, incoming: Iterator[Frame], context: grpc.ServicerContext) -> Iterator[Frame]:
        caller = self._caller(context)
        stream = Stream()
        stream.cancel = context.cancel  # frees this thread if the guest has stopped reading
        channel = Channel(stream, "host", "guest", self._patience)
        context.add_callback(lambda: channel.lose(closed(channel)))
        threading.Thread(target=stream.pump, args=(incoming, channel), daemon=True).start()
        threading.Thread(target=self._serve, args=(channel, caller), daemon=True).start()
        return stream.outgoing()

    def _serve(self, channel: Channel, caller: Caller) -> None:
        try:
            self._run_job(channel, caller)
        finally:
            channel.close()

    def stop(self) -> None:
        self._health.enter_graceful_shutdown()
        self._server.stop(grace=0.5).wait()


class _BriefThreads(ThreadPoolExecutor):
    """A pool would keep as many threads as it ever needed. These wait a moment for another call."""

    def __init__(self) -> None:
        super().__init__(1)
        self._calls: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, fn, /, *args, **kwargs):  # type: ignore[no-untyped-def]
        future: Future[Any] = Future()

        def call() -> None:
            try:
                future.set_result(fn(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        self._calls.put(call)
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, daemon=True).start()
        return future

    def _work(self) -> None:
        while True:
            try:
                self._calls.get(timeout=_LINGER_SECONDS)()
                self._idle.release()
            except queue.Empty:
                if self._idle.acquire(blocking=False):  # or else a call is on its way to us
                    return
