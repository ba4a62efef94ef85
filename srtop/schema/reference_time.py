"""The time and the time zone that relative dates are resolved against."""

from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from srtop.errors import SrtopError


def localize_now(now: datetime | None = None, timezone: str | None = None) -> datetime:
    """Return `now` in `timezone`, in whole seconds. Raise `SrtopError` if either is invalid.

    Args:
        now: By default, the current time. A naive one is in `timezone`.
        timezone: An IANA name. By default, the zone of an aware `now`, and otherwise UTC.
    """
    if now is None:
        now = datetime.now(UTC)
    if not isinstance(now, datetime):
        raise SrtopError(f"now must be a datetime.datetime, not {type(now).__name__}.")
    if not 1000 <= now.year <= 9000:
        raise SrtopError(f"now must be in a year from 1000 to 9000, not {now.year}.")
    zone = (now.tzinfo or UTC) if timezone is None else _get_zone(timezone)
    local_now = now.replace(tzinfo=zone) if now.utcoffset() is None else now.astimezone(zone)
    return local_now.replace(microsecond=0)


def parse_now(text: str | None) -> datetime | None:
    """Read a reference time in ISO 8601, if there is one."""
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise SrtopError(
            f"now must be in ISO 8601, such as 2027-03-01T09:30, not {text!r:.80}."
        ) from None


def _get_zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, TypeError, OSError:
        raise SrtopError(
            f"Unknown timezone {name!r:.80}. Use an IANA name, such as 'Europe/Oslo' or 'UTC'."
        ) from None
