"""Durations: amounts of units in descending order, such as "1 hour and 10 minutes"."""

import re
from fractions import Fraction
from itertools import pairwise

from srtop.schema.values.lexer import PREPOSITIONS, Tokens, strip_leading, tokenize_value
from srtop.schema.values.numerals import parse_fraction, parse_number, to_json_number

type Duration = dict[int, Fraction | int]
"""Amounts by the length of their unit in seconds."""

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 604_800
MONTH, YEAR = 30 * DAY, 365 * DAY

_UNIT_NAMES = {
    1: "s sec secs second seconds",
    MINUTE: "m min mins minute minutes mintue mintues minuets minuts",
    HOUR: "h hr hrs hour hours",
    DAY: "d day days",
    WEEK: "w wk wks week weeks",
    2 * WEEK: "fortnight fortnights",
    MONTH: "mo mos month months",
    YEAR: "y yr yrs year years",
    10 * YEAR: "decade decades",
}
UNITS = {name: seconds for seconds, names in _UNIT_NAMES.items() for name in names.split()}
_SINGULAR_UNITS = {"second", "minute", "hour", "day", "week", "fortnight", "month", "year"}
_LEADING_WORDS = PREPOSITIONS | {"in", "after", "within", "from", "the", "another", "all"}
_MODIFIERS = {"more", "extra", "additional", "further", "whole", "full", "entire", "long"}
_STOPWATCH = re.compile(r"([0-9]+) : ([0-5][0-9]) : ([0-5][0-9])")


def resolve_duration(text: str) -> int | float | None:
    """Return the length of the duration `text` in seconds."""
    tokens = tokenize_value(text.lower().replace("the next ", "the "))
    duration = parse_duration(strip_leading(tokens, _LEADING_WORDS))
    return to_json_number(count_seconds(duration)) if duration else None


def count_seconds(duration: Duration) -> Fraction | int:
    """Return the length of `duration`, with months of 30 days and years of 365."""
    return sum(unit * amount for unit, amount in duration.items())


def parse_duration(tokens: Tokens) -> Duration | None:
    """Return the duration that all of `tokens` denote."""
    if match := _STOPWATCH.fullmatch(" ".join(tokens)):
        return {HOUR: int(match[1]), MINUTE: int(match[2]), 1: int(match[3])}
    if tokens[:1] == ("an",) and _MODIFIERS.intersection(tokens[1:2]):
        tokens = tokens[1:]  # an extra 5 minutes
    tokens = tuple(
        token
        for token, next_token in pairwise((*tokens, ""))
        if token not in _MODIFIERS and not (token == "-" and next_token in UNITS)
    )
    duration: Duration = {}
    start = 0
    for index, token in enumerate(tokens):
        if (unit := UNITS.get(token)) is None:
            continue
        if duration:
            amount = _parse_amount(strip_leading(tokens[start:index], {"and", ","}))
        else:
            amount = _parse_amount(tokens[:index]) if index or token not in _SINGULAR_UNITS else 1
        if amount is None or (duration and unit >= min(duration)):
            return None
        duration[unit], start = amount, index + 1
    if not duration or start == len(tokens):
        return duration or None
    return _add_remainder(duration, strip_leading(tokens[start:], {"and"}))


def _parse_amount(tokens: Tokens) -> Fraction | int | None:
    """Parse what precedes a unit: "an", "a 10", "half an", "three quarters of an"."""
    match tokens:
        case ["a" | "an"]:
            return 1
        case [*fraction, "of", "a" | "an"] | [*fraction, "a" | "an"]:
            return parse_fraction(tuple(fraction))
        case ["a" | "an", *number]:
            return parse_number(tokens) or parse_number(tuple(number))
    return parse_number(tokens)


def _add_remainder(duration: Duration, tokens: Tokens) -> Duration | None:
    """Add an amount with no unit: "an hour (and a half)", "1 hour (30)"."""
    unit = min(duration)
    if (fraction := parse_fraction(tokens)) and fraction < 1:
        return duration | {unit: duration[unit] + fraction}
    amount = parse_number(tokens)
    if unit in (HOUR, MINUTE) and amount is not None and amount < 60:
        return duration | {unit // 60: amount}
    return None
