"""Snips data sets in JSON, and the files of the Snips benchmark of 2017."""

from collections.abc import Iterator
from typing import Any

from srtop.data.example import Example
from srtop.data.json_files import JsonObject, get_objects, get_text, get_texts, iterate_members
from srtop.data.readers.entities import EntityCatalog
from srtop.data.readers.spans import EntitySpan, build_example
from srtop.data.reading import LocatedExample, ReadDiagnostics

BUILT_IN_TYPES = {
    "snips/number": "number",
    "snips/ordinal": "ordinal",
    "snips/duration": "duration",
    "snips/amountOfMoney": "money",
    "snips/temperature": "temperature",
    **dict.fromkeys(["snips/datetime", "snips/date", "snips/time"], "datetime"),
    **dict.fromkeys(["snips/datePeriod", "snips/timePeriod"], "datetime"),
}


def is_snips_dataset(document: JsonObject) -> bool:
    match document:
        case {"intents": dict(intents)}:
            return any(isinstance(item, dict) and "utterances" in item for item in intents.values())
    match list(document.values()):
        case [[{"data": [{"text": _}, *_]}, *_], *_]:  # The benchmark: utterances by intent.
            return True
    return False


def read_snips_dataset(
    document: JsonObject, location: str, diagnostics: ReadDiagnostics
) -> Iterator[LocatedExample]:
    """Read `document`, the content of the file at `location`."""
    catalog = EntityCatalog(BUILT_IN_TYPES)
    for name, entity in iterate_members(document, "entities"):
        is_closed = entity.get("automatically_extensible") is False
        for entry in get_objects(entity, "data"):
            with diagnostics.collect_row_error(location, entry.line_number):
                value, synonyms = get_text(entry, "value"), get_texts(entry, "synonyms")
                uses_synonyms = entity.get("use_synonyms") is not False
                catalog.add_entry(name, value, synonyms if uses_synonyms else [], is_closed)
    if "intents" in document:
        intents = iterate_members(document, "intents")
        utterances_by_intent = {name: get_objects(item, "utterances") for name, item in intents}
    else:
        utterances_by_intent = {name: get_objects(document, name) for name in document}
    for intent, utterances in utterances_by_intent.items():
        if not utterances:
            diagnostics.add_warning(f"the intent {intent!r} has no examples", location)
        for utterance in utterances:
            with diagnostics.collect_row_error(location, utterance.line_number):
                example = read_utterance(get_objects(utterance, "data"), intent, catalog)
                yield LocatedExample(example, location, utterance.line_number)
    catalog.contribute_schema(diagnostics, location)


def read_utterance(chunks: list[Any], intent: str, catalog: EntityCatalog) -> Example:
    """Return the example whose text and slots are in `chunks`, and add its slots to `catalog`."""
    text, spans = "", []
    for chunk in chunks:
        phrase, entity = get_text(chunk, "text"), get_text(chunk, "entity", "")
        if name := get_text(chunk, "slot_name", entity):
            spans.append(EntitySpan(name, len(text), len(text) + len(phrase)))
            catalog.add_slot(name, entity, phrase)
        text += phrase
    return build_example(text, intent, spans)
