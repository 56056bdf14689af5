"""A host's dataset on disk, and the snapshot that jobs get of it."""

import threading
from collections.abc import Sequence
from pathlib import Path

from hetero_boost.errors import DataError
from hetero_boost.params import ColumnRules
from hetero_boost.snapshot import Snapshot
from hetero_pipelines.tables.reader import read_table
from hetero_pipelines.tables.settings import Dataset


class Source:
    """Reads the table again only when its file has changed."""

    def __init__(self, dataset: Dataset, folder: Path, key: bytes) -> None:
        self._dataset, self._path, self._key = dataset, folder / dataset.path, key
        self._latest: tuple[object, Snapshot] | None = None
        self._lock = threading.Lock()

    def snapshot(self, id_columns: Sequence[str] = ()) -> Snapshot:
        dataset = self._dataset.model_copy(update={"id": self._dataset.id or tuple(id_columns)})
        with self._lock:
            stamp = (self._stamp(), dataset.id)
            if self._latest is None or self._latest[0] != stamp:
                self._latest = None
                frame = read_table(self._path, dataset, dataset.categorical + dataset.ignore)
                if self._stamp() != stamp[0]:
                    problem = "was being written while it was read; try again"
                    raise DataError(f"{self._path} {problem}", f"its table {problem}")
                rules = ColumnRules(**dataset.model_dump(include=set(ColumnRules.model_fields)))
                self._latest = stamp, Snapshot(frame, rules, self._key)
            return self._latest[1]

    def _stamp(self) -> object:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
