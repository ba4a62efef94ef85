"""Dates and times: one phrase, a phrase shifted by a duration, or a range of two phrases."""

import re
from datetime import UTC, date, datetime, timedelta
from itertools import product
from typing import Any

from dateutil.relativedelta import relativedelta

from srtop.schema.values.clock import TIME_FIELDS, list_times
from srtop.schema.values.days import DATE_FIELDS, DEICTIC_FIELDS
from srtop.schema.values.durations import DAY, MONTH, UNITS, YEAR, Duration, parse_duration
from srtop.schema.values.lexer import PREPOSITIONS, Tokens, strip_leading
from srtop.schema.values.moments import (
    Interval,
    Moment,
    combine_local,
    get_end,
    get_start,
    is_before,
    resolve_fields,
)
from srtop.schema.values.phrases import Fields, iter_fields, tokenize_datetime

_ISO_INSTANT = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d\S*| \d\d:\d\d[\d:.]*(Z|[+-]\d\d:?\d\d))")
_LEADING_WORDS = PREPOSITIONS | {"the", "in", "over", "during", "within", "throughout"}
_SHIFT_SIGNS = {"after": 1, "from": 1, "later": 1, "hence": 1, "before": -1, "ago": -1}
_WINDOW_SIGNS = {"next": 1, "coming": 1, "following": 1, "last": -1, "past": -1, "previous": -1}
_RANGE_SEPARATORS = {"to", "until", "through", "-"}


def resolve_datetime(text: str, now: datetime) -> str | dict[str, Any] | None:
    """Return `text` in ISO 8601, or as a range of such strings, in the zone of the aware `now`."""
    try:
        moment = _parse_iso_instant(text.strip(), now) or _parse_moment(text, now)
        if isinstance(moment, Interval):
            return {"start": _format_point(moment.start), "end": _format_point(moment.end)}
        return _format_point(moment)
    except OverflowError, ValueError:  # The date does not exist, or is outside years 1 to 9999.
        return None


def _format_point(point: date | None) -> str | None:
    if isinstance(point, datetime):
        # The round trip moves a time that a daylight-saving change skips to after the change.
        return point.astimezone(UTC).astimezone(point.tzinfo).isoformat(timespec="seconds")
    return point.isoformat() if point else None


def _parse_iso_instant(text: str, now: datetime) -> datetime | None:
    if not _ISO_INSTANT.fullmatch(text):
        return None
    instant = datetime.fromisoformat(text)
    return instant.astimezone(now.tzinfo) if instant.tzinfo else instant.replace(tzinfo=now.tzinfo)


def _parse_moment(text: str, now: datetime) -> Moment | None:
    tokens = strip_leading(tokenize_datetime(text), {"to"})
    return (
        _parse_point(tokens, now)
        or _parse_window(tokens, now)
        or _parse_range(tokens, now)
        or _parse_open_range(tokens, now)
    )


def _parse_point(tokens: Tokens, now: datetime) -> Moment | None:
    return _parse_phrase(tokens, now) or _parse_shift(tokens, now)


def _parse_phrase(tokens: Tokens, now: datetime) -> Moment | None:
    return next(filter(None, (resolve_fields(fields, now) for fields in iter_fields(tokens))), None)


def _parse_shift(tokens: Tokens, now: datetime) -> Moment | None:
    """Parse "in 2 days", "2 days ago" or "2 days after Easter", with a time on either side."""
    if UNITS.keys().isdisjoint(tokens):
        return None
    for index, token in enumerate(tokens):
        if token in _SHIFT_SIGNS:
            for start in range(index):
                if duration := parse_duration(tokens[start:index]):
                    anchor = strip_leading(tokens[:start][::-1], _LEADING_WORDS)[::-1]
                    has_anchor = token in ("after", "from", "before")
                    if has_anchor and index + 1 == len(tokens):
                        return None
                    anchor += tokens[index + 1 :]
                    return _shift_anchor(anchor, has_anchor, duration, _SHIFT_SIGNS[token], now)
    for index, token in enumerate(tokens):
        if token in ("in", "after"):
            rest = strip_leading(tokens[index + 1 :], PREPOSITIONS | {"another"})
            for end in range(len(rest), 0, -1):
                if duration := parse_duration(rest[:end]):
                    anchor = strip_leading(tokens[:index]) + strip_leading(
                        rest[end:], {"time", "'"}
                    )
                    return _shift_anchor(anchor, False, duration, 1, now)
    return None


def _shift_anchor(
    anchor: Tokens, may_have_date: bool, duration: Duration, sign: int, now: datetime
) -> Moment | None:
    """Shift the phrase `anchor`, or `now` if it is empty, by `sign` times `duration`."""
    calendar_part, elapsed_part = _split_duration(duration, sign)
    is_whole_days = min(duration) >= DAY and not elapsed_part
    for fields in iter_fields(anchor):
        if fields.keys() & DATE_FIELDS and not may_have_date:
            continue
        if fields.keys() <= {"now"}:
            return _shift_point(now.date() if is_whole_days else now, calendar_part, elapsed_part)
        if is_whole_days and not fields.keys() & DATE_FIELDS:
            day = now.date() + calendar_part
            fields.pop("now", None)
            date_fields = {"year": str(day.year), "month": str(day.month), "day": str(day.day)}
            moment = resolve_fields(fields | date_fields, now)
        elif may_have_date and (moment := resolve_fields(fields, now)):
            start, end = get_start(moment), get_end(moment)
            if not (start and end and (is_whole_days or isinstance(moment, datetime))):
                return None
            start, end = (_shift_point(edge, calendar_part, elapsed_part) for edge in (start, end))
            # "3 days after next week" has no single reading.
            return start if start == end else Interval(start, end) if "part" in fields else None
        else:
            continue
        if moment:
            return moment
    return None


