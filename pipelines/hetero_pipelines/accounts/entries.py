"""What a host keeps for good of each audit record, and how it finds those in the audit files."""

import hashlib
import json
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from hetero_boost.records import Record
from hetero_pipelines.logs import AUDIT_FILE

logger = logging.getLogger(__name__)

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")


class Entry(Record):
    """One attempt at a job, or up to a minute of one guest's look-ups on one dataset.

    Attributes:
        key: The record's `record_id`, or a hash of a record that has none.
        outcome: Empty for look-ups, and for a job that is still running.
        lookups: The ids in the look-ups that were answered.
        scored_lookups: Of those, the ids that the host knew and did not withhold.
        versions: When each version was last used in look-ups.
        is_estimated: The record is the first release's, so `scored_rows` are the matched rows.
    """

    key: str
    time: str = Field(pattern=r"^\d{4}-\d\d-\d\dT")
    guest: str
    task: str
    outcome: str = ""
    dataset: str = ""
    protocol: str = ""
    version_id: str = ""
    trained_rows: int = Field(0, ge=0)
    scored_rows: int = Field(0, ge=0)
    lookups: int = Field(0, ge=0)
    scored_lookups: int = Field(0, ge=0)
    versions: dict[str, str] = Field(default_factory=dict)
    is_estimated: bool = False


def entry_of(record: Mapping[str, Any]) -> Entry:
    """Return what is kept of an audit record of any release."""
    task = record["task"]
    outcome = record.get("outcome", "")
    # The first release's records have only the matched rows.
    matched = (record.get("rows") or 0) if outcome == "success" else 0
    ids = record.get("ids", 0)
    return Entry(
        key=record.get("record_id") or _hash_of(record),
        time=record["time"],
        guest=record["guest"],
        task=task,
        outcome=outcome,
        dataset=next(iter(record.get("datasets", ())), record.get("asked_for", "")),
        protocol=record.get("protocol", "paillier"),
        version_id=record.get("version_id", ""),
        trained_rows=record.get("trained_rows", matched if task == "train" else 0),
        scored_rows=record.get("scored_rows", matched if task == "predict" else 0),
        lookups=ids,
        scored_lookups=ids - record.get("unknown_ids", 0) - record.get("withheld_ids", 0),
        versions=record.get("versions", {}),
        is_estimated=bool(matched) and "scored_rows" not in record,
    )


def audited_entries(state: Path) -> Iterator[Entry]:
    """Yield the entries of the audit file, and of uncompressed rotated ones that lie beside it."""
    for path in sorted(state.glob(f"{AUDIT_FILE}*")):
        if path.suffix in _COMPRESSED or not path.is_file():
            continue
        unreadable = 0
        with path.open("rb") as file:
            for line in file:
                if not line.endswith(b"\n"):  # it is being written, or its process died
                    break
                try:
                    yield entry_of(json.loads(line))
                except (ValueError, KeyError, TypeError, AttributeError):
                    unreadable += 1
        if unreadable:
            logger.warning(
                "%s has %d lines that are no record; they count only if the ledger has them",
                path,
                unreadable,
            )


def compressed_audit_files(state: Path) -> list[Path]:
    """Return the rotated audit files that `audited_entries` passes over."""
    return sorted(path for path in state.glob(f"{AUDIT_FILE}*") if path.suffix in _COMPRESSED)


def _hash_of(record: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()[:32]
