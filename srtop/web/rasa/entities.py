"""What Rasa's entity extractors return: the parse's slots, then the matches of rules."""

from collections.abc import Iterator
from contextlib import suppress
from weakref import WeakKeyDictionary

import regex

from srtop.inference.parser import Parser
from srtop.inference.result import Intent, Result, Slot
from srtop.roles import split_name
from srtop.schema.lists import MAX_MATCH_WORDS
from srtop.schema.rasa_settings import RasaSettings
from srtop.schema.reference_time import localize_now
from srtop.synonyms import resolve_synonym
from srtop.text import segment_words
from srtop.tree import SLOT
from srtop.web.rasa.protocol import RasaEntity, RasaRequest

REGEX_TIMEOUT_SECONDS = 0.1

_lookup_tables: WeakKeyDictionary[Parser, dict[str, set[str]]] = WeakKeyDictionary()


def extract_entities(
    result: Result, parser: Parser, request: RasaRequest, settings: RasaSettings
) -> list[RasaEntity]:
    """Return the entities of `result`, which is `parser`'s parse of `request`.

    A rule's match replaces a slot of the same name that it overlaps, unless that slot has a role
    or a group, so that a list slot in Rasa gets each value once.
    """
    matches = [
        *_match_rules(result.text, parser, settings),
        *_match_dimensions(result.text, request, settings),
    ]
    slots = _flatten_slots(result.intent, settings) if result.intent else ()
    entities = [slot for slot in slots if not any(_is_duplicate(slot, other) for other in matches)]
    for match in matches:
        if not any(_is_duplicate(match, other) for other in entities):
            entities.append(match)
    return entities


def _is_duplicate(entity: RasaEntity, other: RasaEntity) -> bool:
    is_overlap = entity.start < other.end and other.start < entity.end
    fields = [(item.entity, item.role, item.group) for item in (entity, other)]
    return is_overlap and fields[0] == fields[1]


def _flatten_slots(root: Intent, settings: RasaSettings) -> Iterator[RasaEntity]:
    """Yield an entity for every slot.

    Rasa's slot mappings match the role exactly. So a slot of a nested intent is yielded twice:
    with the enclosing slot's name as its role, and with none, unless the root has such a slot too.
    """
    root_names = {slot.name for slot in root.slots}
    for slot, parent in _walk_slots(root, None):
        entity = _convert_slot(slot, settings)
        if parent and not entity.role:
            role = {"role": parent.name, "confidence_role": parent.confidence}
            yield entity.model_copy(update=role)
        if not parent or slot.name not in root_names:
            yield entity


def _walk_slots(intent: Intent, parent: Slot | None) -> Iterator[tuple[Slot, Slot | None]]:
    for slot in intent.slots:
        yield slot, parent
        if slot.intent:
            yield from _walk_slots(slot.intent, slot)


def _convert_slot(slot: Slot, settings: RasaSettings) -> RasaEntity:
    name, role, group = split_name(settings.original_names.get(slot.name, slot.name))
    return RasaEntity(
        entity=name,
        start=slot.start,
        end=slot.end,
        value=slot.value,
        extractor="srtop",
        confidence=slot.confidence,
        confidence_entity=slot.confidence,
        role=role,
        confidence_role=slot.confidence if role else None,
        group=group,
        confidence_group=slot.confidence if group else None,
    )


def _match_rules(text: str, parser: Parser, settings: RasaSettings) -> Iterator[RasaEntity]:
    """Do the job of `RegexEntityExtractor`, followed by `EntitySynonymMapper`."""
    spans = [*_match_regexes(text, settings), *_match_lookups(text, parser, settings)]
    for name, start, end in spans:
        yield RasaEntity(
            entity=settings.original_names.get(name, name),
            start=start,
            end=end,
            value=resolve_synonym(parser.manifest.synonyms, SLOT + name, text[start:end]),
            extractor="RegexEntityExtractor",
        )


def _match_regexes(text: str, settings: RasaSettings) -> Iterator[tuple[str, int, int]]:
    """Rasa's patterns may have lookarounds, which RE2 lacks, so they run under a timeout."""
    flags = 0 if settings.case_sensitive else regex.IGNORECASE
    for name, patterns in settings.regexes.items():
        for pattern in patterns:
            with suppress(TimeoutError, regex.error):
                for match in regex.finditer(pattern, text, flags, timeout=REGEX_TIMEOUT_SECONDS):
                    if match[0]:
                        yield name, *match.span()


def _match_lookups(
    text: str, parser: Parser, settings: RasaSettings
) -> Iterator[tuple[str, int, int]]:
    """Yield exact matches, the longest first. `ListMatcher` would take "to go" for "Togo"."""
    if not settings.lookups or not parser.resolver:
        return
    normalize = str if settings.case_sensitive else str.casefold
    if (tables := _lookup_tables.get(parser)) is None:
        tables = _lookup_tables[parser] = {
            name: {
                normalize(entry_text)
                for entry in parser.resolver.schema.lists.get(name, ())
                for entry_text in ([entry] if isinstance(entry, str) else entry["texts"])
            }
            for name in settings.lookups
        }
    words = segment_words(text)
    for index, (start, _) in enumerate(words):
        for _, end in reversed(words[index : index + MAX_MATCH_WORDS]):
            key = normalize(text[start:end])
            yield from ((name, start, end) for name, table in tables.items() if key in table)


def _match_dimensions(
    text: str, request: RasaRequest, settings: RasaSettings
) -> Iterator[RasaEntity]:
    """Do the job of `DucklingEntityExtractor`."""
    if not settings.dimensions:
        return
    from srtop.schema.duckling import find_values

    local_now = localize_now(request.now, request.timezone or settings.timezone)
    for dimension, start, end, details in find_values(text, settings.dimensions, local_now):
        value = details.get("value")
        if details.get("type") == "interval":
            value = {key: details.get(key, {}).get("value") for key in ("to", "from")}
        yield RasaEntity(
            entity=dimension,
            start=start,
            end=end,
            value=value,
            extractor="DucklingEntityExtractor",
            confidence=1.0,
            text=text[start:end],
            additional_info=details,
        )
