"""Read a schema from YAML. Every error names its line and the fix."""

from collections.abc import Generator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

import yaml
from pydantic import ValidationError

from srtop import storage
from srtop.errors import SrtopError
from srtop.schema.definition import IntentDefinition, Schema, SlotDefinition
from srtop.schema.lists import MAX_REQUEST_ENTRIES, MAX_STORED_ENTRIES, EntryLists, flatten_lists
from srtop.schema.patterns import compile_pattern
from srtop.schema.rasa_settings import RasaSettings
from srtop.schema.reference_time import localize_now
from srtop.schema.templates import check_template
from srtop.schema.values import resolve
from srtop.yaml_loader import compose_yaml

type KeyPath = tuple[str | int, ...]

MAX_SCHEMA_BYTES = 32 << 20

_FIXES = {
    "string_type": "expected a text; quote it if it begins with [ or {",
    "list_type": "expected a list; write [a, b], or one item per line after '- '",
    "dict_type": "expected a mapping; write 'name: ...' pairs",
    "model_type": "expected a mapping; write 'key: value' pairs",
    "bool_parsing": "write true or false",
    "bool_type": "write true or false",
    "string_pattern_mismatch": "a name cannot be empty or contain spaces or brackets; rename it",
}


def read_schema(location: storage.Location) -> Schema:
    """Read and check the schema file at `location`, a path or an S3 URI."""
    return parse_schema(_read_text(location), location)


def read_lists(location: storage.Location) -> EntryLists:
    """Read a request's lists from a YAML or JSON file that has entries by list name."""
    document = _SchemaDocument(_read_text(location), location, root_path=("lists",))
    with document.locate_errors():
        if not isinstance(document.content, dict):
            raise SrtopError('expected entries by list name; write {"room": ["kitchen"]}')
        flatten_lists(document.content, MAX_REQUEST_ENTRIES)
    return document.content


def _read_text(location: storage.Location) -> str:
    try:
        with storage.open_local_copy(location) as path, path.open("rb") as file:
            content = file.read(MAX_SCHEMA_BYTES + 1)
    except OSError as error:
        raise SrtopError(f"{location}: {error.strerror}. Check the path.") from None
    if len(content) > MAX_SCHEMA_BYTES:
        raise SrtopError(f"{location} exceeds {MAX_SCHEMA_BYTES:,} bytes. Shorten its lists.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line_number = content.count(b"\n", 0, error.start) + 1
        raise SrtopError(f"{location}:{line_number}: not UTF-8; save the file as UTF-8") from None


def parse_schema(text: str, location: storage.Location = "schema") -> Schema:
    """Parse and check the YAML `text`. `location` is its name in error messages."""
    document = _SchemaDocument(text, location)
    try:
        schema = Schema.model_validate(document.content)
    except ValidationError as error:
        details = error.errors()[0]
        path = tuple(key for key in details["loc"] if key != "[key]")
        raise document.build_error(path, _describe_error(path, details)) from None
    if not schema.intents and not schema.slots and "rasa" not in schema.model_fields_set:
        raise document.build_error((), "the schema is empty; add 'intents' or 'slots'")
    _check_lists(schema, document)
    with document.locate_errors("rasa", "timezone"):
        localize_now(timezone=schema.rasa.timezone)
    for name, slot in schema.slots.items():
        with document.locate_errors("slots", name):
            _check_slot(slot, schema)
    for intent_name, intent in schema.intents.items():
        slots = schema.get_slots(intent_name)
        for name in intent.slots:
            with document.locate_errors("intents", intent_name, "slots", name):
                _check_slot(slots[name], schema)
        for index, template in enumerate(intent.templates):
            with document.locate_errors("intents", intent_name, "templates", index):
                check_template(template, slots, schema.lists)
    return schema


class _SchemaDocument:
    """YAML as plain values, with the line of each. Scalars stay text: `on` is not `True`."""

    def __init__(self, text: str, location: storage.Location, root_path: KeyPath = ()) -> None:
        self._location = location
        self._line_numbers: dict[KeyPath, int] = {(): 1}
        root = compose_yaml(text, location)
        self.content = self._convert_node(root, root_path) if root else {}

    def build_error(self, path: KeyPath, message: str) -> SrtopError:
        while path not in self._line_numbers:
            path = path[:-1]
        keys = ".".join(key for key in path if isinstance(key, str))
        prefix = f"{self._location}:{self._line_numbers[path]}: "
        return SrtopError(prefix + (f"{keys}: {message}" if keys else message))

    @contextmanager
    def locate_errors(self, *path: str | int) -> Generator[None]:
        try:
            yield
        except SrtopError as error:
            raise self.build_error(path, str(error)) from None

    def _convert_node(self, node: yaml.Node, path: KeyPath) -> Any:
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._line_numbers[*path, index] = item.start_mark.line + 1
            return [self._convert_node(item, (*path, i)) for i, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            mapping = {}
            for key, value in node.value:
                name = key.value if isinstance(key, yaml.ScalarNode) else ""
                self._line_numbers[*path, name] = key.start_mark.line + 1
                if name in mapping:
                    raise self.build_error((*path, name), "the key occurs twice; merge the two")
                mapping[name] = self._convert_node(value, (*path, name))
            return mapping
        if node.value == "" and node.tag.endswith(":null"):  # A key with no value.
            is_list = path[-1:] in (("templates",), ("examples",)) or path[:-1] == ("lists",)
            return [] if is_list else {}
        return node.value


def _describe_error(path: KeyPath, details: Mapping[str, Any]) -> str:
    if details["type"] == "extra_forbidden":
        is_intent = path[0] == "intents" and len(path) == 3
        model = Schema if len(path) == 1 else IntentDefinition if is_intent else SlotDefinition
        names = list((RasaSettings if path[:-1] == ("rasa",) else model).model_fields)
        return f"unknown key; {_suggest_name(str(path[-1]), names)}"
    if details["type"] == "literal_error":
        kind = "dimension" if path[0] == "rasa" else "type"
        return f"{details['input']!r:.80} is not a {kind}; use {details['ctx']['expected']}"
    if details["type"] == "too_long":
        return f"more than the limit of {details['ctx']['max_length']:,} items; remove some"
    return _FIXES.get(details["type"], str(details["msg"]))


def _suggest_name(name: str, names: list[str]) -> str:
    if matches := get_close_matches(name, names, n=1):
        return f"did you mean {matches[0]!r}?"
    return f"use one of: {', '.join(names)}" if names else "there are none"


def _check_lists(schema: Schema, document: _SchemaDocument) -> None:
    for name, entries in schema.lists.items():
        for index, entry in enumerate(entries):
            with document.locate_errors("lists", name, index):
                flatten_lists({name: [entry]}, MAX_STORED_ENTRIES)
    with document.locate_errors("lists"):
        flatten_lists(schema.lists, MAX_STORED_ENTRIES)


def _check_slot(slot: SlotDefinition, schema: Schema) -> None:
    if slot.list is not None and slot.list not in schema.lists:
        suggestion = _suggest_name(slot.list, list(schema.lists))
        raise SrtopError(f"the list {slot.list!r} is not defined under 'lists'; {suggestion}")
    if slot.closed and slot.list is None:
        raise SrtopError("'closed' needs a list; add 'list: NAME' or remove 'closed'")
    if slot.pattern is not None:
        compile_pattern(slot.pattern)
    for example in slot.examples:
        if not example.strip() or resolve(example, slot.type) is None:
            raise SrtopError(f"the example {example!r:.80} is not a {slot.type}; replace it")
