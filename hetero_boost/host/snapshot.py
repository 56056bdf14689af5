"""A host's table as jobs see it: fixed while they run, and named by a fingerprint."""

import hmac
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hetero_boost.arrays import Rows
from hetero_boost.data.date_orders import DateOrders, DateOrderStore
from hetero_boost.data.ids import Ids, read_ids
from hetero_boost.data.kinds import as_str
from hetero_boost.data.lazy_frame import Frame, cells_of, require_frame
from hetero_boost.host.matching import BlindedList
from hetero_boost.params import ColumnRules, HostRules
from hetero_boost.share import Column
from hetero_boost.wire.column_names import check_published

# Reads the dates that a file has as text. It gets a model's columns, if they are chosen, the
# orders that the model remembers, and the names of columns to leave unread. It returns the frame,
# and the orders in which that was read.
ReadDates = Callable[
    [Sequence[Column] | None, DateOrders, Collection[str]], tuple[Frame, DateOrders]
]


class Snapshot:
    """One state of a host's table, with its ids checked. Several jobs may use it at once.

    Attributes:
        frame: The cells, indexed by id. They are read as kinds only when a job knows its rows.
        rules: What the host says about its columns.
        fingerprint: Changes whenever the table or its rules for training do. The guest is told it.
        blinded: For each guest by name, the host's secret for matching ids, made on first use.
        checked_at: When the table was last known to be like this, by the monotonic clock.
        dated: When its file was written or its query was run, in seconds since 1970.
    """

    def __init__(
        self,
        frame: Frame,
        rules: HostRules,
        fingerprint_key: bytes,
        read_dates: ReadDates | None = None,
    ) -> None:
        require_frame(frame)
        check_published(rules, frame.columns)
        ids = read_ids(frame.index)
        if isinstance(frame, pd.DataFrame):
            frame = frame.copy(deep=False)  # pandas copies on write, so later edits do not reach it
        self.frame = frame
        self.ids = ids
        self.rules = rules
        self.id_columns = [str(name) for name in frame.index.names if name is not None]
        self.fingerprint = _fingerprint(frame, ids, rules, fingerprint_key)
        self.blinded: dict[str, BlindedList] = defaultdict(lambda: BlindedList(ids))
        self.checked_at = time.monotonic()
        self.dated = time.time()
        self._read_dates = read_dates

    def frame_to_score(self, columns: Sequence[Column] | None, orders: DateOrders) -> Frame:
        """Return the frame, with its dates read as by a model of these columns and orders."""
        if self._read_dates is None:
            return self.frame
        frame, _ = self._read_dates(columns, orders, ())
        return frame

    def frame_to_screen(self) -> tuple[Frame, DateOrders]:
        """Return the frame with its dates read as for a new model, and the orders that they had."""
        if self._read_dates is None:
            return self.frame, DateOrders()
        return self._read_dates(None, DateOrders(), ())

    def frame_to_train(
        self,
        columns: Sequence[Column] | None,
        store: DateOrderStore,
        model_id: str,
        ignored: Collection[str] = (),
    ) -> Frame:
        """Return the frame with its dates read, and have the model remember their orders.

        `columns` are those that a warm start keeps, or None if they are yet to be chosen.
        `ignored` are those that the guest leaves out.
        """
        if self._read_dates is None:
            return self.frame
        remembered = store.date_orders(model_id)
        frame, orders = self._read_dates(columns, remembered, ignored)
        if orders.found and orders != remembered:
            store.keep_date_orders(model_id, orders)
        return frame


def _fingerprint(frame: Frame, ids: Ids, rules: HostRules, key: bytes) -> str:
    """Hash a host's table in order of id, so that the order of its rows does not count.

    The hash is keyed, or the guest could test guesses at the table against it.
    """
    training_rules = rules.model_dump_json(
        include=set(ColumnRules.model_fields), exclude_defaults=True
    )
    digest = hmac.new(key, ids.digest + training_rules.encode(), "sha256")
    for place, name in enumerate(frame.columns):
        column = cells_of(frame, place)
        digest.update(repr((name, str(column.dtype))).encode())
        for part in _column_bytes(column, ids.rows_in_id_order):
            digest.update(part)
    return digest.hexdigest()


def _column_bytes(column: "pd.Series[Any]", rows: Rows) -> Iterator[bytes | memoryview]:
    """Yield the bytes that stand for a column's cells in these rows."""
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        yield column.to_numpy()[rows].tobytes()
        return
    # Arrow keeps texts as one buffer, and the offsets at which they start and end. The offsets
    # are hashed too, so that "ab", "c" differs from "a", "bc".
    texts = pa.array(as_str(column)).take(rows).fill_null("\0")
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    _validity, offsets_buffer, characters = texts.buffers()
    offsets = np.frombuffer(offsets_buffer, np.int64, len(texts) + 1)
    yield offsets.tobytes()
    yield memoryview(characters)[: offsets[-1]]
