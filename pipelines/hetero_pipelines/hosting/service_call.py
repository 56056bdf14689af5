"""A host service runs one call of a known guest as a job, with a history entry and an audit record.

`hetero_boost.host.job` does the job itself. This module gives it its resources, and keeps the
books.

A snapshot is a host's table, held fixed while it is in use. A fingerprint is a keyed hash of a
host's table, which shows whether the table has changed.
"""

import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from functools import partial
from typing import Any

from hetero_boost.callbacks import Callback
from hetero_boost.errors import Aborted, DataError, Refusal, Unavailable
from hetero_boost.host.job import HostJob
from hetero_boost.host.resources import HostResources
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.protocols.host_half import host_half
from hetero_boost.wire import outcomes
from hetero_boost.wire.outcomes import Outcome
from hetero_boost.wire.requests import (
    DatasetRequest,
    MatchRequest,
    PredictRequest,
    Request,
    TrainRequest,
    describe_request,
)
from hetero_boost.workers.interface import Workers
from hetero_pipelines.accounts.trail import AuditTrail, OpenRecord
from hetero_pipelines.hosting.datasets import DatasetSource
from hetero_pipelines.hosting.guest_account import GuestAccount
from hetero_pipelines.hosting.handles import Handle, Handles
from hetero_pipelines.hosting.metrics import HostMetrics
from hetero_pipelines.jobs.history import History
from hetero_pipelines.jobs.recorder import JobRecorder
from hetero_pipelines.logs import log
from hetero_pipelines.storage.column_registers import RegisterFiles
from hetero_transfer.channel import Channel
from hetero_transfer.errors import PeerFailure
from hetero_transfer.server import Caller

_POLL_SECONDS = 0.1
_PAID_FOR = ("offered_ids", "rows", "trained_rows", "scored_rows")


@dataclass(frozen=True)
class ServiceResources:
    """What a service has for the jobs of all its guests.

    Attributes:
        trail: Takes the audit records, and has the folder of the state.
        sources: The datasets, by name.
        callbacks: The host's own for training, by dataset.
        workers: Starts the workers for one job.
        has_cluster: Those workers are a Dask cluster's.
        timeout: How long a guest may take over the request that opens its job, in seconds.
        patience: How long it may take over any later message.
    """

    trail: AuditTrail
    metrics: HostMetrics
    history: History
    handles: Handles
    sources: Mapping[str, DatasetSource]
    callbacks: Mapping[str, Sequence[Callback]]
    workers: Callable[[], Workers]
    has_cluster: bool
    timeout: float
    patience: float


