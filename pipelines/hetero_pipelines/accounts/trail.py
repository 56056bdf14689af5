"""Writes a host's audit records so that a crash loses nothing that a guest has been served.

A record is written when its job or its minute of look-ups ends. Until then it is *open*, and has a
*draft*: the file `STATE/open-RECORD_ID.record`, which is rewritten before anything more is served.
Its process holds a lock on it. So a draft with no lock is a dead process's, and any other process
of the host turns it into an audit record.
"""

import itertools
import json
import logging
import mmap
import os
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from hetero_boost.errors import DataError
from hetero_boost.records import Record, random_id
from hetero_pipelines.accounts.entries import (
    Entry,
    audited_entries,
    compressed_audit_files,
    entry_of,
)
from hetero_pipelines.accounts.ledger import WAY_OUT, Ledger
from hetero_pipelines.jobs.history import PROCESS_DIED, History
from hetero_pipelines.logs import AUDIT_FILE, audit, log, now
from hetero_pipelines.storage.checksums import checksum_line
from hetero_pipelines.storage.files import DamagedFile, read_record
from hetero_pipelines.storage.locks import try_to_lock
from hetero_pipelines.storage.permissions import make_private_file

logger = logging.getLogger(__name__)

DRAFTS = "open-*.record"
_READS_OF_A_DRAFT = 5  # a read may meet a write half way
_SECONDS_BETWEEN_READS = 0.01


class _Draft(Record):
    """The content of a draft: the audit record that a crash is to leave."""

    format: Literal[1] = 1
    record: dict[str, Any]


class OpenRecord:
    """An audit record that is still to be written. It gets a draft with its first `update`."""

    def __init__(self, trail: "AuditTrail") -> None:
        self.id = random_id()
        self._trail = trail
        self._path = _draft_path(trail.state, self.id)
        self._descriptor: int | None = None
        self._length = 0
        self._is_on_disk = True
        self._has_failed = False
        self._lock = threading.Lock()

    def update(self, fields: Mapping[str, Any]) -> None:
        """Rewrite the draft, which then outlasts this process. `sync` makes it outlast the power.

        The fields must fit one page of memory, so that no signal can cut the write short.
        """
        record = {"time": now(), "record_id": self.id, **fields}
        content = json.dumps({"format": 1, "record": record}).encode()
        with self._lock:
            content = content.ljust(self._length)
            self._length = len(content)
            try:
                self._write(content + checksum_line(content))
            except OSError as error:
                if not self._has_failed:
                    log("error", message=f"a crash would lose the latest usage: {error}")
                self._has_failed = True
            self._is_on_disk = False

    def sync(self) -> None:
        """Wait until the draft is on the disk. Only the thread that will `close` may call this."""
        if self._descriptor is not None and not self._is_on_disk:
            self._is_on_disk = True
            with suppress(OSError):
                os.fsync(self._descriptor)

    def close(self, record: Mapping[str, Any]) -> None:
        """Write the audit record. If that fails, the draft stays for a later try."""
        is_written = self._trail.write({**record, "record_id": self.id})
        if self._descriptor is not None:
            if is_written:
                with suppress(OSError):
                    self._path.unlink()
            os.close(self._descriptor)
            self._descriptor = None

    def _write(self, content: bytes) -> None:
        if self._descriptor is not None:
            os.pwrite(self._descriptor, content, 0)
            return
        # It gets its name only once it is locked, or it would look like a dead process's.
        partial = self._path.with_name(f".{self.id}.partial")
        make_private_file(partial)
        descriptor = os.open(partial, os.O_WRONLY)
        try:
            try_to_lock(descriptor)
            os.pwrite(descriptor, content, 0)
            partial.rename(self._path)
        except OSError:
            os.close(descriptor)
            partial.unlink(missing_ok=True)
            raise
        self._descriptor = descriptor


