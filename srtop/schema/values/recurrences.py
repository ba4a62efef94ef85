"""Recurrences, such as "every weekday at 7", as the RRULE values of RFC 5545."""

import re

from srtop.schema.values.clock import TIME_FIELDS, list_times
from srtop.schema.values.durations import DAY, HOUR, MINUTE, MONTH, WEEK, YEAR, parse_duration
from srtop.schema.values.lexer import Tokens, strip_leading
from srtop.schema.values.phrases import WEEKDAYS, iter_fields, tokenize_datetime

_FREQUENCIES = {
    MINUTE: "MINUTELY",
    HOUR: "HOURLY",
    DAY: "DAILY",
    WEEK: "WEEKLY",
    MONTH: "MONTHLY",
    YEAR: "YEARLY",
}
_DAY_SETS = {name: [name] for name in WEEKDAYS} | {
    "weekday": list(WEEKDAYS[:5]),
    "weekend": list(WEEKDAYS[5:]),
}
_DAY_SET = f"(?:{'|'.join(_DAY_SETS)})"
_REWRITES = (
    (r"\beach\b", "every"),
    (r"\b(every )?(from )?monday (to|through|-) friday\b", "every weekday"),
    (r"\b(daily|everyday)\b", "every day"),
    (r"\b(hour|week|month|year)ly\b", r"every \1"),
    (r"\bevery(?= (morning|afternoon|evening|night)\b)", "every day"),
    (rf"(?:\bevery )?\b({_DAY_SET})s\b", r"every \1"),
)
_WEEKLY = re.compile(rf"every (other )?({_DAY_SET}(?:(?: ,| and| every)* {_DAY_SET})*)\b")


def resolve_recurrence(text: str) -> str | None:
    """Return the rule that `text` denotes, such as "FREQ=WEEKLY;BYDAY=SA,SU"."""
    phrase = " ".join(tokenize_datetime(text))
    for pattern, replacement in _REWRITES:
        phrase = re.sub(pattern, replacement, phrase)
    before, _, after = phrase.partition("every ")
    prefix = strip_leading(tuple(reversed(before.split())))[::-1]
    if match := _WEEKLY.match(f"every {after}"):
        days = {day for word in match[2].split() for day in _DAY_SETS.get(word, [])}
        codes = ",".join(day[:2].upper() for day in WEEKDAYS if day in days)
        rule = f"FREQ=WEEKLY{';INTERVAL=2' if match[1] else ''};BYDAY={codes}"
        return _add_time(rule, (*prefix, *match.string[match.end() :].split()))
    tokens = tuple(re.sub(r"^other ", "2 ", after).split())
    for end in range(len(tokens), 0, -1):
        if duration := parse_duration(tokens[:end]):
            unit = min(duration)
            count = sum(amount * length for length, amount in duration.items()) / unit
            if unit == HOUR and count % 1:
                unit, count = MINUTE, count * 60
            rest = prefix + tokens[end:]
            if unit not in _FREQUENCIES or count < 1 or count % 1 or (rest and unit < DAY):
                return None
            interval = f";INTERVAL={int(count)}" if count > 1 else ""
            return _add_time(f"FREQ={_FREQUENCIES[unit]}{interval}", rest)
    return None


def _add_time(rule: str, tokens: Tokens) -> str | None:
    """Add the time of day that all of `tokens` denote, if there are any."""
    if not tokens:
        return rule
    for fields in iter_fields(tokens):
        if "hour" in fields and fields.keys() <= TIME_FIELDS - {"second"}:
            for time in list_times(fields):
                if time.days == 0 or "BYDAY" not in rule:
                    return (
                        f"{rule};BYHOUR={time.seconds // HOUR};BYMINUTE={time.seconds // 60 % 60}"
                    )
    return None
