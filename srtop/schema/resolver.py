"""Resolves the slots of a parse to the values that a schema defines."""

from copy import copy
from datetime import datetime

from srtop.schema.calls import CallBuilder, ParsedIntent, ParsedSlot, ResolvedValue
from srtop.schema.definition import Schema, SlotDefinition
from srtop.schema.lists import EntryLists, ListMatcher
from srtop.schema.patterns import matches_pattern
from srtop.schema.values import resolve_value
from srtop.schema.values.money import load_currencies

_UNTYPED_SLOT = SlotDefinition()


class SlotResolver:
    """A schema with the index of its lists. It is immutable, so threads may share it."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.matcher = ListMatcher(schema.lists)
        self.call_builder = CallBuilder(schema)
        scopes = [schema.slots, *(intent.slots for intent in schema.intents.values())]
        if any(slot.type == "money" for slots in scopes for slot in slots.values()):
            load_currencies()  # Without Babel, this fails here instead of in a later parse.

    def with_lists(self, lists: EntryLists) -> SlotResolver:
        """Return a resolver that has the entries of `lists` too."""
        resolver = copy(self)
        resolver.matcher = self.matcher.with_request_lists(lists)
        return resolver

    def resolve_slots(self, intent: ParsedIntent, local_now: datetime) -> None:
        """Set `resolved` on every slot under `intent` that holds no intent.

        Args:
            intent: The parsed intent.
            local_now: The reference time, from `localize_now`.
        """
        definitions = self.call_builder.get_definitions(intent.name)
        for slot in intent.slots:
            if slot.intent:
                self.resolve_slots(slot.intent, local_now)
            else:
                definition = definitions.get(slot.name, _UNTYPED_SLOT)
                slot.resolved = self._resolve_slot(slot, definition, local_now)

    def _resolve_slot(
        self, slot: ParsedSlot, definition: SlotDefinition, local_now: datetime
    ) -> ResolvedValue | None:
        if definition.pattern is not None and not matches_pattern(definition.pattern, slot.text):
            return None
        if not isinstance(slot.value, str):  # A synonym's number or boolean.
            is_final = definition.type in ("text", "number", "ordinal")
            return slot.value if is_final else resolve_value(slot.text, definition.type, local_now)
        if definition.list is not None:
            entry_value = self.matcher.resolve_entry(definition.list, slot.text, slot.value)
            if entry_value is not None:
                return resolve_value(entry_value, definition.type, local_now)
            if definition.closed:
                return None
        value = resolve_value(slot.value, definition.type, local_now)
        if value is None and slot.value != slot.text:
            return resolve_value(slot.text, definition.type, local_now)
        return value
