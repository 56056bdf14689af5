"""How a table spells its dates and numbers.

The guest and each host run it on their own table. Dates are settled column by
column. The decimal mark takes the whole table, since one column may show it for the others.
"""

from collections.abc import Callable, Sequence
from typing import Any

import pyarrow.compute as pc

from hetero_boost.data.date_orders import DateOrders
from hetero_boost.data.dates import DateReader, looks_like_dates
from hetero_boost.data.labels import MAX_LIKELY_CLASSES
from hetero_pipelines.tables.numbers import choose_marks, fitting_marks, is_plain
from hetero_pipelines.tables.settings import DatasetAsWritten, ReadSettings, RememberedSettings

_PERCENT_OR_CURRENCY = "[%$€£¥]"


class SpellingSurvey:
    """What the text columns of one table show of how it spells dates and numbers.

    `add` each column of text, and then ask for the `decimal_marks`. No cells are kept, so the
    table may be larger than the memory.

    Attributes
    ----------
    dates
        The names of the columns that are read as dates.
    written_dates
        The names of those that look like dates, but are left as text for a host's jobs.
    date_reader
        Reads the dates, and notes their orders.
    plain_numbers
        The names of the columns in which every cell is a number that needs no respelling, unless
        its point turns out to group thousands.
    """

    def __init__(self, reading: ReadSettings, verbatim: Sequence[str], label: str | None) -> None:
        """`verbatim` names the columns that keep their spelling, and `label` that of the labels."""
        self._reading = reading
        self._verbatim = {name.casefold() for name in verbatim}
        self._label = None if label is None else label.casefold()
        self._fitting_marks: dict[str, list[str]] = {}  # of the columns that are in neither list
        self.dates: list[str] = []
        self.written_dates: list[str] = []
        self.date_reader = _date_reader(reading)
        self.plain_numbers: list[str] = []

    def add(self, name: str, text: Any) -> Any:
        """Note what a column of text holds. Return it as times if that is dates, or else as it is.

        Its missing values must be nulls already. Raises DataError for dates that cannot be read.
        """
        if name.casefold() in self._verbatim:
            return text
        is_label = name.casefold() == self._label
        if is_label and _are_classes(text):
            return text
        if not is_label and looks_like_dates(text):
            return self._add_dates(name, text)
        if is_plain(text):
            self.plain_numbers.append(name)
        else:
            self._fitting_marks[name] = fitting_marks(text)
        return text

    def _add_dates(self, name: str, text: Any) -> Any:
        if isinstance(self._reading, DatasetAsWritten):
            self.written_dates.append(name)
            return text
        times = self.date_reader.read(name, text)
        if times is None:
            return text
        self.dates.append(name)
        return times

    def decimal_marks(self, read: Callable[[str], Any], separator: str | None) -> dict[str, str]:
        """Return the decimal mark of each column whose numbers must be respelled, by its name.

        `read` gives a column again, as it was added. `separator` is the file's, if it has one.
        Raises DataError if a number could be a decimal or thousands.
        """
        reading = self._reading
        remembered = reading.decimal_seen if isinstance(reading, RememberedSettings) else None
        # Semicolons between the cells often go with decimal commas, and commas seldom do.
        decimal: str | None = reading.decimal
        if decimal is None and separator != ",":
            decimal = remembered
        doubtful = not decimal and (separator == ";" or remembered == ",")
        return choose_marks(
            self._fitting_marks, self.plain_numbers, read, decimal, doubtful=doubtful
        )


def _date_reader(reading: ReadSettings) -> DateReader:
    if isinstance(reading, RememberedSettings):
        return DateReader(reading.date_order, reading.date_orders, reading.date_columns)
    return DateReader(reading.date_order, DateOrders())


def _are_classes(labels: Any) -> bool:
    """Return whether labels such as 5% or $10 are so few that they name classes, not amounts."""
    has_unit = pc.any(pc.match_substring_regex(labels, _PERCENT_OR_CURRENCY)).as_py()
    return bool(has_unit and pc.count_distinct(labels).as_py() <= MAX_LIKELY_CLASSES)
