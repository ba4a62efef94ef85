"""Snips data sets in YAML: a document for each intent and each entity, in any number of files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle

import yaml

from srtop.data.example import Example, check_field_length
from srtop.data.files import read_text
from srtop.data.readers.entities import EntityCatalog
from srtop.data.readers.snips import BUILT_IN_TYPES, read_utterance
from srtop.data.reading import LocatedExample, ReadDiagnostics
from srtop.errors import SrtopError
from srtop.yaml_loader import compose_yaml_documents

MAX_SNIPS_FILE_CHARACTERS = 32_000_000

_SLOT = re.compile(r"\[([^\[\]:]+)(?::([^\[\]]+))?\](?:\(([^()]*)\)|(?!\())")


def read_snips_yaml(
    locations: Sequence[str], diagnostics: ReadDiagnostics
) -> Iterator[LocatedExample]:
    """Read the files at `locations` together, since one may have the entities of another."""
    catalog, values, intents = EntityCatalog(BUILT_IN_TYPES), {}, []
    for location in locations:
        text = read_text(location, MAX_SNIPS_FILE_CHARACTERS)
        for node in compose_yaml_documents(text, location):
            fields = _get_fields(node)
            try:
                if _get_scalar(fields.get("type"), "type") == "intent":
                    intents.append((location, fields, _read_slot_entities(fields)))
                    _get_scalar(fields.get("name"), "name")
                else:
                    name = _get_scalar(fields.get("name"), "name")
                    values[name] = cycle(_add_entity(name, fields, catalog))
            except SrtopError as error:
                if node.value:  # An empty document follows a final `---`.
                    raise SrtopError(f"{location}:{node.start_mark.line + 1}: {error}") from None
    for location, fields, entities in intents:
        intent = fields["name"].value
        if not (utterances := _get_items(fields.get("utterances"))):
            diagnostics.add_warning(f"the intent {intent!r} has no examples", location)
        for node in utterances:
            with diagnostics.collect_row_error(location, line_number := node.start_mark.line + 1):
                annotated = check_field_length("utterance", _get_scalar(node, "utterance"))
                example = _read_annotated(annotated, intent, entities, values, catalog)
                yield LocatedExample(example, location, line_number)
    catalog.contribute_schema(diagnostics, locations[0])


def _read_slot_entities(fields: Mapping[str, yaml.Node]) -> dict[str, str]:
    return {
        _get_scalar(slot.get("name"), "slot's name"): _get_scalar(slot.get("entity"), "entity")
        for slot in map(_get_fields, _get_items(fields.get("slots")))
    }


def _add_entity(name: str, fields: Mapping[str, yaml.Node], catalog: EntityCatalog) -> list[str]:
    """Add the entity's entries to `catalog`, and return their values."""
    disabled = {key for key, node in fields.items() if str(node.value).lower() in ("false", "no")}
    values = []
    for node in _get_items(fields.get("values")):
        value, *synonyms = (_get_scalar(item, "value") for item in _get_items(node) or [node])
        synonyms = [] if "use_synonyms" in disabled else synonyms
        catalog.add_entry(name, value, synonyms, "automatically_extensible" in disabled)
        values.append(value)
    return values


def _read_annotated(
    annotated: str,
    intent: str,
    entities: dict[str, str],
    values: Mapping[str, Iterator[str]],
    catalog: EntityCatalog,
) -> Example:
    """Read `[slot:entity](text)`. A slot without a text takes the entity's next value."""
    chunks, position = [], 0
    for match in _SLOT.finditer(annotated):
        name, entity, text = match.groups()
        entity = entities.setdefault(name, entity) if entity else entities.get(name, name)
        if not (text := text or next(values.get(entity, iter(())), None)):
            raise SrtopError(f"{match[0]} has no text, and its entity no values; add (text)")
        chunks.append({"text": annotated[position : match.start()]})
        chunks.append({"text": text, "slot_name": name, "entity": entity})
        position = match.end()
    chunks.append({"text": annotated[position:]})
    if any(bracket in chunk["text"] for chunk in chunks for bracket in "[]"):
        raise SrtopError("a broken annotation; write [slot:entity](text)")
    return read_utterance(chunks, intent, catalog)


def _get_fields(node: yaml.Node) -> dict[str, yaml.Node]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return {str(key.value): value for key, value in pairs}


def _get_items(node: yaml.Node | None) -> list[yaml.Node]:
    return list(node.value) if isinstance(node, yaml.SequenceNode) else []


def _get_scalar(node: yaml.Node | None, description: str) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise SrtopError(f"the {description} is missing or is not text; quote it if it has [ or :")
    return str(node.value)
