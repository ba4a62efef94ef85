"""Synonyms: the value that a slot's text stands for, looked up by the slot's label."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from srtop.roles import split_name
from srtop.text import segment_words
from srtop.tree import Node

type SlotValue = str | bool | int | float
type SynonymTables = Mapping[str, Mapping[str, SlotValue]]
"""Values by slot label and normalized slot text."""

ANY_SLOT = ""
"""The label of the table that applies to every slot, after the slot's own."""

_PUNCTUATION_FORMS = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc\u00b4`", "'")
    | dict.fromkeys("\u201c\u201d", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
)


@lru_cache(maxsize=4096)
def normalize_slot_text(text: str) -> str:
    """Return `text` in a form that ignores case, spacing, accent composition and quote style.

    >>> normalize_slot_text("Co\\u0302te  d\\u2019Ivoire") == normalize_slot_text("côte d'ivoire")
    True
    """
    text = unicodedata.normalize("NFKC", text.translate(_PUNCTUATION_FORMS)).casefold()
    return " ".join([text[start:end] for start, end in segment_words(text)])


def resolve_synonym(tables: SynonymTables, label: str, text: str) -> SlotValue:
    """Return the value of `text` in a slot with `label`, or `text` if it has no synonym."""
    for table in (tables.get(label), tables.get(ANY_SLOT)):
        if table and (value := table.get(normalize_slot_text(text))) is not None:
            return value
    return text


def build_synonym_tables(
    examples: Iterable[tuple[str, Node, Sequence[tuple[str, SlotValue]]]],
    inherited: SynonymTables,
) -> dict[str, dict[str, SlotValue]]:
    """Assign each synonym of the training data to the slot labels that it belongs to.

    A pair whose text is a slot of its own example belongs to that slot's label. Any other pair is
    from a synonym list. It belongs to the labels that have its text or its value in some example,
    and to every slot if none has. A value is also a synonym of itself. The roles and groups of
    one entity share their synonyms.

    Args:
        examples: Each example's text, its tree over characters, and its (text, value) pairs.
        inherited: The tables of the model that training continues from. New pairs override them.
    """
    annotated: list[tuple[str, str, SlotValue]] = []
    listed: list[tuple[str, SlotValue]] = []
    labels_by_text: defaultdict[str, set[str]] = defaultdict(set)
    labels_by_entity: defaultdict[str, set[str]] = defaultdict(set)
    for text, tree, pairs in examples:
        slots = [(node.label, text[node.start : node.end]) for node in tree.walk() if node.is_slot]
        for label, _ in slots:
            labels_by_entity[split_name(label).entity].add(label)
        for slot_text, value in pairs:
            if slot := next((slot for slot in slots if slot[1] == slot_text), None):
                slots.remove(slot)
                annotated.append((*slot, value))
                labels_by_text[normalize_slot_text(str(value))].add(slot[0])
            else:
                listed.append((slot_text, value))
        for label, slot_text in slots:
            labels_by_text[normalize_slot_text(slot_text)].add(label)

    entries = [
        (label, text, value)
        for text, value in listed
        for label in _find_labels(labels_by_text, str(value), text)
    ] + annotated
    tables = defaultdict(dict, {label: dict(table) for label, table in inherited.items()})
    for label, text, value in entries:
        for entity_label in sorted(labels_by_entity.get(split_name(label).entity, [label])):
            tables[entity_label].setdefault(normalize_slot_text(str(value)), value)
            tables[entity_label][normalize_slot_text(text)] = value
    return dict(tables)


def _find_labels(labels_by_text: Mapping[str, set[str]], *texts: str) -> list[str]:
    """Return the labels of the first of `texts` that a slot has, or else `ANY_SLOT`."""
    matches = (labels_by_text.get(normalize_slot_text(text)) for text in texts)
    return sorted(next(filter(None, matches), [ANY_SLOT]))
