"""From the fields of one phrase to a date, an instant or an interval."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from srtop.schema.values.clock import TIME_FIELDS, get_part_of_day, list_times
from srtop.schema.values.days import DATE_FIELDS, DayRange, iter_day_ranges
from srtop.schema.values.phrases import Fields

_END_OF_DAY = timedelta(days=1, seconds=-1)
_DAWN_HOUR = 5


class Interval(NamedTuple):
    """A range of dates or of instants. None is an open end."""

    start: date | None
    end: date | None


type Moment = date | Interval
"""A `date`, an aware `datetime` (which is a subclass of `date`) or an interval of either."""


def resolve_fields(fields: Fields, now: datetime) -> Moment | None:
    """Return the first reading of `fields` that has not passed, or else the first reading."""
    if "now" in fields:
        is_consistent = fields.keys() == {"now"} or fields == {
            "now": "now",
            "relative_day": "today",
        }
        return now if is_consistent else None
    if not fields.keys() & (DATE_FIELDS | {"hour", "part"}):
        return None
    if "hour" in fields and "edge" in fields:
        return None
    first_reading = None
    for moment in _iter_moments(fields, now):
        end = get_end(moment) or now
        if is_before(now, end) or end == now.date():
            return _clip_to_remainder(moment, now) if "remainder" in fields else moment
        first_reading = first_reading or moment
    return first_reading


def get_start(moment: Moment) -> date | None:
    """Return the start of an interval, or else `moment` itself."""
    return moment.start if isinstance(moment, Interval) else moment


def get_end(moment: Moment) -> date | None:
    """Return the end of an interval, or else `moment` itself."""
    return moment.end if isinstance(moment, Interval) else moment


def is_before(left: date, right: date) -> bool:
    """Compare two instants in elapsed time, and anything else by its date."""
    if isinstance(left, datetime) and isinstance(right, datetime):
        return left.timestamp() < right.timestamp()
    return left.toordinal() < right.toordinal()


def combine_local(day: date, offset: timedelta, now: datetime) -> datetime:
    """Return the wall-clock time `offset` after the start of `day`, in the zone of `now`.

    A time that a daylight-saving change repeats is its first occurrence, unless `now` is between
    the two.
    """
    first = datetime.combine(day, time(), now.tzinfo) + offset
    second = first.replace(fold=1)
    return second if first.timestamp() < now.timestamp() <= second.timestamp() else first


def _iter_moments(fields: Fields, now: datetime) -> Iterator[Moment]:
    today = now.date()
    if not fields.keys() & TIME_FIELDS:
        for days in iter_day_ranges(fields, today):
            yield _select_edge(days, fields.get("edge"), now)
        return
    times = list_times(fields) if "hour" in fields else []
    if ("hour" in fields and not times) or ("meridiem" in fields and "hour" not in fields):
        return
    has_date = bool(fields.keys() & DATE_FIELDS)
    # Before dawn, "tonight at 3" is in the night that began yesterday.
    is_tonight = not has_date or fields.get("relative_day") == "today"
    if is_tonight and now.hour < _DAWN_HOUR and times and times[0] > timedelta(1):
        times.insert(0, times[0] - timedelta(1))
    for day, last_day in iter_day_ranges(fields, today):
        if day != last_day:
            return
        if not times:
            start, end = (combine_local(day, edge, now) for edge in get_part_of_day(fields["part"]))
            edge = fields.get("edge")
            yield Interval(start, end) if not edge else end if edge == "end" else start
        for offset in times if has_date else sorted(times):
            yield combine_local(day, offset, now)


def _select_edge(days: DayRange, edge: str | None, now: datetime) -> Moment:
    if days.first != days.last:
        return Interval(*days) if not edge else days.last if edge == "end" else days.first
    if edge:
        return combine_local(days.first, _END_OF_DAY if edge == "end" else timedelta(), now)
    return days.first


def _clip_to_remainder(moment: Moment, now: datetime) -> Moment:
    """Drop what has passed, for "later today" and "the rest of the week"."""
    if moment == now.date():
        return Interval(now, combine_local(now.date(), timedelta(1), now))
    if isinstance(moment, Interval) and moment.start and is_before(moment.start, now):
        return Interval(now if isinstance(moment.start, datetime) else now.date(), moment.end)
    return moment
