"""Finds typed values in a whole utterance, and gives them the shape of Duckling's.

Each dimension has a trigger, which one of a value's tokens must match, and a reader of a whole
span. The trigger keeps out what Duckling calls latent, such as a bare "7" as a time.
"""

import re
from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from srtop.schema.duckling import amounts, identifiers, times
from srtop.schema.values.lexer import PREPOSITIONS

MAX_VALUE_TOKENS = 12

_TOKEN = re.compile(r"\d+(?:[.,:]\d+)*|[^\W\d_]+|\S")
_FIRST_TOKEN = re.compile(r"[^,:;!?'\"()\[\]/&@+]")
_LAST_TOKEN = re.compile(r"(?!an?$)[^.,:;!?'\"()\[\]/&@+-]")
_SIGN_OR_POINT = re.compile(r"(?<!\w)(\.\d|-\S)")
_NON_INITIAL_WORDS = PREPOSITIONS | {"the", "in", "from", "after", "within", "another", "all"}
_NON_INITIAL_TIME_WORDS = (PREPOSITIONS - {"at", "on"}) | {"and", "over", "through"}


class ValueMatch(NamedTuple):
    dimension: str
    start: int
    end: int
    value: dict[str, Any]
    """Duckling's `value` object."""


def find_values(text: str, dimensions: Collection[str], local_now: datetime) -> list[ValueMatch]:
    """Return the values in `text`, in order. As in Duckling, none is inside a longer one.

    >>> now = datetime.fromisoformat("2027-03-01T09:30Z")
    >>> [match[:3] for match in find_values("$5 for 2", ["number", "amount-of-money"], now)]
    [('amount-of-money', 0, 2), ('number', 7, 8)]

    Args:
        text: The utterance.
        dimensions: The names of the dimensions to find.
        local_now: The reference time, from `localize_now`.
    """
    matches: list[ValueMatch] = []
    for dimension in dict.fromkeys(dimensions):
        if dimension in identifiers.FINDERS:
            spans = identifiers.FINDERS[dimension](text)
        elif dimension == "time":
            read_time = partial(times.read_time, local_now=local_now)
            spans = _scan_spans(text, times.is_trigger, read_time, _NON_INITIAL_TIME_WORDS)
        else:
            spans = _scan_spans(text, *amounts.READERS[dimension], _NON_INITIAL_WORDS)
        matches += [ValueMatch(dimension, *span) for span in spans]
    outermost = [
        match
        for match in matches
        if not any(
            other.start <= match.start and match.end <= other.end and other[1:3] != match[1:3]
            for other in matches
        )
    ]
    return sorted(outermost, key=lambda match: match.start)


def _scan_spans(
    text: str,
    is_trigger: Callable[[str], object],
    read_value: Callable[[str], dict[str, Any] | None],
    non_initial_words: Collection[str],
) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """Yield the leftmost and longest spans that have a trigger and that `read_value` accepts."""
    tokens = list(_TOKEN.finditer(text))
    triggers = [bool(is_trigger(token[0].lower())) for token in tokens]
    next_index = 0
    for first, token in enumerate(tokens):
        word, start = token[0].lower(), token.start()
        if first < next_index or word in non_initial_words or not _FIRST_TOKEN.match(word):
            continue
        if word in ("-", ".") and not _SIGN_OR_POINT.match(text, start):
            continue
        for last in reversed(range(first, min(first + MAX_VALUE_TOKENS, len(tokens)))):
            if not any(triggers[first : last + 1]):
                break
            end = tokens[last].end()
            if _LAST_TOKEN.match(tokens[last][0]) and (value := read_value(text[start:end])):
                yield start, end, value
                next_index = last + 1
                break