def _split_duration(duration: Duration, sign: int) -> tuple[relativedelta, timedelta]:
    """Return the whole months and days, which follow the wall clock, and the elapsed remainder."""
    months = sum(
        amount * (1 if unit == MONTH else 12 * unit // YEAR)
        for unit, amount in duration.items()
        if unit >= MONTH
    )
    days = months % 1 * 30 + sum(
        amount * (unit // DAY) for unit, amount in duration.items() if DAY <= unit < MONTH
    )
    seconds = days % 1 * DAY + sum(amount * unit for unit, amount in duration.items() if unit < DAY)
    calendar_part = relativedelta(months=sign * int(months), days=sign * int(days))
    return calendar_part, timedelta(seconds=sign * round(seconds))


def _shift_point(point: date, calendar_part: relativedelta, elapsed_part: timedelta) -> date:
    if calendar_part:  # Adding even zero would reset `fold`.
        point += calendar_part
    if isinstance(point, datetime):
        return (point.astimezone(UTC) + elapsed_part).astimezone(point.tzinfo)
    return point


def _parse_window(tokens: Tokens, now: datetime) -> Interval | None:
    """Parse "the next 3 days", "the past hour" or "within 10 minutes"."""
    rest = strip_leading(tokens, _LEADING_WORDS)
    if rest and rest[0] in _WINDOW_SIGNS:
        sign, rest = _WINDOW_SIGNS[rest[0]], rest[1:]
    elif tokens[:1] == ("within",):
        sign = 1
    else:
        return None
    duration = parse_duration(rest)
    edge = _shift_anchor((), False, duration, sign, now) if duration else None
    if not isinstance(edge, date):
        return None
    origin = now if isinstance(edge, datetime) else now.date()
    return Interval(origin, edge) if sign > 0 else Interval(edge, origin)


def _parse_open_range(tokens: Tokens, now: datetime) -> Moment | None:
    """Parse "after 5 pm", "before Friday", "until noon", or "from 7 am", which is a point."""
    keyword, *rest = strip_leading(tokens, PREPOSITIONS | {"up"}) or ("",)
    if keyword not in ("after", "before", "until", "through", "from"):
        return None
    moment = _parse_point(tuple(rest), now)
    if moment is None or keyword == "from":
        return moment
    if keyword == "after":
        return Interval(_step_date(get_end(moment), 1), None)
    if keyword == "before":
        return Interval(None, _step_date(get_start(moment), -1))
    end = get_end(moment)
    start = now if isinstance(end, datetime) else now.date()
    return None if end is None or is_before(end, start) else Interval(start, end)


def _step_date(point: date | None, days: int) -> date | None:
    """Move a date, because a range includes its dates. An instant stays."""
    return point if point is None or isinstance(point, datetime) else point + timedelta(days)


def _parse_range(tokens: Tokens, now: datetime) -> Interval | None:
    """Parse "from 3 to 5 pm tomorrow", "Monday through Friday" or "between June 5 and 7"."""
    separators = {"and"} if "between" in tokens else _RANGE_SEPARATORS
    indices = [index for index, token in enumerate(tokens) if token in separators]
    for index in indices[:5]:
        left = tuple([token for token in tokens[:index] if token not in ("from", "between")])
        for fields in product(iter_fields(left), iter_fields(tokens[index + 1 :])):
            if interval := _resolve_range(*_share_fields(*fields), now):
                return interval
    return None


def _share_fields(left: Fields, right: Fields) -> tuple[Fields, Fields]:
    """Complete each end of a range with what is said only of the other."""
    if right.keys() == {"hour"} and "day" in left and not left.keys() & TIME_FIELDS:
        right = {"day": right["hour"]}  # June 5 to 7
    if left.keys() == {"hour"} and "day" in right and not right.keys() & TIME_FIELDS:
        left = {"day": left["hour"]}  # 5 to 7 June
    if "day" in left and "day" in right:
        left, right = ({k: v for k, v in end.items() if k != "bare_day"} for end in (left, right))
    if "now" in left or not left:
        return left, right
    left_date = left.keys() & DATE_FIELDS
    shared = {"year"} if left_date else set(DATE_FIELDS)
    if left_date and left_date <= {"day", "weekday"} and left_date <= right.keys():
        shared |= {"month", "period", "period_relation"}
    left = {name: right[name] for name in shared & right.keys()} | left
    if "hour" in left and "hour" in right and len(start_times := list_times(left)) == 2:
        # The start is in the daytime, or is the last one before an end whose am or pm is known.
        start = start_times[0]
        if len(end_times := list_times(right)) == 1:
            start = min(start_times, key=lambda time: (end_times[0] - time).seconds or DAY)
        left["meridiem"] = "a" if start == min(start_times) else "p"
    return left, right


def _resolve_range(left: Fields, right: Fields, now: datetime) -> Interval | None:
    start_moment = resolve_fields(left, now)
    if start_moment is None or (start := get_start(start_moment)) is None:
        return None
    reference = now
    if not right.keys() & DEICTIC_FIELDS:
        reference = start if isinstance(start, datetime) else combine_local(start, timedelta(), now)
    end_moment = resolve_fields(right, reference)
    if end_moment is None or (end := get_end(end_moment)) is None or is_before(end, start):
        return None
    if isinstance(start, datetime) == isinstance(end, datetime):
        return Interval(start, end)
    if "hour" in left or "hour" in right:  # "Monday to Friday at 6" is a recurrence.
        return None
    if isinstance(start, datetime):
        return Interval(start, combine_local(end, timedelta(1), now))
    return Interval(combine_local(start, timedelta(), now), end)
