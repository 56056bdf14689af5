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
from pathlib import Path
from typing import Any

from hetero_boost.callbacks import Callback
from hetero_boost.errors import Unavailable
from hetero_boost.host.job import HostJob
from hetero_boost.host.resources import HostResources
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.wire import outcomes
from hetero_boost.wire.outcomes import Outcome
from hetero_boost.wire.requests import DatasetRequest, Request, describe_request
from hetero_boost.workers.interface import Workers
from hetero_pipelines.hosting.datasets import DatasetSource
from hetero_pipelines.hosting.handles import Handle, Handles
from hetero_pipelines.hosting.lookups import GuestLookups
from hetero_pipelines.hosting.meters import GuestMeters
from hetero_pipelines.hosting.settings import GuestPolicy
from hetero_pipelines.jobs.history import History
from hetero_pipelines.jobs.recorder import JobRecorder
from hetero_pipelines.logs import audit, log
from hetero_pipelines.storage.column_registers import RegisterFiles
from hetero_pipelines.storage.shares import ShareStore
from hetero_transfer.channel import Channel

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class ServiceResources:
    """What a service has for the jobs of all its guests.

    Attributes:
        state: The folder of the audit file.
        sources: The datasets, by name.
        callbacks: The host's own for training, by dataset.
        workers: Starts the workers for one job.
        has_cluster: Those workers are a Dask cluster's.
        timeout: How long a guest may take over the request that opens its job, in seconds.
        patience: How long it may take over any later message.
    """

    state: Path
    history: History
    handles: Handles
    sources: Mapping[str, DatasetSource]
    callbacks: Mapping[str, Sequence[Callback]]
    workers: Callable[[], Workers]
    has_cluster: bool
    timeout: float
    patience: float


@dataclass(frozen=True)
class GuestAccount:
    """What a service keeps for one guest, and for no other."""

    name: str
    policy: GuestPolicy
    shares: ShareStore
    meters: GuestMeters
    lookups: GuestLookups


class ServiceCall:
    """One call that a guest has opened. It becomes a job on record when its request arrives."""

    def __init__(
        self, service: ServiceResources, guest: GuestAccount, channel: Channel, certificate: str
    ) -> None:
        self._service = service
        self._guest = guest
        self._channel = channel
        self._job = HostJob(channel)
        # Who calls and for what, as far as is known. The log, history and audit file all get it.
        self._description: dict[str, Any] = {"guest": guest.name, "certificate": certificate}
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

    def _admit(self, request: Request) -> HostResources:
        """Put a request on record, take a handle if it needs one, and return what it may use."""
        service = self._service
        guest = self._guest
        self._channel.patience = service.patience
        self._description |= describe_request(request) | {"datasets": []}
        abort = partial(outcomes.abort, self._channel)
        self._recorder = JobRecorder(service.history, request.job_id, self._facts, abort)
        callbacks: Sequence[Callback] = ()
        if isinstance(request, DatasetRequest):
            callbacks = service.callbacks.get(request.dataset, ())
            max_jobs = guest.policy.max_jobs
            self._handle = service.handles.take(guest.name, request.job_id, max_jobs, abort)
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
            column_registers=RegisterFiles(service.state / guest.name),
        )

    def _end(self, error: BaseException | None) -> None:
        """Give the handle back, close the history entry, and write the audit record."""
        if self._handle is not None:
            broken = error is not None and outcomes.was_broken(error)
            job_id = self._description["job_id"]
            self._service.handles.give_back(self._guest.name, job_id, self._handle, broken=broken)
        if self._recorder is not None:
            spent = self._guest.meters.settle()
            audit(self._service.state, spent | self._recorder.end(error))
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
        reading = self._service.sources[dataset].begin_snapshot()
        deadline = time.monotonic() + self._service.patience
        while wait([reading], _POLL_SECONDS).not_done:
            self._channel.check()
            if time.monotonic() > deadline:
                raise Unavailable("its table is taking too long to read")
        return reading.result()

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
            "withheld_rows": status.withheld_rows,
            "drifted_columns": status.drifted_columns,
            "metrics": status.metrics,
            "seconds": status.timer.seconds(),
            "bytes": {"sent": self._channel.sent, "received": self._channel.received},
        }
