"""Dialogflow ES agents: `agent.json`, and the directories `intents` and `entities`."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from srtop.data.example import Example
from srtop.data.json_files import check_array, get_objects, get_text, get_texts, read_json_document
from srtop.data.readers.entities import EntityCatalog
from srtop.data.readers.spans import EntitySpan, build_example
from srtop.data.reading import LocatedExample, ReadDiagnostics, RowFilter
from srtop.errors import SrtopError

_AGENT_FILE = re.compile(r"(.*?/)??((?:(?:intents|entities)/[^/]+|agent|package)\.json)")
_LANGUAGE_FILE = re.compile(
    r"(.+(?=_usersays)|(?:.*/)?entities/.+)_(?:usersays|entries)_([a-zA-Z]{2,3}(?:-\w+)*)\.json"
)
_ENTITY_REFERENCE = re.compile(r"(?:^|\s)@[\w.-]+")
_BUILT_IN_TYPES = {
    **{f"sys.{name}": name for name in ("ordinal", "duration", "temperature", "email", "url")},
    **dict.fromkeys(["sys.number", "sys.number-integer", "sys.cardinal"], "number"),
    **dict.fromkeys(["sys.date", "sys.time", "sys.date-time"], "datetime"),
    **dict.fromkeys(["sys.date-period", "sys.time-period"], "datetime"),
    "sys.unit-currency": "money",
}


class _AgentItems(NamedTuple):
    """The training phrases of an intent, or the entries of an entity, in one language."""

    name: str
    definition: Mapping[str, Any]
    language: str
    location: str
    items: list[Any]


def split_agent_path(name: str) -> tuple[str, str] | None:
    """Return the agent's directory and the path within it, if `name` can be a file of an agent."""
    match = _AGENT_FILE.fullmatch(name)
    return (match[1] or "", match[2]) if match else None


def is_agent(paths: Collection[str]) -> bool:
    """Return whether the files with `paths` within one directory are an agent."""
    intent_paths = [path for path in paths if path.startswith("intents/")]
    return any(map(is_language_file, intent_paths)) or bool(intent_paths and "agent.json" in paths)


def is_language_file(name: str) -> bool:
    return _LANGUAGE_FILE.fullmatch(name) is not None


def read_agent(
    locations: Mapping[str, str], row_filter: RowFilter, diagnostics: ReadDiagnostics
) -> Iterator[LocatedExample]:
    """Read an agent, whose files have `locations` by their paths within its directory.

    If it has several languages, each one is a domain, and `row_filter` orders their entries.
    """
    settings = _read_object(locations["agent.json"]) if "agent.json" in locations else {}
    default_language = str(settings.get("language", "en")).lower()
    catalog = EntityCatalog(_BUILT_IN_TYPES)
    # Of two entries for one text the first wins, so the selected or default language comes first.
    entities = list(_read_directory(locations, "entities/", "entries", default_language))
    entities.sort(key=lambda entity: entity.language != default_language)
    for entity in sorted(entities, key=lambda e: not row_filter.accepts_domain(e.language)):
        _add_entity(entity, catalog, diagnostics)

    intents = list(_read_directory(locations, "intents/", "userSays", default_language))
    languages = sorted({intent.language for intent in intents if intent.items})
    for name, _, language, location, phrases in intents:
        for phrase in phrases:
            with diagnostics.collect_row_error(location, phrase.line_number):
                example = _read_phrase(phrase, name, catalog)
                if phrase.get("isTemplate") is True and _ENTITY_REFERENCE.search(example.text):
                    message = "a Dialogflow phrase in template mode is not used"
                    diagnostics.add_warning(message, location, phrase.line_number)
                    continue
                example = replace(example, domain=language if len(languages) > 1 else "")
                yield LocatedExample(example, location, phrase.line_number)
    agent_location = locations.get("agent.json") or intents[0].location
    catalog.contribute_schema(diagnostics, agent_location)
    if len(languages) > 1:
        message = f"the agent has the languages {', '.join(languages)}; --domain selects one"
        diagnostics.add_warning(message, agent_location)
    names_with_phrases = {intent.name for intent in intents if intent.items}
    for name, definition, _, location, _ in intents:
        if name not in names_with_phrases and not definition.get("fallbackIntent"):
            diagnostics.add_warning(f"the intent {name!r} has no examples", location)


def _read_directory(
    locations: Mapping[str, str], directory: str, key: str, default_language: str
) -> Iterator[_AgentItems]:
    """Yield the items in each file. Exports before 2018 have them in a definition, at `key`."""
    paths = [path for path in locations if path.startswith(directory)]
    definitions = {p: _read_object(locations[p]) for p in paths if not is_language_file(p)}
    for path in paths:
        if match := _LANGUAGE_FILE.fullmatch(path):
            stem, language = match[1], match[2].lower()
            items = read_json_document(locations[path])
        else:
            stem, language = path.removesuffix(".json"), default_language
            items = definitions[path].get(key)
        definition = definitions.get(f"{stem}.json", {})
        # A file's name lacks the characters of the real name that file systems forbid.
        name = str(definition.get("name") or stem.removeprefix(directory))
        items = check_array(items, dict, f"{locations[path]}: expected an array of objects")
        yield _AgentItems(name, definition, language, locations[path], items)


def _read_object(location: str) -> dict[str, Any]:
    if not isinstance(document := read_json_document(location), dict):
        raise SrtopError(f"{location}: expected a JSON object. Export the agent again.")
    return document


def _add_entity(entity: _AgentItems, catalog: EntityCatalog, diagnostics: ReadDiagnostics) -> None:
    name, definition, _, location, entries = entity
    is_composite = any(_ENTITY_REFERENCE.search(str(entry.get("value"))) for entry in entries)
    if is_composite and definition.get("isEnum") and not definition.get("isRegexp"):
        diagnostics.add_warning(f"the composite entity {name!r} is read as text", location)
        return
    for entry in entries:
        with diagnostics.collect_row_error(location, entry.line_number):
            if definition.get("isRegexp"):
                catalog.add_pattern(name, get_text(entry, "value"))
            else:
                value, texts = get_text(entry, "value"), get_texts(entry, "synonyms")
                catalog.add_entry(name, value, texts, not definition.get("automatedExpansion"))


def _read_phrase(phrase: Mapping[str, Any], intent: str, catalog: EntityCatalog) -> Example:
    text, spans = "", []
    for part in get_objects(phrase, "data"):
        words, entity = get_text(part, "text", ""), get_text(part, "meta", "").removeprefix("@")
        name = get_text(part, "alias", "") or entity.removeprefix("sys.")
        if name and entity != "sys.ignore" and words.strip():
            spans.append(EntitySpan(name, len(text), len(text) + len(words)))
            catalog.add_slot(name, entity, words)
        text += words
    return build_example(text, intent, spans)
