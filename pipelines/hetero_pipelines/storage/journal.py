"""A checkpoint on disk, as a record and a journal of later entries. Both parties keep theirs so.

Rewriting a whole checkpoint after each round would make a job's cost grow with the square of its
rounds. So an attempt writes the record once, and appends a line to the journal for each round.

Each line is a CRC-32 in eight hexadecimal digits, a space, and the JSON that it covers. The first
line is a header, which ties the journal to its record. A record may have no journal.
"""

import os
import zlib
from pathlib import Path
from typing import TypeVar

from pydantic import ConfigDict, ValidationError

from hetero_boost.errors import DataError, first_problem
from hetero_boost.records import RandomId, Record
from hetero_pipelines.storage.files import DamagedFile, atomic, write_record

Entry = TypeVar("Entry", bound=Record)

JOURNAL_SUFFIX = ".rounds"
_TOLD_TO_PEERS = "its checkpoint is damaged, or from a later release; start the job afresh"


class _Header(Record):
    """The first line of a journal. It names the attempt, since each has its own version id."""

    model_config = ConfigDict(extra="ignore")  # so that a later format is known as such

    format: int = 1
    version_id: RandomId


class Journal:
    """The journal that lies beside one checkpoint's record, under the same stem."""

    def __init__(self, record_path: Path) -> None:
        self._record_path = record_path
        self.path = record_path.with_suffix(JOURNAL_SUFFIX)

    def start(self, record: Record, version_id: str) -> None:
        """Write the record, and a journal with no entries in place of any earlier one.

        The entries are in the record's format, so a reader that knows the record knows them too.
        """
        write_record(self._record_path, record)
        with atomic(self.path, private=True) as file:
            file.write(_line(_Header(version_id=version_id)))

    def append(self, entry: Record) -> None:
        """Put one more entry on the disk. If that fails, the journal is left as it was."""
        append_durably(self.path, _line(entry))

    def entries(self, entry_class: type[Entry], version_id: str) -> list[Entry]:
        """Read the entries that follow the record, which is that of this attempt.

        A crash may cut the last line short. No other party was told of that entry, so it is
        dropped. Any other fault raises `DataError`.
        """
        if not self.path.exists():
            return []
        *lines, _cut_short = self.path.read_bytes().split(b"\n")
        if not lines:
            raise self.damaged("it has no header")
        header = self._parse(lines[0], _Header)
        if header.format > 1:
            raise DataError(
                f"{self.path} has format {header.format}, from a later release; "
                "upgrade hetero-boost",
                shared=_TOLD_TO_PEERS,
            )
        if header.version_id != version_id:  # a crash came between a new record and its journal
            return []
        return [self._parse(line, entry_class) for line in lines[1:]]

    def delete(self) -> None:
        """Delete the record and the journal, where they exist."""
        self._record_path.unlink(missing_ok=True)
        self.path.unlink(missing_ok=True)

    def damaged(self, problem: str) -> DamagedFile:
        """Return the error for a journal that has this problem."""
        return DamagedFile(
            f"{self.path} is damaged ({problem}); restore it, or start the job afresh",
            shared=_TOLD_TO_PEERS,
        )

    def _parse(self, line: bytes, entry_class: type[Entry]) -> Entry:
        checksum, _, text = line.partition(b" ")
        if checksum != _checksum(text):
            raise self.damaged("a line does not match its checksum")
        try:
            return entry_class.model_validate_json(text)
        except ValidationError as error:
            raise self.damaged(first_problem(error)) from None


def append_durably(path: Path, content: bytes) -> None:
    """Add to the end of a file that exists, and wait for the disk. A failure adds nothing."""
    try:
        with open(path, "r+b", buffering=0) as file:
            end = file.seek(0, os.SEEK_END)
            try:
                unwritten = memoryview(content)
                while unwritten:
                    unwritten = unwritten[file.write(unwritten) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(end)
                raise
    except OSError as error:  # a failed write does not name its file
        raise OSError(error.errno, error.strerror, str(path)) from None


def _line(entry: Record) -> bytes:
    text = entry.model_dump_json().encode()
    return b"%s %s\n" % (_checksum(text), text)


def _checksum(text: bytes) -> bytes:
    return b"%08x" % zlib.crc32(text)
