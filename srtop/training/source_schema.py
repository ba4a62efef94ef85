"""Combines the schema parts of a training source with the schema that the user passed."""

from collections import defaultdict
from typing import Any

from pydantic import ValidationError

from srtop.data.reading import log_note
from srtop.data.source_schema import SchemaPart, merge_schema_part, remove_duplicates
from srtop.errors import SrtopError
from srtop.schema.definition import MAX_SLOTS, Schema
from srtop.schema.lists import MAX_ENTRY_LENGTH, MAX_LISTS, MAX_STORED_ENTRIES, flatten_lists
from srtop.schema.patterns import compile_pattern
from srtop.synonyms import SynonymTables, normalize_slot_text
from srtop.tree import SLOT


def combine_schemas(explicit: Schema | None, source: SchemaPart) -> Schema | None:
    """Return `explicit` with the parts of `source` that it does not define, or None if neither is.

    If `explicit` is an earlier model's, `source` overrides what that model's source defined.
    A source was not written for a schema's limits, so what exceeds one is left out, with a note.
    """
    if not source:
        return explicit
    combined, earlier_source = _separate_source_parts(explicit or Schema())
    explicit_keys = _list_keys(combined)
    for section, name in _list_keys(source):
        if section != "lists":
            earlier_source.get(section, {}).pop(name, None)
    merge_schema_part(combined, source)
    merge_schema_part(combined, earlier_source)
    combined = remove_duplicates(combined)
    combined["lists"] = _limit_lists(combined.get("lists", {}), explicit or Schema())
    combined["slots"] = _limit_slots(combined.get("slots", {}), combined["lists"])
    combined["source_keys"] = sorted(_list_keys(combined) - explicit_keys)
    try:
        return Schema.model_validate(combined)
    except ValidationError as error:
        details = error.errors()[0]
        key = ".".join(map(str, details["loc"]))
        raise SrtopError(f"The source's schema is invalid at {key}: {details['msg']}.") from None


def remove_source_parts(schema: Schema) -> Schema:
    """Return what a schema file defined of `schema`. Only that says which slots are allowed."""
    return Schema.model_validate(_separate_source_parts(schema)[0])


def _separate_source_parts(schema: Schema) -> tuple[SchemaPart, SchemaPart]:
    explicit, source = schema.to_dict(), defaultdict[str, dict[str, Any]](dict)
    for section, name in sorted(_list_keys(explicit) & set(schema.source_keys)):
        source[section][name] = explicit[section].pop(name)
    explicit.pop("source_keys", None)
    return explicit, source


def _list_keys(part: SchemaPart) -> set[tuple[str, str]]:
    return {(key, name) for key, names in part.items() if isinstance(names, dict) for name in names}


def add_list_synonyms(inherited: SynonymTables, source: SchemaPart) -> SynonymTables:
    """Return `inherited` with the synonyms in the lists of `source`, under their slots."""
    tables = dict(inherited)
    for name, slot in source.get("slots", {}).items():
        entries = source.get("lists", {}).get(slot.get("list"), [])
        if table := {
            normalize_slot_text(text): entry["value"]
            for entry in reversed(entries)
            if isinstance(entry, dict)
            for text in (entry["value"], *entry["texts"])
        }:
            tables[SLOT + name] = {**tables.get(SLOT + name, {}), **table}
    return tables


def _limit_lists(lists: dict[str, list[Any]], explicit: Schema) -> dict[str, list[Any]]:
    """The lists of `explicit` come first, and are within the limits."""
    limited = dict(explicit.lists)
    text_counts = {name: _count_texts(entries) for name, entries in limited.items()}
    for name, entries in lists.items():
        short_entries = list(filter(None, map(_remove_long_texts, entries)))
        if short_entries != entries:
            log_note(f"texts of over {MAX_ENTRY_LENGTH} characters are left out of the list {name}")
        new_counts = text_counts | {name: _count_texts(short_entries)}
        if len(new_counts) > MAX_LISTS or sum(new_counts.values()) > MAX_STORED_ENTRIES:
            log_note(
                f"the source's list {name} is not used, because a model has at most "
                f"{MAX_LISTS} lists and {MAX_STORED_ENTRIES:,} texts"
            )
        else:
            limited[name], text_counts = short_entries, new_counts
    flatten_lists(limited, MAX_STORED_ENTRIES)
    return limited


def _count_texts(entries: list[Any]) -> int:
    return sum(max(len(entry["texts"]), 1) if isinstance(entry, dict) else 1 for entry in entries)


def _remove_long_texts(entry: Any) -> Any:
    if isinstance(entry, str):
        return entry if len(entry) <= MAX_ENTRY_LENGTH else None
    texts = [text for text in entry["texts"] if len(text) <= MAX_ENTRY_LENGTH]
    return {**entry, "texts": texts} if len(entry["value"]) <= MAX_ENTRY_LENGTH else None


def _limit_slots(slots: dict[str, Any], lists: dict[str, list[Any]]) -> dict[str, Any]:
    if excess_names := ", ".join(list(slots)[MAX_SLOTS:]):
        log_note(f"a schema defines at most {MAX_SLOTS} slots, so these are text: {excess_names}")
    limited = dict(list(slots.items())[:MAX_SLOTS])
    for name, slot in limited.items():
        if slot.get("list") not in lists:
            slot.pop("list", None)
            slot.pop("closed", None)
        try:
            compile_pattern(slot.get("pattern") or "")
        except SrtopError as error:
            log_note(f"the pattern of the slot {name} is not used: {error}")
            del slot["pattern"]
    return limited
