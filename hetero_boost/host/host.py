"""The public `Host`: a party with more columns, in the guest's own process.

A snapshot is a host's table, held fixed while it is in use. A fingerprint is a keyed hash of a
host's table, which shows whether the table has changed.
"""

import logging
import secrets
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from typing import Any

import pandas as pd

from hetero_boost.callbacks import Callback, checked_callbacks
from hetero_boost.errors import InvalidArgument, Refusal, WorkerLost
from hetero_boost.host import policy
from hetero_boost.host.column_register import RegistersInMemory
from hetero_boost.host.job import HostJob
from hetero_boost.host.memory_shares import SharesInMemory
from hetero_boost.host.resources import HostResources
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.params import HostRules
from hetero_boost.settings.keywords import explains_unknown_keywords
from hetero_boost.share import HostShare
from hetero_boost.wire.public_errors import public_errors
from hetero_boost.wire.requests import Request, Task
from hetero_boost.workers.choose import choose_workers
from hetero_transfer.channel import Channel, Endpoint
from hetero_transfer.errors import PeerError, PeerUnavailable
from hetero_transfer.memory import HostEnd
from hetero_transfer.rendezvous import Skip

logger = logging.getLogger(__name__)

# What the host's policy allows during each of its calls.
_POLICY_TASKS = {Task.SCREEN: ("train",), Task.TRAIN: ("train",), Task.PREDICT: ("predict",)}


