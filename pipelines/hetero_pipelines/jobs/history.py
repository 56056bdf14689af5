"""A party's recent jobs, in SQLite. The guest's command line and each host service have one.

`hetero-boost jobs` reads it. `hetero-boost abort` writes its request there, and the running job
finds it. Both must start quickly, so this module imports little.
"""

import fcntl
import json
import logging
import os
import shutil
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeVar

from hetero_pipelines.storage import sqlite

logger = logging.getLogger(__name__)

T = TypeVar("T")
Row = tuple[Any, ...]  # the cells of `_COLUMNS`


class JobState(StrEnum):
    """Where a job stands. The values are what is stored and shown."""

    CREATED = "created"  # it is being checked
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    ABORTED = "aborted"  # somebody chose to stop it


# The states to which a job may move from each one. A state that is no key here is final.
TRANSITIONS: dict[JobState, tuple[JobState, ...]] = {
    JobState.CREATED: (JobState.RUNNING, JobState.FAILED, JobState.ABORTED),
    JobState.RUNNING: (JobState.COMPLETED, JobState.FAILED, JobState.ABORTED),
}
KEPT_JOBS = 1000
SERVICE_STATE = "state"  # the default folder of a service's history and shares

_FORMAT = 1
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS jobs (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        job_id TEXT NOT NULL,
        state TEXT NOT NULL,
        pid INTEGER NOT NULL,
        started REAL NOT NULL,
        updated REAL NOT NULL,
        abort_reason TEXT,
        facts TEXT NOT NULL
    );
