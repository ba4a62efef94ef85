"""Duckling's dimensions that are a number, with or without a unit."""

import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import partial
from typing import Any

from srtop.schema.values.durations import UNITS, count_seconds, parse_duration
from srtop.schema.values.lexer import tokenize_value
from srtop.schema.values.money import resolve_money
from srtop.schema.values.numerals import (
    CARDINALS,
    ORDINALS,
    resolve_number,
    resolve_ordinal,
    to_json_number,
)
from srtop.schema.values.temperatures import resolve_temperature

type Reader = Callable[[str], dict[str, Any] | None]

_NUMBER_WORDS = {*CARDINALS, *["hundred", "thousand", "million", "billion", "dozen", "couple"]}
_ORDINAL_WORDS = {*ORDINALS, *["st", "nd", "rd", "th", "hundredth", "thousandth"]}
_TEMPERATURE_WORDS = re.compile(r"[°º℃℉cf]|deg(ree)?s?|cel[sc]ius|centigrade|fah?renheit")
_CURRENCY_WORDS = re.compile(  # Only those that are no ordinary words, unlike "try" and "won".
    r"[$¢£¥€₹₽₩₪₺]|usd|eur|gbp|aud|cad|nzd|sgd|hkd|chf|jpy|cny|inr|sek|nok|dkk|pln|brl|mxn|aed|kr|rs"
    r"|(dollar|buck|euro|pound|cent|rupee|peso|franc|ro?uble|dirham|riyal|dinar|shekel|zloty)s?"
    r"|quid|pence|penn(y|ies)|yen|yuan|rmb|kron(a|e|er|or)"
)
_DURATION_UNITS = ("second", "minute", "hour", "day", "week", "month", "year")
_MEASURES = {
    "distance": {
        "kilometre": "km|kms|kilomet(er|re)s?",
        "metre": "met(er|re)s?",
        "centimetre": "cm|centimet(er|re)s?",
        "millimetre": "mm|millimet(er|re)s?",
        "mile": "mi|miles?",
        "yard": "yds?|yards?",
        "foot": "ft|foot|feet",
        "inch": "inch(es)?",
    },
    "volume": {
        "millilitre": "ml|millilit(er|re)s?",
        "litre": "l|lit(er|re)s?",
        "hectolitre": "hectolit(er|re)s?",
        "gallon": "gal|gallons?",
    },
    "quantity": {
        "cup": "cups?",
        "gram": "[mk]?g|(milli|kilo)?grams?|kilos?",
        "pound": "lbs?|pounds?",
        "ounce": "oz|ounces?",
    },
}
_GRAMS_BY_PREFIX = {"k": Fraction(1000), "m": Fraction(1, 1000)}
_MEASURE = re.compile(r"(?P<number>.+?)[ -]?(?<![a-z])(?P<unit>[a-z]+)( of (?P<product>[a-z]+))?")
_INTERVAL = re.compile(
    r"(under|below|less than|at most|no more than|up to) (?P<max>.+)"
    r"|(over|above|more than|at least|no less than) (?P<min>.+)"
    r"|between (?P<from>.+?) and (?P<to>.+)",
    re.IGNORECASE,
)


def _read_number(text: str) -> dict[str, Any] | None:
    number = resolve_number(text)
    return None if number is None else {"value": number, "type": "value"}


def _read_ordinal(text: str) -> dict[str, Any] | None:
    ordinal = None if text.lower().endswith(" one") else resolve_ordinal(text)
    return None if ordinal is None else {"value": ordinal, "type": "value"}


def _read_duration(text: str) -> dict[str, Any] | None:
    """Duckling counts a duration in the largest unit that gives an integer."""
    tokens = tokenize_value(text)
    if len(tokens) < 2 or not (duration := parse_duration(tokens)):
        return None
    seconds = count_seconds(duration)
    units = [name for name in _DURATION_UNITS if UNITS[name] <= min(duration)]
    unit = next((name for name in reversed(units) if seconds % UNITS[name] == 0), "second")
    amount = to_json_number(Fraction(seconds, UNITS[unit]))
    normalized = {"value": to_json_number(seconds), "unit": "second"}
    return {"value": amount, unit: amount, "type": "value", "unit": unit, "normalized": normalized}


def _read_money(text: str) -> dict[str, Any] | None:
    if not (money := resolve_money(text)):
        return None
    amount, unit = money["amount"], money["currency"]
    if unit is None and re.search(r"(cents?|¢)$", text, re.IGNORECASE):
        amount, unit = round(amount * 100), "cent"
    elif unit in ("USD", "GBP") and not re.search(r"usd|\bus\b|gbp", text, re.IGNORECASE):
        unit = "$" if unit == "USD" else "£"
    return {"value": amount, "type": "value", "unit": unit or "unknown"}


def _read_temperature(text: str) -> dict[str, Any] | None:
    if not (temperature := resolve_temperature(text)):
        return None
    unit = temperature["unit"] or "degree"
    return {"value": temperature["degrees"], "type": "value", "unit": unit}


def _read_measure(units: Mapping[str, str], text: str) -> dict[str, Any] | None:
    if not (match := _MEASURE.fullmatch(text.lower())):
        return None
    unit = _find_unit(units, match["unit"])
    amount = 1 if match["number"] in ("a", "an") else resolve_number(match["number"])
    if not unit or amount is None or (match["product"] and units is not _MEASURES["quantity"]):
        return None
    if unit == "gram":
        amount = to_json_number(Fraction(str(amount)) * _GRAMS_BY_PREFIX.get(match["unit"][0], 1))
    product = {"product": match["product"]} if match["product"] else {}
    return {"value": amount, "type": "value", "unit": unit, **product}


def _find_unit(units: Mapping[str, str], word: str) -> str | None:
    return next((unit for unit, pattern in units.items() if re.fullmatch(pattern, word)), None)


def _read_interval(read_amount: Reader, text: str) -> dict[str, Any] | None:
    """Read "under $50" or "between 5 and 10 km", and otherwise one amount."""
    if not (match := _INTERVAL.fullmatch(text)):
        return read_amount(text)
    if not (last := read_amount(match["max"] or match["min"] or match["to"])):
        return None
    edges = {"from" if match["min"] else "to": {"value": last["value"], "unit": last["unit"]}}
    if match["from"]:
        if not (first := _read_number(match["from"]) or read_amount(match["from"])):
            return None
        edges["from"] = {"value": first["value"], "unit": first.get("unit", last["unit"])}
    return {**edges, "type": "interval"}


READERS: dict[str, tuple[Callable[[str], object], Reader]] = {
    "number": (lambda token: token[0].isdigit() or token in _NUMBER_WORDS, _read_number),
    "ordinal": (_ORDINAL_WORDS.__contains__, _read_ordinal),
    "duration": (lambda token: token in UNITS and (len(token) > 1 or token == "h"), _read_duration),
    "amount-of-money": (_CURRENCY_WORDS.fullmatch, partial(_read_interval, _read_money)),
    "temperature": (_TEMPERATURE_WORDS.fullmatch, partial(_read_interval, _read_temperature)),
    **{
        dimension: (
            partial(_find_unit, units),
            partial(_read_interval, partial(_read_measure, units)),
        )
        for dimension, units in _MEASURES.items()
    },
}
"""Each dimension's test for a trigger token, and its reader of a whole span."""
