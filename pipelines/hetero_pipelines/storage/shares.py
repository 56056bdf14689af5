"""A host's directory: its shares of each guest's models, and its fingerprint key.

fingerprint-key.json
GUEST/MODEL_ID/date-orders              whether the day or the month came first, by column
GUEST/MODEL_ID/column-numbers           the model's register of column numbers, if it needs one
GUEST/MODEL_ID/committed-rounds         the rounds of its sealed versions, even deleted ones
GUEST/MODEL_ID/withdrawn                what the operator has suspended or deleted of it
GUEST/MODEL_ID/VERSION_ID.json          the share of a finished version
GUEST/MODEL_ID/VERSION_ID.json.sha256   its checksum
GUEST/MODEL_ID/VERSION_ID.profile       how its columns were spread in that version's training rows
GUEST/MODEL_ID/VERSION_ID.checkpoint    the share of a version in training, as its attempt began
GUEST/MODEL_ID/VERSION_ID.rounds        what each round since has added to that
"""

import contextlib
import logging
import secrets
import time
from pathlib import Path
from typing import Literal

from pydantic import Field

from hetero_boost.data.date_orders import DateOrders
from hetero_boost.drift.profile import Profile
from hetero_boost.errors import DataError
from hetero_boost.host.column_register import ColumnRegister
from hetero_boost.host.committed_rounds import CommittedRounds
from hetero_boost.records import Record
from hetero_boost.share import CheckpointStep, HostShare
from hetero_pipelines.storage.checkpoint_files import read_host_checkpoint
from hetero_pipelines.storage.checksums import has_checksum
from hetero_pipelines.storage.column_registers import read_register
from hetero_pipelines.storage.files import (
    NEXT_STEP_FOR_PEERS,
    PARTIAL_FILES,
    DamagedFile,
    delete_immutable,
    delete_partial,
    read_record,
    write_immutable,
    write_record,
)
from hetero_pipelines.storage.journal import JOURNAL_SUFFIX, Journal
from hetero_pipelines.storage.withdrawals import read_withdrawn

logger = logging.getLogger(__name__)

PROFILE_SUFFIX = ".profile"
_KEY_BYTES = 32
_START_OF_SEALED_SHARE = b'{"format":2,'
DATE_ORDERS_FILE = "date-orders"  # JSON, but a name that ends in .json is a share's
COMMITTED_ROUNDS_FILE = "committed-rounds"  # likewise
COLUMN_NUMBERS_FILE = "column-numbers"  # likewise


class _StoredKey(Record):
    """The content of fingerprint-key.json."""

    format: Literal[1] = 1
    key: str = Field(pattern="^[0-9a-f]{64}$")


class FingerprintKey:
    """The secret with which a host hashes a table into the fingerprint that guests are told.

    A new key is written only when `keep` is called, so that a job that fails early leaves nothing.

    Attributes:
        folder: The host's directory.
        value: The key itself.
    """

    def __init__(self, folder: Path) -> None:
        """Read the key of the host with this directory, or draw one if it has none."""
        self.folder = folder
        self._file = folder / "fingerprint-key.json"
        if self._file.exists():
            self.value = self._read()
        else:
            self.value = secrets.token_bytes(_KEY_BYTES)

    def _read(self) -> bytes:
        try:
            return bytes.fromhex(read_record(self._file, _StoredKey).key)
        except DamagedFile as error:
            way_out = "or delete it: every model still works, but unfinished jobs must start over"
            raise DamagedFile(f"{error}, {way_out}", error.shared) from None

    def keep(self) -> None:
        """Store the key, unless one is stored already."""
        if not self._file.exists():
            write_record(self._file, _StoredKey(key=self.value.hex()))


