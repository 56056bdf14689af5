"""Has a service read its files again on SIGHUP, on a thread of its own."""

import queue
import signal
import threading
from collections.abc import Callable

from prometheus_client import CollectorRegistry, Gauge

from hetero_boost.wire.outcomes import describe
from hetero_pipelines.logs import log


class Hangups:
    """Catches SIGHUP from the moment that it is made, which must be on the main thread."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self._signals: queue.SimpleQueue[int] = queue.SimpleQueue()  # safe in a signal handler
        self._has_succeeded = Gauge(
            "hetero_boost_last_reload_succeeded",
            "0 while the files of the last SIGHUP are not in use.",
            registry=registry,
        )
        self._has_succeeded.set(1)
        signal.signal(signal.SIGHUP, lambda number, frame: self._signals.put(number))

    def reload_with(self, reload: Callable[[], None]) -> None:
        """Call `reload` for each signal, in turn. If it raises, it must have changed nothing."""
        threading.Thread(target=self._work, args=(reload,), daemon=True).start()

    def _work(self, reload: Callable[[], None]) -> None:
        while True:
            self._signals.get()
            try:
                reload()
            except Exception as error:
                self._has_succeeded.set(0)
                log("error", message=f"not reloaded, so the old settings stay: {describe(error)}")
            else:
                self._has_succeeded.set(1)
                log("reloaded")
