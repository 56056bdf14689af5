"""An update in a process of its own, which is killed at a chosen step."""

import itertools
import os
import signal
import sqlite3

from parties import FORKS

from hetero_boost import Guest, Params
from hetero_pipelines import Updater


def add(folder, X, y):
    Updater(Guest(), folder, Params(rounds=1), rows_per_update=100).add(X, y)


def add_until(step, *arguments):
    """Whether it was killed. A step is syncing a file, or opening a transaction."""
    process = FORKS.Process(target=_add_until, args=(step, *arguments))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return bool(process.exitcode)


def _add_until(step, *arguments):
    steps = itertools.count()

    def fatal(function):
        def call(*args, **options):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*args, **options)

        return call

    os.fsync, sqlite3.connect = fatal(os.fsync), fatal(sqlite3.connect)
    add(*arguments)
