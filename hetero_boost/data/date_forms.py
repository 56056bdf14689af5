"""One date as a database, a statistics package or a locale exports it, taken apart.

The guest and each host run it on the distinct cells of a column, and the scoring service on one
cell. An "order" is "dmy" or "mdy": whether the day or the month comes first in 02/11/2023.
"""

import datetime
import re
import zoneinfo
from dataclasses import dataclass
from functools import cache

from hetero_boost.data.calendar_words import MONTHS, UTC_OFFSET_HOURS, WEEKDAYS

LONGEST_DATE = 100  # characters; it also bounds the time that the patterns take
# A year of two digits is one of the hundred from this one on. The clock has no say, or a model
# would score the same table differently next year.
EARLIEST_SHORT_YEAR = 1976

_WORD = r"[^\W\d_]{3,}"
_MONTH = rf"(?P<month>{_WORD})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|º|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_FULL_YEAR = r"(?P<year>(?:1[89]|2[01])\d\d)"  # where only the year shows that it is a date
_GAP = r"(?: de | of |,? |[-/,])?"
_MARK = r"(?:[/-]|\. ?)"

# The forms of a day, in lower case and with single spaces.
_DAY_FORMS = [
    re.compile(rf"{form}(?:\.| ?\u0433\.?| r\.)?")  # Russian and Polish end in a letter for "year"
    for form in (
        rf"(?P<first>\d\d?){_MARK}(?P<second>\d\d?){_MARK}{_YEAR}",  # 10/04/23 or 10. 4. 2023
        rf"(?P<year>\d{{4}}){_MARK}(?P<month>\d\d?){_MARK}(?P<day>\d\d?)",  # 2023. 04. 10.
        rf"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}",  # 10apr2023, 10-apr-23 or 10 de abril de 2023
        rf"{_MONTH}{_GAP}{_DAY}(?:,? |[-/,]){_YEAR}",  # april 10th, 2023
        rf"(?P<year>\d{{4}})\.?{_GAP}{_MONTH}{_GAP}{_DAY}",  # 2023-apr-10
        r"(?P<year>\d{4}) ?[年년] ?(?P<month>\d\d?) ?[月월](?: ?(?P<day>\d\d?) ?[日일])?",
    )
]
_COMPACT_DAY = re.compile(rf"{_FULL_YEAR}(?P<month>\d\d)(?P<day>\d\d)")  # a number, if no time
# Months and quarters count as their first day.
_PERIOD_FORMS = [
    re.compile(form)
    for form in (
        rf"{_MONTH}{_GAP}{_FULL_YEAR}",  # apr2023 or april 2023
        rf"{_FULL_YEAR}{_GAP}{_MONTH}",  # 2023 apr
        rf"{_FULL_YEAR}(?:m|[-/](?=\d\d))(?P<month>0?[1-9]|1[0-2])",  # 2023m4 or 2023/04
        rf"(?P<month>0[1-9]|1[0-2])[-/]{_FULL_YEAR}",  # 04/2023
        rf"{_FULL_YEAR}[ -]?q(?P<quarter>[1-4])",  # 2023q2
        rf"(?=q\d|\d q)q?(?P<quarter>[1-4])(?: q)?[ /-]{_FULL_YEAR}",  # q2 2023 or 2 q 2023
    )
]

_TIME = r"""
    (?:,?[ ](?:at[ ]|um[ ]|à[ ]|-[ ])? | (?<=\d)[t:_-] | (?<=日))  # SAS joins with a colon
    (?P<hour>\d\d?) [:.h] (?P<minute>\d\d)                        # Oracle parts with points
    (?: [:.] (?P<seconds>\d\d) (?:[.,:](?P<fraction>\d{1,9}))? )?
    (?: [ ]?(?P<half>[ap])\.?[ ]?m\.? | [ ]uhr )?
"""
_ZONE = r"""
    (?: [ ]?(?:utc|gmt)?(?P<sign>[+-])(?P<zone_hours>\d\d?)(?::?(?P<zone_minutes>\d\d))? )?
    (?: [ ]?\[?(?P<zone>[a-z]+(?:/[a-z_-]+){1,2}|[a-z]{3,4}|z)\]? )?
    (?: [ ]\([^()]*\) )?  # JavaScript adds the zone's long name
"""
_DAY_AND_TIME = re.compile(rf"(?P<date>.{{6,}}?){_TIME}{_ZONE}", re.VERBOSE)
# 20230410t103000z. An order number such as 20230410_987654 has no time of day in it.
_COMPACT_DAY_AND_TIME = re.compile(r"(\d{8})[t_ ]([01]\d|2[0-3])([0-5]\d)([0-5]\d)(\D.*)?")
# As C's ctime, Java and PostgreSQL have it: apr 10 10:30:00 2023, with a zone before or after.
_YEAR_AFTER_TIME = re.compile(r"(\S+ \S+) (\d\d?:\d\d\S*(?: \S+)?) (\d{4})( \S+)?")
_FIRST_WORD = re.compile(r"([^\W\d_]+(?:-feira)?)\.?,? (.+)")


