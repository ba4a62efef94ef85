"""The times of day that a phrase's time fields denote, as offsets from midnight."""

from datetime import timedelta

from srtop.schema.values.phrases import Fields

TIME_FIELDS = frozenset({"hour", "minute", "second", "offset", "direction", "meridiem", "part"})

_PARTS = {
    "morning": (6, 12),
    "lunchtime": (12, 14),
    "afternoon": (12, 18),
    "evening": (18, 22),
    "night": (18, 24),
    "overnight": (22, 30),
}
_NAMED_HOURS = {"noon": 12, "midnight": 24}
_NAMED_OFFSETS = {"half": 30, "quarter": 15}
_HOURS_BY_PART = {
    "morning": range(12),
    "lunchtime": range(11, 15),
    "afternoon": range(12, 20),
    "evening": range(15, 25),
    "night": range(17, 30),  # Hours from 24 on are in the next day.
    "overnight": range(20, 32),
}
_FIRST_DAYTIME_HOUR = 6


def get_part_of_day(part: str) -> tuple[timedelta, timedelta]:
    """Return the start and the end of `part`. "early" and "late" select a half of it."""
    start, end = (timedelta(hours=hour) for hour in _PARTS[_get_part_name(part)])
    middle = (start + end) / 2
    return middle if part.startswith("late") else start, middle if part.startswith("early") else end


def list_times(fields: Fields) -> list[timedelta]:
    """Return the times that `fields` can denote: two if am or pm is open, the daytime one first."""
    offset_text = fields.get("offset", "0")
    offset = _NAMED_OFFSETS.get(offset_text) or int(offset_text)
    if fields.get("direction") in ("to", "until", "before"):
        offset = -offset
    minutes, seconds = int(fields.get("minute", 0)) + offset, int(fields.get("second", 0))
    if fields["hour"] == "24" and (minutes or seconds):
        return []
    return [timedelta(hours=hour, minutes=minutes, seconds=seconds) for hour in _list_hours(fields)]


def _list_hours(fields: Fields) -> list[int]:
    text = fields["hour"]
    hour = _NAMED_HOURS.get(text) or int(text)
    meridiem, part = fields.get("meridiem"), fields.get("part")
    if text in _NAMED_HOURS or not 1 <= hour <= 12:
        hours = [hour]
    elif text.startswith("0") and not meridiem and not part:
        return [hour]
    else:
        hours = [hour % 12, hour % 12 + 12]
        if hours[0] < _FIRST_DAYTIME_HOUR:
            hours.reverse()
    if meridiem:
        hours = [hour for hour in hours if (12 <= hour < 24) == (meridiem == "p")]
    if part:
        allowed_hours = _HOURS_BY_PART[_get_part_name(part)]
        hours = [value for hour in hours for value in (hour, hour + 24) if value in allowed_hours]
    return hours


def _get_part_name(part: str) -> str:
    return "lunchtime" if part.startswith("lunch") else part.rpartition(" ")[2]
