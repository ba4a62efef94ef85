"""The schema: intents, their slots, and lists. `reader` reads one from a YAML file."""

import builtins
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from srtop.schema.lists import MAX_LISTS
from srtop.schema.rasa_settings import RasaSettings
from srtop.schema.values import ValueType

MAX_INTENTS = 2000
MAX_SLOTS = 200
MAX_TEMPLATES = 1000

Name = Annotated[str, StringConstraints(pattern=r"^[^\s\[\]]+$", max_length=200)]


class _Definition(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class SlotDefinition(_Definition):
    """How a slot's text resolves, and how it becomes an argument."""

    type: ValueType = "text"
    list: Name | None = None
    closed: bool = False
    pattern: str | None = None
    required: bool = False
    repeated: bool = False
    examples: builtins.list[str] = []
    """Texts that fill the slot in templates, instead of generated ones."""


class IntentDefinition(_Definition):
    """An intent's own slots, and the templates of its training examples."""

    slots: dict[Name, SlotDefinition] = Field({}, max_length=MAX_SLOTS)
    templates: list[str] = Field([], max_length=MAX_TEMPLATES)


class Schema(_Definition):
    """What a model knows about an application. Names have no `IN:` or `SL:` prefix."""

    multiple_commands: bool = False
    lists: dict[Name, list[Any]] = Field({}, max_length=MAX_LISTS)
    """`ListEntry` items, which `flatten_lists` checks."""
    slots: dict[Name, SlotDefinition] = Field({}, max_length=MAX_SLOTS)
    intents: dict[Name, IntentDefinition] = Field({}, max_length=MAX_INTENTS)
    rasa: RasaSettings = RasaSettings()
    source_keys: list[tuple[str, str]] = []
    """The items that a training source defined, and no schema file, such as `("slots", "city")`."""

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form, which `Schema.model_validate` reads back."""
        return self.model_dump(mode="json", exclude_unset=True)

    def get_slots(self, intent_name: str) -> dict[str, SlotDefinition]:
        """Return the definitions that apply under an intent. Its own keys override shared ones."""
        slots = dict(self.slots)
        if intent := self.intents.get(intent_name):
            for name, slot in intent.slots.items():
                shared = slots.get(name)
                overrides = {key: getattr(slot, key) for key in slot.model_fields_set}
                slots[name] = shared.model_copy(update=overrides) if shared else slot
        return slots

    def get_allowed_slots(self, intent_name: str) -> frozenset[str] | None:
        """Return the slots that an intent may have, or None (any) if the schema omits it."""
        intent = self.intents.get(intent_name)
        return None if intent is None else frozenset(self.slots.keys() | intent.slots.keys())
