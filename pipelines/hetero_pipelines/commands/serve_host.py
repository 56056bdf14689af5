"""`hetero-boost serve-host`: a host serves its datasets to guests, until it gets a signal."""

import gc
import queue
import secrets
import signal
from pathlib import Path
from typing import Any

from prometheus_client import CollectorRegistry

from hetero_boost.errors import Aborted, DataError, Unavailable
from hetero_pipelines.cli.arguments import ServeHostArguments
from hetero_pipelines.cli.console import say
from hetero_pipelines.hosting.configuration import Configuration
from hetero_pipelines.hosting.erasure import ErasureTimes
from hetero_pipelines.hosting.served_dataset import ServedDataset
from hetero_pipelines.hosting.service import Role, Service
from hetero_pipelines.hosting.settings import ServiceSettings, read_service
from hetero_pipelines.logs import log, route_warnings, route_warnings_to_log
from hetero_pipelines.operating.admin import admin_port
from hetero_pipelines.operating.reloading import Hangups

_SWEEP_SECONDS = 1
_KEY_BYTES = 32


def run(arguments: ServeHostArguments) -> dict[str, Any]:
    """Run the service, and on SIGTERM or Ctrl-C end its jobs in order. Or only check its files."""
    options = arguments.options
    file = options.file
    if options.check:
        return _check(read_service(file), file, is_replica=options.replica is not None)
    # A signal only joins this queue, so that it cannot interrupt the start or a sweep half way.
    signals: queue.SimpleQueue[int] = queue.SimpleQueue()
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda number, frame: signals.put(number))
    registry = CollectorRegistry()
    hangups = Hangups(registry)
    route_warnings_to_log()

    role = Role(options.replica, options.listen, stays_ready=options.admin is not None)
    gc.freeze()  # the libraries, so that the service's own collections stall no look-up
    service = Service(read_service(file), file.parent, role, registry)
    with admin_port(options.admin, registry, service.why_not_ready):
        log("listening", address=service.address, port=service.port)
        service.log_doubts()
        hangups.reload_with(lambda: service.reload(read_service(file)))
        if _sweep_until_signalled(service, signals) == signal.SIGTERM:
            # A supervisor will start the service again, so its guests should come back.
            service.stop(Unavailable("it is shutting down"))
        else:
            service.stop(Aborted("it was interrupted"))
    log("stopped")
    return {}


def _sweep_until_signalled(service: Service, signals: queue.SimpleQueue[int]) -> int:
    """Have the service do its chores each second, until a signal comes. Return that."""
    while True:
        service.sweep()
        try:
            return signals.get(timeout=_SWEEP_SECONDS)
        except queue.Empty:
            continue


def _check(settings: ServiceSettings, file: Path, *, is_replica: bool) -> dict[str, Any]:
    """Load all that the service would, and read every dataset. No state or port is touched."""
    warnings = []

    def warn(message: str) -> None:
        warnings.append(message)
        say(f"warning: {message}")

    route_warnings(warn)
    configuration = Configuration(settings, file.parent, is_replica=is_replica)
    configuration.require_fit_to_start()
    ends = [expiry.warning() for expiry in configuration.expiries]
    for doubt in [*configuration.doubts(), *filter(None, ends)]:
        warn(doubt)
    datasets = {}
    times = ErasureTimes(settings.erase_seconds)
    for name, wanted in settings.datasets.items():
        dataset = ServedDataset(name, wanted, file.parent, secrets.token_bytes(_KEY_BYTES), times)
        snapshot = dataset.check()
        if dataset.is_stale(snapshot):
            raise DataError(f"datasets.{name}: it is stale by its max_age_hours")
        rows, columns = len(snapshot.frame.index), len(snapshot.frame.columns)
        datasets[name] = {"rows": rows, "columns": columns}
        print(f"dataset {name} has {rows:,} rows and {columns:,} columns")
    served = [name for name, policy in settings.guests.items() if not policy.has_ended]
    print(f"{file} can be served, to {', '.join(served) or 'no guest'}.")
    return {"datasets": datasets, "guests": list(settings.guests), "warnings": warnings}
