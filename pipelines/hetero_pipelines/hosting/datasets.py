"""A host reads one of its datasets, from a file or a query, into the snapshot that jobs use.

A snapshot is a host's table, held fixed while it is in use. A fingerprint is a keyed hash of a
host's table, which shows whether the table has changed. A local host is a host that the guest
starts itself, as a child process, instead of calling a service.
"""

import math
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hetero_boost.data.date_orders import DateOrders
from hetero_boost.data.lazy_frame import Frame, LazyFrame
from hetero_boost.errors import DataError
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.params import HostRules
from hetero_boost.share import Column
from hetero_pipelines.settings_file import read_settings
from hetero_pipelines.tables import parquet
from hetero_pipelines.tables.host_dates import WRITTEN_DATES, HostDates
from hetero_pipelines.tables.id_spelling import normalise
from hetero_pipelines.tables.reader import open_table
from hetero_pipelines.tables.settings import Dataset, DatasetAsWritten, LocalHost
from hetero_pipelines.tables.sql import read_query
from hetero_pipelines.tables.sql_cells import QueryResult
from hetero_transfer.background import run_in_background


def local_dataset(path: Path, reading: Mapping[str, Any]) -> LocalHost:
    """Return the settings of a local host, given the file that the guest named for it.

    A TOML file holds the host's own settings. Any other file is its table, and is read with the
    guest's settings, `reading`. Those also give the id columns, if a TOML file names none.
    """
    if path.suffix.lower() != ".toml":
        return LocalHost(path=path.name, **reading)
    dataset = read_settings(path, LocalHost)
    if dataset.id:
        return dataset
    return dataset.model_copy(update={"id": tuple(reading["id"])})


@dataclass(frozen=True)
class _LastRead:
    """The snapshot from the last read of a dataset, with what tells whether it is still good."""

    snapshot: Snapshot
    id_columns: tuple[str, ...]
    file_stamp: object  # changes whenever the file does; None for a query
    time: float  # by the monotonic clock


def _one_of_equals(old: Snapshot, new: Snapshot) -> Snapshot:
    """Return the snapshot to go on with, of two that have one fingerprint."""
    if not isinstance(old.frame, LazyFrame):
        return old
    # The old one's files may have been written into. Its blinded lists name rows by their places.
    if np.array_equal(old.ids.rows_in_id_order, new.ids.rows_in_id_order):
        new.blinded = old.blinded
    return new


