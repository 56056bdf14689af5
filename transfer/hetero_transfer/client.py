"""The guest's end of a gRPC connection to one host. It runs at the guest, which always dials."""

import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import grpc

from hetero_transfer.addresses import split_address
from hetero_transfer.channel import PATIENCE, Channel, failure_of
from hetero_transfer.errors import PeerError, PeerFailure, PeerUnavailable
from hetero_transfer.pacing import OFFER, PacedOutbox
from hetero_transfer.progress import Progress
from hetero_transfer.stream import (
    ASK_METHOD,
    JOB_METHOD,
    SERVICE,
    SESSION_METHOD,
    GrpcLink,
    heartbeat_options,
)
from hetero_transfer.text import printable
from hetero_transfer.wire_pb2 import Frame, Piece

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

    from hetero_transfer.tls import GuestTls

_MAX_REASON_CHARACTERS = 200
_NEVER_MS = 2**31 - 1
_HEALTH_CHECK = "/grpc.health.v1.Health/Check"


class Client:
    """An `Endpoint` that reaches one host over gRPC. It dials on first use.

    Args:
        address: MACHINE:PORT with TLS, and the path of a Unix socket without.
        tls: Our certificate, and what we trust for this host.
        timeout: The seconds within which a dead or frozen host is noticed.
        patience: The seconds that a live host may keep a job waiting for one message.
        paced: Keep a slow network's queues short, as `pacing` does. That doubles the number of
            frames, so it is turned off where there is no network.
    """

    def __init__(
        self,
        address: str,
        tls: "GuestTls | None" = None,
        timeout: float = 30,
        patience: float = PATIENCE,
        *,
        paced: bool = True,
    ) -> None:
        self.address = address
        self._tls = tls
        self._timeout = timeout
        self._patience = patience
        self._paced = paced
        self._lock = threading.Lock()  # guards the connection
        self._connection: grpc.Channel | None = None
        self._is_closed = False

    def open(self, peer: str) -> Channel:
        """Start a job with the host, which errors call `peer`, and return the job's channel.

        This does not wait for the host. If it cannot be reached, the channel fails soon after.
        """
        return self._open(peer, JOB_METHOD)

    def open_session(self, peer: str) -> Channel:
        """Start a session as `open` starts a job. A host counts the two kinds apart."""
        return self._open(peer, SESSION_METHOD)

    def _open(self, peer: str, method: str) -> Channel:
        connection = self._connect(peer)
        start_job = connection.stream_stream(
            f"/{SERVICE}/{method}", Frame.SerializeToString, Frame.FromString
        )
        outbox = PacedOutbox(self._timeout, partial(_probe, connection) if self._paced else None)
        progress = Progress()
        metadata = ((OFFER, str(int(1000 * self._timeout))),) if self._paced else ()
        call = start_job(outbox.frames(progress.note), metadata=metadata)
        link = GrpcLink(outbox, call.cancel, progress, self._timeout)
        channel = Channel(link, "guest", peer, self._patience, progress)

        def explain(details: str) -> PeerFailure:
            if method == SESSION_METHOD and call.code() == grpc.StatusCode.UNIMPLEMENTED:
                return PeerError(peer, "is too old for this kind of look-up; it needs an upgrade")
            self._forget(connection)
            return self._explain_failure(channel, details)

        threading.Thread(
            target=link.deliver_incoming, args=(call, channel, explain), daemon=True
        ).start()
        return channel

    def ask(self, peer: str, question: bytes, seconds: float) -> bytes:
        """Send the host one question outside any job, and wait up to `seconds` for its answer.

        Raises:
            PeerError: The host refused the question.
            PeerUnavailable: The host cannot be reached, is busy, or did not answer in time.
        """
        connection = self._connect(peer)
        ask_host = connection.unary_unary(
            f"/{SERVICE}/{ASK_METHOD}", Piece.SerializeToString, Frame.FromString
        )
        try:
            frame = ask_host(Piece(data=question), timeout=seconds)
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                raise PeerUnavailable(peer, f"did not answer within {seconds:g} s") from None
            if error.code() == grpc.StatusCode.UNAVAILABLE:
                self._forget(connection)  # grpcio 1.76 does not get it back by itself
            reason = _innermost_reason(error.details() or "")
            raise PeerUnavailable(peer, f"cannot be reached: {reason}") from None
        if frame.HasField("abort"):
            raise failure_of(peer, frame.abort, "refused the look-up")
        return frame.piece.data

    def diagnose(self, peer: str) -> PeerFailure | None:
        """Say if the proxy or a certificate is why the host cannot be reached."""
        if self._tls is None:
            return None
        return self._tls.diagnose(peer, self.address, self._timeout / 10)

    def presented_certificate(self) -> "Certificate | None":
        """Return the certificate that the host shows, unverified, or None if it shows none."""
        if self._tls is None:
            return None
        try:
            return self._tls.fetch_certificate(self.address, self._timeout / 10)
        except OSError:
            return None

    def close(self) -> None:
        """Close the connection, which ends any job that is still on it."""
        self._is_closed = True
        if self._connection is not None:
            self._connection.close()

    def _explain_failure(self, channel: Channel, details: str) -> PeerFailure:
        """Return the error for a job whose call failed, given gRPC's `details` of the failure."""
        reason = _innermost_reason(details)
        if channel.received > 0:
            if "ping timeout" in reason:
                reason = (
                    "it answered no heartbeat, so it or the link has frozen; check both, "
                    "or raise `timeout`"
                )
            return PeerUnavailable(channel.peer, f"was lost: {reason}")
        cause = self.diagnose(channel.peer)
        if cause is not None:
            return cause
        return PeerUnavailable(channel.peer, f"cannot be reached: {reason}")

    def _connect(self, peer: str) -> grpc.Channel:
        """Return the connection, which all jobs and questions use. Dial if there is none."""
        if self._is_closed:
            raise disconnected(peer)
        with self._lock:
            if self._connection is None:
                self._connection = self._dial()
            return self._connection

    def _forget(self, connection: grpc.Channel) -> None:
        """Drop a failed connection, so that the next call dials afresh, free of gRPC's back-off."""
        with self._lock:
            if self._connection is connection:
                self._connection = None

    def _dial(self) -> grpc.Channel:
        """Make a new connection to the host. gRPC opens its socket at the first call."""
        connect_seconds = self._timeout / 2
        options: list[tuple[str, int | str]] = [
            *heartbeat_options(self._timeout),
            # Despite its name, this is the time that one attempt to connect may take.
            ("grpc.min_reconnect_backoff_ms", int(1000 * connect_seconds)),
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 500),  # a host that is back is soon in use again
            ("grpc.client_idle_timeout_ms", _NEVER_MS),
            ("grpc.enable_http_proxy", 0),  # so `https_proxy` is not read
            ("grpc.enable_retries", 0),  # they would keep copies of what we send
            ("grpc.use_local_subchannel_pool", 1),  # inherit no other connection's back-off
        ]
        if self._tls is None:
            return grpc.insecure_channel(f"unix:{self.address}", options)
        server_name = self._tls.server_name(self.address, self._timeout / 10)
        dialled = self.address
        if (proxy := self._tls.proxy) is not None:
            dialled = proxy.address
            options += proxy.grpc_options(self.address)
            server_name = server_name or split_address(self.address)[0]
        if server_name:
            options.append(("grpc.ssl_target_name_override", server_name))
        return grpc.secure_channel(f"dns:///{dialled}", self._tls.credentials, options)


def _probe(connection: grpc.Channel, on_answer: Callable[[], None]) -> None:
    """Send a health check, which every release answers. Any answer shows that it has arrived."""
    try:
        check: grpc.UnaryUnaryMultiCallable[bytes, bytes] = connection.unary_unary(_HEALTH_CHECK)
        answer = check.future(b"")
    except ValueError:  # the connection is closed, which ends the job too
        return
    answer.add_done_callback(lambda _: on_answer())


def disconnected(peer: str) -> PeerError:
    """Return the error for a host that is called after its connection was closed."""
    return PeerError(peer, "is disconnected; use it inside its `with connect(...)` block")


def _innermost_reason(details: str) -> str:
    """Cut gRPC's account of a failure, "outer: inner: innermost", down to its last reason."""
    _, _, innermost = details.rpartition(": ")
    return printable(innermost, _MAX_REASON_CHARACTERS).strip() or "no reason given"
