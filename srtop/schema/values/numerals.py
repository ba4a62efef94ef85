"""Cardinals, ordinals, decimals and fractions, in English words, digits or both."""

import re
from fractions import Fraction
from typing import NamedTuple

from srtop.schema.values.lexer import PREPOSITIONS, Tokens, strip_leading, tokenize_value

_VALUES = [*range(20), *range(20, 100, 10)]
_CARDINAL_WORDS = """zero one two three four five six seven eight nine ten eleven twelve thirteen
    fourteen fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy
    eighty ninety"""
_ORDINAL_WORDS = """zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh
    twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth
    thirtieth fortieth fiftieth sixtieth seventieth eightieth ninetieth"""
CARDINALS = dict(zip(_CARDINAL_WORDS.split(), _VALUES, strict=True))
ORDINALS = dict(zip(_ORDINAL_WORDS.split(), _VALUES, strict=True))
_SMALL_NUMBERS = CARDINALS | ORDINALS | {"fourty": 40, "nought": 0, "naught": 0}
_SCALES = (
    ("trillion", 10**12),
    ("billion", 10**9),
    ("crore", 10**7),
    ("million", 10**6),
    ("lakh", 10**5),
    ("thousand", 1000),
    ("hundred", 100),
)
_MULTIPLIERS = (
    dict(_SCALES)
    | {f"{word}s": value for word, value in _SCALES}
    | dict.fromkeys(("dozen", "dozens", "doz"), 12)
    | {"k": 1000, "grand": 1000, "mil": 10**6, "mn": 10**6, "bn": 10**9}
)
_DENOMINATORS = (
    {word: value for word, value in ORDINALS.items() if value > 2}
    | {f"{word}th": value for word, value in _SCALES}
    | {"half": 2, "halve": 2, "quarter": 4}
)
_DIGITS = {word: str(value) for word, value in CARDINALS.items()}
_DIGITS |= dict.fromkeys(("oh", "o", "nought", "naught"), "0")
_ARTICLES = ("a", "an")
_LITERAL_FORMATS: tuple[tuple[re.Pattern[str], dict[int, str]], ...] = (
    (re.compile(r"[0-9]*\.?[0-9]+"), {}),
    (re.compile(r"[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3}(\.[0-9]+)?"), {ord(","): ""}),
    (re.compile(r"[0-9]+,[0-9]{1,2}"), {ord(","): "."}),
    (re.compile(r"[1-9][0-9]{0,2}(\.[0-9]{3})+(,[0-9]+)?"), {ord("."): "", ord(","): "."}),
)
_SPACED_LITERAL = re.compile(r"[1-9][0-9]{0,2}( [0-9]{3})+([.,][0-9]+)?")


class Numeral(NamedTuple):
    """A number, and the index after its last token."""

    value: Fraction | int
    end: int
    is_ordinal: bool


def resolve_number(text: str) -> int | float | None:
    """Return the number that `text` denotes."""
    number = parse_signed_number(strip_leading(tokenize_value(text)))
    return None if number is None else to_json_number(number)


def resolve_ordinal(text: str) -> int | None:
    """Return the position that `text` denotes: 21 for "the twenty-first"."""
    tokens = _add_implicit_one(strip_leading(tokenize_value(text), PREPOSITIONS | {"the"}))
    numeral = read_numeral(tokens, 0)
    is_whole_text = numeral and numeral.is_ordinal and tokens[numeral.end :] in ((), ("one",))
    return int(numeral.value) if numeral and is_whole_text and numeral.value % 1 == 0 else None


def to_json_number(number: Fraction | int) -> int | float:
    """Return `number` as an `int` if it is whole, and otherwise as a `float`."""
    return int(number) if number.denominator == 1 else float(number)


def parse_signed_number(tokens: Tokens) -> Fraction | int | None:
    """Return the value of all of `tokens`, which may begin with a sign."""
    if tokens[:1] in (("-",), ("minus",), ("negative",)):
        number = parse_number(tokens[1:])
        return None if number is None else -number
    return parse_number(tokens[1:] if tokens[:1] in (("+",), ("plus",)) else tokens)


def parse_number(tokens: Tokens) -> Fraction | int | None:
    """Return the value of all of `tokens` as a number with no sign."""
    tokens = _add_implicit_one(tokens)
    if (number := _parse_mixed_number(tokens)) is not None:
        return number
    if not tokens or tokens[-1] not in _MULTIPLIERS:
        return None
    factor = strip_leading(tokens[-2::-1], {"a", "of"})[::-1]  # half (of) a million
    number = _parse_mixed_number(factor)
    if number is None or _MULTIPLIERS.get(factor[-1], 0) >= max(_MULTIPLIERS[tokens[-1]], 1000):
        return None
    return number * _MULTIPLIERS[tokens[-1]]


