"""The days that a phrase's date fields denote. A week runs from Monday to Sunday."""

from calendar import monthrange
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from itertools import islice
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from srtop.schema.values.holidays import get_holiday
from srtop.schema.values.phrases import MONTHS, WEEKDAYS, Fields

DEICTIC_FIELDS = frozenset({"relative_day", "period", "period_relation", "relation"})
DATE_FIELDS = DEICTIC_FIELDS | {"year", "month", "day", "weekday", "holiday", "nth", "subperiod"}

_OFFSETS = (
    dict.fromkeys(("tomorrow", "next", "following"), 1)
    | dict.fromkeys(("yesterday", "last", "previous", "past", "this past"), -1)
    | {"after next": 2, "before last": -2}
)
_MONTH_COUNTS = {"month": 1, "quarter": 3, "year": 12}
_MAX_LEAP_YEAR_INTERVAL = 8
_MAX_MONTHS_TO_SAME_WEEKDAY = 24


class DayRange(NamedTuple):
    """Consecutive days, both ends included."""

    first: date
    last: date


def iter_day_ranges(fields: Fields, today: date) -> Iterator[DayRange]:
    """Yield what the date fields can denote, in order of preference; nothing if they conflict."""
    if "bare_day" in fields and not fields.keys() & {"weekday", "month"}:
        return iter(())
    candidates = (_select_days(scope, fields) for scope in _iter_scopes(fields, today))
    day_ranges = filter(None, candidates)
    offset = _OFFSETS.get(fields.get("relation", ""), 0)
    if offset and fields.keys() & {"month", "holiday"}:
        if offset > 0:
            return (days for days in day_ranges if days.first > today)
        return (days for days in day_ranges if days.last < today)
    # A weekday confirms a day of the month, even one that has passed.
    return islice(day_ranges, 1 if fields.keys() >= {"weekday", "day"} else None)


def _iter_scopes(fields: Fields, today: date) -> Iterable[DayRange]:
    """Yield the ranges that the coarsest field denotes, for `_select_days` to narrow."""
    period = fields.get("period")
    offset = _OFFSETS.get(fields.get("relation", ""), 0)
    if "relative_day" in fields:
        if period not in (None, "day") or fields.keys() & {"holiday", "relation"}:
            return []
        return [_get_period("day", today, _OFFSETS.get(fields["relative_day"], 0))]
    if fields.keys() & {"month", "holiday"} and period in (None, "year", "weekend"):
        if period == "weekend":
            return []
        return (_get_named_range(fields, year) for year in _list_years(fields, today, offset))
    if period:
        if "holiday" in fields or offset:
            return []
        relation = fields.get("period_relation", "")
        is_coming = "coming" in relation and period != "weekend"
        return [_get_period(period, today, _OFFSETS.get(relation, int(is_coming)))]
    if "year" in fields:
        return [_get_period("year", date(_read_year(fields), 1, 1))]
    if "weekday" in fields and offset:
        if "past" in fields["relation"]:
            return [DayRange(today - timedelta(7), today - timedelta(1))]
        return [_get_period("week", today, offset)]
    if "day" in fields:
        return (_get_period("month", today, index) for index in range(_MAX_MONTHS_TO_SAME_WEEKDAY))
    start = int("coming" in fields.get("relation", ""))
    return (_get_period("day", today, index) for index in range(start, 8))


def _list_years(fields: Fields, today: date, offset: int) -> Iterable[int]:
    if "year" in fields:
        return [_read_year(fields)]
    if "period" in fields:
        return [today.year + _OFFSETS.get(fields.get("period_relation", ""), 0)]
    count = 2 if fields.keys() >= {"weekday", "day"} else _MAX_LEAP_YEAR_INTERVAL + 1
    return [today.year + (-index if offset < 0 else index) for index in range(count)]


def _read_year(fields: Fields) -> int:
    """Return the year. Two digits denote 1969 to 2068, as in POSIX."""
    year = int(fields["year"].replace(" ", ""))
    return year if year >= 100 else year + (1900 if year >= 69 else 2000)


def _read_month(fields: Fields) -> int:
    month = fields["month"]
    return int(month) if month.isdigit() else MONTHS.index(month) + 1


def _get_named_range(fields: Fields, year: int) -> DayRange:
    if "holiday" in fields:
        return _get_period("day", get_holiday(fields["holiday"], year))
    return _get_period("month", date(year, _read_month(fields), 1))


def _get_period(period: str, day: date, offset: int = 0) -> DayRange:
    """Return the calendar `period` that is `offset` periods after the one that contains `day`."""
    if period == "day":
        return DayRange(day + timedelta(offset), day + timedelta(offset))
    if period in ("week", "weekend"):
        sunday = day + timedelta(6 - day.weekday(), weeks=offset)
        return DayRange(sunday - timedelta(6 if period == "week" else 1), sunday)
    months = _MONTH_COUNTS[period]
    first = day + relativedelta(day=1, months=offset * months - (day.month - 1) % months)
    last_month = first.month + months - 1
    return DayRange(first, date(first.year, last_month, monthrange(first.year, last_month)[1]))


def _select_days(scope: DayRange, fields: Fields) -> DayRange | None:
    """Return the part of `scope` that agrees with every field, if there is exactly one."""
    if "year" in fields and scope.first.year != _read_year(fields):
        return None
    if "month" in fields and scope.first.month != _read_month(fields):
        return None
    if not fields.keys() & {"day", "weekday", "nth"}:
        return scope
    days = [scope.first + timedelta(index) for index in range((scope.last - scope.first).days + 1)]
    subperiod = fields.get("subperiod", "day")
    if "day" in fields:
        days = [day for day in days if day.day == int(fields["day"])]
    if "weekday" in fields:
        days = [day for day in days if WEEKDAYS[day.weekday()] == fields["weekday"]]
    elif subperiod != "day":
        # A week belongs to the month of its Thursday (ISO 8601), a weekend to that of its Saturday.
        days = [day for day in days if day.weekday() == (3 if subperiod == "week" else 5)]
    if nth := fields.get("nth"):
        if scope.first == scope.last:
            return None
        days = days[-1:] if nth == "last" else days[int(nth[0]) - 1 : int(nth[0])]
    if len(days) != 1:
        return None
    return _get_period("day" if "weekday" in fields else subperiod, days[0])
