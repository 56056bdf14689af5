"""A host's end of gRPC connections. It runs at a host, and gives each job a thread of its own.

A certificate's fingerprint is its SHA-256 hash.
"""

import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from hetero_transfer.channel import PATIENCE, Channel
from hetero_transfer.pacing import OFFER, PacedOutbox
from hetero_transfer.progress import Progress
from hetero_transfer.stream import (
    ASK_METHOD,
    JOB_METHOD,
    SERVICE,
    SESSION_METHOD,
    GrpcLink,
    connection_closed,
    heartbeat_options,
)
from hetero_transfer.wire_pb2 import Frame, Piece

if TYPE_CHECKING:
    from hetero_transfer.tls import HostTls

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_IDLE_THREAD_SECONDS = 0.2
_STOP_GRACE_SECONDS = 0.5
_IDLE_TIMEOUTS = 2  # for how many timeouts a connection may have no call
_MAX_OFFER_DIGITS = 9


@dataclass(frozen=True)
class Caller:
    """Who is at the other end of a call.

    Attributes:
        guest: The guest's name, which is "local" on a Unix socket. None means that the certificate
            is no known guest's, and the host must then refuse the call.
        certificate: The fingerprint of the caller's certificate, or "" on a Unix socket.
        pem: That certificate itself, by which a long call can be identified again.
    """

    guest: str | None
    certificate: str = ""
    pem: bytes = b""


# Does the host's side of one job, or of one session.
Run = Callable[[Channel, Caller], None]
# Takes one question outside any job, and returns a piece with the answer, or an abort.
Answer = Callable[[bytes, Caller], Frame]


class Server:
    """A host's gRPC server, which listens from the moment that it is made until `stop`.

    It also answers gRPC's standard health check.

    Args:
        address: MACHINE:PORT with TLS, and the path of a Unix socket without.
        run_job: Does the host's side of one job. The channel is closed when it returns.
        tls: Our certificate, and the guests that we trust.
        timeout: The seconds within which a dead or frozen guest is noticed.
        patience: The seconds that a live guest may keep a job waiting for one message.
        most_calls: How many jobs and questions may be open at once. gRPC refuses further ones.
        answer: Answers questions. Without it, the server takes only jobs.
        run_session: Does the host's side of one session, which is carried as a job is.

    Attributes:
        port: The port on which it listens, which the system chooses if the address has port 0.
    """

    def __init__(
        self,
        address: str,
        run_job: Run,
        tls: "HostTls | None" = None,
        timeout: float = 30,
        patience: float = PATIENCE,
        most_calls: int = 64,
        answer: Answer | None = None,
        run_session: Run | None = None,
    ) -> None:
        self._tls = tls
        self._tls_in_grpc = tls
        self._timeout = timeout
        self._patience = patience
        self._server = grpc.server(
            _ShrinkingThreadPool(),
            [self._make_handlers(run_job, run_session, answer)],
            options=[
                *heartbeat_options(timeout),
                ("grpc.so_reuseport", 0),  # or a second host could take half of our calls
                ("grpc.server_handshake_timeout_ms", int(1000 * timeout)),
                # A guest's connection with no call is closed, and is made again when needed.
                ("grpc.max_connection_idle_ms", int(1000 * _IDLE_TIMEOUTS * timeout)),
            ],
            maximum_concurrent_rpcs=most_calls,
        )
        self._health = health.HealthServicer()
        self._health.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        self.port = self._listen(address)
        self._server.start()

    def renew(self, tls: "HostTls") -> None:
        """Use other certificates: for new connections, and to identify each call from now on."""
        self._tls = tls

    def stop(self) -> None:
        """Take no more calls, give the open ones a moment to end, and then cancel them."""
        self._health.enter_graceful_shutdown()
        self._server.stop(grace=_STOP_GRACE_SECONDS).wait()

    def _make_handlers(
        self, run_job: Run, run_session: Run | None, answer: Answer | None
    ) -> grpc.GenericRpcHandler:
        """Tell gRPC which function serves a job, which a session, and which a question."""
        handlers: dict[str, Any] = {}
        for method, run in ((JOB_METHOD, run_job), (SESSION_METHOD, run_session)):
            if run is not None:
                handlers[method] = grpc.stream_stream_rpc_method_handler(
                    partial(self._start_job, run), Frame.FromString, Frame.SerializeToString
                )
        if answer is not None:

            def answer_question(question: Piece, context: grpc.ServicerContext) -> Frame:
                return answer(question.data, self._identify(context))

            handlers[ASK_METHOD] = grpc.unary_unary_rpc_method_handler(
                answer_question, Piece.FromString, Frame.SerializeToString
            )
        return grpc.method_handlers_generic_handler(SERVICE, handlers)

    def _listen(self, address: str) -> int:
        """Bind the address, and return the port."""
        try:
            if self._tls is None:
                return self._server.add_insecure_port(f"unix:{address}")
            credentials = grpc.dynamic_ssl_server_credentials(
                self._tls.configuration,
                self._renewed_configuration,
                require_client_authentication=True,
            )
            return self._server.add_secure_port(address, credentials)
        except RuntimeError:
            raise OSError(f"cannot listen on {address}; is it this machine's, and free?") from None

    def _renewed_configuration(self) -> Any:
        """Return the certificates if they have changed. gRPC asks before each handshake."""
        tls = self._tls
        if tls is None or tls is self._tls_in_grpc:
            return None
        self._tls_in_grpc = tls
        return tls.configuration

    def _identify(self, context: grpc.ServicerContext) -> Caller:
        """Say which guest made a call."""
        if self._tls is None:
            return Caller("local")
        properties: Any = context.auth_context()  # lists of bytes, whatever the stubs say
        pem = properties["x509_pem_cert"][0]
        guest, fingerprint = self._tls.identify(pem)
        return Caller(guest, fingerprint, pem)

    def _start_job(
        self, run: Run, incoming: Iterator[Frame], context: grpc.ServicerContext
    ) -> Iterator[Frame]:
        """Start the job that a guest has opened, and return the frames that gRPC is to send back.

        A job takes three threads: one reads the guest's frames, one does the work, and the one
        that calls this method goes on to send our frames.
        """
        caller = self._identify(context)
        outbox = PacedOutbox(self._timeout)
        guests_milliseconds = _offered_timeout(context)
        if guests_milliseconds is not None:
            outbox.agree(guests_milliseconds, greet=True)
        progress = Progress()
        # Cancelling the call frees the sending thread if the guest has stopped reading.
        link = GrpcLink(outbox, context.cancel, progress, self._timeout)
        channel = Channel(link, "host", "guest", self._patience, progress)
        context.add_callback(lambda: channel.lose(connection_closed(channel)))
        threading.Thread(
            target=link.deliver_incoming, args=(incoming, channel), daemon=True
        ).start()
        threading.Thread(
            target=self._run_and_close, args=(run, channel, caller), daemon=True
        ).start()
        return outbox.frames(progress.note)

    def _run_and_close(self, run: Run, channel: Channel, caller: Caller) -> None:
        try:
            run(channel, caller)
        finally:
            channel.close()


