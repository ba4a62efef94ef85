"""Rasa's training data in JSON, under the key `rasa_nlu_data`."""

from collections.abc import Iterator

from srtop.data.json_files import JsonObject, get_objects, get_text, get_texts, read_json_document
from srtop.data.readers.rasa.entries import RasaEntry
from srtop.data.reading import ReadDiagnostics
from srtop.errors import SrtopError

_SECTION_KINDS = {
    "common_examples": "intent",
    "intent_examples": "intent",
    "entity_examples": "intent",
    "entity_synonyms": "synonym",
    "regex_features": "regex",
    "lookup_tables": "lookup",
}


def read_json_entries(location: str, diagnostics: ReadDiagnostics) -> Iterator[RasaEntry]:
    """Yield the entries of the file at `location`. Malformed ones go to `diagnostics`."""
    sections = read_json_document(location)["rasa_nlu_data"]
    if not isinstance(sections, dict):
        raise SrtopError(f"{location}: rasa_nlu_data must be an object with common_examples")
    for name in sections:
        if name not in _SECTION_KINDS:
            diagnostics.add_warning(f"the Rasa section {name!r} is not used", location)
            continue
        try:
            items = get_objects(sections, name)
        except SrtopError as error:
            raise SrtopError(f"{location}: {error}") from None
        for item in items:
            with diagnostics.collect_row_error(location, item.line_number):
                yield from _read_item(_SECTION_KINDS[name], item)


def _read_item(kind: str, item: JsonObject) -> list[RasaEntry]:
    if kind == "intent":
        name, text = get_text(item, "intent"), get_text(item, "text")
        return [RasaEntry(kind, name, item.line_number, text, item)]
    name = get_text(item, "value" if kind == "synonym" else "name")
    if kind == "regex":
        texts = [get_text(item, "pattern")]
    elif kind == "lookup" and isinstance(item.get("elements"), str):
        kind, texts = "lookup file", [item["elements"]]
    else:
        texts = get_texts(item, "synonyms" if kind == "synonym" else "elements")
    return [RasaEntry(kind, name, item.line_number, text) for text in texts]
