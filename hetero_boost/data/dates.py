"""Columns of dates as people write them, read as times. Each party runs it on its own table.

An "order" is "dmy" or "mdy": whether the day or the month comes first in 02/11/2023.

A "common" date is in one of the forms of `_COMMON_DATE`. A column of them can be nothing but dates,
so a cell that cannot be read is refused. A column in a rarer form falls back to being categories,
with a warning.
"""

import contextlib
import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetero_boost.data import kinds, single_cell
from hetero_boost.data.calendar_words import AMBIGUOUS_ZONES, UTC_OFFSET_HOURS
from hetero_boost.data.date_forms import (
    EARLIEST_SHORT_YEAR,
    LONGEST_DATE,
    WrittenDate,
    take_apart,
)
from hetero_boost.data.date_orders import DateOrder, DateOrders
from hetero_boost.errors import DataError

_SAMPLE_SIZE = 1000  # cells, from which it is judged whether a column holds dates

_MONTH_NAME = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"  # Jan or January
_YEAR = r"(\d{4}|\d\d)"  # 2024 or 24
_ANY_TIME_AND_END = r"([ T,]+\d\d?:\d\d.*)?$"  # nothing, " 9:30" or "T09:30:00+01:00"

# 31/01/2024, 1-31-24 or 3.2.2024 09:30: the day or the month may come first.
_EITHER_ORDER = rf"^\d\d?[/.-]\d\d?[/.-]{_YEAR}{_ANY_TIME_AND_END}"
_YEAR_AND_MONTH = r"^(19|20)\d\d-(0[1-9]|1[0-2])$"  # 2024-01
_YEAR_FIRST = r"\d{4}[/.-]\d\d?[/.-]\d\d?"  # 2024-01-31 or 2024/1/31
_DAY_THEN_NAME = rf"\d\d?\.?[ -]{_MONTH_NAME}\.?[ ,-]+{_YEAR}"  # 31 Jan 2024 or 31-JAN-24
_NAME_THEN_DAY = rf"{_MONTH_NAME}\.? \d\d?,? \d{{4}}"  # January 31, 2024
_ONE_ORDER = rf"^({_YEAR_FIRST}|{_DAY_THEN_NAME}|{_NAME_THEN_DAY}){_ANY_TIME_AND_END}"
_COMMON_DATE = f"{_EITHER_ORDER}|{_YEAR_AND_MONTH}|{_ONE_ORDER}"  # in any letter case

_TIME_AFTER_DAY = r"(?s)(?<![ T,])[ T,]+\d\d?:\d\d.*$"
_VERSION = r"\d\d?\.\d\d?\.\d\d?"  # 8.1.10
_PADDED_VERSION = r"\d\d\.\d\d\.\d\d"  # 08.01.10, as only a date is written
_CALENDAR_VERSION = r"\d{4}\.\d\d?\.\d"  # 2023.1.2

# PostgreSQL's words for a date that is after, or before, all others.
_ENDLESS = {"infinity": "9999-12-31", "-infinity": "0001-01-01"}
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first"}
_IF_NO_DATES = "If these are no dates, declare the column `categorical`"


class UnreadableDates(DataError):
    """A column has a cell that is no date, or that could be two dates.

    Attributes:
        fault: The message without its advice on columns that hold no dates.
    """

    def __init__(self, fault: str, advice: str = "") -> None:
        shared = "one of its columns has dates that cannot be read"
        super().__init__(f"{fault}{advice}. {_IF_NO_DATES}", shared)
        self.fault = fault


@dataclass(frozen=True)
class ColumnOfDates:
    """A column that has been read as dates."""

    times: Any  # an Arrow array, in UTC
    order: DateOrder | None  # None if it made no difference
    doubts: list[str]  # what had to be assumed, each to follow the column's name in a warning


class DateReader:
    """Reads the dates of one table, by what is known of its columns, and warns of what it assumes.

    Attributes:
        found: The order of each column that has been read and had one, by the column's name.
    """

    def __init__(
        self, given: DateOrder | None, remembered: DateOrders, known: Collection[str] = ()
    ) -> None:
        """`given` is the setting `date_order`. `known` names a model's columns of dates."""
        self._given = given
        self._remembered = remembered
        self._known = {name.casefold() for name in known}
        self.found: dict[str, DateOrder] = {}

    def read(self, name: str, text: Any) -> Any | None:
        """Return a column that `looks_like_dates` as times, or None if it is to stay categories.

        Raises DataError for dates that cannot be read.
        """
        is_known = name.casefold() in self._known
        if not is_known and _are_versions(_sample(text)):
            _warn(
                name,
                f"looks like versions, such as {_sample(text).iloc[0]!r}, and is read as "
                "categories; declare it `categorical`, or write any dates as YYYY-MM-DD",
            )
            return None
        try:
            dates = read_dates(name, text, self._remembered.expected(name, self._given))
        except DataError as error:
            if is_known or has_common_dates(text):
                raise
            warnings.warn(f"{error}. For now it is read as categories", stacklevel=2)
            return None
        for doubt in dates.doubts:
            _warn(name, doubt)
        if dates.order is not None:
            self._note_order(name, dates.order)
        return dates.times

    def read_again(self, name: str, text: Any) -> Any:
        """Return the same times as `read` did for this column, without any warning."""
        return read_dates(name, text, self.found.get(name)).times

    def _note_order(self, name: str, order: DateOrder) -> None:
        self.found[name] = order
        in_training = self._remembered.of_column(name)
        if in_training not in (None, order):
            _warn(
                name,
                f"is read {_ORDER_NAMES[order]}, but was {_ORDER_NAMES[in_training]} in training; "
                "check its dates and `date_order`, or write them as YYYY-MM-DD",
            )


