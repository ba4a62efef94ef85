"""Duckling's dimension `time`: an instant with a grain, or an interval with an exclusive end."""

import re
from datetime import date, datetime, timedelta
from typing import Any

from dateutil.relativedelta import relativedelta

from srtop.schema.values.datetimes import resolve_datetime
from srtop.schema.values.durations import UNITS
from srtop.schema.values.holidays import HOLIDAYS
from srtop.schema.values.moments import combine_local
from srtop.schema.values.phrases import MONTHS, WEEKDAYS, tokenize_datetime

_NAMES = [name for name in (*WEEKDAYS, *MONTHS, *HOLIDAYS) if name != "may"]
_PARTS_OF_DAY = "morning|afternoon|evening|night"
_TRIGGER_WORDS = {
    *[
        "may",
        "today",
        "tomorrow",
        "yesterday",
        "now",
        "noon",
        "midnight",
        "at",
        "am",
        "pm",
        "clock",
        "oclock",
        "half",
        "quarter",
    ],
    *_PARTS_OF_DAY.split("|"),
    *" ".join([*_NAMES, *UNITS, "weekend"]).split(),
}
_UNAMBIGUOUS = re.compile(
    rf"""\b(?:
      {"|".join(map(re.escape, _NAMES))} | today | tomorrow | yesterday | now | noon | midnight
    | am | pm | oclock | \d+\ [:/]\ \d+ | \d+(\ -\ \d+){{2}} | \d+\.\d+\.\d+
    | (at|half|past)\ \w+ | quarter\ to | may\ \S+ | \S+\ may
    | in\ \d{{4}} | the\ \d+\ (st|nd|rd|th)
    | \S+\ (week|month|year|quarter|{_PARTS_OF_DAY}) | weekend | ago | later | hence
    | (in|within|after|next|last|past)\ .*\b(second|minute|min|hour|hr|day|week|month|year)s?
    )\b""",
    re.VERBOSE,
)
_ORDINARY_PHRASE = re.compile(r"(.* )?the (sun|moment)|sat|sun|wed|mar|the (day|week|month|year)")
_PLURAL_WEEKDAY = re.compile(r"(?<=mon|ues|nes|urs|fri|tur|sun)days\b", re.IGNORECASE)
_CALENDAR_GRAINS = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "quarter": relativedelta(months=3),
    "year": relativedelta(years=1),
}


def is_trigger(token: str) -> bool:
    """Return whether `token`, in lower case, can make a span a time."""
    forms = [token.removesuffix("s"), token, *tokenize_datetime(token)]
    return token[0].isdigit() or not _TRIGGER_WORDS.isdisjoint(forms)


def read_time(text: str, local_now: datetime) -> dict[str, Any] | None:
    """Return Duckling's value for all of `text`, in the zone of `local_now`."""
    text = _PLURAL_WEEKDAY.sub("day", text)
    words = " ".join(tokenize_datetime(text))
    if not _UNAMBIGUOUS.search(words) or _ORDINARY_PHRASE.fullmatch(text):
        return None
    try:
        match resolve_datetime(text, local_now):
            case str(point):
                value = {**_build_point(_read_point(point), words, local_now), "type": "value"}
            case {"start": start, "end": end}:
                value = _build_range(_read_point(start), _read_point(end), words, local_now)
            case _:
                return None
    except OverflowError, ValueError:  # The range ends in the year 9999.
        return None
    return {"values": [value], **value}


def _read_point(point: str | None) -> Any:
    return point and (datetime if "T" in point else date).fromisoformat(point)


def _build_range(start: date | None, end: date | None, words: str, now: datetime) -> dict[str, Any]:
    if isinstance(end, datetime):
        if start and re.search(r"\b(to|-|and|through)\b| - |. until", words):
            end += timedelta(**{_get_grain(end, words) + "s": 1})  # 3 to 5 pm ends at 6 pm.
    elif end:
        end += timedelta(days=1)
        for grain, length in _CALENDAR_GRAINS.items() if start else ():
            is_aligned = start and (start.weekday() == 0 if grain == "week" else start.day == 1)
            if start and is_aligned and start + length == end:
                return {**_build_point(start, words, now), "grain": grain, "type": "value"}
    edges = {"from": start, "to": end}
    points = {key: _build_point(edge, words, now) for key, edge in edges.items() if edge}
    return {**points, "type": "interval"}


def _build_point(point: date, words: str, now: datetime) -> dict[str, Any]:
    instant = point if isinstance(point, datetime) else combine_local(point, timedelta(), now)
    return {"value": instant.isoformat(timespec="milliseconds"), "grain": _get_grain(point, words)}


def _get_grain(point: date, words: str) -> str:
    if not isinstance(point, datetime):
        return "day"
    if re.search(r"\b(hour|hr)s?\b", words):
        return "minute"
    if point.second or re.search(r"\b(now|(minute|min|second)s?( ago| later)?)$", words):
        return "second"
    return "minute" if point.minute or ":" in words else "hour"