"""
_COLUMNS = "number, job_id, state, pid, started, updated, facts"
_LATEST_TIME = 1e11  # in seconds since 1970; the calendar ends soon after
_PID_LIMIT = 1 << 31
_IS_UNFINISHED = f"state IN ('{JobState.CREATED}', '{JobState.RUNNING}')"
_SILENT_SECONDS = 3600  # a process id may be used again, so a long silence also means it is gone
PROCESS_DIED = {
    "state": JobState.FAILED.value,
    "outcome": "interrupted",  # `Outcome.INTERRUPTED`, whose module is slow to import
    "message": "its process died",
}


def user_state_folder() -> Path:
    """Return the folder for what this user's jobs keep outside any model's directory."""
    state_home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state_home, "hetero-boost")


class History:
    """The entries of a party's jobs. Several processes may use one history at once.

    An entry has a `number`, a state, and `facts`, which are whatever its party chooses to record.
    A job that is resumed, or at a host retried, has an entry for each attempt.

    A file that turns out to be damaged is set aside. A new one, with the entries that could still
    be read, takes its place.
    """

    def __init__(self, folder: Path | None = None, kept: int = KEPT_JOBS) -> None:
        """Use the history in `folder`, by default the user's own. It holds `kept` finished jobs."""
        if folder is None:
            folder = user_state_folder()
        self.path = folder / "jobs.sqlite"
        self.kept = kept

    def create(self, job_id: str, facts: dict[str, Any]) -> int:
        """Add an entry for a job of this process, and return its number. Forget the oldest."""
        now = time.time()

        def insert(database: sqlite3.Connection) -> int:
            number = database.execute(
                "INSERT INTO jobs (job_id, state, pid, started, updated, facts) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                (job_id, JobState.CREATED.value, os.getpid(), now, now, json.dumps(facts)),
            ).lastrowid
            assert number is not None
            database.execute(
                f"DELETE FROM jobs WHERE number <= ? AND NOT {_IS_UNFINISHED}",
                (number - self.kept,),
            )
            return number

        return self._transact(insert)

    def holds(self, number: int, job_id: str) -> bool:
        """Say whether a job's entry is still here. It may have gone with a damaged file."""
        query = "SELECT 1 FROM jobs WHERE number = ? AND job_id = ?"
        return bool(self._execute(query, number, job_id))

    def update(self, number: int, facts: dict[str, Any], state: JobState | None = None) -> None:
        """Replace the facts of an unfinished entry, and move it to `state` if one is given.

        A move that `TRANSITIONS` does not allow changes nothing.
        """
        from_states = [
            source for source, targets in TRANSITIONS.items() if state is None or state in targets
        ]
        placeholders = ", ".join("?" for _ in from_states)
        self._execute(
            "UPDATE jobs SET facts = ?, updated = ?, state = coalesce(?, state) "
            f"WHERE number = ? AND state IN ({placeholders})",
            json.dumps(facts),
            time.time(),
            state,
            number,
            *from_states,
        )

    def ask_to_abort(self, number: int, reason: str) -> None:
        """Leave a request to abort for the process that runs a job. The reason may be empty."""
        self._execute("UPDATE jobs SET abort_reason = ? WHERE number = ?", reason, number)

    def abort_reason(self, number: int) -> str | None:
        """Return the reason that came with a request to abort, or None if nobody has asked."""
        rows = self._execute("SELECT abort_reason FROM jobs WHERE number = ?", number)
        return rows[0][0] if rows else None

    def entries(self, id_start: str = "") -> list[dict[str, Any]]:
        """Return the entries whose job id starts so, oldest first, each with its facts merged in.

        An unfinished job whose process is gone is shown as failed.
        """
        if not self.path.exists():
            return []
        rows = self._transact(self._read_rows)
        entries = []
        for number, job_id, state, pid, started, updated, facts in rows:
            if not job_id.startswith(id_start):
                continue
            entry = {"number": number, "job_id": job_id, "state": state, "started": started}
            entry |= json.loads(facts)
            is_unfinished = state in TRANSITIONS
            if is_unfinished and _is_gone(pid, last_heard=updated):
                entry |= PROCESS_DIED
            entries.append(entry)
        return entries

    def close_unfinished(self) -> list[dict[str, Any]]:
        """Record every unfinished job as failed, and return those entries.

        A service calls this as it starts: whatever was running before is not running now.
        """
        # With no time of their last update, `entries` takes their processes for gone.
        self._execute(f"UPDATE jobs SET updated = 0 WHERE {_IS_UNFINISHED}")
        entries = self.entries()
        unfinished = self._execute(f"SELECT number FROM jobs WHERE {_IS_UNFINISHED}")
        numbers = {number for (number,) in unfinished}
        closed = [entry for entry in entries if entry["number"] in numbers]
        for entry in closed:
            self.update(entry["number"], entry, JobState.FAILED)
        return closed

    def check(self) -> None:
        """Raise `DataError` if the file is damaged, and leave it as it is."""
        with sqlite.checked(self.path, _FORMAT, read_only=True) as database:
            self._read_rows(database)

    def _read_rows(self, database: sqlite3.Connection) -> list[Row]:
        """Return every row, oldest first. Raise `DamagedDatabase` if one makes no sense."""
        rows = database.execute(f"SELECT {_COLUMNS} FROM jobs ORDER BY number").fetchall()
        if not all(map(_is_sound, rows)):
            raise sqlite.damaged(self.path, "an entry cannot be read")
        return rows

    def _execute(self, statement: str, *values: object) -> list[Row]:
        """Run one statement as a transaction, and return its rows."""
        return self._transact(lambda database: database.execute(statement, values).fetchall())

    def _transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Do some work in one transaction. If the file is damaged, replace it and start again."""
        inode = self.path.stat().st_ino if self.path.exists() else None
        try:
            with sqlite.transaction(self.path, _SCHEMA, _FORMAT) as database:
                return work(database)
        except sqlite.DamagedDatabase as damage:
            with self.path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                if self.path.stat().st_ino == inode:  # or another job has replaced it already
                    self._replace(damage)
        with sqlite.transaction(self.path, _SCHEMA, _FORMAT) as database:
            return work(database)

    def _replace(self, damage: sqlite.DamagedDatabase) -> None:
        """Set the damaged file aside, and put one with its readable entries in its place."""
        rows = _salvage(self.path)
        aside = self.path.with_name(f"{self.path.name}.damaged-{time.time_ns()}")
        with sqlite.draft_of(self.path, _SCHEMA, _FORMAT) as draft:
            with sqlite.transaction(draft, _SCHEMA, _FORMAT) as database:
                insertion = f"INSERT OR IGNORE INTO jobs ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)"
                database.executemany(insertion, rows)
            shutil.copy2(self.path, aside)
            with suppress(FileNotFoundError):
                sqlite.journal_of(self.path).rename(sqlite.journal_of(aside))
            draft.replace(self.path)
        logger.warning(
            "%s; it is kept as %s, and the history goes on with the %d entries that could be read",
            damage,
            aside.name,
            len({number for number, *_ in rows}),
        )


def _salvage(path: Path) -> list[Row]:
    """Return the sound rows of a damaged file, as far as they can be read from either end."""
    rows: list[Row] = []
    for direction in ("ASC", "DESC"):
        with suppress(sqlite3.Error, UnicodeError), closing(sqlite3.connect(path)) as database:
            database.text_factory = _text_or_none
            database.execute("PRAGMA writable_schema = ON")  # lets SQLite read a file that is cut
            query = f"SELECT {_COLUMNS} FROM jobs ORDER BY number {direction}"
            for row in database.execute(query):
                if _is_sound(row):
                    rows.append(row)
    return rows


def _text_or_none(cell: bytes) -> str | None:
    try:
        return cell.decode()
    except UnicodeDecodeError:
        return None


def _is_sound(row: Row) -> bool:
    """Say whether each cell of a row is of the kind that `History` writes."""
    _, job_id, state, pid, started, updated, facts = row
    try:
        return (
            isinstance(job_id, str)
            and state in list(JobState)
            and isinstance(pid, int)
            and 0 < pid < _PID_LIMIT
            and 0 <= started < _LATEST_TIME
            and 0 <= updated < _LATEST_TIME
            and isinstance(json.loads(facts), dict)
        )
    except (TypeError, ValueError):
        return False


def _is_gone(pid: int, last_heard: float) -> bool:
    """Say whether the process that last updated an entry at this time has ended."""
    if time.time() - last_heard > _SILENT_SECONDS:
        return True
    try:
        os.kill(pid, 0)  # signal 0 only asks whether the process exists
    except PermissionError:  # it does, and is another user's
        return False
    except OSError:
        return True
    return False
