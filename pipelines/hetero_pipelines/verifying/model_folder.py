"""Checks the guest's model directory, and whether its local hosts' shares fit its versions.

A local host is one that the guest starts itself. Its state lies in the model's directory.
"""

import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hetero_boost.errors import DataError
from hetero_boost.guest.share_proof import share_proofs
from hetero_boost.model import Model
from hetero_boost.model.halves import join_halves
from hetero_boost.share import HostShare
from hetero_boost.wire.share_proof import WAY_OUT, share_digest
from hetero_pipelines.storage.files import DamagedFile
from hetero_pipelines.storage.journal import JOURNAL_SUFFIX
from hetero_pipelines.storage.models import ModelStore
from hetero_pipelines.updates.buffer import Buffer
from hetero_pipelines.verifying.findings import Finding, Findings, Status
from hetero_pipelines.verifying.host_state import check_shares

Shares = Mapping[Path, HostShare]  # the local hosts' sound shares and checkpoints


def check_model(store: ModelStore, local_hosts: Collection[str]) -> list[Finding]:
    """Check every file of a model's directory. Raise `DataError` if it holds no model.

    `local_hosts` are the hosts whose shares should be there.
    """
    findings = Findings()
    numbers = sorted({*store.versions(), *store.lost_versions()})
    if not numbers and not store.checkpoint_file.exists():
        raise DataError(f"there is no model in {store.folder}; for a host's state, give --state")

    # Hosts store before the guest does. Read in the other order, they are never seen to be behind.
    if numbers:
        _check_pointer(store, findings)
    checkpoint = None
    if store.checkpoint_file.exists():
        checkpoint = findings.read(store.checkpoint_file, store.checkpoint)
        journal = store.checkpoint_file.with_suffix(JOURNAL_SUFFIX)
        if checkpoint is not None and journal.exists():
            findings.add(journal, Status.OK)
    shares: dict[Path, HostShare] = {}
    for name in sorted(local_hosts):
        shares |= check_shares(store.folder / "hosts" / name, findings)
    if checkpoint is not None and checkpoint.trained_rounds > 0:
        taking_part = checkpoint.fingerprints.keys() & set(local_hosts)
        _compare(store, checkpoint.model, taking_part, shares, findings, finished=False)

    latest_update = None
    for number in numbers:
        way_out = f", or give it up with: {_give_up_command(store, number)}"
        model = findings.read(store.files.path(number), partial(store.load, number), way_out)
        if model is None:
            continue
        _compare(store, model, local_hosts, shares, findings, finished=True)
        if model.provenance.update is not None:
            latest_update = model
    for number in store.files.awaiting_hosts():
        path = store.files.path(number).with_suffix(".pruned")
        findings.read(path, partial(store.files.read_pruned, number))
    _check_updates(store.folder / "updates", latest_update, findings)
    return findings.all()


def check_local_shares(
    store: ModelStore, model: Model, local_hosts: Collection[str]
) -> list[Finding]:
    """Return the findings about these local hosts' shares of one version."""
    findings = Findings()
    shares: dict[Path, HostShare] = {}
    for name in sorted(local_hosts):
        shares |= check_shares(store.folder / "hosts" / name, findings)
    _compare(store, model, local_hosts, shares, findings, finished=True)
    version_ids = {host.version_id for host in model.hosts}
    return [finding for finding in findings.all() if Path(finding.path).stem in version_ids]


def sound_versions(store: ModelStore) -> Iterator[Model]:
    """Yield the versions in which `check_model` finds no fault of their own, oldest first."""
    for number in store.versions():
        with suppress(DataError, OSError):
            model = store.load(number)
            share_proofs(model)
            yield model


def _give_up_command(store: ModelStore, number: int) -> str:
    """Return the command that prunes a version. If it is current, another must take its place."""
    if store.current_if_known() in (number, None):
        return f"{store.promote_command('N')} --prune {number}"
    return f"hetero-boost versions {shlex.quote(str(store.folder))} --prune {number}"


def _check_pointer(store: ModelStore, findings: Findings) -> None:
    path = store.folder / "current.json"

    def read() -> None:
        current = store.current()
        way_out = f"restore it from a backup, or run: {store.promote_command('N')}"
        if not path.exists():
            raise DamagedFile(f"{path} is lost; {way_out}")
        if current in store.files.pruned() and current not in store.versions():
            message = f"{path} names the pruned version {current}; {way_out}"
            findings.add(path, Status.STALE, message)

    findings.read(path, read)


def _compare(
    store: ModelStore,
    model: Model,
    names: Collection[str],
    shares: Shares,
    findings: Findings,
    *,
    finished: bool,
) -> None:
    """Compare a version, or the model in a checkpoint, with the shares of the named local hosts."""
    try:
        proofs = share_proofs(model, finished=finished)
    except DataError as error:
        own_file = store.files.path(model.version) if finished else store.checkpoint_file
        findings.add(own_file, Status.STALE, str(error))
        return
    owner = f"version {model.version}" if finished else "the unfinished job"
    way_out = WAY_OUT if finished else "Restore it, or train again without --resume"
    for host in model.hosts:
        if host.name not in names:
            continue
        folder = store.folder / "hosts" / host.name / "local" / model.model_id
        path = folder / f"{host.version_id}.json"
        checkpoint_path = path.with_suffix(".checkpoint")
        if not path.exists() and (checkpoint_path.exists() or not finished):
            path = checkpoint_path
        share = shares.get(path)
        subject = f"{path}, host {host.name}'s share of {owner},"
        if share is None:
            if not path.exists():  # or else it has been reported as damaged
                findings.add(path, Status.MISSING, f"{subject} is missing. {way_out}")
        elif path == checkpoint_path and (finished or share.rounds < model.rounds):
            problem = f"is a checkpoint from round {share.rounds:,} of {model.rounds:,}"
            findings.add(path, Status.STALE, f"{subject} {problem}. {way_out}")
        elif share_digest(share.share, model.rounds) != proofs[host.name].digest:
            findings.add(path, Status.STALE, f"{subject} has other splits. {way_out}")
        elif model.is_sealed:
            try:
                join_halves(model, share.share.first_rounds(model.rounds))
            except DataError as error:
                findings.add(path, Status.DAMAGED, f"{subject} does not fit: {error}")


def _check_updates(folder: Path, latest_update: Model | None, findings: Findings) -> None:
    """Check the buffer and the rejected batches. `latest_update` is the last that one made."""
    path = folder / "buffer.sqlite"
    buffer = Buffer(path)

    def read() -> None:
        state = buffer.check(read_only=True)
        if latest_update is None or state.waiting_rows == 0:
            return
        record = latest_update.provenance.update
        assert record is not None
        if latest_update.version > state.last_version and record.batch != state.open_batch:
            message = (
                f"{path} is from before version {latest_update.version}, which may have used rows "
                "that wait there; restore a later one, or move it aside and add only the new rows"
            )
            findings.add(path, Status.STALE, message)

    if path.exists():
        findings.read(path, read)
    elif folder.exists():
        message = f"{path} is lost; restore it, or add again any rows that were waiting"
        findings.add(path, Status.MISSING, message)
    for rejected in sorted(folder.glob("rejected/*.parquet")):
        findings.read(rejected, partial(_read_rejected, rejected))


def _read_rejected(path: Path) -> None:
    content = path.read_bytes()
    try:
        pq.ParquetFile(pa.BufferReader(content)).read()
    except (pa.ArrowException, OSError, ValueError):
        raise DamagedFile.at(path, "it cannot be read as Parquet") from None
