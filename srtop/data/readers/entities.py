"""The entity definitions of an export, from which its slots get their lists, types and patterns."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from srtop.data.readers.flat import make_label
from srtop.data.reading import ReadDiagnostics


class EntityCatalog:
    """Collects entities and the slots that use them.

    Args:
        built_in_types: The value type of each built-in entity of the format that has one.
    """

    def __init__(self, built_in_types: Mapping[str, str]) -> None:
        self.lists: dict[str, list[Any]] = {}
        self.definitions: dict[str, dict[str, Any]] = {
            entity: {"type": value_type} for entity, value_type in built_in_types.items()
        }
        """By entity, in the JSON form of `SlotDefinition`."""
        self._slot_texts: defaultdict[tuple[str, str], list[str]] = defaultdict(list)

    def add_entry(self, entity: str, value: str, texts: Iterable[str], is_closed: bool) -> None:
        """Add `value`, which `texts` denote, to the list of `entity`."""
        if not (value := value.strip()):
            return
        name = make_label("", entity)
        self.definitions[entity] = {"list": name, "closed": True} if is_closed else {"list": name}
        synonyms = [text for text in map(str.strip, texts) if text and text != value]
        entry = {"value": value, "texts": synonyms} if synonyms else value
        self.lists.setdefault(name, []).append(entry)

    def add_pattern(self, entity: str, pattern: str) -> None:
        """Add a regular expression, as an alternative to those that `entity` has."""
        if previous := self.definitions.get(entity, {}).get("pattern"):
            pattern = f"{previous}|(?:{pattern})"
        self.definitions[entity] = {"pattern": pattern}

    def add_slot(self, slot_name: str, entity: str, text: str) -> None:
        """Record that an example has `text` in the slot `slot_name`, whose entity is `entity`."""
        self._slot_texts[make_label("", slot_name), entity].append(text.strip())

    def contribute_schema(self, diagnostics: ReadDiagnostics, location: str) -> None:
        """Add the lists and the slots' definitions to `diagnostics`. `location` is the export."""
        slots: dict[str, dict[str, Any]] = {}
        folded = {entity.strip().casefold(): item for entity, item in self.definitions.items()}
        for (name, entity), texts in self._slot_texts.items():
            definition = self.definitions.get(entity) or folded.get(entity.strip().casefold(), {})
            if definition.get("closed"):
                self._add_unlisted_texts(definition["list"], texts)
            if slots.setdefault(name, definition) != definition:
                slots[name] = {}
                message = f"the slot {name} has several kinds of entity, so its values are text"
                diagnostics.add_warning(message, location)
        part = {"lists": self.lists, "slots": {name: slot for name, slot in slots.items() if slot}}
        diagnostics.add_schema({key: value for key, value in part.items() if value})

    def _add_unlisted_texts(self, list_name: str, texts: list[str]) -> None:
        """A text that an example labels is valid, even if the closed list lacks it."""
        listed = {
            text.casefold()
            for entry in self.lists[list_name]
            for text in ([entry] if isinstance(entry, str) else [entry["value"], *entry["texts"]])
        }
        self.lists[list_name] += dict.fromkeys(t for t in texts if t.casefold() not in listed)
