"""Checks a host's state: that of a service, or of a local host in the guest's model directory.

A host alone cannot tell that a share is stale. That takes the guest's versions.
"""

import json
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

from hetero_boost.data.date_orders import DateOrders
from hetero_boost.errors import DataError
from hetero_boost.host.committed_rounds import CommittedRounds
from hetero_boost.share import HostShare
from hetero_pipelines.accounts.ledger import WAY_OUT, Ledger
from hetero_pipelines.hosting.guest_scorings import audited_total, loss_of_scorings, way_out_of_loss
from hetero_pipelines.hosting.spent_files import (
    audited_counts,
    has_shares_but_no_counts,
    raised_to,
    read_spent,
)
from hetero_pipelines.jobs.history import History
from hetero_pipelines.logs import AUDIT_FILE
from hetero_pipelines.storage.checkpoint_files import read_host_checkpoint
from hetero_pipelines.storage.column_registers import read_register
from hetero_pipelines.storage.files import DamagedFile, is_lost, read_record
from hetero_pipelines.storage.journal import JOURNAL_SUFFIX
from hetero_pipelines.storage.scorings_file import SCORINGS_FILE, read_scorings
from hetero_pipelines.storage.shares import (
    COLUMN_NUMBERS_FILE,
    COMMITTED_ROUNDS_FILE,
    DATE_ORDERS_FILE,
    PROFILE_SUFFIX,
    FingerprintKey,
    read_profile,
)
from hetero_pipelines.storage.withdrawals import WITHDRAWN_FILE, read_withdrawn
from hetero_pipelines.verifying.column_registers import check_registers
from hetero_pipelines.verifying.findings import Finding, Findings, Status

_KEY_FILE = "fingerprint-key.json"


def check_state(state: Path, guests: Collection[str] | None = None) -> list[Finding]:
    """Check every file of a host's state. Raise `DataError` if the folder holds none.

    If the `guests` that have a policy are known, the folder of any other may have been deleted.
    """
    findings = Findings()
    check_shares(state, findings)
    _check_records(state, findings, guests)
    check_registers(state, findings)
    if not findings.all():
        raise DataError(f"there is no host's state in {state}; for a guest's model, give --model")
    return findings.all()


def check_shares(state: Path, findings: Findings) -> Mapping[Path, HostShare]:
    """Check a host's key, shares and checkpoints. Return the sound shares and checkpoints."""
    _require_access(state, findings)
    paths = [*state.glob("*/*/*.json"), *state.glob("*/*/*.checkpoint")]
    described = [checksum.with_suffix("") for checksum in state.glob("*/*/*.json.sha256")]
    paths += filter(is_lost, described)

    key_file = state / _KEY_FILE
    if key_file.exists():
        findings.read(key_file, partial(FingerprintKey, state))
    elif paths:
        message = (
            f"{key_file} is lost; restore it from a backup. Or else the host draws another: "
            "every model still works, but unfinished jobs must start over"
        )
        findings.add(key_file, Status.MISSING, message)

    for path in sorted(state.glob(f"*/*/{DATE_ORDERS_FILE}")):
        findings.read(path, partial(read_record, path, DateOrders))
    for path in sorted(state.glob(f"*/*/{COMMITTED_ROUNDS_FILE}")):
        way_out = ", or delete it, and the host goes on from the versions that it still has"
        findings.read(path, partial(read_record, path, CommittedRounds), way_out)
    for path in sorted(state.glob(f"*/*/{COLUMN_NUMBERS_FILE}")):
        way_out = ", or delete it, and refit with the choices of the host's columns given anew"
        findings.read(path, partial(read_register, path), way_out)

    for path in sorted(state.glob(f"*/*/{WITHDRAWN_FILE}")):
        way_out = ", or delete it, which ends every suspension of this model"
        findings.read(path, partial(read_withdrawn, path.parent), way_out)

    shares = {}
    for path in sorted(paths):
        share = findings.read(path, partial(_read_share, path))
        if share is None:
            continue
        shares[path] = share
        profile = path.with_suffix(PROFILE_SUFFIX)
        if path.suffix == ".json" and profile.exists():
            way_out = ", or delete it, and do without this version's check for drift"
            findings.read(profile, partial(read_profile, profile, share), way_out)
        journal = path.with_suffix(JOURNAL_SUFFIX)
        if path.suffix == ".checkpoint" and journal.exists():
            findings.add(journal, Status.OK)
    return shares


