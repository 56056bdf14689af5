"""A host's operator lists the guests' models, and suspends, restores or deletes them."""

import datetime
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hetero_boost.errors import DataError, InvalidArgument
from hetero_boost.protocols import SEALED
from hetero_boost.records import RANDOM_ID
from hetero_boost.share import HostShare
from hetero_pipelines.accounts.entries import Entry
from hetero_pipelines.storage.files import delete_immutable, read_record, write_record
from hetero_pipelines.storage.locks import folder_lock
from hetero_pipelines.storage.withdrawals import (
    WITHDRAWN_FILE,
    Withdrawal,
    Withdrawn,
    read_withdrawn,
)

SHORT_ID = 8  # characters, as the list shows them


@dataclass(frozen=True)
class Target:
    """A guest's model, by its folder, or one version of it."""

    folder: Path
    version_id: str | None

    def __str__(self) -> str:
        model = f"model {self.folder.name[:SHORT_ID]} of {self.folder.parent.name}"
        return f"version {self.version_id[:SHORT_ID]} of {model}" if self.version_id else model


def find_target(state: Path, id_start: str, guest: str | None) -> Target:
    """Return the one model or version whose id starts so, among one guest's or among all."""
    if len(id_start) < SHORT_ID:
        raise InvalidArgument(f"give at least {SHORT_ID} characters of a model's or version's id")
    start = id_start.lower()
    found = []
    for folder in _model_folders(state, guest):
        if folder.name.startswith(start):
            found.append(Target(folder, None))
        found += [Target(folder, one) for one in _version_ids(folder) if one.startswith(start)]
    if not found:
        raise InvalidArgument(f"no model or version has an id that starts with {id_start!r}")
    if len(found) > 1:
        which = "; ".join(map(str, found))
        raise InvalidArgument(f"give more of the id, or --guest, to choose among: {which}")
    return found[0]


def withdraw(target: Target, how: Withdrawal | None) -> None:
    """Suspend or delete a model or a version. With None, end its suspension."""
    folder = target.folder
    with folder_lock(folder):
        withdrawn = read_withdrawn(folder)
        if how != "deleted" and "deleted" in (withdrawn.model, _own_state(withdrawn, target)):
            raise InvalidArgument(f"{target} is deleted, and only a backup can bring it back")
        if how is None and _own_state(withdrawn, target) is None:
            hint = ""
            if withdrawn.model or (withdrawn.versions and target.version_id is None):
                hint = f"; restore its {'model' if withdrawn.model else 'versions'}"
            raise InvalidArgument(f"{target} is not itself suspended{hint}")
        if how is None and target.version_id and withdrawn.model:
            raise InvalidArgument(f"the whole model is suspended; restore that before {target}")
        # The mark comes first, so that whatever a crash leaves is refused.
        write_record(folder / WITHDRAWN_FILE, _marked(withdrawn, target, how))
        if how == "deleted":
            _delete_files(target)


def list_versions(state: Path, entries: Iterable[Entry], guest: str | None) -> list[dict[str, Any]]:
    """Describe each version, finished or not, in order of guest, model and age."""
    trainings: dict[tuple[str, str], Entry] = {}
    last_used: dict[tuple[str, str], str] = {}
    for entry in entries:
        if entry.task == "train" and entry.trained_rows:
            trainings[entry.guest, entry.version_id] = entry
        used = entry.versions
        if entry.task == "predict" and (entry.outcome == "success" or entry.scored_rows):
            used = {entry.version_id: entry.time}
        for version_id, time in used.items():
            key = (entry.guest, version_id)
            last_used[key] = max(time, last_used.get(key, time))

    rows = []
    for folder in _model_folders(state, guest):
        for version_id in _version_ids(folder):
            key = (folder.parent.name, version_id)
            row = _describe(folder, version_id, trainings.get(key))
            rows.append(row | {"last_used": last_used.get(key)})
    return sorted(rows, key=lambda row: (row["guest"], row["model_id"], row["made"] or ""))


def _describe(folder: Path, version_id: str, training: Entry | None) -> dict[str, Any]:
    """Say what a version's share and the record of its training show, as far as either is there."""
    row: dict[str, Any] = {
        "guest": folder.parent.name,
        "model_id": folder.name,
        "version_id": version_id,
        "made": training and training.time,
        "dataset": training and training.dataset,
        "protocol": training and training.protocol,
        "rounds": None,
        "columns": {},
    }
    path = folder / f"{version_id}.json"
    try:
        withdrawn = read_withdrawn(folder)
        states = (withdrawn.model, withdrawn.versions.get(version_id))
        if "deleted" in states:
            return row | {"state": "deleted"}
        if not path.exists():
            return row | {"state": "suspended" if any(states) else "unfinished"}
        stored = read_record(path, HostShare)
    except DataError:
        return row | {"state": "damaged"}
    written = datetime.datetime.fromtimestamp(path.stat().st_mtime, datetime.UTC)
    return row | {
        "state": "suspended" if any(states) else "in use",
        "made": row["made"] or written.isoformat(timespec="milliseconds"),
        "protocol": SEALED if stored.share.sealed is not None else row["protocol"],
        "rounds": stored.rounds,
        "columns": {name: count for name, count in stored.split_counts.items() if count},
    }


def _model_folders(state: Path, guest: str | None) -> list[Path]:
    folders = (path for path in state.glob("*/*/") if re.fullmatch(RANDOM_ID, path.name))
    return sorted(folder for folder in folders if guest in (None, folder.parent.name))


def _version_ids(folder: Path) -> list[str]:
    """Return a model's versions: finished, in training, and deleted by the operator."""
    paths = [*folder.glob("*.json"), *folder.glob("*.checkpoint")]
    stored = {path.stem for path in paths if re.fullmatch(RANDOM_ID, path.stem)}
    try:
        marked = read_withdrawn(folder).versions
    except DataError:  # which the list shows, and `withdraw` raises
        marked = {}
    return sorted(stored | {one for one, how in marked.items() if how == "deleted"})


def _own_state(withdrawn: Withdrawn, target: Target) -> Withdrawal | None:
    return withdrawn.versions.get(target.version_id) if target.version_id else withdrawn.model


def _marked(withdrawn: Withdrawn, target: Target, how: Withdrawal | None) -> Withdrawn:
    if target.version_id is not None:
        marks = withdrawn.versions | {target.version_id: how}
        versions = {one: mark for one, mark in marks.items() if mark is not None}
        return Withdrawn(model=withdrawn.model, versions=versions)
    if how == "deleted":  # its versions stay in the list
        return Withdrawn(model=how, versions=dict.fromkeys(_version_ids(target.folder), how))
    return Withdrawn(model=how, versions=withdrawn.versions)


def _delete_files(target: Target) -> None:
    """Delete all files of a version, or all of a model's but the mark."""
    folder = target.folder
    if target.version_id is not None:
        delete_immutable(folder / f"{target.version_id}.json")
        for path in list(folder.glob(f"{target.version_id}.*")):
            path.unlink(missing_ok=True)
        return
    for path in list(folder.glob("*.json")):
        delete_immutable(path)
    for path in list(folder.iterdir()):
        if path.name != WITHDRAWN_FILE:
            path.unlink(missing_ok=True)
