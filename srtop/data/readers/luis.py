"""LUIS applications in JSON, of any schema version."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from srtop.data.json_files import JsonObject, get_objects, get_text, get_texts
from srtop.data.readers.entities import EntityCatalog
from srtop.data.readers.matching import EntityMatcher
from srtop.data.readers.spans import EntitySpan, build_example, read_entity_spans
from srtop.data.reading import LocatedExample, ReadDiagnostics
from srtop.roles import split_name

_BUILT_IN_TYPES = {
    **{name: name for name in ("number", "ordinal", "money", "temperature", "email", "url")},
    **dict.fromkeys(["datetime", "datetimeV2"], "datetime"),
    "ordinalV2": "ordinal",
}
_UNUSED_KEYS = ("patterns", "regex_features")


class _Utterance(NamedTuple):
    text: str
    intent: str
    spans: list[EntitySpan]
    line_number: int


def read_luis_app(
    document: JsonObject, location: str, diagnostics: ReadDiagnostics
) -> Iterator[LocatedExample]:
    """Read `document`, the content of the file at `location`."""
    app, utterances = _LuisEntities(document), []
    for item in get_objects(document, "utterances"):
        with diagnostics.collect_row_error(location, item.line_number):
            text, intent = get_text(item, "text"), get_text(item, "intent")
            spans = app.arrange_spans(list(read_entity_spans(item, text)))
            utterances.append(_Utterance(text, intent, spans, item.line_number))

    # LUIS finds lists and regular expressions by matching, so an export need not label them.
    labelled = {split_name(span.name).entity for item in utterances for span in item.spans}
    matcher = EntityMatcher(app.catalog, app.list_standalone_entities() - labelled)
    for text, intent, spans, line_number in utterances:
        with diagnostics.collect_row_error(location, line_number):
            spans += matcher.find_spans(text, spans)
            example = build_example(text, intent, spans)
            for span in spans:
                labelled.add(entity := split_name(span.name).entity)
                entity = app.constraints.get(entity.strip(), entity)
                app.catalog.add_slot(span.name, entity, text[span.start : span.end])
            yield LocatedExample(example, location, line_number)
    app.catalog.contribute_schema(diagnostics, location)

    for name in sorted(app.list_standalone_entities() - labelled):
        diagnostics.add_warning(f"no example has the entity {name!r}, so no parse will", location)
    intents = {utterance.intent for utterance in utterances} | {"None"}
    for item in get_objects(document, "intents"):
        if (name := get_text(item, "name")) not in intents:
            message = f"the intent {name!r} has no examples"
            diagnostics.add_warning(message, location, item.line_number)
    for key in filter(document.get, _UNUSED_KEYS):
        diagnostics.add_warning(f"the LUIS section {key!r} is not used", location)


class _LuisEntities:
    """The entity definitions of an application."""

    def __init__(self, document: JsonObject) -> None:
        self.catalog = EntityCatalog({})
        self.constraints: dict[str, str] = {}
        """The list, regular expression or prebuilt entity that gives an entity its values."""
        self._depths: dict[str, int] = {}
        self._composites: set[str] = set()
        self._features: set[str] = set()
        self._names: set[str] = set()
        self._phrase_list_users: defaultdict[str, list[str]] = defaultdict(list)
        for key in ("entities", "composites"):
            for entity in get_objects(document, key):
                self._add_entity(entity, 0, has_nested_children=key == "composites")
        for entity in get_objects(document, "closedLists"):
            self._names.add(name := get_text(entity, "name"))
            for entry in get_objects(entity, "subLists"):
                value, texts = get_text(entry, "canonicalForm"), get_texts(entry, "list")
                self.catalog.add_entry(name, value, texts, is_closed=True)
        for key in ("regex_entities", "regexEntities"):
            for entity in get_objects(document, key):
                self._names.add(name := get_text(entity, "name"))
                self.catalog.add_pattern(name, "(?i)" + get_text(entity, "regexPattern"))
        prebuilt_names = [get_text(e, "name") for e in get_objects(document, "prebuiltEntities")]
        for name in prebuilt_names + get_texts(document, "bing_entities"):
            self._names.add(name)
            if name in _BUILT_IN_TYPES:
                self.catalog.definitions[name] = {"type": _BUILT_IN_TYPES[name]}
        for key in ("phraselists", "model_features"):
            for phrase_list in get_objects(document, key):
                if phrase_list.get("activated") is not False:
                    self._add_phrase_list(phrase_list)

    def list_standalone_entities(self) -> set[str]:
        """Return the entities that are neither a part nor a feature of another."""
        return self._names - self._features

    def arrange_spans(self, spans: list[EntitySpan]) -> list[EntitySpan]:
        """Put parents before their children, which exports before version 7 list side by side."""
        entities = {span: split_name(span.name).entity for span in spans}
        own_spans = {(self.constraints.get(entities[span]), *span[1:3]) for span in spans}
        return [
            span._replace(is_composite=span.is_composite or entities[span] in self._composites)
            for span in sorted(
                spans, key=lambda span: (not span.is_composite, self._depths.get(entities[span], 0))
            )
            if (entities[span], span.start, span.end) not in own_spans
        ]

    def _add_phrase_list(self, phrase_list: JsonObject) -> None:
        """It is an open list: it guides the parse, and restricts no slot."""
        name = get_text(phrase_list, "name")
        list_name = f"{name}_phrases" if name in self._names else name
        for phrase in get_text(phrase_list, "words", "").split(","):
            self.catalog.add_entry(list_name, phrase, [], is_closed=False)
        for entity in self._phrase_list_users[name]:
            self.constraints.setdefault(entity, list_name)

    def _add_entity(self, entity: JsonObject, depth: int, has_nested_children: bool) -> None:
        name = get_text(entity, "name")
        self._depths[name] = max(depth, self._depths.get(name, 0))
        if not depth:
            self._names.add(name)
        for feature in get_objects(entity, "features"):
            self._phrase_list_users[get_text(feature, "featureName", "")].append(name)
            self._features.add(model := get_text(feature, "modelName", ""))
            if model and feature.get("isRequired"):
                self.constraints[name] = model
        if model := get_text(entity, "instanceOf", ""):
            self._features.add(model)
            self.constraints[name] = model
        children = entity.get("children")
        if isinstance(children, list) and all(isinstance(child, str) for child in children):
            # Names are the parts of a composite, or else the subtypes of a hierarchical entity.
            if children and has_nested_children:
                self._composites.add(name)
                self._depths |= dict.fromkeys(children, 1)
            elif children:
                self._names.discard(name)
            return
        for child in get_objects(entity, "children"):
            self._composites.add(name)
            self._add_entity(child, depth + 1, has_nested_children)
