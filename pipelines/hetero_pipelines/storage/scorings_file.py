"""The file `STATE/GUEST/scorings`, in which a host service keeps how often each id was scored.

A look-up must not rewrite a million counts, so additions are appended. The file is a run of blocks:

    8 bytes   the length of the content
    4 bytes   a CRC-32 of the content
    4 bytes   a CRC-32 of those 12 bytes, so that a damaged length is not taken for a torn write
    the content

The first block is a JSON header. Each later one has entries of an id hash in 8 bytes and a count in
4. All numbers are little-endian. An id's count is the sum of its entries.
"""

import datetime
import json
import os
import secrets
import struct
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Literal, Self

import numpy as np
from pydantic import Field, ValidationError

from hetero_boost.arrays import Bits
from hetero_boost.errors import DataError, first_problem
from hetero_boost.host.scorings import KEY_BYTES, News, Tally
from hetero_boost.records import Record
from hetero_pipelines.storage.files import DamagedFile, atomic
from hetero_pipelines.storage.journal import append_durably

SCORINGS_FILE = "scorings"
_ENTRY = np.dtype([("hash", "<u8"), ("count", "<u4")])
_PREFIX = struct.Struct("<QI")
_CHECKSUM = struct.Struct("<I")
_FORMAT = 2


class _Header(Record):
    """The content of the first block. `StoredScorings` explains its fields.

    Only a file with a `day` has format 2.
    """

    format: Literal[1, 2]
    key: str = Field(pattern="^[0-9a-f]{64}$")
    forgotten: int = Field(ge=0)
    day: datetime.date | None = None


@dataclass(frozen=True)
class StoredScorings:
    """What the file holds.

    Attributes:
        key: The key of the id hashes.
        forgotten: How many scorings are no longer in the tally: those that were erased, those of
            earlier periods, and those of a file whose loss the host's operator has accepted.
        day: If the cap renews, some day of the period that the tally is of.
    """

    key: bytes
    tally: Tally
    forgotten: int = 0
    day: datetime.date | None = None

    @classmethod
    def new(cls) -> Self:
        """Return the counts of a guest that has scored nothing, under a new key."""
        return cls(secrets.token_bytes(KEY_BYTES), Tally.empty())

    @property
    def total(self) -> int:
        """All the scorings that there have been, as the audit file counts them."""
        return self.forgotten + int(self.tally.counts.sum())

    def keeping(self, is_kept: Bits) -> Self:
        """Return the counts of only some of the tally's ids, with the same total."""
        kept = Tally(self.tally.hashes[is_kept], self.tally.counts[is_kept])
        return replace(self, tally=kept, forgotten=self.total - int(kept.counts.sum()))


def write_scorings(path: Path, scorings: StoredScorings) -> None:
    """Write the whole file, with one entry for each id."""
    header = _Header(
        format=1 if scorings.day is None else 2,
        key=scorings.key.hex(),
        forgotten=scorings.forgotten,
        day=scorings.day,
    )
    with atomic(path, private=True) as file:
        file.write(_block(header.model_dump_json(exclude_none=True).encode()))
        file.write(_block(_entries(scorings.tally)))


def append_scorings(path: Path, added: Tally) -> None:
    """Put more scorings on the disk. If that fails, the file is left as it was."""
    append_durably(path, _block(_entries(added)))


def read_scorings(path: Path) -> StoredScorings:
    """Read the file. Raise `DamagedFile` if it is damaged, or `DataError` if it is too new.

    A crash may cut the last addition short. None of its scores was opened, so it is dropped.
    """
    with path.open("rb") as file:
        return _read_whole(path, file)


