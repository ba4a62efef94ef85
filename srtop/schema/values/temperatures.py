"""Temperatures: a number, with or without "degrees" and a unit."""

import re
from typing import Any

from srtop.schema.values.lexer import strip_leading, tokenize_value
from srtop.schema.values.numerals import parse_signed_number, to_json_number

_UNITS = {"c": "celsius", "f": "fahrenheit", "k": "kelvin"}
_TEMPERATURE = re.compile(
    r"(?P<number>.+?)( (degrees?|degs?|°))?"
    r"( (in )?(?P<unit>c|cel[sc]ius|centigrade|f|fah?renheit|k|kelvins?))?"
    r"( (?P<direction>below|above) (zero|0)| (?P<below>below))?"
)


def resolve_temperature(text: str) -> dict[str, Any] | None:
    """Return the degrees and the unit of `text`. The unit is None if `text` names none."""
    match = _TEMPERATURE.fullmatch(" ".join(strip_leading(tokenize_value(text))))
    if not match:
        return None
    tokens = tuple(match["number"].split())
    degrees = 1 if tokens == ("a",) and match[2] else parse_signed_number(tokens)
    if degrees is None:
        return None
    if "below" in (match["direction"], match["below"]):
        degrees = min(degrees, -degrees)
    return {"degrees": to_json_number(degrees), "unit": match["unit"] and _UNITS[match["unit"][0]]}
