"""From parsed intents to calls."""

from datetime import datetime

from srtop.inference.result import Intent, Slot
from srtop.schema.calls import CallBuilder
from srtop.schema.reader import parse_schema
from srtop.schema.reference_time import localize_now
from srtop.schema.resolver import SlotResolver

SCHEMA = parse_schema("""
lists:
  room: [kitchen]
  level: [{value: 100, texts: [full]}]
slots:
  when: {type: datetime}
intents:
  order:
    slots:
      item: {required: true, repeated: true}
      room: {list: room, closed: true}
      area: {list: room}
      level: {type: number, list: level}
      code: {pattern: "(a+)+b"}
""")


def build_slot(name, text, value=None, intent=None, confidence=1.0):
    value = text if value is None else value
    return Slot(name, text, value, 0, len(text), confidence, intent, None if intent else value)


def build_intent(name, *slots, confidence=0.9):
    return Intent(name, 0, 1, confidence, list(slots))


def build_call(*slots, schema=SCHEMA, lists=None):
    intent = build_intent("order", *slots)
    if schema:
        local_now = localize_now(datetime(2026, 12, 31), "Asia/Tokyo")
        SlotResolver(schema).with_lists(lists).resolve_slots(intent, local_now)
    return CallBuilder(schema).build_call(intent)


def test_a_synonym_that_is_a_boolean_or_a_number_is_the_argument():
    slots = build_slot("area", "indoors", False), build_slot("level", "none", 0)
    assert repr(build_call(*slots)["arguments"]) == "{'area': False, 'level': 0}"


def test_slots_become_typed_arguments():
    texts = {"item": "tea", "room": "kitchn", "area": "attic", "level": "zero", "code": "aab"}
    slots = [build_slot(*pair) for pair in (texts | {"when": "tomorrow at noon"}).items()]
    assert build_call(*slots) == {
        "name": "order",
        "arguments": texts
        | {"item": ["tea"], "room": "kitchen", "level": 0, "when": "2027-01-01T12:00:00+09:00"},
        "missing": [],
        "confidence": 0.9,
    }
    assert slots[1].resolved == "kitchen"


def test_missing_names_unresolved_and_absent_required_slots():
    # A backtracking engine would not finish this pattern and text.
    call = build_call(build_slot("room", "attic"), build_slot("code", "a" * 500))
    assert (call["arguments"], call["missing"]) == ({}, ["room", "code", "item"])


def test_list_values_synonyms_and_request_lists_resolve():
    slots = build_slot("level", "full"), build_slot("area", "galley", value="Kitchen")
    call = build_call(*slots, build_slot("room", "attic"), lists={"room": ["attic"]})
    assert call["arguments"] == {"level": 100, "area": "kitchen", "room": "attic"}


def test_a_single_valued_slot_is_an_array_only_if_its_values_differ():
    slots = [build_slot("level", text) for text in ("5", "five", "6")]
    assert build_call(*slots[:2])["arguments"] == {"level": 5}
    assert build_call(*slots[1:])["arguments"] == {"level": [5, 6]}


def test_without_a_schema_arguments_are_values():
    slots = build_slot("item", "tea"), build_slot("item", "tea"), build_slot("to", "NYC", "NY")
    assert build_call(*slots, schema=None)["arguments"] == {"item": ["tea", "tea"], "to": "NY"}


def test_a_nested_intent_is_a_nested_call():
    event = build_intent("get_event", build_slot("when", "today", confidence=0.5))
    call = build_call(build_slot("when", "at today's party", intent=event))
    assert call["confidence"] == 0.5
    assert call["arguments"]["when"] == {
        "name": "get_event",
        "arguments": {"when": "2026-12-31"},
        "missing": [],
        "confidence": 0.5,
    }
