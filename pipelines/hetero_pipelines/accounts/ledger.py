"""`STATE/usage.sqlite`: an entry for each audit record, kept when the audit file is rotated."""

import itertools
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from hetero_pipelines.accounts.entries import Entry
from hetero_pipelines.storage import sqlite

_FORMAT = 1
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS entries (
        key TEXT PRIMARY KEY,
        entry TEXT NOT NULL,
        checksum INTEGER NOT NULL
    );
"""
_BATCH = 2000  # entries in one transaction, so that no other process waits for long
WAY_OUT = (
    "; restore it from a backup. Or else delete it, and put the rotated audit files beside "
    "audit.jsonl, from which the service fills it again when it starts"
)


class Ledger:
    """The entries of one host. Several processes may use it at once."""

    def __init__(self, state: Path) -> None:
        self.path = state / "usage.sqlite"

    def add(self, entries: Iterable[Entry]) -> None:
        """Store those of the entries that are not here yet. Look-ups of no ids are not kept."""
        rows = (_as_row(entry) for entry in entries if entry.task != "lookup" or entry.lookups)
        while batch := list(itertools.islice(rows, _BATCH)):
            with sqlite.transaction(self.path, _SCHEMA, _FORMAT) as database:
                database.executemany("INSERT OR IGNORE INTO entries VALUES (?, ?, ?)", batch)

    def has(self, key: str) -> bool:
        """Say whether an entry is here."""
        if not self.path.exists():
            return False
        with sqlite.transaction(self.path, _SCHEMA, _FORMAT) as database:
            return bool(database.execute("SELECT 1 FROM entries WHERE key = ?", (key,)).fetchall())

    def entries(self) -> Iterator[Entry]:
        """Yield every entry. Raise `DamagedDatabase` if one has changed."""
        last = 0
        while self.path.exists():
            with sqlite.transaction(self.path, _SCHEMA, _FORMAT) as database:
                rows = database.execute(
                    "SELECT rowid, entry, checksum FROM entries WHERE rowid > ? "
                    "ORDER BY rowid LIMIT ?",
                    (last, _BATCH),
                ).fetchall()
            if not rows:
                return
            for _, text, checksum in rows:
                if not isinstance(text, str) or zlib.crc32(text.encode()) != checksum:
                    raise sqlite.damaged(self.path, "an entry does not match its checksum")
                yield Entry.model_validate_json(text)
            last = rows[-1][0]

    def check(self) -> None:
        """Read all of the file, and raise `DamagedDatabase` if any of it is damaged."""
        with sqlite.checked(self.path, _FORMAT, read_only=True):
            pass
        for _ in self.entries():
            pass


def _as_row(entry: Entry) -> tuple[str, str, int]:
    text = entry.model_dump_json(exclude_defaults=True)
    return entry.key, text, zlib.crc32(text.encode())
