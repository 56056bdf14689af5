"""The guest's model directory: immutable versions, and a pointer to the current one.

versions/            the guest's share of each version; see `version_files`
current.json         which version is current, and which ones were before it
checkpoint.json      the training job that has not finished, if there is one
checkpoint.rounds    the rounds that it has trained since that file was written
"""

import errno
import fcntl
import logging
import os
import shlex
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from hetero_boost.errors import DataError, InvalidArgument
from hetero_boost.guest.checkpoint import Checkpoint, TrainedRound
from hetero_boost.model import Model
from hetero_boost.records import Count, Record
from hetero_pipelines.storage.checkpoint_files import read_guest_checkpoint
from hetero_pipelines.storage.files import (
    PARTIAL_FILES,
    DamagedFile,
    as_path,
    delete_partial,
    read_record,
    write_record,
)
from hetero_pipelines.storage.journal import Journal
from hetero_pipelines.storage.permissions import make_private_folder
from hetero_pipelines.storage.version_files import ClaimedIds, VersionFiles

logger = logging.getLogger(__name__)

_ROLLBACKS_REMEMBERED = 100

RESUMED = "resumed"  # among a checkpoint's flags: its job has been resumed from Python


class _Pointer(Record):
    """The content of current.json."""

    format: Literal[1] = 1
    version: Count
    earlier: tuple[Count, ...] = ()  # those that were current before, the latest last


