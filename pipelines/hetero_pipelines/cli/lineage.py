"""What the guest's command line adds to a version's lineage: the command, and the files it read."""

import hashlib
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hetero_boost.errors import DataError, InvalidArgument
from hetero_boost.model import Model
from hetero_pipelines.storage.saving import load

_ANCESTORS_READ = 20  # each is a whole model, and continuous updates make thousands
_SECRET_FLAG = "--seed"  # with which a host could work out the samples and the holdout


def typed_command() -> str:
    """Return this process's command as a shell would take it, without any seed."""
    words = []
    for before, word in zip(sys.argv, sys.argv[1:], strict=False):
        if before == _SECRET_FLAG:
            word = "SECRET"
        elif word.startswith(f"{_SECRET_FLAG}="):
            word = f"{_SECRET_FLAG}=SECRET"
        words.append(word)
    return _as_unicode(shlex.join(["hetero-boost", *words]))


def describe_files(by_role: Mapping[str, Path | None]) -> list[dict[str, Any]]:
    """Return the role, the name and the SHA-256 hash of these files, and of any job file."""
    paths = {**by_role, "job file": _job_file()}
    return [
        {"role": role, "name": _as_unicode(path.absolute().name), "sha256": _sha256(path)}
        for role, path in paths.items()
        if path is not None
    ]


def was_trained_on(model: Model, file: Mapping[str, Any], folder: Path) -> bool:
    """Say whether a version, or a recent one whose trees it keeps, is known to have had a file."""
    for _ in range(_ANCESTORS_READ):
        summary = model.summary
        for its in (summary.get("lineage") or {}).get("files", []):
            if its["role"] == "data" and its["sha256"] and its["sha256"] == file["sha256"]:
                return True
        if not summary.get("start_round") or not summary.get("parent"):
            break
        try:
            model = load(folder, summary["parent"])
        except (DataError, InvalidArgument):  # it has been pruned
            break
    return False


def _job_file() -> Path | None:
    """Return the file that the last `--config` has named."""
    found = None
    for before, word in zip(sys.argv, sys.argv[1:], strict=False):
        if before == "--config" or word.startswith("--config="):
            found = Path(word.removeprefix("--config="))
    return found


def _sha256(path: Path) -> str | None:
    """Hash a file. For a folder, hash a line of `HASH  RELATIVE_PATH` for each file, by path.

    Return None for a pipe, which can be read only once, and for whatever cannot be read.
    """
    try:
        if path.is_dir():
            parts = sorted(part for part in path.rglob("*") if part.is_file())
            lines = [f"{_sha256(part)}  {part.relative_to(path)}\n" for part in parts]
            return hashlib.sha256("".join(lines).encode(errors="surrogateescape")).hexdigest()
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:  # the table's reader says what is wrong
        return None


def _as_unicode(text: str) -> str:
    """Replace the bytes of a file's name that are no UTF-8, which JSON could not store."""
    return text.encode(errors="replace").decode()
