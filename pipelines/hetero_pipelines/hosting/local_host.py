"""A local host serves its one guest over a Unix socket. This runs in the host's own process.

It has no policy, history or audit file, as the same person runs both parties.

A local host is a host that the guest starts itself, as a child process, instead of calling a
service. A look-up asks a host which way a few ids go at all its splits, for online scoring.
"""

import contextlib
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from hetero_boost.errors import DataError, InvalidArgument
from hetero_boost.host.job import HostJob
from hetero_boost.host.lookup import check_question, read_question
from hetero_boost.host.lookup_session import AdmittedLookup, serve_session
from hetero_boost.host.policy import UNRESTRICTED
from hetero_boost.host.resources import HostResources
from hetero_boost.wire.messages_pb2 import Lookup
from hetero_boost.wire.outcomes import Outcome, outcome_of
from hetero_pipelines.connecting.dask import workers_for
from hetero_pipelines.hosting.datasets import DatasetSource, local_dataset
from hetero_pipelines.hosting.local_orders import MAIN_DATASET, LocalHostOrders
from hetero_pipelines.hosting.local_registers import LocalRegisters
from hetero_pipelines.hosting.lookup_cache import LookupCache, reply_frame
from hetero_pipelines.settings_file import resolve_callback
from hetero_pipelines.storage.shares import FingerprintKey, ShareStore
from hetero_transfer.channel import Channel
from hetero_transfer.server import Caller, Server
from hetero_transfer.wire_pb2 import Frame


class LocalHostServer:
    """Answers the guest's jobs and look-ups, from the moment that it is made."""

    def __init__(
        self,
        orders: LocalHostOrders,
        say: Callable[[object], None],
        on_job_thread: Callable[[threading.Thread], None],
    ) -> None:
        """Listen. `say` prints for the user, and `on_job_thread` is told of each job's thread."""
        self._say = say
        self._timeout = orders.timeout
        self._on_job_thread = on_job_thread
        # The first call prepares the host. So a mistake in its settings fails that call, and the
        # guest hears of it as it does of any other failure.
        self._prepared = cache(partial(_prepare, orders))
        self._server = Server(
            orders.socket,
            self._run_job,
            timeout=orders.timeout,
            patience=orders.patience,
            answer=self._answer_lookup,
            run_session=self._run_session,
        )

    def _run_job(self, channel: Channel, caller: Caller) -> None:
        self._on_job_thread(threading.current_thread())
        with contextlib.suppress(Exception):  # the job has reported it, and told the guest
            HostJob(channel).run(lambda request: self._prepared().resources, self._report)

    def _answer_lookup(self, question: bytes, caller: Caller) -> Frame:
        return reply_frame(lambda: self._prepared().lookups.answer(read_question(question)))

    def _run_session(self, channel: Channel, caller: Caller) -> None:
        try:
            serve_session(channel, UNRESTRICTED, self._admit_lookup, self._timeout)
        except Exception as error:  # the guest has been told
            self._report(error)

    @contextlib.contextmanager
    def _admit_lookup(self, question: Lookup) -> Iterator[AdmittedLookup]:
        check_question(question)
        found = self._prepared().lookups.find(question)
        yield AdmittedLookup(found, charge=lambda: np.ones(len(found.rows), bool))

    def _report(self, error: BaseException) -> None:
        """Print the details of a failure, before the guest hears of it and ends this process."""
        if isinstance(error, DataError | InvalidArgument | OSError):
            self._say(error)
        elif outcome_of(error) is Outcome.INTERNAL_ERROR:
            traceback.print_exception(error)


@dataclass(frozen=True)
class _PreparedHost:
    """What a local host serves jobs with, and what it answers look-ups from."""

    resources: HostResources
    lookups: LookupCache


def _prepare(orders: LocalHostOrders) -> _PreparedHost:
    """Read the host's settings and its fingerprint key. The tables are read when first used."""
    key = FingerprintKey(Path(orders.shares_folder))
    paths = {name: Path(file) for name, file in orders.tables.items()}
    datasets = {name: local_dataset(path, orders.reading) for name, path in paths.items()}
    sources = {name: DatasetSource(datasets[name], paths[name].parent, key.value) for name in paths}

    # The main dataset's settings are also those of the host as a whole.
    settings = datasets[MAIN_DATASET]
    if settings.workers is None:
        settings = settings.model_copy(update={"workers": orders.workers})
    shares = ShareStore(key, "local")
    resources = HostResources(
        dataset=lambda name, id_columns: sources[name].snapshot(id_columns),
        shares=shares,
        column_registers=LocalRegisters(orders),
        callbacks=[resolve_callback(name) for name in settings.callbacks],
        workers=workers_for(settings, paths[MAIN_DATASET].parent),
        has_cluster=settings.scheduler is not None,
        keep_fingerprint_key=key.keep,
    )
    return _PreparedHost(resources, LookupCache(sources, shares))
