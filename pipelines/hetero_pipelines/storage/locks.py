"""Locks by which the processes of one host, on one machine, take turns at its state."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hetero_pipelines.storage.permissions import make_private_folder


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """Wait until no other process or thread is in such a block for a folder. Make it if need be."""
    make_private_folder(folder)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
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