class ServiceCall:
    """One call that a guest has opened. It becomes a job on record when its request arrives."""

    def __init__(
        self, service: ServiceResources, guest: GuestAccount, channel: Channel, caller: Caller
    ) -> None:
        self.caller = caller
        self._service = service
        self._guest = guest
        self._channel = channel
        self._job = HostJob(channel)
        # Who calls and for what, as far as is known. The log, history and audit file all get it.
        self._description: dict[str, Any] = {"guest": guest.name, "certificate": caller.certificate}
        self._record = OpenRecord(service.trail)
        self._request: Request | None = None  # None until it has been admitted
        self._recorder: JobRecorder | None = None  # None until a well-formed request has come
        self._handle: Handle | None = None  # None unless the job may use a table

    def run(self) -> None:
        """Serve the call to its end. A failure is recorded, and is not raised."""
        self._channel.patience = self._service.timeout  # the request comes at once
        try:
            self._job.run(self._admit)
        except BaseException as error:
            if outcomes.outcome_of(error) is Outcome.INTERNAL_ERROR:
                trace = "".join(traceback.format_exception(error))
                log("error", **self._description, message=trace)
            self._end(error)
        else:
            self._end(None)

    def abort(self, why: BaseException) -> None:
        """End the call. Any thread may call this."""
        outcomes.abort(self._channel, why)

    def abort_unless_allowed(self) -> None:
        """End a running job that would be refused if it came now."""
        request = self._request
        if not isinstance(request, DatasetRequest):
            return
        policy = self._guest.policy
        try:
            self._require_right(request)
            if isinstance(request, MatchRequest):
                policy.check_match(request)
            else:
                policy.check(request)
                host_half(request.protocol.name).check_request(policy, request)
            for dataset in list(self._description["datasets"]):
                policy.require_dataset(dataset)
        except (Refusal, DataError, OSError) as error:  # it may not go on unless we can tell
            self.abort(error)

    def _require_right(self, request: DatasetRequest) -> None:
        """Refuse a guest whose policy has ended, and a model that has been taken back."""
        self._guest.policy.require_in_force()
        if isinstance(request, PredictRequest):
            self._guest.shares.require_in_use(request.model_id, request.version_id)
        elif isinstance(request, TrainRequest):
            # A refit keeps none of its parent's splits.
            base = request.base_version_id if request.start_round else None
            for version_id in (base, request.version_id):
                self._guest.shares.require_in_use(request.model_id, version_id)

    def _admit(self, request: Request) -> HostResources:
        """Put a request on record, take a handle if it needs one, and return what it may use."""
        service = self._service
        guest = self._guest
        self._channel.patience = service.patience
        self._description |= describe_request(request) | {
            "datasets": [],
            "record_id": self._record.id,
        }
        self._recorder = JobRecorder(service.history, request.job_id, self._facts, self.abort)
        callbacks: Sequence[Callback] = ()
        if isinstance(request, DatasetRequest):
            if request.dataset in guest.policy.datasets:
                self._description["asked_for"] = request.dataset  # even if the job is refused
            self._require_right(request)
            callbacks = service.callbacks.get(request.dataset, ())
            max_jobs = guest.policy.max_jobs
            self._handle = service.handles.take(guest.name, request.job_id, max_jobs, self.abort)
        self._request = request
        self._recorder.start()
        log("job started", **self._description)
        return HostResources(
            dataset=self._snapshot,
            shares=guest.shares,
            workers=service.workers,
            has_cluster=service.has_cluster,
            guest=guest.name,
            policy=guest.policy,
            callbacks=callbacks,
            release=partial(service.handles.release, guest.name),
            meter=guest.meters.meter,
            scorings=guest.meters.scorings,
            column_registers=RegisterFiles(service.trail.state / guest.name),
            record_use=self._record_use,
        )

    def _record_use(self) -> None:
        """Put what the guest is about to get on the disk, for the record that a crash leaves."""
        facts = self._facts()
        self._record.update(self._description | {name: facts[name] for name in _PAID_FOR})
        self._record.sync()

    def _end(self, error: BaseException | None) -> None:
        """Give the handle back, close the history entry, and write the audit record."""
        if self._handle is not None:
            broken = error is not None and outcomes.was_broken(error)
            job_id = self._description["job_id"]
            self._service.handles.give_back(self._guest.name, job_id, self._handle, broken=broken)
        if self._recorder is not None:
            record = self._guest.meters.settle() | self._recorder.end(error, _without_data)
            whole_reason = {} if error is None else {"message": outcomes.describe(error)}
            log("job ended", **record | whole_reason)
            self._service.metrics.count_job(record, self._job.status.people)
            self._record.close(record)
        elif error is not None:
            log("refused", **self._description, message=outcomes.describe(error))

    def _snapshot(self, dataset: str, id_columns: Sequence[str]) -> Snapshot:
        """Return the job's snapshot of a dataset, taking one if it holds none yet.

        `id_columns` is not used, as a service's settings name each dataset's id columns.
        """
        self._guest.policy.require_dataset(dataset)
        assert self._handle is not None  # only a `DatasetRequest` asks for a table
        self._description["datasets"].append(dataset)
        if dataset not in self._handle.snapshots:
            self._handle.snapshots[dataset] = self._wait_for_snapshot(dataset)
        return self._handle.snapshots[dataset]

    def _wait_for_snapshot(self, dataset: str) -> Snapshot:
        """Have a dataset read in the background. Stop waiting if the job ends or time runs out."""
        source = self._service.sources[dataset]
        reading = source.begin_snapshot()
        deadline = time.monotonic() + self._service.patience
        while wait([reading], _POLL_SECONDS).not_done:
            self._channel.check()
            if time.monotonic() > deadline:
                raise Unavailable("its table is taking too long to read")
        snapshot = reading.result()
        source.require_fresh(snapshot)
        return snapshot

    def _facts(self) -> dict[str, Any]:
        """Return what the history and the audit file say of the job, as it stands now."""
        status = self._job.status
        fits = {"fits": list(status.fits)} if self._description["task"] == "tune" else {}
        return self._description | {
            **fits,
            "fingerprints": status.fingerprints,
            "round": status.round,
            "offered_ids": status.offered_ids,
            "rows": status.rows,
            "trained_rows": status.trained_rows,
            "scored_rows": status.scored_rows,
            "withheld_rows": status.withheld_rows,
            "drifted_columns": status.drifted_columns,
            "metrics": status.metrics,
            "seconds": status.timer.seconds(),
            "bytes": {"sent": self._channel.sent, "received": self._channel.received},
        }


def _without_data(error: BaseException) -> str:
    """Describe a failure for the records that are kept, with no id and no cell. The log has all."""
    if isinstance(error, Refusal | Aborted | PeerFailure | OSError):
        return outcomes.describe(error)
    _, reason = outcomes.for_peer(error, "guest")
    return f"{reason}; the log has the details"
