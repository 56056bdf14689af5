"""`hetero-boost serve-scores`: the guest scores rows over HTTP, until it gets a signal.

A local host is a host that the guest starts itself, as a child process, instead of calling a
service.
"""

import contextlib
import gc
import socket
import ssl
from pathlib import Path
from typing import Any

from hetero_boost.errors import InvalidArgument
from hetero_boost.params import ConnectionSettings
from hetero_pipelines.cli.arguments import ServeScoresArguments
from hetero_pipelines.cli.flags import name_flags
from hetero_pipelines.cli.guest_tables import GuestTables
from hetero_pipelines.cli.hosts import local_host_reading
from hetero_pipelines.cli.options import ServeScoresOptions
from hetero_pipelines.connecting.connect import open_hosts
from hetero_pipelines.extras import extra
from hetero_pipelines.logs import log, route_warnings
from hetero_pipelines.storage.saving import load
from hetero_transfer.addresses import is_loopback

with extra("serve"):
    import uvicorn

    from hetero_pipelines.scoring.auth import TokenAuth
    from hetero_pipelines.scoring.connections import TimedProtocol, serve
    from hetero_pipelines.scoring.host_client import HostClient
    from hetero_pipelines.scoring.reloader import ModelReloader, ServingSettings

_SHORTEST_TOKEN = 16
_STOP_SECONDS = 5  # for the requests under way to finish
_HEARTBEAT_SECONDS = 10  # within which a link that has gone silent is dialled again
_BACKLOG = 1024  # connections that may wait to be accepted


def run(arguments: ServeScoresArguments) -> dict[str, Any]:
    """Run the scoring service. There is no result, and it fails if a local host's process ends."""
    options = arguments.options
    if not is_loopback(options.bind) and not (options.token_file and options.tls_cert):
        raise InvalidArgument(f"--bind {options.bind} needs --token-file, --tls-cert and --tls-key")
    token = _read_token(options.token_file) if options.token_file else None
    _check_tls(options)
    guests_reading = GuestTables(arguments.reading, load(options.model)).reading
    serving = ServingSettings(
        model_dir=options.model,
        unmatched=options.unmatched,
        fallback=options.fallback,
        has_token=token is not None,
        reasons=arguments.reasons,
        display=arguments.display,
    )
    route_warnings(lambda message: log("warning", message=name_flags(message)))

    with (
        _listen(options.bind, options.port) as listener,
        open_hosts(
            arguments.hosts.host,
            validation={},
            certs=arguments.hosts.certs,
            model_dir=options.model,
            reading=local_host_reading(guests_reading, arguments.hosts.host_id),
            workers=1,
            connecting=ConnectionSettings(timeout=_HEARTBEAT_SECONDS),
        ) as links,
    ):
        hosts = {
            name: HostClient(name, link, options.lookup_seconds) for name, link in links.items()
        }
        reloader = ModelReloader(serving, hosts, arguments.reading)
        _serve_until_signalled(reloader, listener, token, options)
        reloader.stop()
    if reloader.lost:
        raise reloader.lost
    log("stopped")
    return {}


def _serve_until_signalled(
    reloader: ModelReloader,
    listener: socket.socket,
    token: bytes | None,
    options: ServeScoresOptions,
) -> None:
    """Answer requests with whichever version the reloader has in service."""
    config = uvicorn.Config(
        TokenAuth(lambda: reloader.app, token, options.max_body_bytes),
        ssl_certfile=options.tls_cert,
        ssl_keyfile=options.tls_key,
        http=TimedProtocol,
        lifespan="off",
        ws="none",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        timeout_graceful_shutdown=_STOP_SECONDS,
    )
    gc.freeze()  # or each full collection would stall a request
    port = listener.getsockname()[1]
    log("listening", address=options.bind, port=port, version=reloader.version)
    with contextlib.suppress(KeyboardInterrupt):  # uvicorn raises the signal again when it is done
        serve(uvicorn.Server(config), listener)


def _read_token(file: Path) -> bytes:
    """Return the token that callers must send, refusing one that is short enough to guess."""
    try:
        token = file.read_bytes().strip()
    except OSError as error:
        raise InvalidArgument(f"--token-file: {file}: {error.strerror}") from None
    if len(token) < _SHORTEST_TOKEN or len(token.split()) > 1:
        raise InvalidArgument(
            f"--token-file: should hold one word of {_SHORTEST_TOKEN} or more characters"
        )
    return token


def _check_tls(options: ServeScoresOptions) -> None:
    """Refuse a certificate and a key that the server could not load, before anything starts."""
    if bool(options.tls_cert) != bool(options.tls_key):
        raise InvalidArgument("give both --tls-cert and --tls-key")
    if options.tls_cert is None:
        return
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        # With no password at all, OpenSSL would ask for one at the terminal.
        context.load_cert_chain(options.tls_cert, options.tls_key, password="")
    except OSError as error:
        raise InvalidArgument(
            f"--tls-cert and --tls-key are no PEM pair: {error.strerror}"
        ) from None


def _listen(address: str, port: int) -> socket.socket:
    """Open the service's socket here, so that the port is known when `--port 0` leaves it open."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    listener = socket.create_server((address, port), family=family, backlog=_BACKLOG)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
