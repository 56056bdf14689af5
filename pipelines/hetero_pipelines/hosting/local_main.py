"""The entry of a local host's process: a host that the guest starts on its own machine.

The first line of standard input has the orders. The process lives until that input closes, so it
ends with the guest however the guest ends. Only this process opens the host's table.

Imports take a second or more, and the guest may be gone by then. So this module imports nothing
that needs more than the standard library until it is watching its input.
"""

import gc
import os
import shutil
import sys
import threading
import warnings
import weakref
from functools import partial
from pathlib import Path

from hetero_pipelines.flag_names import with_flags
from hetero_pipelines.hosting.local_orders import MAIN_DATASET, LocalHostOrders
from hetero_pipelines.logs import route_warnings

_LAST_WORDS_SECONDS = 0.3
_ALLOCATIONS_PER_COLLECTION = 50_000  # as the command line has it


def main() -> None:
    """Read the orders, start to serve, say "ready" to the guest, and wait for the end."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    orders = LocalHostOrders.from_line(sys.stdin.readline())
    job_threads: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
    threading.Thread(target=_exit_with_guest, args=(orders, job_threads), daemon=True).start()

    from hetero_pipelines.hosting.local_host import LocalHostServer

    say = partial(_say, orders)
    route_warnings(say)
    warnings.filterwarnings("always", category=UserWarning)
    _server = LocalHostServer(orders, say, on_job_thread=job_threads.add)  # serves while it is held
    print("ready", flush=True)
    # The guest reads no more of standard output, so what callbacks print would fill the pipe.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    threading.Event().wait()  # until `_exit_with_guest` ends the process


def _say(orders: LocalHostOrders, message: object) -> None:
    """Print a line for the user, on the standard error that this process has from the guest."""
    text = str(message)
    has_settings_file = orders.tables[MAIN_DATASET].lower().endswith(".toml")
    text = with_flags(text, ["bins", "match_by"])  # the guest's settings, for every party
    if not has_settings_file:  # its table is read with the guest's flags
        text = with_flags(text, orders.reading)
    print(f"host {orders.name}: {text}", file=sys.stderr, flush=True)


def _exit_with_guest(
    orders: LocalHostOrders, job_threads: weakref.WeakSet[threading.Thread]
) -> None:
    """Wait until the guest closes our standard input, then clean up and end the process."""
    while os.read(sys.stdin.fileno(), 1024):
        pass
    shutil.rmtree(Path(orders.socket).parent, ignore_errors=True)
    for thread in list(job_threads):  # a job may have something to say of why it ended
        thread.join(_LAST_WORDS_SECONDS)
    os._exit(0)


if __name__ == "__main__":
    main()