def _require_access(state: Path, findings: Findings) -> None:
    """Report each folder that cannot be listed, since a search passes over it in silence."""
    for folder in (state, *state.glob("*/"), *state.glob("*/*/")):
        try:
            next(folder.iterdir(), None)
        except PermissionError as error:
            findings.add(folder, Status.UNREADABLE, f"{error}; verify as the host's own user")
        except (FileNotFoundError, NotADirectoryError):
            continue


def _read_share(path: Path) -> HostShare:
    """Read a finished share or a checkpoint, and refuse one that lies under another's name."""
    share = read_record(path, HostShare) if path.suffix == ".json" else read_host_checkpoint(path)
    if (share.model_id, share.version_id) != (path.parent.name, path.stem):
        raise DamagedFile.at(path, "it is a share of another model or version")
    return share


def _check_records(state: Path, findings: Findings, guests: Collection[str] | None) -> None:
    """Check what only a service has: its history, its audit file and its counts."""
    history = History(state)
    audit_file = state / AUDIT_FILE
    if history.path.exists():
        way_out = "; restore it from a backup, or leave it, and the service sets it aside"
        findings.read(history.path, history.check, way_out)
    elif audit_file.exists():
        message = f"{history.path} is lost; restore it, or the service begins a new history"
        findings.add(history.path, Status.MISSING, message)

    ledger = Ledger(state)
    if ledger.path.exists():
        findings.read(ledger.path, ledger.check, WAY_OUT)

    spent_files = set(state.glob("*/*.spent"))
    if audit_file.exists():
        findings.read(audit_file, partial(_read_audit, audit_file, spent_files))
    if guests is not None:
        spent_files = {
            path for path in spent_files if path.parent.name in guests or path.parent.exists()
        }
    for path in sorted(spent_files):
        _check_spent(path, findings)
    if history.path.exists() or audit_file.exists():  # a local host has neither, and no counts
        checked = {path.parent for path in spent_files}
        for guest_folder in sorted(set(state.glob("*/")) - checked):
            _require_counts(guest_folder, findings)
        for guest_folder in sorted(set(state.glob("*/")) | checked):
            _check_scorings(guest_folder / SCORINGS_FILE, findings)


def _check_scorings(path: Path, findings: Findings) -> None:
    """Check one guest's scorings of each id, and compare their total with the audit file's."""
    try:
        audited = audited_total(path)  # first, as a running service stores its counts first
    except OSError:  # reported as the audit file's own problem
        audited = 0
    stored = None
    if path.exists():
        stored = findings.read(path, partial(read_scorings, path))
        if stored is None:
            return
    loss = loss_of_scorings(path, stored, audited)
    if loss is not None:
        status = Status.MISSING if stored is None else Status.STALE
        findings.add(path, status, f"{loss}; {way_out_of_loss(path)}")


def _require_counts(guest_folder: Path, findings: Findings) -> None:
    """Report a guest whose counts are lost, though the audit file does not show that."""
    if has_shares_but_no_counts(guest_folder):
        message = (
            f"{guest_folder} has shares, but its .spent files are lost; restore them or the "
            "rotated audit.jsonl. Or else the service does not start if this guest has a cap"
        )
        findings.add(guest_folder / "*.spent", Status.MISSING, message)


def _read_audit(path: Path, spent_files: set[Path]) -> None:
    """Refuse an audit file with a line that is no record. Add the `.spent` files that it names."""
    bad_lines = []
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                record = json.loads(line)
                is_record = isinstance(record["format"], int)
                for dataset in record.get("spent", ()):
                    spent_files.add(path.parent / record["guest"] / f"{dataset}.spent")
            except (ValueError, KeyError, TypeError):
                is_record = False
            if not is_record:
                bad_lines.append(number)
    if bad_lines:
        raise DamagedFile(
            f"{path} is damaged (lines that are no record: {len(bad_lines):,}, from line "
            f"{bad_lines[0]:,}); its other records stand. Restore it from a backup, or rotate it"
        )


def _check_spent(path: Path, findings: Findings) -> None:
    """Check one guest's counts on a dataset, and compare them with the audit file's."""
    try:
        audited = audited_counts(path)  # first, as a running service stores its counts first
    except OSError:  # reported as the audit file's own problem
        audited = None
    way_out = "restore it, or restart the service, which goes on from the audit file's counts"
    if not path.exists():
        if not path.parent.exists():
            way_out += ". If this guest has been removed for good, verify with --service"
        if audited is not None:
            findings.add(path, Status.MISSING, f"{path} is lost; {way_out}")
        return
    stored = findings.read(path, partial(read_spent, path))
    if stored is not None and audited is not None and raised_to(stored, audited) != stored:
        findings.add(path, Status.STALE, f"{path} is behind the audit file; {way_out}")
