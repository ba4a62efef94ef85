"""Typed values: from the text of a slot to a JSON value, or to None if any word is left over."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Literal, get_args

from srtop.errors import SrtopError
from srtop.schema.calls import ResolvedValue
from srtop.schema.reference_time import localize_now
from srtop.schema.values.addresses import resolve_email, resolve_url
from srtop.schema.values.datetimes import resolve_datetime
from srtop.schema.values.durations import resolve_duration
from srtop.schema.values.money import resolve_money
from srtop.schema.values.numerals import resolve_number, resolve_ordinal
from srtop.schema.values.recurrences import resolve_recurrence
from srtop.schema.values.temperatures import resolve_temperature

ValueType = Literal[
    "text",
    "number",
    "ordinal",
    "duration",
    "datetime",
    "recurrence",
    "money",
    "temperature",
    "email",
    "url",
]

VALUE_TYPES = get_args(ValueType)
MAX_PHRASE_LENGTH = 200
MAX_ADDRESS_LENGTH = 2048

_ADDRESS_RESOLVERS = {"email": resolve_email, "url": resolve_url}
_PHRASE_RESOLVERS: Mapping[str, Callable[[str], ResolvedValue | None]] = {
    "number": resolve_number,
    "ordinal": resolve_ordinal,
    "duration": resolve_duration,
    "recurrence": resolve_recurrence,
    "money": resolve_money,
    "temperature": resolve_temperature,
}


def resolve(
    text: str, type: str, now: datetime | None = None, timezone: str = "UTC"
) -> ResolvedValue | None:
    """Return the value that the whole of `text` denotes, or None.

    >>> resolve("an hour and a half", "duration")
    5400
    >>> resolve("tomorrow at half past seven", "datetime", datetime(2026, 12, 31), "Europe/Oslo")
    '2027-01-01T07:30:00+01:00'

    Args:
        text: The text of one slot, with or without its preposition.
        type: One of `VALUE_TYPES`.
        now: The reference time; by default the current time. A naive one is in `timezone`.
        timezone: The IANA name of the speaker's time zone.
    """
    if not isinstance(text, str):
        raise SrtopError(f"text must be a string, not {text.__class__.__name__}.")
    if type not in VALUE_TYPES:
        raise SrtopError(f"Unknown value type {type!r}. Use one of: {', '.join(VALUE_TYPES)}.")
    return resolve_value(text, type, localize_now(now, timezone))


def resolve_value(text: str, value_type: str, local_now: datetime) -> ResolvedValue | None:
    """Do what `resolve` does, for checked arguments and a `local_now` from `localize_now`."""
    if value_type == "text":
        return text
    if value_type in _ADDRESS_RESOLVERS:
        return _ADDRESS_RESOLVERS[value_type](text) if len(text) <= MAX_ADDRESS_LENGTH else None
    if len(text) > MAX_PHRASE_LENGTH:
        return None
    if value_type == "datetime":
        return resolve_datetime(text, local_now)
    return _PHRASE_RESOLVERS[value_type](text)