def _warn(name: str, problem: str) -> None:
    warnings.warn(f"column {name!r} {problem}", stacklevel=3)


def looks_like_dates(text: Any) -> bool:
    """Return whether most of the distinct texts in a sample of a column have a date's shape."""
    sample = _sample(text)
    if _is_most(_is_common(sample)):
        return True
    # Taking texts apart is slow, and no date is without two digits or is a plain number.
    could_be = sample.str.contains(r"\d\d") & ~sample.str.fullmatch(r"[\d+-]\d*([.,]\d*)?")
    if not _is_most(could_be):
        return False
    return _is_most(sample.map(take_apart).notna())


def has_common_dates(text: Any) -> bool:
    """Return whether most of the distinct texts in a sample of a column are common dates."""
    return _is_most(_is_common(_sample(text)))


def _sample(text: Any) -> "pd.Series[str]":
    """Return the distinct texts in a sample of a column, less those that are missing."""
    filled = text.drop_null()
    step = len(filled) // _SAMPLE_SIZE + 1
    sample = pc.utf8_trim_whitespace(pc.unique(filled[::step]))
    is_missing = pc.is_in(pc.utf8_lower(sample), pa.array(kinds.MISSING_NUMBER))
    return pd.Series(sample.filter(pc.invert(is_missing)).to_pandas(), dtype="str")


def _is_common(texts: "pd.Series[str]") -> "pd.Series[bool]":
    return texts.str.fullmatch(_COMMON_DATE, case=False)


def _is_most(flags: "pd.Series[bool]") -> bool:
    return bool(2 * flags.sum() > len(flags))


def _are_versions(sample: "pd.Series[str]") -> bool:
    """Return whether texts such as 8.1.10 are not all dates with the day first, as points imply."""
    dotted = sample[sample.str.fullmatch(_VERSION)]
    if 2 * len(dotted) <= len(sample) or dotted.str.fullmatch(_PADDED_VERSION).all():
        return False
    return any(date is None or date.in_utc("dmy") is None for date in map(take_apart, dotted))


def read_dates(name: str, text: Any, order: DateOrder | None) -> ColumnOfDates:
    """Read the column called `name` as dates.

    `order` counts only if the column itself does not show whether the day or the month comes
    first. Raises DataError if that stays open, or if a cell is no date.
    """
    written = pd.Series(pc.utf8_trim_whitespace(text).to_pandas(), dtype="str")
    is_missing = written.str.lower().isin(kinds.MISSING_NUMBER)
    # Parsing is slow and dates repeat, so each distinct text is parsed once.
    place_of_row, found = pd.factorize(written.mask(is_missing))
    distinct = pd.Series(found)

    # The fast parser for ISO 8601 goes first.
    iso_candidates = distinct.mask(distinct.str.fullmatch(_EITHER_ORDER)).replace(_ENDLESS)
    iso_candidates = iso_candidates.str.replace(kinds.BEYOND_MICROSECONDS, r"\1", regex=True)
    dates = pd.to_datetime(iso_candidates, format="ISO8601", errors="coerce", utc=True)
    dates = dates.dt.as_unit("us")

    rest = distinct[dates.isna()]
    shapes = {cell: shape for cell in rest if (shape := _shape_of(cell))}
    order = _order_of_column(name, written, shapes, order)
    moments = [_moment(cell, shapes.get(cell), order or "dmy") for cell in rest]
    in_utc = pd.Series(np.array(moments, "datetime64[us]"), rest.index).dt.tz_localize("UTC")
    dates = dates.fillna(in_utc)
    if dates.isna().any():
        fault = _fault(name, written, distinct[dates.isna()].iloc[0], "is not a date; correct it")
        raise UnreadableDates(fault, ", or list it as `missing`")
    times = pa.array(dates.array.take(place_of_row, allow_fill=True))  # a place of -1 is missing
    return ColumnOfDates(times, order, _doubts(distinct, dates, shapes))


