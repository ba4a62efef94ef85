"""One Rasa example, with entities as `[text](entity:value)` or as `[text]{"entity": ...}`."""

import json
import math
import re
from collections.abc import Callable
from typing import Any

from srtop.data.example import Example, check_field_length
from srtop.data.readers.flat import find_markup, make_label, strip_markup
from srtop.errors import TreeError
from srtop.roles import qualify_name
from srtop.synonyms import SlotValue
from srtop.tree import INTENT, SLOT, Node, annotate_text

_MARKUP = re.compile(
    r"\[(?P<text>[^\[\]]+)\](?:\((?P<short>[^()]*)\)|(?P<json>\{[^{}]*\}|\[\s*\{[^\[\]]*\]))"
)
_MALFORMED_MARKUP = re.compile(
    r"""
      \] [({]                                          # text](entity)    [text](entity
    | \] \s+ (?: \{" | \( [\w.-]+ (?: :[^()]* )? \) )  # [text] (entity)  [text] {"entity": ...}
    | \] [\w.-]+ \)                                    # [text]entity)
    | \[ [^\[\]]* [^\s\[\]] \( [\w.:-]+ \)             # [text(entity)
    | \) \[ [\w.-]+ \]                                 # (text)[entity]
    | \{ \s* "entity" \s* :                            # text{"entity": ...}
    """,
    re.VERBOSE,
)


def read_markup(intent: str, annotated: str, warn: Callable[[str], None]) -> Example:
    """Build an example from one line of an intent's examples.

    Args:
        intent: The intent's name.
        annotated: The utterance with its entity markup.
        warn: Receives the warnings about unused entity attributes.
    """
    root_label = make_label(INTENT, check_field_length("intent", intent))
    text = strip_markup(check_field_length("example", annotated), _MARKUP)
    if _MALFORMED_MARKUP.search(text):
        raise TreeError('a broken annotation; write [text](entity) or [text]{"entity": "name"}')
    slots = []
    synonyms: list[tuple[str, SlotValue]] = []
    for match, start, end in find_markup(annotated, _MARKUP):
        entity, *extra_entities = _read_entities(match)
        role, group = (entity.pop(key, None) for key in ("role", "group"))
        qualifiers = ("" if part is None else str(part).strip() for part in (role, group))
        name = qualify_name(make_label("", entity.pop("entity")), *qualifiers)
        slots.append(Node(make_label(SLOT, name), start, end))
        value = entity.pop("value", None)
        if isinstance(value, list | dict) or (
            isinstance(value, float) and not math.isfinite(value)
        ):
            warn("a Rasa entity's value that is no text, number or boolean is not used")
        elif value not in (None, ""):
            synonyms.append((match["text"].strip(), value))
        for key in entity:
            warn(f"a Rasa entity's {key} is not used")
        for _ in extra_entities:
            warn("a second Rasa entity on the same words is not used")
    top = annotate_text(text, Node(root_label, 0, len(text), tuple(slots)))
    return Example(text, top, synonyms=tuple(synonyms))


def _read_entities(match: re.Match[str]) -> list[dict[str, Any]]:
    if match["json"] is None:
        name, _, value = match["short"].partition(":")
        return [{"entity": name, "value": value.strip()}]
    try:
        annotation = json.loads(match["json"])
        json.dumps(annotation, ensure_ascii=False).encode()  # Rejects an unpaired surrogate.
    except ValueError, RecursionError:
        raise TreeError(f"the annotation {match['json'][:60]} is not JSON") from None
    entities = annotation if isinstance(annotation, list) else [annotation]
    if not isinstance(entities[0].get("entity"), str):
        raise TreeError(f'the annotation {match["json"][:60]} names no "entity"')
    return entities
