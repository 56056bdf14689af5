"""The workers seam: where a party's big-number work runs."""

import itertools
import os
import queue
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from functools import partial
from typing import Any, Protocol, TypeVar

from hetero_boost.errors import InvalidArgument

T = TypeVar("T")
Result = TypeVar("Result", covariant=True)


class Task(Protocol[Result]):
    def result(self) -> Result: ...


class Workers(Protocol):
    """One attempt's. A task among the arguments, alone or in a list, stands for its result."""

    grain: int  # how many times larger than a thread's a task should be

    @property
    def count(self) -> int: ...

    @property
    def places(self) -> int:
        """How many processes those threads are in."""

    def submit(
        self,
        function: Callable[..., T],
        *args: Any,
        idle: bool = False,
        near: Task[Any] | None = None,
    ) -> Task[T]:
        """Start a task. Its result, such as a block of rows, is kept while the task is.

        Earlier tasks go first, and an `idle` one waits until there is nothing else to do. It runs
        where the value `near` was handed over, if that is given.
        """

    def keep(self, value: T, near: Task[Any] | None = None) -> Task[T]:
        """Hand over a value, to be held with another that was handed over."""

    def share(self, function: Callable[..., T], *args: Any) -> Task[T]:
        """A result that each process makes once for itself, as it is too large to send."""

    def close(self, error: BaseException | None = None) -> None:
        """Fail every unfinished task with this error, at once. With none, also free all."""


def choose_workers(
    count: int | None, scheduler: Any = None, insecure_scheduler: bool = False
) -> Callable[[], Workers]:
    """Threads or, given a Dask client, its cluster."""
    if scheduler is None:
        return partial(Threads, worker_count(count))
    if not hasattr(scheduler, "scheduler_info"):
        raise InvalidArgument("scheduler: should be a dask.distributed.Client")
    from hetero_boost.cluster import ClusterWorkers, require_private

    require_private(scheduler.scheduler.address, insecure_scheduler)
    return partial(ClusterWorkers, scheduler, insecure=insecure_scheduler)


def worker_count(workers: int | None) -> int:
    if workers is None:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if not isinstance(workers, int) or not 1 <= workers <= 1024:
        raise InvalidArgument("workers: should be from 1 to 1024")
    return workers


class Threads:
    """The kernel and libsodium release the GIL, so threads use all cores."""

    def __init__(self, count: int) -> None:
        self.count, self.places, self.grain = count, 1, 1
        self._ready: queue.PriorityQueue[tuple[int, int]] = queue.PriorityQueue()
        self._tasks: dict[int, tuple[Future[Any], Callable[..., Any], tuple[Any, ...]]] = {}
        self._numbers = itertools.count()
        self._lock = threading.RLock()
        self._error: BaseException | None = None
        self._started = 0

    def submit(
        self,
        function: Callable[..., T],
        *args: Any,
        idle: bool = False,
        near: Task[Any] | None = None,
    ) -> Future[T]:
        future: Future[T] = Future()
        with self._lock:
            if self._error is not None:
                raise self._error
            number = next(self._numbers)
            self._tasks[number] = (future, function, args)
            if self._started < self.count:
                self._started += 1
                threading.Thread(target=self._work, name="worker").start()
        flat = (item for arg in args for item in (arg if isinstance(arg, list) else [arg]))
        self._queue_after([item for item in flat if isinstance(item, Future)], (idle, number))
        return future

    def keep(self, value: T, near: Task[Any] | None = None) -> Future[T]:
        future: Future[T] = Future()
        future.set_result(value)
        return future

    def share(self, function: Callable[..., T], *args: Any) -> Future[T]:
        return self.submit(function, *args)

    def close(self, error: BaseException | None = None) -> None:
        with self._lock:
            self._error = self._error or error or CancelledError()
            tasks, self._tasks = self._tasks, {}
            for _ in range(self._started):
                self._ready.put((-1, -1))
        for future, _, _ in tasks.values():
            future.set_exception(self._error)

    def _queue_after(self, needs: list[Future[Any]], entry: tuple[int, int]) -> None:
        while needs and needs[-1].done():
            needs.pop()
        if needs:
            needs[-1].add_done_callback(lambda _: self._queue_after(needs, entry))
        else:
            self._ready.put(entry)

    def _work(self) -> None:
        while (number := self._ready.get()[1]) >= 0:
            self._run(number)

    def _run(self, number: int) -> None:
        task = self._tasks.get(number)
        if task is None:
            return
        future, function, args = task
        result = error = None
        try:
            result = function(*map(_resolve, args))
        except BaseException as failure:
            error = failure
        with self._lock:
            if self._tasks.pop(number, None) is None:
                return
        if error is None:
            future.set_result(result)
        else:
            future.set_exception(error)


def _resolve(arg: Any) -> Any:
    if isinstance(arg, list):
        return [item.result() if isinstance(item, Future) else item for item in arg]
    return arg.result() if isinstance(arg, Future) else arg


def spans(total: int, workers: Workers, most: int, multiple: int = 1) -> list[slice]:
    """Cut work into tasks of at most `most` grains, as many as keeps the workers evenly loaded."""
    tasks = max(1, -(-total // (most * workers.grain * workers.count))) * workers.count
    size = max(1, -(-total // (tasks * multiple))) * multiple
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