def day_of_cell(cell: str, order: DateOrder | None) -> float | None:
    """Read one cell as days since 1970, or None if it is missing, as its column would be read.

    Raises ValueError if it is no date in this `order`, or could be two dates and has no order.
    """
    cell = _ENDLESS.get(cell.strip(), cell.strip())
    if not re.fullmatch(_EITHER_ORDER, cell[:LONGEST_DATE]):
        with contextlib.suppress(ValueError):
            return single_cell.as_day(cell)
    shape = _shape_of(cell)
    orders: list[DateOrder] = [order] if order else ["dmy", "mdy"]
    moments = [_moment(cell, shape, candidate) for candidate in orders]
    seconds = {np.datetime64(moment, "s") for moment in moments if moment is not None}
    if len(seconds) != 1:
        raise ValueError("the text is not one date")
    return float((seconds.pop() - np.datetime64(0, "s")) / np.timedelta64(1, "D"))


def _shape_of(cell: str) -> WrittenDate | None:
    """Take a date apart. If only its time is in an unknown form, that is left for `_moment`."""
    shape = take_apart(cell)
    if shape is not None or len(cell) > LONGEST_DATE:
        return shape
    day = take_apart(re.sub(_TIME_AFTER_DAY, "", cell))
    return day and WrittenDate(day.day_parts, {"hour": "unknown"})


def _moment(cell: str, shape: WrittenDate | None, order: DateOrder) -> Any:
    """Return the moment that a cell names, in UTC and without a zone, or None."""
    moment = shape and shape.in_utc(order)
    if moment is not None or len(cell) > LONGEST_DATE:
        return moment
    # pandas' flexible parser knows more forms of a time, but makes a date of nearly anything.
    if not re.fullmatch(_COMMON_DATE, cell, re.IGNORECASE):
        return None
    day_first = order == "dmy" and re.fullmatch(_EITHER_ORDER, cell) is not None
    if shape and shape.open_pair and _contradicts(shape.open_pair, order):
        return None  # it would try the other order
    parsed = pd.to_datetime(cell, format="mixed", dayfirst=day_first, errors="coerce", utc=True)
    if pd.isna(parsed):
        return None
    if shape and shape.has_short_year:  # pandas takes the century from the clock
        centuries = round((shape.year - parsed.year) / 100)
        parsed = parsed.replace(year=parsed.year + 100 * centuries)
    return parsed.tz_localize(None).to_datetime64()


def _contradicts(pair: tuple[int, int], order: DateOrder) -> bool:
    """Return whether the first two numbers of a date have no month where `order` puts it."""
    first, second = pair
    return (second if order == "dmy" else first) > 12


def _order_of_column(
    name: str, written: "pd.Series[str]", shapes: dict[str, WrittenDate], order: DateOrder | None
) -> DateOrder | None:
    """Decide whether the day comes before the month in a column's dates such as 03/02/2024.

    A number over 12 cannot be the month. `written` is the whole column, for the error's row.
    """
    pairs = {cell: pair for cell, shape in shapes.items() if (pair := shape.open_pair)}
    day_first_fits = not any(_contradicts(pair, "dmy") for pair in pairs.values())
    month_first_fits = not any(_contradicts(pair, "mdy") for pair in pairs.values())
    if day_first_fits != month_first_fits:
        return "dmy" if day_first_fits else "mdy"
    affected = [cell for cell, (first, second) in pairs.items() if first != second]
    if not affected:  # 02/02/2024 is the same either way
        return None
    if not day_first_fits:
        problem = "and others fit no one order; write them as YYYY-MM-DD"
    elif order is None:
        problem = "could have the day or the month first; give `date_order`"
    else:
        return order
    raise UnreadableDates(_fault(name, written, affected[0], problem))


def _doubts(
    distinct: "pd.Series[str]", dates: "pd.Series[Any]", shapes: dict[str, WrittenDate]
) -> list[str]:
    """Say what was assumed in reading a column's `distinct` texts as these `dates`."""
    doubts = []
    short = dates[distinct.isin([cell for cell, shape in shapes.items() if shape.has_short_year])]
    if len(short):
        earliest = EARLIEST_SHORT_YEAR
        latest = int(short.index[int(short.argmax())])
        doubts.append(
            f"has years of two digits, which are taken to be from {earliest} to {earliest + 99}: "
            f"its own run from {short.min().year} to {short.max().year}, and {distinct[latest]!r} "
            f"is {short[latest].date()}; if that is wrong, export years of four digits"
        )
        if distinct.str.fullmatch(_VERSION).all():
            doubts[-1] += f". {_IF_NO_DATES}"
    if len(distinct) and distinct.str.fullmatch(_CALENDAR_VERSION).all():
        doubts.append(f"is read as dates, but {distinct[0]!r} could be a version. {_IF_NO_DATES}")
    for zone in sorted(AMBIGUOUS_ZONES & {shape.named_zone for shape in shapes.values()}):
        doubts.append(
            f"has times in {zone.upper()}, which names several zones and is taken to be "
            f"UTC{UTC_OFFSET_HOURS[zone]:+g}; if that is wrong, export offsets such as +08:00"
        )
    return doubts


def _fault(name: str, written: "pd.Series[str]", cell: str, problem: str) -> str:
    """Say what is wrong with a cell, naming the first row of the column `written` that has it."""
    row_number = int((written == cell).argmax()) + 1
    return f"in column {name!r} of dates, {cell[:60]!r} (data row {row_number}) {problem}"
