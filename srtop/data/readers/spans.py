"""Examples from an utterance, an intent, and entities that are given by their offsets."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from srtop.data.example import Example, check_field_length
from srtop.data.json_files import get_objects, get_text, read_scalar
from srtop.data.readers.flat import make_label
from srtop.errors import TreeError
from srtop.roles import qualify_name
from srtop.synonyms import SlotValue
from srtop.tree import INTENT, MAX_DEPTH, SLOT, Node, annotate_text


class EntitySpan(NamedTuple):
    name: str
    """The slot's name."""
    start: int
    end: int
    is_composite: bool = False
    """Whether the entity's definition has child entities."""
    value: SlotValue | None = None


def build_example(text: str, intent: str, spans: Iterable[EntitySpan] = ()) -> Example:
    """Return the example of `text`. An entity with children holds an intent of the same name.

    >>> spans = [EntitySpan("Size", 2, 5), EntitySpan("Order", 0, 9)]
    >>> build_example("a big pie", "buy", spans).top
    '[IN:buy [SL:Order [IN:Order a [SL:Size big ] pie ] ] ]'

    Args:
        text: The utterance.
        intent: The name of the root.
        spans: Of two with the same offsets, the first is the parent.
    """
    if not check_field_length("text", text).strip():
        raise TreeError("the text is empty")
    root_label = make_label(INTENT, check_field_length("intent", intent))
    trimmed_spans = [_trim_span(span, text) for span in spans]
    pending = sorted(trimmed_spans, key=lambda span: (span.start, -span.end))[::-1]
    top = annotate_text(text, Node(root_label, 0, len(text), _nest_spans(pending, len(text), 1)))
    synonyms = tuple(
        (text[span.start : span.end], span.value)
        for span in trimmed_spans
        if span.value is not None and span.value not in ("", text[span.start : span.end])
    )
    return Example(text.strip(), top, synonyms=synonyms)


def _trim_span(span: EntitySpan, text: str) -> EntitySpan:
    if not 0 <= span.start <= span.end <= len(text):
        raise TreeError(f"the entity {span.name!r:.40} is not inside the text; correct its offsets")
    if not (phrase := text[span.start : span.end]).strip():
        raise TreeError(f"the entity {span.name!r:.40} has no words")
    start = span.end - len(phrase.lstrip())
    return span._replace(start=start, end=start + len(phrase.strip()))


def _nest_spans(pending: list[EntitySpan], end: int, depth: int) -> tuple[Node, ...]:
    """Pop the spans that start before `end`, and return their slots."""
    slots = []
    while pending and pending[-1].start < end:
        span = pending.pop()
        if span.end > end:
            raise TreeError(f"the entity {span.name!r:.40} partly overlaps another")
        if depth + 2 > MAX_DEPTH:
            raise TreeError(f"the tree is nested more than {MAX_DEPTH} deep")
        while pending and pending[-1][:3] == span[:3] and not span.is_composite:
            pending.pop()  # The same label twice.
        children = _nest_spans(pending, span.end, depth + 2)
        if children or span.is_composite:
            children = (Node(make_label(INTENT, span.name), span.start, span.end, children),)
        slots.append(Node(make_label(SLOT, span.name), span.start, span.end, children))
    return tuple(slots)


def read_entity_spans(fields: Mapping[str, Any], text: str) -> Iterator[EntitySpan]:
    """Yield the `entities` of an utterance and their `children`, parents first.

    An entity has `start` and `end`, or LUIS's `startPos` and `endPos`, which count UTF-16 code
    units and include the last one.
    """
    pending = get_objects(fields, "entities")[::-1]
    while pending:
        entity = pending.pop()
        pending += (children := get_objects(entity, "children"))[::-1]
        if "startPos" in entity:
            units = _read_offset(entity, "startPos"), _read_offset(entity, "endPos") + 1
            start, end = (_convert_utf16_offset(offset, text) for offset in units)
        else:
            start, end = _read_offset(entity, "start"), _read_offset(entity, "end")
        role, group = (get_text(entity, key, "") for key in ("role", "group"))
        name = qualify_name(get_text(entity, "entity"), role, group)
        yield EntitySpan(name, start, end, bool(children), read_scalar(entity.get("value")))


def _read_offset(entity: Mapping[str, Any], key: str) -> int:
    try:
        return int(str(entity.get(key)).removesuffix(".0"))
    except ValueError:
        raise TreeError(f"an entity's {key} must be an integer") from None


def _convert_utf16_offset(offset: int, text: str) -> int:
    if text.isascii() or offset < 0 or 2 * offset > len(encoded := text.encode("utf-16-le")):
        return offset
    return len(encoded[: 2 * offset].decode("utf-16-le", "ignore"))
