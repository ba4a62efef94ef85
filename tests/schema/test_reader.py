"""Reading a schema, its JSON form, and the line and fix of each error."""

import json

import pytest

from srtop import SrtopError
from srtop.schema.definition import Schema
from srtop.schema.reader import parse_schema, read_schema

SCHEMA = """
multiple_commands: true
lists:
  state: [on, off, 007, {value: no, texts: [nope]}]
  contact:
slots:
  when: {type: datetime}
intents:
  switch:
    slots:
      state: {list: state, closed: true}
      when: {required: true}
      note:
  stop:
"""


def test_a_schema_is_read_and_survives_json(tmp_path):
    (tmp_path / "schema.yml").write_text(SCHEMA)
    original = read_schema(tmp_path / "schema.yml")
    schema = Schema.model_validate(json.loads(json.dumps(original.to_dict())))
    assert schema == original
    assert schema.multiple_commands
    assert schema.lists["state"] == ["on", "off", "007", {"value": "no", "texts": ["nope"]}]
    when = schema.get_slots("switch")["when"]
    assert (when.type, when.required) == ("datetime", True)
    assert schema.get_allowed_slots("switch") == {"state", "when", "note"}
    assert schema.get_allowed_slots("stop") == {"when"}
    assert schema.get_allowed_slots("undeclared") is None


TEMPLATE = "intents:\n  a:\n    slots: {x: {}}\n    templates:\n      - ok\n      - "


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1: the schema is empty; add"),
        ("- a", "1: expected a mapping"),
        ("slots: {}\nintent: {}", "2: intent: unknown key; did you mean 'intents'"),
        ("intents:\n  a:\n    template: []", "3: .*did you mean 'templates'"),
        ("slots:\n  a:\n    requird: true", "3: .*did you mean 'required'"),
        ("slots:\n  a:\n    type: date", "3: slots.a.type: 'date' is not a type; use .*datetime"),
        ("slots:\n  a:\n    closed: maybe", "3: .*write true or false"),
        ("slots:\n  a: {}\n  a: {}", "3: .*occurs twice"),
        ("slots:\n  a: {}\n  b c: {}", "3: .*cannot be empty or contain spaces"),
        ("lists: {room: []}\nslots:\n  a: {list: rom}", "3: .*did you mean 'room'"),
        ("slots:\n  a: {closed: true}", "2: .*add 'list: NAME'"),
        ("slots:\n  a: {pattern: '(?=a)b'}", "2: .*no lookaround"),
        ("slots:\n  a: {pattern: '(a{999}){999}'}", "2: .*pattern is invalid"),
        ("slots:\n  a: {type: number, examples: [red]}", "2: .*'red' is not a number"),
        ("slots: {a: {}}\nlists:\n  b:\n    - c\n    - {value: d}", "5: .*invalid entry"),
        ("slots: {a: {}}\nlists:\n  b: c", "3: .*expected a list"),
        ("slots:\n  a: [", "2: not valid YAML"),
        (TEMPLATE + "{x}", "6: .*quote it"),
        (TEMPLATE + "go {y}", "6: .*no slot 'y'.*use one of: x"),
        (TEMPLATE + "go {y:x}", "6: .*list 'y' is not defined"),
        (TEMPLATE + "go {9..1:x}", "6: .*range 9..1 is empty"),
        (TEMPLATE + "go (a|b", r"6: .*add '\)'"),
        (TEMPLATE + "go a]", "6: .*unmatched"),
        (TEMPLATE + "go {}", "6: .*template is invalid"),
        (TEMPLATE + "go <rule>", "6: .*write out <rule>"),
        (TEMPLATE + "go " + "(" * 17, "6: .*16 deep"),
        (TEMPLATE + "go " * 400, "6: .*1000 characters; split it"),
    ],
    ids=lambda value: value[-24:],
)
def test_an_error_names_its_line_and_fix(text, message):
    with pytest.raises(SrtopError, match=f"^home.yml:{message}"):
        parse_schema(text, "home.yml")


def test_an_unreadable_file_is_refused(tmp_path):
    with pytest.raises(SrtopError, match=r"absent\.yml"):
        read_schema(tmp_path / "absent.yml")
    (tmp_path / "latin.yml").write_bytes(b"slots:\n  caf\xe9: {}")
    with pytest.raises(SrtopError, match=":2: not UTF-8"):
        read_schema(tmp_path / "latin.yml")
