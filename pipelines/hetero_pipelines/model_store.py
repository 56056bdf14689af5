"""The guest's model directory: immutable versions, and a pointer to the current one."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from hetero_boost.errors import DataError, InvalidArgument
from hetero_boost.model import Model
from hetero_boost.share import Count, Record
from hetero_pipelines.files import read_record, write_record


class _Pointer(Record):
    format: Literal[1] = 1
    version: Count


class ModelStore:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self._pointer = self.folder / "current.json"

    def versions(self) -> list[int]:
        files = self.folder.glob("versions/*.json")
        return sorted(int(file.stem) for file in files if file.stem.isdecimal())

    def load(self, version: int | None = None) -> Model:
        versions = self.versions()
        if not versions:
            raise DataError(f"there is no model in {self.folder}")
        if version is None:
            # A crash can come between the first version and the pointer to it.
            pointed = self._pointer.exists()
            version = read_record(self._pointer, _Pointer).version if pointed else versions[0]
        if version not in versions:
            raise DataError(f"{self.folder} has no version {version}; it has {versions}")
        return read_record(self._path(version), Model)

    def add(self, model: Model, *, promote: bool) -> Model:
        """Store a version under the next number, unless it is there. Hold `writing` for this."""
        versions = self.versions()
        stored = None
        for version in reversed(versions):
            other = self.load(version)
            if other.model_id != model.model_id:
                raise DataError(
                    f"{self.folder} holds another model; choose another directory, "
                    "or train this one as a refit of that"
                )
            if other.version_id == model.version_id:
                stored = other
            if stored or other.version_id == model.parent_id:
                break
        if stored is None:
            number = versions[-1] + 1 if versions else model.version
            summary = model.summary | {"version": number}
            stored = model.model_copy(update={"version": number, "summary": summary})
            write_record(self._path(number), stored)
        if promote or not self._pointer.exists():
            write_record(self._pointer, _Pointer(version=stored.version))
        return stored

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One writer at a time. A directory that was made for nothing is taken away again."""
        made = [folder for folder in (self.folder, *self.folder.parents) if not folder.exists()]
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError):
            raise InvalidArgument(f"model: {self.folder} is not a directory") from None
        if not os.access(self.folder, os.W_OK):
            raise PermissionError(13, "Cannot write to the directory", str(self.folder))
        lock = os.open(self.folder, os.O_RDONLY)
        try:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                made = []
                raise DataError(f"another job is writing {self.folder}; wait for it") from None
            for left_by_a_crash in [
                *self.folder.glob(".*.partial"),
                *self.folder.glob("versions/.*.partial"),
            ]:
                left_by_a_crash.unlink()
            yield
        finally:
            with suppress(OSError):
                for folder in made:
                    folder.rmdir()
            os.close(lock)

    def _path(self, version: int) -> Path:
        return self.folder / "versions" / f"{version}.json"


def load(folder: str | os.PathLike[str], version: int | None = None) -> Model:
    """The current version of the model in this directory, or the one with this number."""
    return ModelStore(folder).load(version)


def save(model: Model, folder: str | os.PathLike[str], *, promote: bool = True) -> Model:
    """Add this version to a model directory. Returns it with the number that it has there."""
    store = ModelStore(folder)
    with store.writing():
        return store.add(model, promote=promote)
