"""The log of a long-lived process, and a host service's audit file. Both are lines of JSON.

A host service and the guest's scoring service write the log, on standard error. This module
imports only the standard library, because a local host needs it before its slow imports.

A local host is one that the guest starts itself, as a child process, instead of calling a service.
"""

import contextlib
import datetime
import fcntl
import json
import logging
import os
import sys
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

AUDIT_FILE = "audit.jsonl"
_AUDIT_FORMAT = 1
_AUDIT_LOCK = threading.Lock()
_PACKAGES = ("hetero_boost", "hetero_crypto", "hetero_pipelines", "hetero_transfer")


def log(event: str, **fields: Any) -> None:
    """Write one line to the log. A log that cannot be written never fails a job."""
    with contextlib.suppress(OSError):
        sys.stderr.write(_json_line(event=event, **fields))
        sys.stderr.flush()


def audit(folder: Path, record: dict[str, Any]) -> dict[str, Any] | None:
    """At a host service, append a finished job's record to the audit file.

    Return the record as it was written, or None if that failed. The file is opened for each
    record, so that it can be rotated.
    """
    from hetero_pipelines.storage.permissions import make_private_file  # a slow import

    path = folder / AUDIT_FILE
    written = {"time": now(), "format": _AUDIT_FORMAT, **record}
    try:
        make_private_file(path)
        with _AUDIT_LOCK, path.open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # replicas write here too
            line = _json_line(**written).encode()
            if _ends_in_mid_line(file):
                log("warning", message=f"the last record in {path} is cut short; it is left")
                line = b"\n" + line
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        log("error", message=f"the audit record cannot be written: {error}")
        return None
    return written


def now() -> str:
    """Return the time as logs and audit records have it."""
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")


def route_warnings_to_log() -> None:
    """Make each warning and each logged event of this process a "warning" line of the log."""
    route_warnings(lambda message: log("warning", message=message))


def route_warnings(show: Callable[[str], None]) -> None:
    """Pass the text of every warning, and of every event that our packages log, to `show` alone."""
    warnings.showwarning = lambda message, *_, **__: show(str(message))
    handler = _ShowingHandler(show)
    for package in _PACKAGES:
        logger = logging.getLogger(package)
        logger.handlers = [handler]
        logger.propagate = False


class _ShowingHandler(logging.Handler):
    """Passes the message of each logged event to a function."""

    def __init__(self, show: Callable[[str], None]) -> None:
        super().__init__(logging.WARNING)
        self._show = show

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._show(record.getMessage())
        except Exception:
            self.handleError(record)  # logging an event must not raise


def _ends_in_mid_line(file: BinaryIO) -> bool:
    """Say whether a crash or a full disk has left a line unfinished, which would spoil the next."""
    size = os.fstat(file.fileno()).st_size
    return size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"


def _json_line(**fields: Any) -> str:
    return json.dumps({"time": now(), **fields}) + "\n"
