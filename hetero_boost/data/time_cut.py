"""Which rows lie before a point in time, and which lie at it or after it. It runs at the guest.

The setting `validate_from` names a column and a *cut-off*. Both are read as time, and never
compared as text. A month or a year counts as its first day, and a time without a zone as UTC. A
column of other whole numbers, such as periods 1 to 36, is compared as numbers.
"""

import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hetero_boost.arrays import Bits, Floats
from hetero_boost.data import kinds
from hetero_boost.data.date_orders import DateOrder
from hetero_boost.data.dates import UnreadableDates, read_dates
from hetero_boost.errors import DataError, InvalidArgument

_YEAR = r"(?:19|20|21)\d\d"
_MONTH = r"(?:0[1-9]|1[0-2])"
_DAY = r"(?:0[1-9]|[12]\d|3[01])"
_WHOLE_NUMBER = r"[+-]?[0-9]{1,15}"  # which a float holds exactly
_CALENDAR_NUMBER = rf"{_YEAR}(?:{_MONTH}{_DAY}?)?"  # 2024, 202407 or 20240701
_YEAR_LAST = rf"\d{{1,4}}{_YEAR}"  # 72024 or 01072024

# The table readers leave these months as numbers or categories. Here they can only be months.
_MONTHS_AS_ISO = {
    rf"^({_YEAR})({_MONTH})$": r"\1-\2",  # 202407
    rf"^({_YEAR})[-/](\d)$": r"\1-0\2",  # 2024-7
    rf"^({_YEAR})\.(\d\d)$": r"\1-\2",  # 2024.07
    rf"^(\d)[-/.]({_YEAR})$": r"\2-0\1",  # 7/2024
    rf"^(\d\d)\.({_YEAR})$": r"\2-\1",  # 07.2024
}
# pandas would read some of these as dates: "today", the year 1234, and 2024.1, which is what a
# spreadsheet makes of October.
_NO_DATE = r"\D*|[+-]?\d*(?:\.\d*)?"

_ZONE_AFTER_TIME = r"(?i)\d:\d\d[\d:.,]* ?(?:[ap]\.?m\.? ?)?(?:[+-]\d|z|\[?[a-z]{3})"
_IN_UTC = r"(?i)(?:z|utc|gmt|[+-]00:?(?:00)?)$"
_WIDEST_OFFSET_DAYS = 14 / 24
_SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class TimeCut:
    """A column of times or period numbers, with a cut-off on the same scale.

    Attributes:
        times: [row]: days since 1970 in UTC, or the period's number.
        order: Whether the column's dates have the day or the month first, if that is known.
    """

    times: Floats
    cut_off: float
    is_calendar: bool
    order: DateOrder | None = None

    @property
    def is_late(self) -> Bits:
        """Whether each row lies at the cut-off or after it."""
        return self.times >= self.cut_off

    def spell(self, time: float) -> str:
        """Write a time in ISO 8601, or a period as its number."""
        if not self.is_calendar:
            return str(int(time))
        moment = np.datetime64(round(time * _SECONDS_A_DAY), "s")
        return f"{moment}Z".removesuffix("T00:00:00Z")


def split_setting(setting: str) -> tuple[str, str]:
    """Return the column and the value of `validate_from`, or raise InvalidArgument."""
    column, _, value = setting.rpartition("=")  # a name may have an equals sign of its own
    if not column.strip() or not value.strip():
        raise InvalidArgument(
            f"validate_from: write it as COLUMN=VALUE, such as month=2024-07, not {setting!r}"
        )
    return column.strip(), value.strip()


def read_cut(cells: "pd.Series[Any]", value: str, order: DateOrder | None) -> TimeCut:
    """Read a column, and the cut-off `value` beside it.

    `order` counts only where the column does not show its own. Raises DataError for a cell that is
    empty, unreadable or ambiguous, and InvalidArgument for such a value.
    """
    name = str(cells.name)
    if kinds.kind_of(cells) == "date":
        times = kinds.as_days(cells)
        _require_no_empty(name, np.isnan(times))
        is_local = _is_typed_with_zone(cells)
    else:
        texts = _texts(cells)
        if _are_period_numbers(name, texts):
            return _cut_of_periods(name, texts, value)
        try:
            times, shown_order = _days(name, texts, order)
        except UnreadableDates as error:
            raise DataError(f"validate_from: {error.fault}") from None
        order = shown_order or order
        has_zone = texts.str.contains(_ZONE_AFTER_TIME)
        is_local = bool((has_zone & ~texts.str.contains(_IN_UTC)).any())
    cut = TimeCut(times, _day_of_value(name, value, order), is_calendar=True, order=order)
    if is_local and not re.search(_ZONE_AFTER_TIME, value):
        _warn_of_rows_near(name, cut)
    return cut