class AuditTrail:
    """The audit file, the ledger and the drafts of one host."""

    def __init__(self, state: Path, replica: str | None = None) -> None:
        """`replica` is the name of this process, if it is one."""
        self.state = state
        self.replica = replica
        self._ledger = Ledger(state)

    def write(self, record: dict[str, Any]) -> bool:
        """Append a record to the audit file and the ledger. Say whether the audit file has it."""
        written = audit(self.state, record)
        if written is not None:
            self._add_to_ledger([entry_of(written)])
        return written is not None

    def fill_ledger(self) -> None:
        """Give the ledger whatever only the audit files have, as after an upgrade or a restore."""
        self._add_to_ledger(audited_entries(self.state))

    def close_unfinished(self, history: History) -> None:
        """As the service starts, write the records of the jobs that died with it."""
        for job in history.close_unfinished():
            key = job.get("record_id")
            if key is None or not (_draft_path(self.state, key).exists() or self._has(key)):
                log("job ended", **job)
                self.write(job)

    def recover(self) -> None:
        """Turn each dead process's drafts into audit records."""
        for path in sorted(self.state.glob(DRAFTS)):
            with suppress(FileNotFoundError), path.open("rb") as file:
                if try_to_lock(file.fileno()):
                    self._recover(path)

    def entries(self) -> Iterator[tuple[Entry, bool]]:
        """Yield every entry that is known, once, and whether its record is still open."""
        drafts = []  # read first, since each may be closed at any moment
        for path in self.state.glob(DRAFTS):
            with suppress(FileNotFoundError):
                drafts.append(entry_of(read_draft(path)))
        seen = set()
        for entry in itertools.chain(self._ledger_entries(), audited_entries(self.state)):
            if entry.key not in seen:
                seen.add(entry.key)
                yield entry, False
        for entry in drafts:
            if entry.key not in seen:
                yield entry, True

    def _ledger_entries(self) -> Iterator[Entry]:
        if not self._ledger.path.exists() and (left_out := compressed_audit_files(self.state)):
            logger.warning("there is no ledger, and %s is not read; unpack it", left_out[0])
        try:
            yield from self._ledger.entries()
        except DataError as error:
            raise DataError(f"{error}{WAY_OUT}") from None

    def _recover(self, path: Path) -> None:
        try:
            record = read_draft(path)
        except DataError as error:
            aside = path.rename(path.with_suffix(".damaged"))
            log("error", message=f"{error}. It is kept as {aside.name}, and its usage is lost")
            return
        key = record["record_id"]
        if "job_id" in record:
            record = self._last_known(record) | record | PROCESS_DIED
        if self._has(key) or self.write(record):
            path.unlink()

    def _last_known(self, draft: Mapping[str, Any]) -> dict[str, Any]:
        """Return the history's entry for a job's draft, which has more but is less up to date."""
        with suppress(OSError, DataError):
            for job in History(self.state).entries(draft["job_id"]):
                if job.get("record_id") == draft["record_id"]:
                    return job
        return {}

    def _has(self, key: str) -> bool:
        """Say whether a record has been written, though its process died before it could tell."""
        with suppress(OSError, DataError):
            if self._ledger.has(key):
                return True
        path = self.state / AUDIT_FILE
        if not path.is_file() or path.stat().st_size == 0:
            return False
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as text:
            found = text.rfind(f'"record_id": "{key}"'.encode())
            if found < 0:
                return False
            text.seek(text.rfind(b"\n", 0, found) + 1)
            try:
                entry = entry_of(json.loads(text.readline()))
            except ValueError:  # the crash cut it short
                return False
        self._add_to_ledger([entry])
        return True

    def _add_to_ledger(self, entries: Iterable[Entry]) -> None:
        try:
            self._ledger.add(entries)
        except DataError as error:
            log("error", message=f"{error}{WAY_OUT}")
        except OSError as error:
            log("error", message=f"the ledger is behind the audit file until a restart: {error}")


def read_draft(path: Path) -> dict[str, Any]:
    """Return the record in a draft, which its process may be rewriting."""
    for _ in range(_READS_OF_A_DRAFT):
        with suppress(DamagedFile):
            return read_record(path, _Draft).record
        time.sleep(_SECONDS_BETWEEN_READS)
    return read_record(path, _Draft).record


def _draft_path(state: Path, record_id: str) -> Path:
    return state / DRAFTS.replace("*", record_id)
