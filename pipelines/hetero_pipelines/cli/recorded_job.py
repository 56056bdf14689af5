"""Puts the guest's job in the history, where `jobs` lists it and `abort` can stop it.

A local host is one that the guest starts itself, as a child process, instead of calling a service.
"""

import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn, Self

from hetero_boost.errors import Aborted
from hetero_boost.guest.guest import Guest
from hetero_boost.model.score_cache import MemoryScoreCache
from hetero_boost.params import ComputeSettings, ConnectionSettings
from hetero_boost.records import random_id
from hetero_boost.wire.requests import Task
from hetero_pipelines.cli.hosts import local_host_reading
from hetero_pipelines.cli.options import HostOptions
from hetero_pipelines.connecting.connect import open_hosts
from hetero_pipelines.connecting.dask import scheduler_for
from hetero_pipelines.jobs.history import History
from hetero_pipelines.jobs.recorder import JobRecorder
from hetero_pipelines.storage.score_cache import ScoreCache
from hetero_pipelines.tables.settings import ReadSettings


class RecordedJob:
    """One command's job, which is on record from when this is made until its `with` block ends.

    Its state is `created` while the guest's files are read, and `running` from `guest` on. Use it
    on the main thread only, since it takes over Ctrl-C.

    Args:
        task: What the history calls the job. That is a `Task`, unless the command runs several.
        model: The model's directory, unless the job has no model.
        job_id: That of the job which is resumed. By default a new one.
    """

    def __init__(self, task: Task | str, model: Path | None, job_id: str | None = None) -> None:
        self.id = job_id or random_id()
        self._task = str(task)
        self._model = model
        self._guest: Guest | None = None
        self._make_guest: Callable[..., Guest] = Guest  # with the hosts, once they are open
        self._interruption = KeyboardInterrupt()  # what the next SIGINT raises
        signal.signal(signal.SIGINT, self._raise_interruption)
        self._recorder = JobRecorder(History(), self.id, self._facts, self._abort)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # it is over either way
        self._recorder.end(error)

    @contextmanager
    def guest(
        self,
        hosts: HostOptions,
        computing: ComputeSettings,
        connecting: ConnectionSettings,
        reading: ReadSettings,
        *,
        validation_hosts: Mapping[str, str] | None = None,
        cache: Path | None = None,
    ) -> Iterator[Guest]:
        """Open the hosts, and yield the `Guest` that runs the job with them.

        `reading` is how the guest's own table was read, which local hosts follow.
        """
        scheduler = scheduler_for(computing)
        folder = TemporaryDirectory() if self._model is None else nullcontext(self._model)
        with (
            folder as model_dir,
            open_hosts(
                hosts.host,
                validation=validation_hosts or {},
                certs=hosts.certs,
                model_dir=model_dir,
                reading=local_host_reading(reading, hosts.host_id),
                workers=computing.workers,
                connecting=connecting,
                proxy=hosts.proxy,
            ) as opened,
        ):
            self._make_guest = partial(
                Guest,
                opened,
                workers=computing.workers,
                scheduler=scheduler,
                insecure_scheduler=computing.insecure_scheduler,
                cache=ScoreCache(cache) if cache else MemoryScoreCache(),
            )
            self._guest = self._make_guest(job_id=self.id)
            self._recorder.start()
            yield self._guest

    def next_guest(self) -> Guest:
        """Return the guest for the next of several jobs, inside the block of `guest`.

        If a job has run already, its entry is completed, and the next gets an id and an entry of
        its own.
        """
        if self._guest is not None and self._guest.status is None:
            return self._guest
        self._recorder.end(None)
        self.id = random_id()
        self._guest = self._make_guest(job_id=self.id)
        self._recorder = JobRecorder(History(), self.id, self._facts, self._abort)
        self._recorder.start()
        return self._guest

    def _facts(self) -> dict[str, Any]:
        """Return what the history says of the job at present. The recorder's thread calls this."""
        facts: dict[str, Any] = {"task": self._task}
        if self._model is not None:
            facts["model"] = str(self._model.absolute())
        status = None if self._guest is None else self._guest.status
        if status is not None:
            facts |= asdict(status)
        return facts

    def _abort(self, reason: Aborted) -> None:
        """Have the main thread raise `reason`. The recorder's thread calls this on `abort`.

        It takes a signal, since only that wakes the main thread wherever it is waiting.
        """
        self._interruption = reason
        main_thread_id = threading.main_thread().ident
        assert main_thread_id is not None
        signal.pthread_kill(main_thread_id, signal.SIGINT)

    def _raise_interruption(self, number: int, frame: object) -> NoReturn:
        raise self._interruption
