"""A host service keeps one guest's scorings of each id so that no loss resets their cap unnoticed.

Each of the guest's audit records has the total. That shows whether the file is lost or has been put
back to an earlier moment, but not which ids were scored. So the service then does not start until
the file is restored, or its operator accepts the loss.
"""

import json
from dataclasses import replace
from pathlib import Path

from hetero_boost.host.policy import Policy
from hetero_boost.host.scorings import ScoringCounts, Tally
from hetero_boost.protocols import SEALED
from hetero_pipelines.hosting.spent_files import audit_lines_of_guest
from hetero_pipelines.logs import log
from hetero_pipelines.storage.files import DamagedFile
from hetero_pipelines.storage.scorings_file import (
    SCORINGS_FILE,
    StoredScorings,
    append_scorings,
    read_scorings,
    write_scorings,
)
from hetero_pipelines.storage.shares import has_sealed_shares

_ACCEPT_SUFFIX = ".accept-loss"


class GuestScorings:
    """One guest's scorings, and their file. A guest without the sealed protocol has neither.

    Attributes:
        counts: What jobs and look-ups ask before they open a score.
    """

    def __init__(self, folder: Path, policy: Policy) -> None:
        """Read the counts so far from `folder`, which is this guest's in the service's state."""
        self._path = folder / SCORINGS_FILE
        self._total: int | None = None
        if SEALED not in policy.protocols:
            self.counts = ScoringCounts(cap=0)
            return
        stored = _open_scorings(self._path)
        self._total = stored.total
        cap = policy.max_scorings_per_id
        self.counts = ScoringCounts(cap, stored.key, stored.tally, self._store)

    def audited(self) -> dict[str, int]:
        """Return the fields of an audit record. They are never ahead of the file."""
        return {} if self._total is None else {"scorings": self._total}

    def _store(self, added: Tally) -> None:
        assert self._total is not None  # or nothing is admitted
        append_scorings(self._path, added)
        self._total += int(added.counts.sum())


def audited_total(path: Path) -> int:
    """Return the total in the last audit record that has one for this file, or else 0."""
    folder = path.parent
    for line in audit_lines_of_guest(folder.parent / "audit.jsonl", folder.name):
        try:
            return int(json.loads(line)["scorings"])
        except (ValueError, KeyError, TypeError):  # a torn record, or one without the total
            continue
    return 0


def loss_of_scorings(path: Path, stored: StoredScorings | None, audited: int) -> str | None:
    """Say what is lost, if anything. `stored` is None if there is no file."""
    if stored is None:
        was_there = audited > 0 or has_sealed_shares(path.parent)
        return f"{path} is lost" if was_there else None
    if stored.total < audited:
        return f"{path} is behind the audit file, by {audited - stored.total:,} scorings"
    return None


def way_out_of_loss(path: Path) -> str:
    """Return the next step after a loss."""
    return (
        "restore its newest copy. Or else create the empty file "
        f"{path.with_suffix(_ACCEPT_SUFFIX)} and start the service, which lets the guest score "
        "those ids again"
    )


def _open_scorings(path: Path) -> StoredScorings:
    """Return the counts to go on from. Write them anew, with no torn block and no id twice."""
    audited = audited_total(path)
    try:
        stored = read_scorings(path) if path.exists() else None
    except DamagedFile as error:
        raise DamagedFile(f"{error}, or delete it and start again to see what is lost") from None
    loss = loss_of_scorings(path, stored, audited)
    acceptance = path.with_suffix(_ACCEPT_SUFFIX)
    stored = stored or StoredScorings.new()
    if loss is not None:
        if not acceptance.exists():
            raise DamagedFile(f"{loss}; {way_out_of_loss(path)}")
        log("warning", message=f"{loss}. That is accepted, so the guest may score those ids again")
        stored = replace(stored, forgotten=stored.forgotten + max(0, audited - stored.total))
    write_scorings(path, stored)
    acceptance.unlink(missing_ok=True)  # it must not excuse a later loss
    return stored
