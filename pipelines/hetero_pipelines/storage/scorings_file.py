"""The file `STATE/GUEST/scorings`, in which a host service keeps how often each id was scored.

A look-up must not rewrite a million counts, so additions are appended. The file is a run of blocks:

    8 bytes   the length of the content
    4 bytes   a CRC-32 of the content
    4 bytes   a CRC-32 of those 12 bytes, so that a damaged length is not taken for a torn write
    the content

The first block is a JSON header. Each later one has entries of an id hash in 8 bytes and a count in
4. All numbers are little-endian. An id's count is the sum of its entries.
"""

import json
import os
import secrets
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, ValidationError

from hetero_boost.errors import DataError, first_problem
from hetero_boost.host.scorings import KEY_BYTES, Tally
from hetero_boost.records import Record
from hetero_pipelines.storage.files import DamagedFile, atomic
from hetero_pipelines.storage.journal import append_durably

SCORINGS_FILE = "scorings"
_ENTRY = np.dtype([("hash", "<u8"), ("count", "<u4")])
_PREFIX = struct.Struct("<QI")
_CHECKSUM = struct.Struct("<I")
_FORMAT = 1


class _Header(Record):
    """The content of the first block. `StoredScorings` explains its fields."""

    format: Literal[1] = 1
    key: str = Field(pattern="^[0-9a-f]{64}$")
    forgotten: int = Field(ge=0)


@dataclass(frozen=True)
class StoredScorings:
    """What the file holds.

    Attributes:
        key: The key of the id hashes.
        forgotten: How many scorings were in a file whose loss the host's operator has accepted.
    """

    key: bytes
    tally: Tally
    forgotten: int = 0

    @classmethod
    def new(cls) -> Self:
        """Return the counts of a guest that has scored nothing, under a new key."""
        return cls(secrets.token_bytes(KEY_BYTES), Tally.empty())

    @property
    def total(self) -> int:
        """All the scorings that there have been, as the audit file counts them."""
        return self.forgotten + int(self.tally.counts.sum())


def write_scorings(path: Path, scorings: StoredScorings) -> None:
    """Write the whole file, with one entry for each id."""
    header = _Header(key=scorings.key.hex(), forgotten=scorings.forgotten)
    with atomic(path, private=True) as file:
        file.write(_block(header.model_dump_json().encode()))
        file.write(_block(_entries(scorings.tally)))


def append_scorings(path: Path, added: Tally) -> None:
    """Put more scorings on the disk. If that fails, the file is left as it was."""
    append_durably(path, _block(_entries(added)))


def read_scorings(path: Path) -> StoredScorings:
    """Read the file. Raise `DamagedFile` if it is damaged, or `DataError` if it is too new.

    A crash may cut the last addition short. None of its scores was opened, so it is dropped.
    """
    blocks = _read_blocks(path)
    if len(blocks) < 2:  # `write_scorings` puts two in place at once
        raise DamagedFile.at(path, "it is cut short")
    try:
        fields = json.loads(blocks[0])
        if fields["format"] > _FORMAT:
            raise DataError(
                f"{path} has format {fields['format']}, from a later release; upgrade hetero-boost"
            )
        header = _Header.model_validate(fields)
        entries = np.frombuffer(b"".join(blocks[1:]), _ENTRY)
    except DataError:
        raise
    except ValidationError as error:
        raise DamagedFile.at(path, first_problem(error)) from None
    except (ValueError, KeyError, TypeError):
        raise DamagedFile.at(path, "it holds something else") from None
    tally = Tally.summed(entries["hash"], entries["count"].astype(np.int64))
    return StoredScorings(bytes.fromhex(header.key), tally, header.forgotten)


def _read_blocks(path: Path) -> list[bytes]:
    """Return the content of each whole block."""
    blocks = []
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        while size - file.tell() >= _PREFIX.size + _CHECKSUM.size:
            prefix = file.read(_PREFIX.size)
            if file.read(_CHECKSUM.size) != _CHECKSUM.pack(zlib.crc32(prefix)):
                raise DamagedFile.at(path, "a block's length does not match its checksum")
            length, checksum = _PREFIX.unpack(prefix)
            if length > size - file.tell():
                break
            blocks.append(file.read(length))
            if zlib.crc32(blocks[-1]) != checksum:
                raise DamagedFile.at(path, "a block does not match its checksum")
    return blocks


def _entries(tally: Tally) -> bytes:
    entries = np.empty(len(tally.hashes), _ENTRY)
    entries["hash"] = tally.hashes
    entries["count"] = tally.counts
    return entries.tobytes()


def _block(content: bytes) -> bytes:
    prefix = _PREFIX.pack(len(content), zlib.crc32(content))
    return prefix + _CHECKSUM.pack(zlib.crc32(prefix)) + content
