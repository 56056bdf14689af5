"""A host service keeps one guest's scorings of each id so that no loss resets their cap unnoticed.

Each of the guest's audit records has the total. That shows whether the file is lost or has been put
back to an earlier moment, but not which ids were scored. So the service then does not start until
the file is restored, or its operator accepts the loss.
"""

import datetime
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from hetero_boost.host.policy import Policy, today
from hetero_boost.host.scorings import News, ScoringCounts
from hetero_boost.protocols import SEALED
from hetero_pipelines.hosting.spent_files import audit_lines_of_guest
from hetero_pipelines.logs import AUDIT_FILE, log
from hetero_pipelines.storage.files import DamagedFile
from hetero_pipelines.storage.locks import folder_lock
from hetero_pipelines.storage.scorings_file import (
    SCORINGS_FILE,
    SharedScorings,
    StoredScorings,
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
        self._file: SharedScorings | None = None
        self._policy = policy
        self.counts = ScoringCounts(cap=0)
        self.open_for(policy)
        self.follow(policy)

    def open_for(self, policy: Policy) -> None:
        """Read the file, if this policy is the first to need it."""
        if self._file is None and SEALED in policy.protocols:
            with folder_lock(self._path.parent):
                stored = _open_scorings(self._path, renews=policy.caps_renew is not None)
                file = SharedScorings(self._path, stored)
            sharing = partial(self._sharing, file)
            self.counts = ScoringCounts(0, stored.key, stored.tally, file.append, sharing)
            self._file = file

    def follow(self, policy: Policy) -> None:
        """Go on under a policy that `open_for` has been given."""
        self._policy = policy
        self.counts.cap = policy.max_scorings_per_id if SEALED in policy.protocols else 0

    def audited(self) -> dict[str, int]:
        """Return the fields of an audit record. They are never ahead of the file."""
        return {} if self._file is None else {"scorings": self._file.total}

    @contextmanager
    def _sharing(self, file: SharedScorings) -> Iterator[News | None]:
        """Keep the host's other processes out. Renew the cap if that is due, and yield any news."""
        with folder_lock(self._path.parent):
            start = self._policy.period_start()
            if start is not None and (file.day is None or file.day < start):
                _renew(self._path, start)
            yield file.news()


def _renew(path: Path, period_start: datetime.date) -> None:
    """Start a new period, unless another process has. A tally with no day falls into it."""
    stored = read_scorings(path)
    if stored.day is None:
        write_scorings(path, replace(stored, day=today()))
    elif stored.day < period_start:
        emptied = stored.keeping(np.zeros(len(stored.tally.hashes), bool))
        write_scorings(path, replace(emptied, day=today()))


def audited_total(path: Path) -> int:
    """Return the total in the last audit record that has one for this file, or else 0."""
    folder = path.parent
    for line in audit_lines_of_guest(folder.parent / AUDIT_FILE, folder.name):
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


def _open_scorings(path: Path, *, renews: bool) -> StoredScorings:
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
    if not renews:
        stored = replace(stored, day=None)
    write_scorings(path, stored)
    acceptance.unlink(missing_ok=True)  # it must not excuse a later loss
    return stored
