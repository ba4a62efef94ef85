"""From an intent with resolved slots to a function call."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypedDict

if TYPE_CHECKING:  # A model without a schema imports neither the lists nor the value types.
    from srtop.schema.definition import Schema, SlotDefinition

type ResolvedValue = str | bool | int | float | dict[str, Any]


class ParsedSlot(Protocol):
    """What this package needs of a result's slot."""

    name: str
    text: str
    value: str | bool | int | float
    resolved: ResolvedValue | None
    confidence: float

    @property
    def intent(self) -> ParsedIntent | None: ...


class ParsedIntent(Protocol):
    """What this package needs of a result's intent."""

    name: str
    confidence: float

    @property
    def slots(self) -> Sequence[ParsedSlot]: ...


class Call(TypedDict):
    """A function call, in its JSON form."""

    name: str
    arguments: dict[str, Any]
    missing: list[str]
    confidence: float


class CallBuilder:
    """Builds calls for one schema, or for none. Threads may share it."""

    def __init__(self, schema: Schema | None = None) -> None:
        self._shared_slots = schema.slots if schema else {}
        self._slots_by_intent = (
            {name: schema.get_slots(name) for name in schema.intents} if schema else {}
        )

    def build_call(self, intent: ParsedIntent) -> Call:
        """Return the call for an `intent` whose slots are resolved.

        A slot that did not resolve is named in `missing` and is no argument. An argument is an
        array if its slot is `repeated` or has several values. The call's confidence is the lowest
        of the intent and of everything in it.
        """
        definitions = self.get_definitions(intent.name)
        values_by_name: dict[str, list[Any]] = {}
        missing = []
        confidence = intent.confidence
        for slot in intent.slots:
            nested_call = self.build_call(slot.intent) if slot.intent else None
            confidence = min(confidence, slot.confidence)
            if nested_call:
                confidence = min(confidence, nested_call["confidence"])
            if (value := nested_call or slot.resolved) is None:
                missing.append(slot.name)
            else:
                values_by_name.setdefault(slot.name, []).append(value)
        missing += [
            name
            for name, definition in definitions.items()
            if definition.required and name not in values_by_name
        ]
        return {
            "name": intent.name,
            "arguments": {
                name: _build_argument(values, definitions.get(name))
                for name, values in values_by_name.items()
            },
            "missing": list(dict.fromkeys(missing)),
            "confidence": confidence,
        }

    def get_definitions(self, intent_name: str) -> Mapping[str, SlotDefinition]:
        return self._slots_by_intent.get(intent_name, self._shared_slots)


def _build_argument(values: list[Any], definition: SlotDefinition | None) -> Any:
    if definition is None:
        return values[0] if len(values) == 1 else values
    is_single = not definition.repeated and values.count(values[0]) == len(values)
    return values[0] if is_single else values
