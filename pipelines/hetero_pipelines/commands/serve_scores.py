"""`hetero-boost serve-scores`: the guest scores rows over HTTP, until it gets a signal.

A local host is a host that the guest starts itself, as a child process, instead of calling a
service.
"""

import contextlib
import gc
import math
import socket
import ssl
import threading
import time
from collections.abc import Iterator
from typing import Any

from prometheus_client import CollectorRegistry

from hetero_boost.errors import InvalidArgument
from hetero_boost.params import ConnectionSettings
from hetero_pipelines.cli.arguments import ServeScoresArguments
from hetero_pipelines.cli.flags import name_flags
from hetero_pipelines.cli.guest_tables import GuestTables
from hetero_pipelines.cli.hosts import local_host_reading
from hetero_pipelines.connecting.connect import open_hosts
from hetero_pipelines.connecting.services import Dialler
from hetero_pipelines.extras import extra
from hetero_pipelines.logs import log, route_warnings
from hetero_pipelines.operating.admin import admin_port
from hetero_pipelines.operating.expiry_watch import ExpiryWatch
from hetero_pipelines.operating.reloading import Hangups
from hetero_pipelines.storage.saving import load
from hetero_transfer.addresses import is_loopback
from hetero_transfer.certificates import lapse

with extra("serve"):
    import uvicorn

    from hetero_pipelines.scoring.auth import TokenAuth
    from hetero_pipelines.scoring.connections import TimedProtocol, serve
    from hetero_pipelines.scoring.credentials import Credentials
    from hetero_pipelines.scoring.host_pool import HostPool
    from hetero_pipelines.scoring.metrics import ScoringMetrics
    from hetero_pipelines.scoring.probing import HostProbe
    from hetero_pipelines.scoring.reloader import ModelReloader, ServingSettings

_STOP_SECONDS = 5  # for the requests under way to finish, beyond their hosts' time
_HEARTBEAT_SECONDS = 10  # within which a link that has gone silent is dialled again
_BACKLOG = 1024  # connections that may wait to be accepted
_EXPIRY_POLL_SECONDS = 3600


def run(arguments: ServeScoresArguments) -> dict[str, Any]:
    """Run the scoring service. There is no result, and it fails if a local host's process ends."""
    options = arguments.options
    if not is_loopback(options.bind) and not (options.token_file and options.tls_cert):
        raise InvalidArgument(f"--bind {options.bind} needs --token-file, --tls-cert and --tls-key")
    _Service(arguments).run()
    log("stopped")
    return {}


