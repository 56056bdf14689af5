"""The admin port of a service: plain HTTP, with probes and metrics, and nothing that changes."""

import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

from prometheus_client import CollectorRegistry, Gauge
from prometheus_client.exposition import choose_encoder

from hetero_pipelines.logs import log
from hetero_transfer.addresses import split_address

_CALLER_SECONDS = 5  # that a connection may be silent
_MOST_CALLERS = 32  # at once
_TEXT = "text/plain; charset=utf-8"

# Says why requests would fail now, or gives None. The reason is shown to whoever reaches the port.
Readiness = Callable[[], str | None]


@contextmanager
def admin_port(
    address: str | None, registry: CollectorRegistry, readiness: Readiness
) -> Iterator[None]:
    """Serve /livez, /readyz and /metrics for the length of a block, if there is an address."""
    if address is None:
        yield
        return
    ready = Gauge("hetero_boost_ready", "1 if /readyz succeeds.", registry=registry)
    ready.set_function(lambda: readiness() is None)
    try:
        server = _Server(address, registry, readiness)
    except OSError as error:
        raise OSError(f"--admin: cannot listen on {address}: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        log("admin", address=address, port=server.server_address[1])
        try:
            yield
        finally:
            server.shutdown()


class _Server(socketserver.ThreadingTCPServer):
    """A server with a thread for each of a few callers."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, address: str, registry: CollectorRegistry, readiness: Readiness) -> None:
        self.registry = registry
        self.readiness = readiness
        self._places = threading.Semaphore(_MOST_CALLERS)
        machine, port = split_address(address)
        self.address_family = socket.AF_INET6 if ":" in machine else socket.AF_INET
        super().__init__((machine, port), _Handler)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        except OSError:  # the caller has gone
            pass
        finally:
            self._places.release()


class _Handler(BaseHTTPRequestHandler):
    """Answers one request. Any method but GET and HEAD gets a 501."""

    server: _Server
    timeout = _CALLER_SECONDS

    def do_GET(self) -> None:
        status, content_type, body = self._reply()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, as probes come every few seconds."""

    def _reply(self) -> tuple[HTTPStatus, str, bytes]:
        match self.path.partition("?")[0]:
            case "/livez":
                return HTTPStatus.OK, _TEXT, b"alive\n"
            case "/readyz":
                problem = self.server.readiness()
                if problem is None:
                    return HTTPStatus.OK, _TEXT, b"ready\n"
                return HTTPStatus.SERVICE_UNAVAILABLE, _TEXT, f"not ready: {problem}\n".encode()
            case "/metrics":
                encode, content_type = choose_encoder(self.headers.get("Accept", ""))
                return HTTPStatus.OK, content_type, encode(self.server.registry)
        return HTTPStatus.NOT_FOUND, _TEXT, b"there are only /livez, /readyz and /metrics\n"
