"""The files of a host's registers of column numbers.

A dataset's register is stored twice, as DATASET.columns and DATASET.columns.copy. With one file, a
register that was lost would look like a dataset's first job, and its numbers would be given again.
"""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hetero_boost.host.column_register import ColumnRegister, RegisterChange
from hetero_pipelines.storage.checksums import has_checksum
from hetero_pipelines.storage.files import DamagedFile, read_record, write_record
from hetero_pipelines.storage.permissions import make_private_folder

logger = logging.getLogger(__name__)

REGISTER_SUFFIX = ".columns"
COPY_SUFFIX = ".columns.copy"


def read_register(path: Path) -> ColumnRegister:
    """Read one file of a register. Raise `DamagedFile` unless its checksum is there and right."""
    register = read_record(path, ColumnRegister)
    if not has_checksum(path):
        raise DamagedFile.at(path, "it has no checksum")
    return register


def register_paths(folder: Path, dataset: str) -> list[Path]:
    """Return the two files of a dataset's register."""
    return [folder / f"{dataset}{suffix}" for suffix in (REGISTER_SUFFIX, COPY_SUFFIX)]


def latest_register(copies: dict[Path, ColumnRegister]) -> ColumnRegister:
    """Return the copy that has all the others' numbers. A crash may have left one behind."""
    for register in copies.values():
        if all(register.extends(other) for other in copies.values()):
            return register
    first, second = copies
    raise DamagedFile.at(first, f"it contradicts {second.name}")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other threads and processes away from a folder's registers."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


class RegisterFiles:
    """The `DatasetRegisters` of one guest, in a folder. A dataset's name is safe as a file's."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def update(self, dataset: str, change: RegisterChange) -> ColumnRegister:
        """Change a register. A lost or damaged file of it is written anew from the other."""
        make_private_folder(self._folder)
        paths = register_paths(self._folder, dataset)
        with locked(self._folder):
            copies = _read_sound_copies(paths)
            register = change(latest_register(copies) if copies else ColumnRegister())
            for path in paths:
                if copies.get(path) != register:
                    write_record(path, register)
        return register


def _read_sound_copies(paths: list[Path]) -> dict[Path, ColumnRegister]:
    """Read those of a register's files that can be read. Refuse if all that exist are damaged."""
    copies = {}
    damage = None
    for path in paths:
        try:
            copies[path] = read_register(path)
        except FileNotFoundError:
            continue
        except DamagedFile as error:
            damage = error
    if not copies and damage is not None:
        way_out = "Or delete both of its files: the numbers then start afresh, so tell the guest"
        raise DamagedFile(f"{damage}. {way_out}", damage.shared)
    for path in paths:
        if copies and path not in copies:
            logger.warning("%s is lost or damaged, and is written anew from its copy", path)
    return copies
