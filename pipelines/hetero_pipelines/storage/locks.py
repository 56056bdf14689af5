"""Locks by which the processes of one host, on one machine, take turns at its state."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hetero_boost.errors import Unavailable
from hetero_pipelines.storage.permissions import make_private_folder

_WAIT_SECONDS = 60  # a turn takes milliseconds, or seconds to rewrite millions of counts
_FIRST_PAUSE_SECONDS = 0.0002
_LONGEST_PAUSE_SECONDS = 0.01


@contextmanager
def folder_lock(folder: Path, wait_seconds: float = _WAIT_SECONDS) -> Iterator[None]:
    """Wait until no other process or thread is in such a block for a folder. Make it if need be.

    Raise `Unavailable` if that takes too long, as when the other process is frozen.
    """
    make_private_folder(folder)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        deadline = time.monotonic() + wait_seconds
        pause = _FIRST_PAUSE_SECONDS
        while not try_to_lock(descriptor):
            if time.monotonic() > deadline:
                raise Unavailable("another of its processes has not let go of its counts")
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        yield
    finally:
        os.close(descriptor)


def try_to_lock(descriptor: int) -> bool:
    """Lock an open file or folder until it is closed. Return False if another has it locked."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
