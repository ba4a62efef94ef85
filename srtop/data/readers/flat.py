"""Helpers for the flat formats: one intent, slots that contain only words, no label prefixes."""

import re
from collections.abc import Iterator

from srtop.errors import TreeError


def make_label(prefix: str, name: str) -> str:
    """Join `prefix` and `name` into a label that the TOP notation can represent.

    >>> make_label("IN:", " book flight")
    'IN:book_flight'
    """
    if not (sanitized_name := re.sub(r"[\s\[\]]+", "_", name.strip())):
        raise TreeError("an intent or a slot has no name")
    return prefix + sanitized_name


def strip_markup(annotated: str, markup: re.Pattern[str]) -> str:
    """Return the utterance in `annotated`. The group `text` of `markup` matches a slot's words."""
    return markup.sub(r"\g<text>", annotated)


def find_markup(
    annotated: str, markup: re.Pattern[str]
) -> Iterator[tuple[re.Match[str], int, int]]:
    """Yield each match of `markup` in `annotated`, with its span in the stripped utterance."""
    removed_length = 0
    for match in markup.finditer(annotated):
        start = match.start() - removed_length
        yield match, start, start + len(match["text"])
        removed_length += len(match[0]) - len(match["text"])