class ModelStore:
    """The versions of one model in a directory, by their numbers.

    Anybody may read at any time. Hold `writing` around every method that changes something.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = as_path("folder", folder)
        self.files = VersionFiles(self.folder / "versions")
        self.checkpoint_file = self.folder / "checkpoint.json"
        self._pointer_file = self.folder / "current.json"

    def versions(self) -> list[int]:
        """Return the numbers of the versions that are in use, in rising order."""
        return self.files.in_use()

    def lost_versions(self) -> list[int]:
        """Return the numbers of the versions that were never pruned, and whose files are gone."""
        lost = set(self.files.lost())
        pointer = self._pointer_if_known()
        if pointer is not None and pointer.version not in (*self.versions(), *self.files.pruned()):
            lost.add(pointer.version)
        return sorted(lost)

    def current(self) -> int:
        """Return the number of the current version.

        Raise `DataError` if there is no model, and `DamagedFile` if the pointer is lost or damaged.
        """
        return self._read_pointer().version

    def current_if_known(self) -> int | None:
        """Return the number of the current version, or None if there is none or it is in doubt."""
        pointer = self._pointer_if_known()
        return None if pointer is None else pointer.version

    def load(self, version: int | None = None) -> Model:
        """Read the version with this number, or else the current one."""
        if version is not None:
            self._require_version(version)
            return self.files.read(version)
        current = self.current()
        try:
            if current in self.files.pruned() and current not in self.versions():
                raise DamagedFile.at(self._pointer_file, f"it names the pruned version {current}")
            return self.load(current)
        except DamagedFile as error:
            raise self._with_way_out(error) from None

    def newest_first(self) -> Iterator[Model]:
        """Yield the versions, the newest first. Pass over a damaged one, with a warning."""
        for version in reversed(self.versions()):
            try:
                yield self.files.read(version)
            except DamagedFile as error:
                logger.warning("version %d is passed over: %s", version, error)

    def add(self, model: Model, *, promote: bool) -> Model:
        """Store a version under the next number, unless it is here already. Return it as stored.

        With `promote` it becomes current. A directory's first version is current either way.
        """
        is_first = not self.versions()
        relative = self._find_copy_or_parent(model)
        self._pin_pointer()
        if relative is not None and relative.version_id == model.version_id:
            stored = relative
        else:
            used = self._used_numbers()
            number = max(used) + 1 if used else model.version
            parent_number = None if relative is None else relative.version
            stored = model.with_number(number, parent_number)
            self.files.write(stored)
        if promote or is_first:
            self.promote(stored.version)
        return stored

    def is_overtaken(self, model: Model) -> bool:
        """Say whether making this result of a job current would undo what happened since it began.

        That is so if the job's parent is no longer current, or if the result is stored already and
        somebody has chosen the current version since.
        """
        versions = self.versions()
        if not versions:
            return False
        current = self.current_if_known()
        ids = None if current is None else self.files.claimed_ids(current)
        if ids is None or ids.version_id not in (model.parent_id, model.version_id):
            return True
        if ids.version_id == model.version_id or not self._pointer_file.exists():
            return False
        own_ids = ClaimedIds(model.model_id, model.version_id)
        copies = [version for version in versions if self.files.claimed_ids(version) == own_ids]
        # A rollback leaves no other trace than the pointer's time.
        chosen_at = self._pointer_file.stat().st_mtime_ns
        return any(self.files.path(copy).stat().st_mtime_ns < chosen_at for copy in copies)

    def promote_command(self, version: int | str) -> str:
        """Return the command that makes a version current, for a message."""
        return f"hetero-boost versions {shlex.quote(str(self.folder))} --promote {version}"

    def why_not_current(self, version: int) -> str:
        """Tell the user that an overtaken job's version is not current, and how to make it so."""
        current = self.current_if_known()
        if current is None:
            cause = f"{self._pointer_file} is lost or damaged"
        else:
            cause = f"that would replace version {current}, which was chosen since the job began"
        return (
            f"version {version} is stored, but is not made current: {cause}. "
            f"To make it current, run: {self.promote_command(version)}"
        )

    def why_rejected(self, version: int, reason: str | None) -> str:
        """Tell the user that `promote_if_better` has rejected a version, and how to overrule it."""
        return (
            f"version {version} is stored, but is not made current: {reason}. "
            f"To make it current all the same, run: {self.promote_command(version)}"
        )

    def has(self, model: Model) -> bool:
        """Say whether this very version is stored here, under any number."""
        own_ids = ClaimedIds(model.model_id, model.version_id)
        return own_ids in map(self.files.claimed_ids, self.versions())

    def require_same_model(self, model: Model) -> None:
        """Refuse a version of another model than the one that the directory holds, if any."""
        if model.parent_id is None:
            self._find_copy_or_parent(model)

    def promote(self, version: int) -> None:
        """Make a version current, and remember the one that was, for `roll_back`.

        This also replaces a pointer that is lost or damaged.
        """
        self._require_version(version)
        try:
            pointer = self._read_pointer()
        except DamagedFile:
            logger.warning(
                "%s was lost or damaged, and is written anew; no rollback can go behind version %d",
                self._pointer_file,
                version,
            )
            pointer = _Pointer(version=version)
        earlier = pointer.earlier
        if version != pointer.version:
            earlier = (*earlier, pointer.version)
        self._write_pointer(version, earlier[-_ROLLBACKS_REMEMBERED:])

    def roll_back(self) -> None:
        """Go back to the version that was current before this one, of those that are not pruned."""
        pointer = self._read_pointer()
        versions = [*self.versions(), *self.files.lost()]
        earlier = [version for version in pointer.earlier if version in versions]
        while earlier:
            previous = earlier.pop()
            if previous != pointer.version:
                try:
                    self.load(previous)
                except DamagedFile as error:
                    raise self._with_way_out(error) from None
                self._write_pointer(previous, tuple(earlier))
                return
        raise InvalidArgument(
            f"no version that was current before {pointer.version} is left; choose one to `promote`"
        )

    def prune(self, versions: Collection[int]) -> None:
        """Take versions out of use. Their files wait until hosts have deleted their shares."""
        current = self.current()
        pruned = self.files.pruned()
        lost = self.files.lost()
        for version in versions:
            if version == current:
                raise InvalidArgument(f"version {version} is current, and cannot be pruned")
            if version not in pruned and version not in lost:
                self._require_version(version)
        self._pin_pointer()
        for version in set(versions) & {*self.versions(), *lost}:
            self.files.prune(version)

    def checkpoint(self) -> Checkpoint | None:
        """Return the checkpoint of the training job that has not finished, if there is one."""
        if not self.checkpoint_file.exists():
            return None
        return read_guest_checkpoint(self.checkpoint_file)

    def write_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Store a checkpoint in place of the last."""
        Journal(self.checkpoint_file).start(checkpoint, checkpoint.model.version_id)

    def append_round(self, trained: TrainedRound) -> None:
        """Add a round to the stored checkpoint."""
        Journal(self.checkpoint_file).append(trained)

    def discard_checkpoint(self) -> None:
        """Delete the checkpoint, if there is one."""
        Journal(self.checkpoint_file).delete()

    def discard_checkpoint_of(self, model: Model) -> None:
        """Delete the checkpoint if it is that of the job which made this version."""
        with suppress(DataError):  # a damaged one is reported when somebody resumes it
            checkpoint = self.checkpoint()
            if checkpoint is not None and checkpoint.model.version_id == model.version_id:
                self.discard_checkpoint()

    def was_resumed(self, model: Model) -> bool:
        """Say whether the checkpoint shows that a job resumed from Python made this version."""
        try:
            checkpoint = self.checkpoint()
        except DataError:
            return False
        if checkpoint is None or checkpoint.model.version_id != model.version_id:
            return False
        return RESUMED in checkpoint.flags

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the directory's only writer for the length of a block, or raise if there is another.

        The directory is made if need be. If it is still empty afterwards, it is taken away again.
        """
        new_folders = self._make_folder()
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            os.close(descriptor)
            if isinstance(error, BlockingIOError):
                raise DataError(f"another job is writing {self.folder}; wait for it") from None
            raise
        try:
            self._delete_partial_files()
            yield
        finally:
            with suppress(OSError):  # `rmdir` stops at the first folder that holds something
                for folder in new_folders:
                    folder.rmdir()
            os.close(descriptor)  # frees the lock

    def _make_folder(self) -> list[Path]:
        """Make sure of a writable directory. Return the folders that it made, innermost first."""
        missing = [folder for folder in (self.folder, *self.folder.parents) if not folder.exists()]
        try:
            self.folder.parent.mkdir(parents=True, exist_ok=True)  # these are the user's own
            make_private_folder(self.folder)
        except (FileExistsError, NotADirectoryError):
            raise InvalidArgument(f"model: {self.folder} is not a directory") from None
        if not os.access(self.folder, os.W_OK):
            raise PermissionError(errno.EACCES, "Cannot write to the directory", str(self.folder))
        return missing

    def _delete_partial_files(self) -> None:
        """Delete what a writer that crashed has left half written."""
        for pattern in (PARTIAL_FILES, f"versions/{PARTIAL_FILES}"):
            for path in list(self.folder.glob(pattern)):
                delete_partial(path)

    def _find_copy_or_parent(self, model: Model) -> Model | None:
        """Return the newest stored version that is either this very version or its parent.

        Refuse a directory that holds another model.
        """
        is_checked = False
        for stored in self.newest_first():
            self._require_one_of({stored.model_id}, model)
            is_checked = True
            if stored.version_id in (model.version_id, model.parent_id):
                return stored
        if not is_checked:  # damaged files may still show whose they are
            claims = map(self.files.claimed_ids, self.versions())
            self._require_one_of({ids.model_id for ids in claims if ids is not None}, model)
        return None

    def _require_one_of(self, model_ids: Collection[str], model: Model) -> None:
        if model_ids and model.model_id not in model_ids:
            raise DataError(
                f"{self.folder} holds another model; choose another directory, "
                "or train this one as a refit of that"
            )

    def _used_numbers(self) -> list[int]:
        """Return every number of which there is a trace, so that none is given twice."""
        used = [*self.versions(), *self.files.pruned(), *self.files.lost()]
        pointer = self._pointer_if_known()
        if used and pointer is not None:
            used += [pointer.version, *pointer.earlier]
        return used

    def _read_pointer(self) -> _Pointer:
        if self._pointer_file.exists():
            try:
                return read_record(self._pointer_file, _Pointer)
            except DamagedFile as error:
                raise self._with_way_out(error) from None
        # The first version is stored before the first pointer, and a crash may come between them.
        # Any second version is stored after a pointer, so with two the pointer has been lost.
        versions = sorted([*self.versions(), *self.files.lost()])
        if not versions:
            raise DataError(f"there is no model in {self.folder}")
        if len(versions) == 1:
            return _Pointer(version=versions[0])
        raise self._with_way_out(
            DamagedFile(
                f"{self._pointer_file} is lost, so it is not known which version is current; "
                "restore it from a backup"
            )
        )

    def _pointer_if_known(self) -> _Pointer | None:
        try:
            return self._read_pointer()
        except DataError:
            return None

    def _pin_pointer(self) -> None:
        """Write the pointer if there is none yet, and there is no doubt what it would say."""
        pointer = None if self._pointer_file.exists() else self._pointer_if_known()
        if pointer is not None:
            self._write_pointer(pointer.version, pointer.earlier)

    def _write_pointer(self, version: int, earlier: tuple[int, ...]) -> None:
        write_record(self._pointer_file, _Pointer(version=version, earlier=earlier))

    def _with_way_out(self, error: DamagedFile) -> DamagedFile:
        """Return an error about the current version, with the command that chooses another."""
        if not self.versions():
            return error
        message = f"{error}, or choose the current version with: {self.promote_command('N')}"
        return DamagedFile(message, error.shared)

    def _require_version(self, version: int) -> None:
        versions = self.versions()
        if version in versions:
            return
        if version in self.lost_versions():
            raise DamagedFile(f"{self.files.path(version)} is lost; restore it from a backup")
        if not versions:
            raise DataError(f"there is no model in {self.folder}")
        raise DataError(f"{self.folder} has no version {version}; it has {versions}")