class _Service:
    """The parts of one run of the service, from its start to its end."""

    def __init__(self, arguments: ServeScoresArguments) -> None:
        self._arguments = arguments
        self._options = arguments.options
        self._registry = CollectorRegistry()
        self._hangups = Hangups(self._registry)
        self._metrics = ScoringMetrics(self._registry)
        self._expiry = ExpiryWatch(self._registry)
        self._credentials = self._read_credentials()
        self._server: uvicorn.Server | None = None
        self._probe: HostProbe | None = None

    def run(self) -> None:
        """Load the current version, and answer requests until a signal comes."""
        options = self._options
        with (
            _listen(options.bind, options.port) as listener,
            self._open_hosts() as pool,
            admin_port(options.admin, self._registry, self._why_not_ready),
        ):
            reloader = ModelReloader(self._serving(), pool.hosts, self._arguments.reading)
            self._metrics.version.set_function(lambda: reloader.version)
            if options.admin or pool.most_addresses > 1:
                self._probe = HostProbe(lambda: reloader.scorer, has_fallback=options.fallback)
            self._serve_until_signalled(reloader, pool, listener)
            if self._probe is not None:
                self._probe.stop()
            reloader.stop()
        if reloader.lost:
            raise reloader.lost

    def _read_credentials(self) -> Credentials:
        options = self._options
        return Credentials.read(options.token_file, options.tls_cert, options.tls_key)

    def _serving(self) -> ServingSettings:
        return ServingSettings(
            model_dir=self._options.model,
            unmatched=self._options.unmatched,
            fallback=self._options.fallback,
            has_token=self._credentials.token is not None,
            reasons=self._arguments.reasons,
            display=self._arguments.display,
            count_rows=self._metrics.count_rows,
        )

    @contextlib.contextmanager
    def _open_hosts(self) -> Iterator[HostPool]:
        """Start any local hosts, and yield the clients for all hosts."""
        options = self._options
        hosts = self._arguments.hosts
        guests_reading = GuestTables(self._arguments.reading, load(options.model)).reading
        route_warnings(lambda message: log("warning", message=name_flags(message)))
        connecting = ConnectionSettings(timeout=_HEARTBEAT_SECONDS)
        with open_hosts(
            hosts.host,
            validation={},
            certs=hosts.certs,
            model_dir=options.model,
            reading=local_host_reading(guests_reading, hosts.host_id),
            workers=1,
            connecting=connecting,
            proxy=hosts.proxy,
        ) as links:
            dialler = Dialler(hosts.certs, hosts.proxy, connecting)
            pool = HostPool(hosts.host, links, dialler, hosts.certs, options.lookup_seconds)
            pool.show_in(self._metrics.host_is_up)
            with contextlib.closing(pool):
                yield pool

    def _serve_until_signalled(
        self, reloader: ModelReloader, pool: HostPool, listener: socket.socket
    ) -> None:
        """Answer requests with whichever version the reloader has in service."""
        options = self._options
        guard = TokenAuth(lambda: reloader.app, self._credentials.token, options.max_body_bytes)
        hosts_seconds = math.ceil(options.lookup_seconds * pool.most_addresses)
        config = uvicorn.Config(
            self._metrics.around(guard),
            ssl_certfile=options.tls_cert,
            ssl_keyfile=options.tls_key,
            http=TimedProtocol,
            lifespan="off",
            ws="none",
            log_level="error",
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=_STOP_SECONDS + hosts_seconds,
        )
        config.load()
        if config.ssl is not None:
            config.ssl.sni_callback = self._choose_certificate
        self._server = uvicorn.Server(config)
        gc.freeze()  # or each full collection would stall a request
        port = listener.getsockname()[1]
        log("listening", address=options.bind, port=port, version=reloader.version)
        self._watch_expiry(pool)
        threading.Thread(target=self._warn_daily, daemon=True).start()
        self._hangups.reload_with(lambda: self._reload(guard, pool))
        with contextlib.suppress(KeyboardInterrupt):  # uvicorn raises the signal again at its end
            serve(self._server, listener)

    def _choose_certificate(self, connection: ssl.SSLObject, *_: object) -> None:
        """Give a new connection the latest certificate. OpenSSL asks even if it names no server."""
        assert self._credentials.tls is not None
        connection.context = self._credentials.tls

    def _reload(self, guard: TokenAuth, pool: HostPool) -> None:
        """Read the token and every certificate again. If any is bad, none is taken."""
        credentials = self._read_credentials()
        for expiry in credentials.expiries:
            if (problem := lapse(expiry.certificate)) is not None:
                raise InvalidArgument(f"the certificate {expiry.place} {problem}")
        pool.read_certificates()
        self._credentials = credentials
        guard.token = credentials.token
        self._watch_expiry(pool)

    def _watch_expiry(self, pool: HostPool) -> None:
        self._expiry.follow([*self._credentials.expiries, *pool.expiries])
        self._expiry.warn_if_due()

    def _warn_daily(self) -> None:
        while True:
            time.sleep(_EXPIRY_POLL_SECONDS)
            self._expiry.warn_if_due()

    def _why_not_ready(self) -> str | None:
        if self._server is None or self._probe is None or not self._server.started:
            return "it is starting"
        if self._server.should_exit:
            return "it is stopping"
        if any(lapse(expiry.certificate) for expiry in self._credentials.expiries):
            return "its certificate has expired"
        return self._probe.problem


def _listen(address: str, port: int) -> socket.socket:
    """Open the service's socket here, so that the port is known when `--port 0` leaves it open."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    listener = socket.create_server((address, port), family=family, backlog=_BACKLOG)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