class SharedScorings:
    """The file as one of several processes follows it. Hold its folder's lock for every call.

    Attributes:
        total: All the scorings that this process knows of.
        day: As in `StoredScorings`.
    """

    def __init__(self, path: Path, stored: StoredScorings) -> None:
        """Follow a file that has just been written with this content."""
        self._path = path
        self._key = stored.key
        self.total = stored.total
        self.day = stored.day
        self._file = path.open("rb", buffering=0)  # so no other file can get its inode
        self._file.seek(0, os.SEEK_END)

    def news(self) -> News | None:
        """Return how the file has changed. Raise `DamagedFile` if it has lost any scorings."""
        now = self._path.stat()
        if not os.path.samestat(now, os.fstat(self._file.fileno())):
            return News(self._reopen().tally, is_whole=True)
        if now.st_size == self._file.tell():
            return None
        if now.st_size < self._file.tell():
            raise DamagedFile.at(self._path, "it has become shorter while the service ran")
        added = _tally_of(_read_blocks(self._path, self._file))
        self._drop_torn_block()
        self.total += int(added.counts.sum())
        return News(added, is_whole=False)

    def append(self, added: Tally) -> None:
        """Put more scorings on the disk. Call `news` first."""
        append_scorings(self._path, added)
        self._file.seek(0, os.SEEK_END)
        self.total += int(added.counts.sum())

    def _reopen(self) -> StoredScorings:
        """Go over to the file that has taken the place of ours."""
        file = self._path.open("rb", buffering=0)
        try:
            stored = _read_whole(self._path, file)
            if stored.key != self._key or stored.total < self.total:
                raise DamagedFile.at(
                    self._path, "an older file took its place while the service ran"
                )
        except BaseException:
            file.close()
            raise
        self._file.close()
        self._file = file
        self._drop_torn_block()
        self.total = stored.total
        self.day = stored.day
        return stored

    def _drop_torn_block(self) -> None:
        """Cut off what a process was adding when it died, which would spoil the next block."""
        if self._path.stat().st_size > self._file.tell():
            os.truncate(self._path, self._file.tell())


def _read_whole(path: Path, file: BinaryIO) -> StoredScorings:
    blocks = _read_blocks(path, file)
    if len(blocks) < 2:  # `write_scorings` puts two in place at once
        raise DamagedFile.at(path, "it is cut short")
    try:
        fields = json.loads(blocks[0])
        if fields["format"] > _FORMAT:
            raise DataError(
                f"{path} has format {fields['format']}, from a later release; upgrade hetero-boost"
            )
        header = _Header.model_validate(fields)
        tally = _tally_of(blocks[1:])
    except DataError:
        raise
    except ValidationError as error:
        raise DamagedFile.at(path, first_problem(error)) from None
    except (ValueError, KeyError, TypeError):
        raise DamagedFile.at(path, "it holds something else") from None
    return StoredScorings(bytes.fromhex(header.key), tally, header.forgotten, header.day)


def _read_blocks(path: Path, file: BinaryIO) -> list[bytes]:
    """Return the content of each further whole block, and leave the file at the end of the last."""
    blocks = []
    size = os.fstat(file.fileno()).st_size
    start = end = file.tell()
    try:
        while size - end >= _PREFIX.size + _CHECKSUM.size:
            prefix = file.read(_PREFIX.size)
            if file.read(_CHECKSUM.size) != _CHECKSUM.pack(zlib.crc32(prefix)):
                raise DamagedFile.at(path, "a block's length does not match its checksum")
            length, checksum = _PREFIX.unpack(prefix)
            if length > size - file.tell():
                break
            blocks.append(file.read(length))
            if zlib.crc32(blocks[-1]) != checksum:
                raise DamagedFile.at(path, "a block does not match its checksum")
            end = file.tell()
    except BaseException:
        file.seek(start)  # so that the next read does not pass over the damage
        raise
    file.seek(end)
    return blocks


def _tally_of(blocks: list[bytes]) -> Tally:
    entries = np.frombuffer(b"".join(blocks), _ENTRY)
    return Tally.summed(entries["hash"], entries["count"].astype(np.int64))


def _entries(tally: Tally) -> bytes:
    entries = np.empty(len(tally.hashes), _ENTRY)
    entries["hash"] = tally.hashes
    entries["count"] = tally.counts
    return entries.tobytes()


def _block(content: bytes) -> bytes:
    prefix = _PREFIX.pack(len(content), zlib.crc32(content))
    return prefix + _CHECKSUM.pack(zlib.crc32(prefix)) + content
