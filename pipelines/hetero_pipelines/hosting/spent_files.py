"""A host service reads a `.spent` file so that damage or loss never resets a cap unnoticed.

The file is `STATE/GUEST/DATASET.spent`. Each of a guest's audit records repeats its counts, so the
audit file can stand in for a file that is lost, or has been put back to an earlier moment.

A look-up replica has a file of its own, `DATASET@REPLICA.spent`. A cap holds for their sum.
"""

import datetime
import json
import mmap
from collections.abc import Iterable, Iterator
from pathlib import Path

from hetero_boost.host.policy import Policy
from hetero_boost.host.spent import Counts, Spent
from hetero_pipelines.jobs.history import History
from hetero_pipelines.logs import AUDIT_FILE, log
from hetero_pipelines.storage.checksums import checksum_line
from hetero_pipelines.storage.files import DamagedFile, read_record, write_record

_FORMAT_1_KEYS = {"format", "nodes_per_row", "scored_rows"}
_ONLY_GROW = (*Counts.model_fields, "repeated_rounds")
_WRITE_BY_HAND = (
    'write it anew as {"format": 1, "nodes_per_row": 0, "scored_rows": 0}, with the counts that '
    "the guest should go on from"
)


def read_spent(path: Path) -> Spent:
    """Read a `.spent` file of any format as the latest. Raise `DamagedFile` if it was changed."""
    spent = read_record(path, Spent)
    if spent.format == 1:
        if not spent.model_fields_set <= _FORMAT_1_KEYS:
            raise DamagedFile.at(path, "it has keys that its format lacks")
    else:
        # No later format is written without its checksum line, but an editor may drop that.
        stored = path.read_bytes()
        if not stored.endswith(checksum_line(stored.rstrip())):
            raise DamagedFile.at(path, "its checksum is gone, so it has been edited")
    return spent.model_copy(update={"format": Spent().format})


def open_spent(path: Path, policy: Policy, history: History) -> Spent:
    """Return the counts to go on from: the file's, or the audit file's where those are higher."""
    audited = audited_counts(path)
    try:
        stored = read_spent(path) if path.exists() else Spent()
    except DamagedFile as error:
        way_out = _WRITE_BY_HAND
        if audited is not None:
            way_out = f"delete it, to go on from the audit file's counts ({_listed(audited)})"
        raise DamagedFile(f"{error}, or {way_out}") from None

    if audited is None:
        if not path.exists() and _has_been_used(path, history):
            _report_unknown_counts(path, policy)
        return stored
    spent = raised_to(stored, audited)
    if spent != stored:
        problem = "is behind the audit file" if path.exists() else "is lost"
        write_record(path, spent)
        log(
            "warning",
            message=f"{path} {problem}, so the caps go on from the last audit record "
            f"({_listed(spent)}). That leaves out any work which a crash cut short after it. "
            "To allow the guest more, raise its caps",
        )
    return spent


def raised_to(stored: Spent, audited: Spent) -> Spent:
    """Return the stored counts, with the audited ones in place of any that are lower."""
    highest = {key: max(getattr(stored, key), getattr(audited, key)) for key in _ONLY_GROW}
    raised = stored.model_copy(update=highest)
    # It is not known when the difference was spent, so it counts towards the present period.
    return stored if raised == stored else raised.model_copy(update={"day": None})


def spent_path(folder: Path, dataset: str, replica: str | None = None) -> Path:
    """Return where the service, or one of its replicas, keeps a guest's counts on a dataset."""
    return folder / (f"{dataset}.spent" if replica is None else f"{dataset}@{replica}.spent")


def spent_paths(folder: Path, dataset: str) -> set[Path]:
    """Return all the files that there are with a guest's counts on a dataset."""
    return {*folder.glob(f"{dataset}.spent"), *folder.glob(f"{dataset}@*.spent")}


def stored_use(paths: Iterable[Path], policy: Policy) -> Counts:
    """Add up what these files count towards the caps of the present period."""
    start = policy.period_start()
    return sum((dated(read_spent(path), path).since(start) for path in paths), Counts())


def dated(spent: Spent, path: Path) -> Spent:
    """Return another process's counts with a day: their own, or else that of their file.

    Counts that were stored before the caps came to renew have none. A retired replica never adds
    it, so they would otherwise count in every period.
    """
    if spent.day is not None:
        return spent
    written = datetime.datetime.fromtimestamp(path.stat().st_mtime, datetime.UTC)
    return spent.model_copy(update={"day": written.date()})


def caps_of(policy: Policy) -> dict[str, float]:
    """Return the caps that a policy has on each dataset, by the name of the count."""
    caps = {name: getattr(policy, f"max_{name}") for name in Counts.model_fields}
    return {name: cap for name, cap in caps.items() if cap is not None}


def _report_unknown_counts(path: Path, policy: Policy) -> None:
    """Refuse to start without counts that a cap needs. If there is no cap, only warn."""
    problem = f"{path} is lost, and the audit file does not have its counts"
    caps = (policy.max_nodes_per_row, policy.max_scored_rows, policy.max_offered_ids)
    caps_match_calls = "match" in policy.tasks and policy.max_match_calls is not None
    if caps_match_calls or any(cap is not None for cap in caps):
        raise DamagedFile(
            f"{problem}; restore it or the rotated audit.jsonl from a backup, or {_WRITE_BY_HAND}"
        )
    log("warning", message=f"{problem}, so they start at 0; restore it before you set a cap")


def _has_been_used(path: Path, history: History) -> bool:
    """Say whether the service's other files show that this one has existed."""
    folder = path.parent
    if has_shares_but_no_counts(folder):
        return True
    for entry in history.entries():
        is_ours = entry.get("guest") == folder.name and path.stem in entry.get("datasets", ())
        if is_ours and (entry.get("offered_ids") or entry.get("round")):
            return True
    return False


def has_shares_but_no_counts(guest_folder: Path) -> bool:
    """Say whether some `.spent` file of a guest is lost. Shares do not name their dataset."""
    return any(guest_folder.glob("*/*.json")) and not any(guest_folder.glob("*.spent"))


def audited_counts(path: Path) -> Spent | None:
    """Return the counts in the last audit record that has this file's, unless they are all 0."""
    for line in audit_lines_of_guest(path.parent.parent / AUDIT_FILE, path.parent.name):
        try:
            audited = Spent.model_validate(json.loads(line)["spent"][path.stem])
        except (ValueError, KeyError, TypeError):  # a torn record, or one without these counts
            continue
        return None if audited == Spent() else audited
    return None


def audit_lines_of_guest(audit_file: Path, guest: str) -> Iterator[bytes]:
    """Yield the lines that name a guest, last first. The file may be far larger than memory."""
    if not audit_file.is_file() or audit_file.stat().st_size == 0:
        return
    name = f'"guest": "{guest}"'.encode()
    with audit_file.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as text:
        start = len(text)
        while (found := text.rfind(name, 0, start)) >= 0:
            start = text.rfind(b"\n", 0, found) + 1
            text.seek(start)
            yield text.readline()


def _listed(counts: Counts) -> str:
    return (
        f"{counts.nodes_per_row:g} nodes per row, {counts.scored_rows:,} scored rows, "
        f"{counts.offered_ids:,} offered ids and {counts.match_calls:,} calls to count them"
    )