def parse_fraction(tokens: Tokens) -> Fraction | None:
    """Return the value of all of `tokens` as a fraction: "half", "two thirds", "3/4"."""
    match tokens:
        case ["half" | "quarter" as word]:
            return Fraction(1, _DENOMINATORS[word])
        case [numerator, "/" | "over", denominator] | [numerator, "out", "of", denominator]:
            dividend, divisor = _parse_cardinal((numerator,)), _parse_cardinal((denominator,))
            return Fraction(dividend, divisor) if dividend is not None and divisor else None
        case [*head, word] if head and word.removesuffix("s") in _DENOMINATORS:
            count = 1 if head in (["a"], ["an"]) else _parse_cardinal(tuple(head))
            # "twenty fifth" is an ordinal, and "twenty fifths" a fraction.
            if count == 1 or (count and word.endswith(("s", "quarter"))):
                return Fraction(count, _DENOMINATORS[word.removesuffix("s")])
    return None


def read_numeral(tokens: Tokens, start: int, scale_index: int = 0) -> Numeral | None:
    """Read the longest cardinal or ordinal at `start`, using `_SCALES` from `scale_index` on."""
    numeral = _read_small_numeral(tokens, start)
    for index in reversed(range(scale_index, len(_SCALES))):
        if numeral is None or numeral.is_ordinal or numeral.end == len(tokens):
            break
        word, scale = _SCALES[index]
        end = numeral.end + 1
        if tokens[numeral.end] == f"{word}th":
            return Numeral(numeral.value * scale, end, True)
        if tokens[numeral.end] == word:
            numeral = Numeral(numeral.value * scale, end, False)
            has_separator = tokens[end : end + 1] in (("and",), (",",))
            remainder = read_numeral(tokens, end + has_separator, index + 1)
            if remainder and 0 < remainder.value < scale:
                numeral = remainder._replace(value=numeral.value + remainder.value)
    return numeral


def _read_small_numeral(tokens: Tokens, start: int) -> Numeral | None:
    """Read a literal, or a number below 100 in words."""
    token, next_token = (*tokens[start : start + 2], "", "")[:2]
    if token in _SMALL_NUMBERS:
        value = _SMALL_NUMBERS[token]
        if value >= 20 and token not in ORDINALS and 0 < _SMALL_NUMBERS.get(next_token, 0) < 10:
            return Numeral(value + _SMALL_NUMBERS[next_token], start + 2, next_token in ORDINALS)
        return Numeral(value, start + 1, token in ORDINALS)
    if not token[-1:].isdigit():
        return None
    for pattern, translation in _LITERAL_FORMATS:
        if pattern.fullmatch(token):
            is_ordinal = next_token in ("st", "nd", "rd", "th")
            literal = int(token) if token.isdigit() else Fraction(token.translate(translation))
            return Numeral(literal, start + 1 + is_ordinal, is_ordinal)
    return None


def _add_implicit_one(tokens: Tokens) -> Tokens:
    """Turn "hundred" and "a hundred" into "one hundred"."""
    rest = tokens[1:] if tokens and tokens[0] in _ARTICLES else tokens
    is_scale = rest and len(rest[0]) > 3 and rest[0].removesuffix("th") in _MULTIPLIERS
    return ("one", *rest) if is_scale and not rest[0].endswith("s") else tokens


def _parse_cardinal(tokens: Tokens) -> Fraction | int | None:
    numeral = read_numeral(tokens, 0)
    if numeral and numeral.end == len(tokens) and not numeral.is_ordinal:
        return numeral.value
    if _SPACED_LITERAL.fullmatch(" ".join(tokens)):
        return Fraction("".join(tokens).replace(",", "."))
    return None


def _parse_mixed_number(tokens: Tokens) -> Fraction | int | None:
    """Parse a cardinal, a fraction, or a cardinal followed by a fraction or by decimals."""
    if (number := _parse_cardinal(tokens)) is not None:
        return number
    if tokens[tokens[:1] == ("a",) :] in (("couple",), ("couple", "of"), ("pair",), ("pair", "of")):
        return 2
    if "point" in tokens:
        index = tokens.index("point")
        whole = _parse_cardinal(tokens[:index]) if index else 0
        decimals = _parse_decimals(tokens[index + 1 :])
        return None if whole is None or decimals is None or whole % 1 else whole + decimals
    for index in range(max(1, len(tokens) - 4), len(tokens)):
        has_conjunction = tokens[index] == "and"
        if has_conjunction or "/" in tokens[index:]:
            fraction = parse_fraction(tokens[index + has_conjunction :])
            if fraction and fraction < 1 and (whole := _parse_cardinal(tokens[:index])):
                scale = _MULTIPLIERS.get(tokens[index - 1], 1)  # a million and a half
                return whole + fraction * (scale if scale >= 1000 else 1)
    return parse_fraction(tokens)


def _parse_decimals(tokens: Tokens) -> Fraction | None:
    """Parse what follows "point": "oh five", "twenty five" or "25"."""
    numeral = _read_small_numeral(tokens, 0)
    if numeral and numeral.end == len(tokens) == 2 and not numeral.is_ordinal:
        return Fraction(numeral.value, 100)
    digits = "".join([_DIGITS.get(token, token) for token in tokens])
    return Fraction(f"0.{digits}") if digits.isascii() and digits.isdigit() else None