class Host:
    """A host in the guest's own process, for trials and tests.

    Each call serves the guest's next job and returns when that ends, so make it on another thread
    than the guest's. The host has no limits, and its shares last only as long as this object. For a
    host in a process of its own, or at another company, use `hetero_pipelines.connect`.

    Parameters
    ----------
    guest : Endpoint
        The host's end of a `hetero_transfer.memory_pair`.
    workers : int, optional
        The number of threads for encrypted arithmetic. By default one for each core.
    scheduler : distributed.Client, optional
        A Dask cluster of the host's own, to do that work in place of threads.
    insecure_scheduler : bool, default False
        Allow a cluster that is neither on loopback nor behind TLS.
    categorical : sequence of str
        Columns to treat as categories, even if they hold numbers.
    ignore : sequence of str
        Columns to leave out.
    monotone : mapping, optional
        By column name, 1 if scores may only rise with the column, and -1 if they may only fall.
    publish : sequence of str
        Columns whose names the guest is told. It knows all others only by number.
    reasons : mapping, optional
        By column name, the text that the guest gets when that column is a reason for a score.

    Raises
    ------
    InvalidArgument
        If a setting is wrong.

    Examples
    --------
    >>> from concurrent.futures import ThreadPoolExecutor
    >>> import pandas as pd
    >>> from hetero_boost import Guest, Host, Params
    >>> from hetero_transfer import memory_pair
    >>> ours = pd.DataFrame({"age": [30] * 40})
    >>> theirs = pd.DataFrame({"calls": range(40)})
    >>> guest_end, host_end = memory_pair()
    >>> guest, host = Guest({"telco": guest_end}), Host(host_end)
    >>> with ThreadPoolExecutor() as threads:
    ...     served = threads.submit(host.fit, theirs)
    ...     model = guest.fit(ours, theirs.calls > 19, Params(rounds=2, depth=1))
    >>> served.result()
    {'calls': 2}
    """

    @explains_unknown_keywords
    def __init__(
        self,
        guest: Endpoint,
        *,
        workers: int | None = None,
        scheduler: Any = None,
        insecure_scheduler: bool = False,
        categorical: Sequence[str] = (),
        ignore: Sequence[str] = (),
        monotone: Mapping[str, int] | None = None,
        publish: Sequence[str] = (),
        reasons: Mapping[str, str] | None = None,
    ) -> None:
        if not hasattr(guest, "open"):
            raise InvalidArgument("guest: should be one end of a hetero_transfer.memory_pair")
        rules: dict[str, Any] = {
            "categorical": categorical,
            "ignore": ignore,
            "monotone": dict(monotone or {}),
            "publish": publish,
            "reasons": dict(reasons or {}),
        }
        self._rules = HostRules(**rules)
        self._guest = guest
        self._start_workers = choose_workers(workers, scheduler, insecure_scheduler)
        self._has_cluster = scheduler is not None
        self._fingerprint_key = secrets.token_bytes(32)
        self._shares = SharesInMemory()
        self._column_registers = RegistersInMemory()

    @explains_unknown_keywords
    def screen(self, X: pd.DataFrame, compare: pd.DataFrame | None = None) -> None:
        """Serve one call of `Guest.screen`. The host gets no figures.

        Parameters
        ----------
        X : DataFrame
            The host's columns, indexed by id.
        compare : DataFrame, optional
            The host's table for the guest's second period. By default `X`.

        Raises
        ------
        DataError
            If the host's table cannot be used.
        Refusal
            If the guest asks for another task.
        PeerError, PeerUnavailable
            If the guest fails or is lost.
        MachineError, BackendError
            If this machine or the host's cluster fails.

        Examples
        --------
        With `host`, `guest` and `threads` as in the example for the class::

            threads.submit(host.screen, theirs)
            screening = guest.screen(ours, labels)
        """
        self._serve(Task.SCREEN, [X, X if compare is None else compare], ())

    @explains_unknown_keywords
    def fit(
        self,
        X: pd.DataFrame,
        *,
        validation: pd.DataFrame | None = None,
        callbacks: Sequence[Callback] = (),
    ) -> dict[str, int]:
        """Serve one call of `Guest.fit`.

        Parameters
        ----------
        X : DataFrame
            The host's columns, indexed by id.
        validation : DataFrame, optional
            The host's table for the guest's validation rows. By default `X`.
        callbacks : sequence of Callback
            The host's own. They are told of rounds, but not of the loss.

        Returns
        -------
        dict
            The number of splits on each of the host's columns, by name.

        Raises
        ------
        DataError
            If the host's table cannot be used.
        Refusal
            If the guest asks for another task, or builds on a version that this host lacks.
        PeerError, PeerUnavailable
            If the guest fails or is lost.
        MachineError, BackendError
            If this machine or the host's cluster fails.

        Examples
        --------
        With `host`, `guest` and `threads` as in the example for the class::

            served = threads.submit(host.fit, theirs)
            model = guest.fit(ours, labels)
        """
        validation_table = X if validation is None else validation
        share = self._serve(Task.TRAIN, [X, validation_table], checked_callbacks(callbacks))
        return share.split_counts if share else {}

    def predict(self, X: pd.DataFrame) -> None:
        """Serve one call of `Guest.predict` or `Guest.evaluate`.

        The guest calls only the hosts that own a split of the model. At any other host, this call
        is not needed, and returns soon after the guest's. The host gets no scores.

        Parameters
        ----------
        X : DataFrame
            The host's columns, indexed by id.

        Raises
        ------
        DataError
            If the host's table cannot be used.
        Refusal
            If the guest asks for another task, or for a version that this host lacks.
        PeerError, PeerUnavailable
            If the guest fails or is lost.
        MachineError, BackendError
            If this machine or the host's cluster fails.

        Examples
        --------
        With `host`, `guest` and `threads` as in the example for the class::

            threads.submit(host.predict, theirs)
            scores = guest.predict(model, ours)
        """
        self._serve(Task.PREDICT, [X], ())

    @public_errors()
    def _serve(
        self, task: Task, frames: Sequence[pd.DataFrame], callbacks: Sequence[Callback]
    ) -> HostShare | None:
        """Serve the guest's next job, unless its call for this task ends without opening one."""
        call = self._guest.rendezvous.begin_call() if isinstance(self._guest, HostEnd) else 0
        return self._serve_from(call, self._next_job(call, task), task, frames, callbacks)

    def _next_job(self, call: int, task: Task, *, is_retry: bool = False) -> Channel | Skip:
        """Wait for the guest to open a job, or to end a call for this task without one."""
        if isinstance(self._guest, HostEnd):
            return self._guest.rendezvous.wait("guest", call, task, is_retry=is_retry)
        return self._guest.open("guest")

    def _serve_from(
        self,
        call: int,
        job: Channel | Skip,
        task: Task,
        frames: Sequence[pd.DataFrame],
        callbacks: Sequence[Callback],
    ) -> HostShare | None:
        """Serve attempts at a job until one ends. The guest returns when a worker was lost."""
        failure: Exception = PeerError("guest", "failed before it called this host")
        while isinstance(job, Channel):
            try:
                return self._serve_attempt(job, task, frames, callbacks)
            except WorkerLost as error:  # one of ours
                failure = error
            except PeerUnavailable as error:
                guest_gave_the_reason = bool(error.code)
                if not guest_gave_the_reason:
                    raise
                failure = error
            job = self._next_job(call, task, is_retry=True)

        def serve_unattended(channel: Channel) -> None:
            """Serve a job that no call came for. The guest hears of any failure."""
            logger.warning(
                "no call of the host's came for this job, so its last call serves it, with the "
                "table that it was given. To use another table, call the host before the guest."
            )
            with suppress(Exception):
                self._serve_from(call, channel, task, frames, callbacks)

        assert isinstance(self._guest, HostEnd)  # no other endpoint has skips
        self._guest.rendezvous.stand_by(call, task, serve_unattended)
        if job.was_served:
            logger.warning(
                "this call's table was not used: an earlier call's table had served the guest's "
                "last job. If the two differ, run that job again, and call the host first."
            )
        if job.failed:
            raise failure
        return None

    def _serve_attempt(
        self,
        channel: Channel,
        task: Task,
        frames: Sequence[pd.DataFrame],
        callbacks: Sequence[Callback],
    ) -> HostShare | None:
        """Serve the job on a channel, if it is for this task. `frames` are its tables, in order."""
        unused_frames = iter(frames)

        def next_snapshot(name: str, id_columns: Sequence[str]) -> Snapshot:
            return Snapshot(next(unused_frames), self._rules, self._fingerprint_key)

        resources = HostResources(
            dataset=next_snapshot,
            shares=self._shares,
            column_registers=self._column_registers,
            workers=self._start_workers,
            has_cluster=self._has_cluster,
            policy=policy.UNRESTRICTED.model_copy(update={"tasks": _POLICY_TASKS[task]}),
            callbacks=callbacks,
        )

        def admit(request: Request) -> HostResources:
            """Tell screening from training, which a policy allows with one and the same task."""
            asked = Task.SCREEN if request.task is Task.MATCH else request.task
            if {asked, task} == {Task.SCREEN, Task.TRAIN}:
                raise Refusal(f"it was called to {task.value}, and not to {asked.value}")
            return resources

        with closing(channel):
            return HostJob(channel).run(admit)
