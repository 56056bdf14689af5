"""Files that are either whole or not there, and that say which format they have.

The guest and hosts store everything through this module, apart from their SQLite databases.
A file that is appended to, or that a library opens, is made with `permissions.make_private_file`.
"""

import json
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Self, TypeVar, get_args

from pydantic import ValidationError

from hetero_boost.errors import DataError, InvalidArgument, first_problem
from hetero_boost.records import Record
from hetero_pipelines.storage.checksums import (
    checksum_line,
    checksum_path,
    checksum_problem,
    checksum_text,
)
from hetero_pipelines.storage.permissions import make_private_file, make_private_folder

R = TypeVar("R", bound=Record)

PARTIAL_FILES = ".*.partial"  # matches the files of `atomic`, which only a crash leaves behind
NEXT_STEP_FOR_PEERS = "its owner can find the file with the command hetero-boost verify"
_TOLD_TO_PEERS = (
    f"one of its stored files is damaged, or from a later release; {NEXT_STEP_FOR_PEERS}"
)


class DamagedFile(DataError):
    """A stored file is not as it was written, or is gone."""

    @classmethod
    def at(cls, path: Path, problem: str) -> Self:
        """Return the error for a file with this problem."""
        return cls(f"{path} is damaged ({problem}); restore it from a backup", _TOLD_TO_PEERS)


def as_path(name: str, value: str | os.PathLike[str]) -> Path:
    """Return a user's argument of this name as a path, or refuse it if it cannot be one."""
    try:
        path = Path(value)
    except TypeError:
        raise InvalidArgument(f"{name}: should be a path, not {type(value).__name__}") from None
    if "\0" in str(path):
        raise InvalidArgument(f"{name}: a path cannot hold a null character")
    return path


@contextmanager
def atomic(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a new file, which takes the place of `path` when the block ends without an error.

    By then both the file and its name are on the disk. What a party stores is `private`, as are
    the folders made for it. A user's output is not, and follows the umask.
    """
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    if private:
        make_private_folder(path.parent)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        if private:
            make_private_file(partial)
        with partial.open("wb" if private else "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise _about(path, error) from None
    finally:
        partial.unlink(missing_ok=True)
    _sync_folder(path.parent)


def write_record(path: Path, record: Record) -> None:
    """Store a record as private JSON with a checksum line, in place of any file at this path."""
    content = record.model_dump_json().encode()
    with atomic(path, private=True) as file:
        file.write(content)
        file.write(checksum_line(content))


def write_immutable(path: Path, record: Record) -> None:
    """Store a record that will never change as private JSON, with a checksum file beside it.

    The record waits under another name while its checksum is written. So it is never in place
    without the checksum, and what a crash leaves can be told from a record that was lost.
    """
    content = record.model_dump_json().encode()
    waiting = _waiting_path(path)
    try:
        with atomic(waiting, private=True) as file:
            file.write(content)
        with atomic(checksum_path(path), private=True) as file:
            file.write(checksum_text(content))
        waiting.replace(path)
    except OSError as error:
        raise _about(path, error) from None
    finally:
        if waiting.exists():
            delete_partial(waiting)
    _sync_folder(path.parent)


def delete_immutable(path: Path) -> None:
    """Delete a record and its checksum file, of which either may be gone already."""
    checksum_path(path).unlink(missing_ok=True)  # first, or a crash would make the record look lost
    path.unlink(missing_ok=True)


def is_lost(path: Path) -> bool:
    """Say whether `write_immutable` stored a record here, of which only the checksum is left."""
    # In this order, a write that is under way cannot be taken for a loss.
    return checksum_path(path).exists() and not _waiting_path(path).exists() and not path.exists()


def delete_partial(partial: Path) -> None:
    """Delete a file that matches `PARTIAL_FILES`, and any checksum that was written for it."""
    path = partial.with_name(partial.stem.removeprefix("."))
    if not path.exists():
        checksum_path(path).unlink(missing_ok=True)
    partial.unlink(missing_ok=True)


def read_record(path: Path, record_class: type[R], check: Callable[[R], None] | None = None) -> R:
    """Read a stored record, and check it and any checksum that it has.

    Raise `DamagedFile` if it is damaged, and another `DataError` if it is of a later format.
    `check` may refuse the record before its checksum does, and so name a more exact cause.
    """
    latest_format = max(get_args(record_class.model_fields["format"].annotation))
    stored = path.read_bytes()
    try:
        content = json.loads(stored)
        stored_format = _format_of(content)
        record = record_class.model_validate(content) if stored_format <= latest_format else None
    except ValidationError as error:
        raise DamagedFile.at(path, first_problem(error)) from None
    except (ValueError, RecursionError) as error:
        raise DamagedFile.at(path, str(error)) from None
    problem = checksum_problem(path, stored)
    if record is None:
        message = f"{path} has format {stored_format}, from a later release; upgrade hetero-boost"
        if problem is None:
            raise DataError(message, shared=_TOLD_TO_PEERS)
        message += f". Or else it is damaged, for {problem}; then restore it from a backup"
        raise DamagedFile(message, shared=_TOLD_TO_PEERS)
    if check is not None:
        check(record)
    if problem is not None:
        raise DamagedFile.at(path, problem)
    return record


def _format_of(content: object) -> int:
    """Return the format version that a stored file's JSON declares."""
    stored_format = content.get("format") if isinstance(content, dict) else None
    if not isinstance(stored_format, int):
        raise ValueError("it has no format version")
    return stored_format


def _waiting_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def _about(path: Path, error: OSError) -> OSError:
    """Return the same error about the file that the user knows, and not about a partial one."""
    return OSError(error.errno, error.strerror, str(path))


def _sync_folder(folder: Path) -> None:
    """Put a folder's list of names on the disk, so that a rename outlasts a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
