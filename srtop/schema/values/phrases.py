"""The grammar of a date or time: a sequence of components, in any order, that each set fields.

A component is a regular expression over normalized tokens, and its named groups are the fields.
No field may be set twice, which bounds the search. `days` and `clock` interpret the fields.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import permutations

from srtop.schema.values.holidays import HOLIDAYS
from srtop.schema.values.lexer import Tokens, tokenize_value
from srtop.schema.values.numerals import read_numeral

type Fields = dict[str, str]

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)

_MAX_READINGS = 8
_VARIANTS = {
    "today": "todays tdy",
    "tomorrow": "tomorrows tmr tmrw tomorow tommorow tommorrow tomorrrow tomrrow",
    "yesterday": "yesterdays",
    "today night": "tonight tonights tonite",
    "night": "nighttime",
    "afternoon": "arvo",
    "noon": "midday noonish",
    "tuesday": "tues",
    "wednesday": "weds wednsday",
    "thursday": "thur thurs",
    "september": "sept",
    "february": "febuary",
    "christmas": "xmas",
    "until": "till til untill",
    "through": "thru",
    "end of day": "eod",
}
_ALIASES = {name[:3]: [name] for name in WEEKDAYS + MONTHS} | {
    variant: words.split() for words, variants in _VARIANTS.items() for variant in variants.split()
}
_REWRITES = (
    (r"(?<![a-z])([ap])(?: ?\. ?| )m\b( ?\.)?", r"\1m "),
    (r"(?<=[0-9])\.(?= ?[ap]m\b)", " "),
    (r"\bo[' \u2019]*clock\b", "oclock"),
    (r"(?<=[a-z])['\u2019] ?s\b| ['\u2019] ?s\b", ""),
    (r"\bmid[ -](?=day|night)", "mid"),
    (r"\bweek[ -]end\b", "weekend"),
    (r"\b(this|next|tomorrow) (week|weekend|morning|afternoon|evening|night)s\b", r"\1 \2"),
    (r"\bthis(?= (early |late )?(morning|afternoon|arvo|evening|night))", "today"),
    (r"\blast(?= (night|evening))", "yesterday"),
    # The lexer would drop the hyphen of "mon-fri".
    (rf"-(?=noon|midnight|tom|{'|'.join(name[:3] for name in WEEKDAYS + MONTHS)})", " - "),
    # "5 to 7 pm" in digits is a range, not 6:55.
    (r"(?<![0-9:.])(5(?= to ([6-9]|1[012])\b)|10(?= to 1[12]\b)) to", r"\1 -"),
)

_HOUR = r"(?P<hour>[01]?\d|2[0-4])"
_TWELVE_HOUR = r"(?P<hour>0?[1-9]|1[0-2]|noon|midnight)"
_MINUTE = r"(?P<minute>[0-5]\d)"
_DAY = r"(?P<day>[0-3]?\d)"
_MONTH = rf"(?P<month>{'|'.join(MONTHS)})"
_MONTH_NUMBER = r"(?P<month>0?[1-9]|1[0-2])"
_YEAR = r"(?P<year>[12]\d{3})"
_SHORT_YEAR = r"(?P<year>[12]\d{3}|\d\d)"
_WEEKDAY = rf"(?P<weekday>{'|'.join(WEEKDAYS)})"
_RELATIONS = "this|current|(?:this )?(?:coming|upcoming|past)|next|following|last|previous"
_RELATION = rf"(?:(?P<relation>{_RELATIONS}) )?"
_PERIOD = "(?P<period>day|week|weekend|month|quarter|year)"
_SEPARATOR = r"(?: [-/.] |\.)"

_COMPONENTS = (
    r"(?P<now>(right |just )?now|immediately|right away|asap|currently|at present|at the minute"
    r"|(this|present|current) (time|moment)|the moment)",
    # Dates in digits: the month comes first, unless that is impossible or the separator is a dot.
    rf"{_YEAR}{_SEPARATOR}{_MONTH_NUMBER}{_SEPARATOR}{_DAY}",
    r"(?P<year>(19|20)\d\d)(?P<month>0[1-9]|1[0-2])(?P<day>[0-3]\d)",
    rf"{_DAY}\.{_MONTH_NUMBER}\.{_SHORT_YEAR}",
    rf"{_MONTH_NUMBER}{_SEPARATOR}{_DAY}{_SEPARATOR}{_SHORT_YEAR}",
    rf"{_DAY}{_SEPARATOR}{_MONTH_NUMBER}{_SEPARATOR}{_SHORT_YEAR}",
    rf"{_MONTH_NUMBER} / {_DAY}",
    rf"{_DAY} / {_MONTH_NUMBER}",
    rf"{_MONTH_NUMBER} [-/] {_YEAR}",
    # Dates in words.
    *(_SEPARATOR.join(order) for order in permutations((_YEAR, _MONTH, _DAY))),
    rf"{_DAY}{_SEPARATOR}{_MONTH}({_SEPARATOR}(?P<year>\d\d))?",
    rf"(?P<nth>[1-5]th|last) ({_WEEKDAY}|(?P<subperiod>day|week|weekend))(?= (of|in) )",
    rf"{_RELATION}(?P<holiday>{'|'.join(sorted(HOLIDAYS, key=len, reverse=True))})( day)?",
    rf"{_RELATION}{_MONTH}( the| [-/.])? {_DAY}(th)?",
    rf"(?<!at ){_RELATION}{_DAY}(th)?( day)?( of)? {_MONTH}",
    rf"(the month of )?{_RELATION}{_MONTH}",
    rf"{_DAY}th( day)?",
    rf"{_RELATION}{_WEEKDAY}",
    r"(?P<relative_day>today|tomorrow|yesterday)",
    rf"(?P<period_relation>{_RELATIONS}|the|all)( whole| entire)? {_PERIOD}",
    rf"{_PERIOD} (?P<period_relation>after next|before last)",
    r"(?P<period>weekend)",
    r"(?P<edge>end|start|beginning) of( (?P<period>day|week|month|year))?",
    r"(?P<remainder>later( on)?|rest of|remainder of)",
    rf"(?<!at )(year )?(?<!for ){_YEAR}(?! (am|pm|hours|hrs))",
    r"(?:(?<=th )|(?<=\d )|(?<=, )|(?<=of )|(?<=in )|"
    + "|".join(f"(?<={month} )" for month in MONTHS)
    + r")(?P<year>(19|20) \d\d)",
    # Times.
    r"(a )?(?P<offset>half|quarter|[1-5]?\d)( minutes?| mins?)? (?P<direction>past|after) "
    + _TWELVE_HOUR,
    r"(a )?(?P<offset>quarter|5|10|20|25|[1-5]?\d(?= min))( minutes?| mins?)? "
    rf"(?P<direction>to|until|before) {_TWELVE_HOUR}",
    rf"(?P<offset>half) {_TWELVE_HOUR}",
    r"(12 (: 00 )?(oclock )?)?(?P<hour>noon|midnight)",
    rf"{_HOUR}( : |\.| \. | , | h | ){_MINUTE}( : (?P<second>[0-5]\d))?( hours| hrs)?",
    rf"{_HOUR}{_MINUTE}((?<=\d{{4}}) (hours|hrs))?",
    rf"(?<!in )(?<!the ){_TWELVE_HOUR}",
    rf"(?<=at ){_HOUR}( h)?",
    rf"{_HOUR}(?= (oclock|am|pm))",
    r"(?:(?<=\d )|(?<=oclock ))(?P<meridiem>[ap])m?",
    r"(?P<part>((early|late) (in the )?)?(morning|afternoon|evening|night)"
    r"|overnight|lunch ?time)( time)?",
    rf"(?<!at )(?<!in )(?<!for ){_DAY}(?P<bare_day>)",
    rf"for {_YEAR}",
    # Words that set no field.
    r"(?<=\d )(oclock|ish)|sharp|all day",
    r"(at|on|in|of|the|for|by|,|around|about|approximately|exactly|during|over|throughout"
    r"|sometime|starting)(?= .)",
)


def tokenize_datetime(text: str) -> Tokens:
    """Split `text` into tokens, with one spelling for each calendar word."""
    text = text.lower()
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return tuple([word for token in tokenize_value(text) for word in _ALIASES.get(token, [token])])


def iter_fields(tokens: Tokens) -> Iterator[Fields]:
    """Yield the fields of each way to read all of `tokens`, in order of preference.

    >>> next(iter_fields(tokenize_datetime("Fri. at seven oh five p.m.")))
    {'weekday': 'friday', 'hour': '7', 'minute': '05', 'meridiem': 'p'}
    """
    phrase = _write_digits(tokens)

    @cache
    def match_suffix(position: int) -> list[Fields]:
        if position == len(phrase):
            return [{}]
        readings: list[Fields] = []
        for component in _compile_components():
            if match := component.match(phrase, position):
                fields = {
                    name: text for name, text in match.groupdict().items() if text is not None
                }
                for rest in match_suffix(match.end()):
                    if _are_compatible(fields, rest) and fields | rest not in readings:
                        readings.append(fields | rest)
        return readings[:_MAX_READINGS]

    return iter(match_suffix(0))


def _are_compatible(fields: Fields, other: Fields) -> bool:
    """Only the day may be named twice, as in "today at 8 this evening"."""
    return all(
        name == "relative_day" and fields[name] == other[name]
        for name in fields.keys() & other.keys()
    )


@cache
def _compile_components() -> list[re.Pattern[str]]:
    return [re.compile(f"(?:{component}) ", re.ASCII) for component in _COMPONENTS]


def _write_digits(tokens: Tokens) -> str:
    """Join `tokens`, with a space after each: "twenty first" as "21th" and "oh five" as "05"."""
    phrase, index = "", 0
    while index < len(tokens):
        numeral = read_numeral(tokens, index)
        if numeral and (numeral.end > index + 1 or tokens[index].isalpha()):
            phrase += f"{numeral.value}{'th' * numeral.is_ordinal} "
            index = numeral.end
        else:
            phrase += f"{tokens[index]} "
            index += 1
    return re.sub(r"(?<=\d )(?:oh|o|0) (?=\d )", "0", phrase)
