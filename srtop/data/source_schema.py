"""The part of a model's schema that a source defines: lists, synonyms, types and patterns.

A reader passes parts to `ReadDiagnostics.add_schema`, in the JSON form of `Schema`:

    {"lists": {"city": ["Oslo", {"value": "New York", "texts": ["NYC"]}]},
     "slots": {"origin": {"list": "city"}, "seats": {"type": "number"}}}

Any key of `Schema` is merged and stored alike. A source should leave `intents` out, because an
intent in a schema denies the slots that it does not name.
"""

import json
from collections.abc import Mapping
from typing import Any

from srtop.errors import SrtopError

type SchemaPart = dict[str, Any]


def merge_schema_part(target: SchemaPart, part: Mapping[str, Any]) -> None:
    """Add `part` to `target`. Mappings merge, lists are concatenated, and earlier scalars win.

    >>> target = {"lists": {"a": ["x"]}, "slots": {"n": {"type": "number"}}}
    >>> merge_schema_part(target, {"lists": {"a": ["y"]}, "slots": {"n": {"type": "text"}}})
    >>> target
    {'lists': {'a': ['x', 'y']}, 'slots': {'n': {'type': 'number'}}}
    """
    for key, value in part.items():
        existing = target.setdefault(key, type(value)() if type(value) in (dict, list) else value)
        if isinstance(existing, dict) and isinstance(value, dict):
            merge_schema_part(existing, value)
        elif isinstance(existing, list) and isinstance(value, list):
            existing += value


def check_schema_part(part: Any) -> SchemaPart:
    """Return `part`, which was stored with a row, or raise if it lacks the form of a schema."""
    if isinstance(part, dict):
        lists, slots = part.get("lists", {}), part.get("slots", {})
        if (
            isinstance(lists, dict)
            and isinstance(slots, dict)
            and all(map(_is_entry_list, lists.values()))
            and all(map(_is_slot_definition, slots.values()))
        ):
            return part
    raise SrtopError("the source_schema is not what `srtop data export` wrote; export it again")


def _is_entry_list(entries: object) -> bool:
    return isinstance(entries, list) and all(map(_is_entry, entries))


def _is_entry(entry: object) -> bool:
    match entry:
        case {"value": str(), "texts": list(texts)}:
            return all(isinstance(text, str) for text in texts)
    return isinstance(entry, str)


def _is_slot_definition(slot: object) -> bool:
    return isinstance(slot, dict) and all(
        isinstance(slot.get(key) or "", str) for key in ("list", "pattern")
    )


def remove_duplicates(value: Any) -> Any:
    """Return a copy of a schema part, or of a value in one, whose lists have each item once."""
    if isinstance(value, dict):
        return {key: remove_duplicates(item) for key, item in value.items()}
    if isinstance(value, list):
        return list({json.dumps(item, sort_keys=True): item for item in value}.values())
    return value
