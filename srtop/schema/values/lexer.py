"""The tokens of a value's text: lowercase words, numeric literals and symbols."""

import re
import unicodedata
from collections.abc import Container

type Tokens = tuple[str, ...]

MAX_TOKENS = 40
APPROXIMATIONS = frozenset({"about", "around", "approximately", "roughly", "exactly", "just"})
PREPOSITIONS = APPROXIMATIONS | {"at", "by", "for", "of", "on", "to"}

_CHARACTER_FORMS = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u2018\u2019\u02bc`", "'")
    | dict.fromkeys("\u00ba\u02da", "°")
    | {"℃": "°c", "℉": "°f", "&": " and ", "@": " at "}
    | {
        fraction: " " + unicodedata.normalize("NFKC", fraction).replace("\u2044", "/")
        for fraction in "½⅓⅔¼¾⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
    }
)
_SEPARATOR = re.compile(
    r"""
      (?<=[a-z0-9]) - (?=[a-z])   # twenty-one, 10-minute
    | (?<=[a-z]) \. (?![0-9])     # Oct. 5, 6 p.m.
    | [\s.,!?]+ $
    """,
    re.VERBOSE,
)
_TOKEN = re.compile(r"[0-9]+(?:[.,][0-9]+)*|(?<![a-z])\.[0-9]+|[^\W\d_]+|\S")


def tokenize_value(text: str) -> Tokens:
    """Split `text` into tokens. A text with more than `MAX_TOKENS` gives none.

    >>> tokenize_value("Twenty-one min., 1½ hrs!")
    ('twenty', 'one', 'min', ',', '1', '1', '/', '2', 'hrs')
    """
    tokens = _TOKEN.findall(_SEPARATOR.sub(" ", text.translate(_CHARACTER_FORMS).lower()))
    return tuple(tokens) if len(tokens) <= MAX_TOKENS else ()


def strip_leading(tokens: Tokens, words: Container[str] = PREPOSITIONS) -> Tokens:
    """Return `tokens` without the run of `words` at their start."""
    while tokens and tokens[0] in words:
        tokens = tokens[1:]
    return tokens