@dataclass(frozen=True)
class WrittenDate:
    """A text that has the shape of a date. Its numbers may still name no day of the calendar."""

    day_parts: dict[str, str | None]  # by the names of the groups in the patterns above
    time_parts: dict[str, str | None]  # likewise; empty if there is no time

    @property
    def open_pair(self) -> tuple[int, int] | None:
        """The first two numbers of a date such as 02/11/2023, either of which may be the day."""
        first = self.day_parts.get("first")
        return None if first is None else (int(first), _number(self.day_parts, "second"))

    @property
    def has_short_year(self) -> bool:
        """Whether the year has two digits."""
        return len(self.day_parts["year"] or "") == 2

    @property
    def year(self) -> int:
        """The year, with its century."""
        written = _number(self.day_parts, "year")
        if self.has_short_year:
            return EARLIEST_SHORT_YEAR + (written - EARLIEST_SHORT_YEAR) % 100
        return written

    @property
    def named_zone(self) -> str | None:
        """The zone's name in lower case, if no offset in numbers comes with it."""
        return None if self.time_parts.get("sign") else self.time_parts.get("zone")

    def in_utc(self, order: str) -> datetime.datetime | None:
        """Return the moment, in UTC and without a zone. Return None if there is no such moment."""
        try:
            local = datetime.datetime.combine(self._day(order), self._time(), self._zone())
            return local.astimezone(datetime.UTC).replace(tzinfo=None)
        except (ValueError, KeyError, OverflowError):
            return None

    def _day(self, order: str) -> datetime.date:
        parts = self.day_parts
        year = self.year
        if pair := self.open_pair:
            day, month = pair if order == "dmy" else reversed(pair)
            return datetime.date(year, month, day)
        if parts.get("quarter"):
            return datetime.date(year, 3 * _number(parts, "quarter") - 2, 1)
        name = parts["month"] or ""
        return datetime.date(year, MONTHS.get(name) or int(name), int(parts.get("day") or 1))

    def _time(self) -> datetime.time:
        parts = self.time_parts
        hour = _number(parts, "hour")
        if parts.get("half") == "a" and hour == 12:
            hour = 0
        elif parts.get("half") == "p" and hour < 12:
            hour += 12
        microseconds = int((parts.get("fraction") or "").ljust(6, "0")[:6])
        return datetime.time(
            hour, _number(parts, "minute"), _number(parts, "seconds"), microseconds
        )

    def _zone(self) -> datetime.tzinfo:
        parts = self.time_parts
        name = self.named_zone
        if name is None:
            minutes = 60 * _number(parts, "zone_hours") + _number(parts, "zone_minutes")
            offset = datetime.timedelta(minutes=minutes)
            return datetime.timezone(-offset if parts.get("sign") == "-" else offset)
        if name in UTC_OFFSET_HOURS:
            return datetime.timezone(datetime.timedelta(hours=UTC_OFFSET_HOURS[name]))
        return zoneinfo.ZoneInfo(_regions()[name])


def take_apart(text: str) -> WrittenDate | None:
    """Return the parts of a date, or None if the text has the shape of none."""
    if len(text) > LONGEST_DATE:
        return None
    plain = " ".join(text.lower().split())
    start = _FIRST_WORD.fullmatch(plain)
    # "mar" is a Tuesday in Spanish and a month in English, so both readings are tried.
    if start and start[1] in WEEKDAYS and (date := _take_apart_plain(start[2])):
        return date
    return _take_apart_plain(plain)


def _take_apart_plain(text: str) -> WrittenDate | None:
    """Take apart a date that is in lower case, and has single spaces and no weekday."""
    if parts := _first_fit(text, [*_DAY_FORMS, *_PERIOD_FORMS]):
        return WrittenDate(parts, {})
    if late_year := _YEAR_AFTER_TIME.fullmatch(text):
        text = late_year.expand(r"\1 \3 \2\4")
    elif compact := _COMPACT_DAY_AND_TIME.fullmatch(text):
        text = compact.expand(r"\1 \2:\3:\4\5")
    timed = _DAY_AND_TIME.fullmatch(text)
    if timed and (parts := _first_fit(timed["date"], [*_DAY_FORMS, _COMPACT_DAY])):
        return WrittenDate(parts, timed.groupdict())
    return None


def _first_fit(text: str, forms: list[re.Pattern[str]]) -> dict[str, str | None] | None:
    """Return the groups of the first form that fits, with a month that is a number or is known."""
    for form in forms:
        if match := form.fullmatch(text):
            parts = match.groupdict()
            month = parts.get("month")
            if month is None or month.isdecimal() or month in MONTHS:
                return parts
    return None


def _number(parts: dict[str, str | None], name: str) -> int:
    """Return a part as a number, which is 0 if the part was left out."""
    return int(parts.get(name) or 0)


@cache
def _regions() -> dict[str, str]:
    """Return the names of zones such as Europe/Berlin by their lower case. Oracle writes upper."""
    return {name.lower(): name for name in zoneinfo.available_timezones()}
