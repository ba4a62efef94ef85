"""MASSIVE's notation: an intent beside an utterance with `[slot : words]` in it."""

import re

from srtop.data.readers.flat import find_markup, make_label, strip_markup
from srtop.errors import TreeError
from srtop.tree import INTENT, SLOT, Node, annotate_text

_MARKUP = re.compile(r"\[(?P<name>[^\[\]:]+):\s*(?P<text>[^\[\]]*)\]")


def read_annotation(intent: str, annotated: str) -> tuple[str, str]:
    """Return the utterance in `annotated`, and its tree with `intent` at the root.

    >>> read_annotation("alarm_set", "wake me at [time : nine]")
    ('wake me at nine', '[IN:alarm_set wake me at [SL:time nine ] ]')
    """
    text = strip_markup(annotated, _MARKUP)
    if "[" in text or "]" in text:
        raise TreeError("a bracket is not part of a [slot : words] annotation")
    slots = tuple(
        Node(make_label(SLOT, match["name"]), start, end)
        for match, start, end in find_markup(annotated, _MARKUP)
    )
    return text, annotate_text(text, Node(make_label(INTENT, intent), 0, len(text), slots))