class ShareStore:
    """The shares that a host keeps on disk for one guest.

    Ids become parts of paths. They are checked to be hexadecimal before they get here.
    """

    def __init__(self, key: FingerprintKey, guest: str) -> None:
        self._key = key
        self._folder = key.folder / guest

    def load(self, model_id: str, version_id: str) -> HostShare | None:
        """Return the finished version with this id, or else the checkpoint, or else None."""
        path = self._finished_path(model_id, version_id)

        def require_same_ids(share: HostShare) -> None:
            if share.model_id != model_id or share.version_id != version_id:
                problem = "is a share of another model or version"
                raise DataError(
                    f"{path} {problem}; restore it from a backup",
                    shared=f"its file {problem}; {NEXT_STEP_FOR_PEERS}",
                )

        if path.exists():
            return read_record(path, HostShare, require_same_ids)
        path = self._checkpoint_path(model_id, version_id)
        if not path.exists():
            return None
        share = read_host_checkpoint(path)
        require_same_ids(share)
        return share

    def require_in_use(self, model_id: str, version_id: str | None) -> None:
        """Refuse a model, or one of its versions, that the operator has suspended or deleted."""
        read_withdrawn(self._folder / model_id).require_in_use(version_id)

    def checkpoint(self, share: HostShare) -> None:
        """Store an unfinished share, in place of any earlier checkpoint of the same version."""
        self.require_in_use(share.model_id, share.version_id)
        self._key.keep()  # a resumed job must find the same fingerprints
        path = self._checkpoint_path(share.model_id, share.version_id)
        Journal(path).start(share, share.version_id)

    def extend_checkpoint(self, model_id: str, version_id: str, step: CheckpointStep) -> None:
        """Add a step to a checkpoint's journal."""
        try:
            Journal(self._checkpoint_path(model_id, version_id)).append(step)
        except FileNotFoundError:
            self.require_in_use(model_id, version_id)  # the operator may have just deleted it
            raise

    def discard_checkpoint(self, model_id: str, version_id: str) -> None:
        """Delete a checkpoint, if there is one."""
        Journal(self._checkpoint_path(model_id, version_id)).delete()
        if not self.has(model_id, version_id):
            self._profile_path(model_id, version_id).unlink(missing_ok=True)

    def commit(self, share: HostShare) -> None:
        """Store a finished share for good, and delete its checkpoint."""
        self.require_in_use(share.model_id, share.version_id)
        write_immutable(self._finished_path(share.model_id, share.version_id), share)
        self.discard_checkpoint(share.model_id, share.version_id)

    def keep_profile(self, model_id: str, version_id: str, profile: Profile) -> None:
        """Store the profile of a version in training."""
        write_record(self._profile_path(model_id, version_id), profile)

    def profile(self, share: HostShare) -> Profile | None:
        """Return a version's profile, if it has one. No score needs it, so damage only warns."""
        try:
            return read_profile(self._profile_path(share.model_id, share.version_id), share)
        except FileNotFoundError:
            return None
        except (DataError, OSError) as error:
            logger.warning("%s", error)
            return None

    def has(self, model_id: str, version_id: str) -> bool:
        """Say whether there is a finished version with this id."""
        return self._finished_path(model_id, version_id).exists()

    def delete(self, model_id: str, version_id: str) -> bool:
        """Delete a finished version, and say whether there was one."""
        existed = self.has(model_id, version_id)
        delete_immutable(self._finished_path(model_id, version_id))
        self._profile_path(model_id, version_id).unlink(missing_ok=True)
        return existed

    def committed_rounds(self, model_id: str) -> CommittedRounds:
        """Return a model's record. If it has none, make one from the versions that are here."""
        folder = self._folder / model_id
        if (folder / COMMITTED_ROUNDS_FILE).exists():
            return read_record(folder / COMMITTED_ROUNDS_FILE, CommittedRounds)
        committed = CommittedRounds()
        for path in folder.glob("*.json"):
            committed = committed.with_version(read_record(path, HostShare).share)
        return committed

    def keep_committed_rounds(self, model_id: str, committed: CommittedRounds) -> None:
        """Store a model's record, in place of the earlier one."""
        write_record(self._folder / model_id / COMMITTED_ROUNDS_FILE, committed)

    def column_register(self, model_id: str) -> ColumnRegister | None:
        """Return a model's register of column numbers, or None if it has none."""
        path = self._folder / model_id / COLUMN_NUMBERS_FILE
        return read_register(path) if path.exists() else None

    def keep_column_register(self, model_id: str, register: ColumnRegister) -> None:
        """Store a model's register, in place of any earlier one."""
        write_record(self._folder / model_id / COLUMN_NUMBERS_FILE, register)

    def date_orders(self, model_id: str) -> DateOrders:
        """Return the orders of a model's latest training, which are empty if there were none."""
        path = self._folder / model_id / DATE_ORDERS_FILE
        return read_record(path, DateOrders) if path.exists() else DateOrders()

    def keep_date_orders(self, model_id: str, orders: DateOrders) -> None:
        """Store a model's orders, in place of any earlier ones."""
        write_record(self._folder / model_id / DATE_ORDERS_FILE, orders)

    def _finished_path(self, model_id: str, version_id: str) -> Path:
        return self._folder / model_id / f"{version_id}.json"

    def _profile_path(self, model_id: str, version_id: str) -> Path:
        return self._folder / model_id / f"{version_id}{PROFILE_SUFFIX}"

    def _checkpoint_path(self, model_id: str, version_id: str) -> Path:
        return self._folder / model_id / f"{version_id}.checkpoint"


def read_profile(path: Path, share: HostShare) -> Profile:
    """Read a share's profile. Raise `DamagedFile` if it was changed, or is another share's."""
    profile = read_record(path, Profile)
    if not has_checksum(path):
        raise DamagedFile.at(path, "it has no checksum")
    if not profile.describes(share.share.columns):
        raise DamagedFile.at(path, "it is a profile of other columns")
    return profile


def has_sealed_shares(guest_folder: Path) -> bool:
    """Say whether a guest has a finished version of a sealed model. Only first bytes are read."""
    for path in guest_folder.glob("*/*.json"):
        with contextlib.suppress(OSError), path.open("rb") as file:
            if file.read(len(_START_OF_SEALED_SHARE)) == _START_OF_SEALED_SHARE:
                return True
    return False


def delete_old_checkpoints(folder: Path, max_age_seconds: float) -> None:
    """Delete every guest's old checkpoints from a host's directory, and old half-written files."""
    oldest_kept = time.time() - max_age_seconds
    for pattern in ("*/*/*.checkpoint", f"*/*/*{JOURNAL_SUFFIX}", f"*/*/{PARTIAL_FILES}"):
        for path in folder.glob(pattern):
            with contextlib.suppress(OSError):  # a job may have deleted it meanwhile
                if _last_written(path) >= oldest_kept:
                    continue
                if path.match(PARTIAL_FILES):
                    delete_partial(path)
                else:
                    path.unlink()
                    if not path.with_suffix(".json").exists():
                        path.with_suffix(PROFILE_SUFFIX).unlink(missing_ok=True)


def _last_written(path: Path) -> float:
    """Return when a file was last written. A checkpoint is as old as its journal's latest round."""
    journal = Journal(path).path
    if journal.exists():
        return journal.stat().st_mtime
    return path.stat().st_mtime
