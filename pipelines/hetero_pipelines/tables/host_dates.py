"""A host's columns of dates, kept as they were written until a job says which model they are for.

One snapshot of a host's table serves many models. One of them may have a column as categories and
another as dates, and each remembers whether the day or the month came first.
"""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from hetero_boost.data.date_orders import DateOrder, DateOrders
from hetero_boost.data.dates import DateReader, has_common_dates, read_dates
from hetero_boost.data.lazy_frame import Frame, LazyFrame
from hetero_boost.errors import DataError
from hetero_boost.share import Column

WRITTEN_DATES = "written_dates"  # the key of a frame's `attrs` that names such columns


class HostDates:
    """A host's frame whose dates are still text, and the ways to read them."""

    def __init__(self, written: Frame, given: DateOrder | None) -> None:
        """`given` is the dataset's setting `date_order`."""
        self._written = written
        self._names: list[str] = written.attrs[WRITTEN_DATES]
        self._given = given

    def for_fingerprint(self) -> Frame:
        """Return the frame with times for the common dates that can be read without any model.

        Checkpoints and counts towards caps are stored under fingerprints, so this is fixed.
        """

        def read(name: str, text: Any) -> Any:
            try:
                return read_dates(name, text, self._given).times if has_common_dates(text) else text
            except DataError:
                return text

        return self._replaced(self._names, read, are_dates=False)

    def for_model(
        self, known: Sequence[Column] | None, remembered: DateOrders, ignored: Collection[str] = ()
    ) -> tuple[Frame, DateOrders]:
        """Return the frame as a model reads it, and the orders to remember if it trains on it.

        `known` are the model's columns, or None if they are yet to be chosen. The `ignored`
        ones are left as text.
        """
        names = [name for name in self._names if name not in ignored]
        if known is not None:
            dates = {c.name.casefold() for c in known if c.kind == "date" and not c.retired}
            names = [name for name in names if name.casefold() in dates]
        reader = DateReader(self._given, remembered, () if known is None else names)
        if isinstance(self._written, LazyFrame):  # nothing may be kept, so it is read twice
            names = [name for name in names if reader.read(name, self._text(name)) is not None]
            frame = self._replaced(names, reader.read_again, are_dates=True)
        else:
            frame = self._replaced(names, reader.read, are_dates=True)
        return frame, DateOrders(given=self._given, found=remembered.found | reader.found)

    def _text(self, name: str) -> Any:
        return pa.array(self._written[name])

    def _replaced(
        self, names: list[str], read: Callable[[str, Any], Any], *, are_dates: bool
    ) -> Frame:
        """Return the frame with what `read` makes of these columns. None leaves one as it is."""
        written = self._written

        def column(name: str) -> "pd.Series[Any]":
            cells = read(name, self._text(name)) if name in names else None
            if cells is None:
                return written[name]
            return pd.Series(cells.to_pandas(), name=name).set_axis(written.index)

        if isinstance(written, pd.DataFrame):
            frame = written.copy(deep=False)
            for name in names:
                frame[name] = column(name).array
            return frame
        by_type = dict(written.kinds_by_type)
        if are_dates:
            by_type.update(dict.fromkeys(names, "date"))
        by_content = {n: kind for n, kind in written.kinds_by_content.items() if n not in names}
        return dataclasses.replace(
            written, read=column, kinds_by_type=by_type, kinds_by_content=by_content
        )