def _texts(cells: "pd.Series[Any]") -> "pd.Series[str]":
    """Return a column as trimmed text, in which 7.0 is 7. Refuse an empty cell."""
    texts = pd.Series(kinds.as_categories(cells)).astype("str")
    is_empty = texts.isna() | texts.str.lower().isin(kinds.MISSING_NUMBER)
    _require_no_empty(str(cells.name), is_empty.to_numpy())
    return texts


def _require_no_empty(name: str, is_empty: Bits) -> None:
    if is_empty.any():
        raise DataError(
            f"validate_from: column {name!r} is empty in {is_empty.sum():,} rows, first in data "
            f"row {is_empty.argmax() + 1}, so they are on neither side; fill them in or drop them"
        )


def _are_period_numbers(name: str, texts: "pd.Series[str]") -> bool:
    """Say whether a column holds whole numbers that are not all years, months or days.

    Refuse numbers that have a year in them, but do not rise with time.
    """
    is_calendar = texts.str.fullmatch(_CALENDAR_NUMBER)
    if is_calendar.all() or not texts.str.fullmatch(_WHOLE_NUMBER).all():
        return False
    has_year_last = texts.str.fullmatch(_YEAR_LAST) & ~is_calendar
    if has_year_last.mean() > 0.5:
        problem = "seems to end in its year, so the numbers do not rise with time"
        raise DataError(_fault(name, texts, has_year_last, f"{problem}; write it as YYYY-MM-DD"))
    # Weeks such as 202427 do rise with time. But 20241 would come before 202312.
    has_year_first = texts.str.match(_YEAR)
    if has_year_first.mean() > 0.5:
        lengths = texts.str.len()
        is_stray = ~has_year_first | (lengths != lengths[has_year_first].max())
        if is_stray.any():
            problem = "is not a year with as many digits after it as others have; correct it"
            raise DataError(_fault(name, texts, is_stray, problem))
    return True


def _cut_of_periods(name: str, texts: "pd.Series[str]", value: str) -> TimeCut:
    if not re.fullmatch(_WHOLE_NUMBER, value):
        example = texts[~texts.str.fullmatch(_CALENDAR_NUMBER)].iloc[0]
        raise InvalidArgument(
            f"validate_from: column {name!r} has numbers that are no dates, such as {example!r}; "
            f"correct them, or give a whole number in place of {value!r}"
        )
    return TimeCut(
        np.asarray(texts.astype(np.float64), np.float64), float(value), is_calendar=False
    )


def _days(
    name: str, texts: "pd.Series[str]", order: DateOrder | None
) -> tuple[Floats, DateOrder | None]:
    """Read texts as days since 1970. Return those, and the order if it made a difference."""
    respelled = texts
    for pattern, replacement in _MONTHS_AS_ISO.items():
        respelled = respelled.str.replace(pattern, replacement, regex=True)
    is_stray = respelled.str.fullmatch(_NO_DATE) & ~respelled.str.fullmatch(_CALENDAR_NUMBER)
    if is_stray.any():
        problem = "is not a date or a month; write it as YYYY-MM-DD or YYYY-MM"
        raise DataError(_fault(name, texts, is_stray, problem))
    dates = read_dates(name, pa.array(respelled), order)
    for doubt in dates.doubts:
        warnings.warn(f"column {name!r} {doubt}", stacklevel=2)
    return kinds.as_days(dates.times.to_pandas()), dates.order


def _day_of_value(name: str, value: str, order: DateOrder | None) -> float:
    try:
        [day], _ = _days(name, pd.Series([value], dtype="str"), order)
    except DataError:
        raise InvalidArgument(
            f"validate_from: column {name!r} holds dates, but {value!r} is no date, or could be "
            "two; write it as YYYY-MM-DD or YYYY-MM"
        ) from None
    return float(day)


def _fault(name: str, texts: "pd.Series[str]", is_faulty: "pd.Series[bool]", problem: str) -> str:
    """Say what is wrong with the first faulty cell."""
    row = int(is_faulty.argmax())
    cell = texts.iloc[row][:60]
    return f"validate_from: in column {name!r}, {cell!r} (data row {row + 1}) {problem}"


def _is_typed_with_zone(cells: "pd.Series[Any]") -> bool:
    """Say whether a column of typed times, with none missing, is in another zone than UTC."""
    first = cells.iloc[0]
    zone = getattr(first, "tzinfo", None)
    return zone is not None and str(zone) != "UTC"


def _warn_of_rows_near(name: str, cut: TimeCut) -> None:
    """Warn of rows that could change sides if the cut-off were meant in their own zone."""
    near = np.count_nonzero(np.abs(cut.times - cut.cut_off) <= _WIDEST_OFFSET_DAYS)
    if near:
        warnings.warn(
            f"column {name!r} has time zones and `validate_from` has none, so it counts as UTC. "
            f"{near:,} rows are within 14 hours of it. To cut at a local time, add its offset, as "
            "in 2024-07-01T00:00+02:00",
            stacklevel=2,
        )