def _offered_timeout(context: grpc.ServicerContext) -> int | None:
    """Return the guest's timeout in milliseconds, or None if it has not offered pacing."""
    for key, value in context.invocation_metadata():
        if key == OFFER and value.isdigit() and len(value) <= _MAX_OFFER_DIGITS:
            return int(value)
    return None


class _ShrinkingThreadPool(ThreadPoolExecutor):
    """The threads on which gRPC serves calls. Each waits a moment for another call, and then ends.

    The standard pool would keep as many threads as it ever needed. This one inherits from it only
    because gRPC asks for that type, and never starts the parent's threads.
    """

    def __init__(self) -> None:
        super().__init__(max_workers=1)
        self._calls: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._idle_threads = threading.Semaphore(0)  # those that wait and are promised to no call

    def submit(
        self,
        function: Callable[_Arguments, _Result],
        /,
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> Future[_Result]:
        """Run a function on an idle thread, or on a new one if none is idle."""
        future: Future[_Result] = Future()

        def call() -> None:
            try:
                future.set_result(function(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        self._calls.put(call)
        if not self._idle_threads.acquire(blocking=False):
            threading.Thread(target=self._work, daemon=True).start()
        return future

    def _work(self) -> None:
        """Run queued calls on this thread until none has come for a moment."""
        while True:
            try:
                call = self._calls.get(timeout=_IDLE_THREAD_SECONDS)
            except queue.Empty:
                if self._idle_threads.acquire(blocking=False):
                    return
                continue  # `submit` has just counted on this thread, so a call is on its way
            call()
            del call  # an idle thread must not keep a finished job's objects alive
            self._idle_threads.release()