class DatasetSource:
    """Gives the current snapshot of one dataset. Several threads may ask at once.

    It reads the table again only when its file has changed, or its query's result is old.
    """

    def __init__(self, dataset: Dataset, folder: Path, fingerprint_key: bytes) -> None:
        """Prepare to read a dataset whose path is relative to `folder`. Nothing is read yet."""
        self._dataset = dataset
        self._folder = folder
        self._fingerprint_key = fingerprint_key
        self._rules = HostRules(**dataset.model_dump(include=set(HostRules.model_fields)))
        self._last_read: _LastRead | None = None
        self._read_lock = threading.Lock()
        self._background_read: Future[Snapshot] | None = None
        self._background_lock = threading.Lock()

    def begin_snapshot(self) -> Future[Snapshot]:
        """Run `snapshot` in the background, or join the run that is under way.

        A read may block for long. A job that waits for the future can still be aborted.
        """
        with self._background_lock:
            if self._background_read is None or self._background_read.done():
                self._background_read = run_in_background(self.snapshot)
            return self._background_read

    def snapshot(self, id_columns: Sequence[str] = (), *, since: float = -math.inf) -> Snapshot:
        """Return the table as it is now. `id_columns` counts only if the dataset names none.

        A query is run again unless its last run began after `since`, by the monotonic clock.
        """
        id_columns = self._dataset.id or tuple(id_columns)
        with self._read_lock:
            checked_at = time.monotonic()
            file_stamp = self._file_stamp()
            last = self._last_read
            if last is not None and self._is_current(last, id_columns, file_stamp, since):
                if self._dataset.path:
                    last.snapshot.checked_at = checked_at
                return last.snapshot
            dated = self._date_of_table()
            try:
                snapshot = self._read(id_columns, file_stamp)
            except DataError:
                if self._file_stamp() == file_stamp:
                    raise
                file_stamp = self._file_stamp()  # it was replaced just then: read the new one
                dated = self._date_of_table()
                snapshot = self._read(id_columns, file_stamp)
            # The same table keeps its snapshot, and with it the blinded lists of its ids.
            if last is not None and last.snapshot.fingerprint == snapshot.fingerprint:
                snapshot = _one_of_equals(last.snapshot, snapshot)
            snapshot.checked_at = checked_at
            snapshot.dated = dated
            self._last_read = _LastRead(snapshot, id_columns, file_stamp, time.monotonic())
            return snapshot

    def require_fresh(self, snapshot: Snapshot) -> None:
        """Refuse a snapshot that is too old to serve. Only a service's dataset has such a limit."""

    def _date_of_table(self) -> float:
        """Return when the file, or any in the folder, was last written. A query's is now."""
        if not self._dataset.path:
            return time.time()
        return parquet.last_written(self._folder / self._dataset.path)

    def _is_current(
        self, last: _LastRead, id_columns: tuple[str, ...], file_stamp: object, since: float
    ) -> bool:
        """Say whether the last read may stand in for a new one."""
        if last.id_columns != id_columns:
            return False
        if self._dataset.query:
            is_recent = time.monotonic() < last.time + self._dataset.refresh_seconds
            return is_recent and last.snapshot.checked_at >= since
        return last.file_stamp == file_stamp

    def _read(self, id_columns: tuple[str, ...], file_stamp: object) -> Snapshot:
        """Read the table. Refuse it if its file has changed since `file_stamp` was taken."""
        settings = {name: getattr(self._dataset, name) for name in Dataset.model_fields}
        settings["id"] = id_columns
        dataset = DatasetAsWritten.model_construct(**settings)
        verbatim_columns = dataset.categorical + dataset.ignore
        if dataset.path is None:
            return self._query_snapshot(read_query(dataset, verbatim_columns))
        frame = open_table(self._folder / dataset.path, dataset, verbatim_columns)
        frame.index = normalise(frame.index, dataset.normalise_ids)
        # A table that stays on disk holds its files open, and notices a write by itself.
        if not isinstance(frame, LazyFrame) and self._file_stamp() != file_stamp:
            problem = "was being written while it was read; try again"
            raise DataError(f"{dataset.path} {problem}", shared=f"its table {problem}")
        if WRITTEN_DATES not in frame.attrs:
            return Snapshot(frame, self._rules, self._fingerprint_key)
        dates = HostDates(frame, dataset.date_order)
        return Snapshot(
            dates.for_fingerprint(), self._rules, self._fingerprint_key, dates.for_model
        )

    def _query_snapshot(self, result: QueryResult) -> Snapshot:
        """Return the snapshot of a query's result, whose text each model reads in its own way."""
        dataset = self._dataset
        frame = result.frame()
        ids = normalise(frame.index, dataset.normalise_ids)
        frame.index = ids

        def for_model(
            known: Sequence[Column] | None, orders: DateOrders, ignored: Collection[str]
        ) -> tuple[Frame, DateOrders]:
            written = frame if known is None else result.frame(known).set_axis(ids)
            if WRITTEN_DATES not in written.attrs:
                return written, orders
            return HostDates(written, dataset.date_order).for_model(known, orders, ignored)

        return Snapshot(frame, self._rules, self._fingerprint_key, for_model)

    def _file_stamp(self) -> object:
        """Return a value that changes when the dataset's file does, or None for a query."""
        if not self._dataset.path:
            return None
        return parquet.stamp(self._folder / self._dataset.path)
