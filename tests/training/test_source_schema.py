import json

import pytest

from srtop import api
from srtop.config import load_config
from srtop.data.selection import DataSelection
from srtop.errors import SrtopError
from srtop.schema.definition import Schema
from srtop.schema.lists import MAX_LISTS
from srtop.schema.reader import parse_schema
from srtop.training.context import build_training_context
from srtop.training.job import TrainingJob
from srtop.training.source_schema import combine_schemas, remove_source_parts
from tests.support.processes import run_srtop

SOURCE_SCHEMA = {
    "lists": {"city": ["Oslo", {"value": "New York", "texts": ["NYC"]}]},
    "slots": {"to": {"list": "city", "closed": True}, "seats": {"type": "number"}},
}


def write_source(path, source_schema=SOURCE_SCHEMA):
    rows = [{"tree": f"[IN:fly [SL:seats {count} ] to [SL:to Oslo ] ]"} for count in range(12)]
    rows[3]["source_schema"] = source_schema
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def test_schema_parts_survive_import_and_export_and_reach_the_model(tmp_path, tiny_settings):
    source = write_source(tmp_path / "rows.jsonl")
    api.import_data([source, source], tmp_path / "dataset")
    exported = tmp_path / "exported.jsonl"
    exported.write_text(run_srtop("data", "export", tmp_path / "dataset").stdout)
    job = TrainingJob(load_config(None, tiny_settings), DataSelection(str(exported)), "unused")
    context = build_training_context(job)
    assert context.resolver.schema.to_dict().items() >= SOURCE_SCHEMA.items()
    assert context.manifest.list_names == ["city"]
    assert context.manifest.synonyms["SL:to"]["nyc"] == "New York"


def test_an_explicit_schema_overrides_the_source():
    explicit = parse_schema("lists: {city: [Rome]}\nslots: {to: {closed: false}}")
    schema = combine_schemas(explicit, SOURCE_SCHEMA)
    assert schema.lists["city"] == ["Rome", *SOURCE_SCHEMA["lists"]["city"]]
    assert (schema.slots["to"].list, schema.slots["to"].closed) == ("city", False)
    assert schema.slots["seats"].type == "number"
    assert combine_schemas(None, {}) is None


def test_a_source_overrides_only_what_an_earlier_source_defined():
    explicit = parse_schema("slots: {seats: {type: text}}\nintents: {fly: {}}")
    earlier = combine_schemas(explicit, SOURCE_SCHEMA | {"rasa": {"fallback_threshold": 0.3}})
    source = {
        "lists": {"city": [{"value": "NY", "texts": ["NYC"]}]},
        "slots": {"to": {"list": "city"}, "seats": {"type": "ordinal"}},
        "rasa": {"fallback_threshold": 0.7},
    }
    schema = combine_schemas(Schema.model_validate(earlier.to_dict()), source)
    assert schema.lists["city"] == source["lists"]["city"] + SOURCE_SCHEMA["lists"]["city"]
    assert (schema.slots["to"].closed, schema.slots["seats"].type) == (False, "text")
    assert schema.rasa.fallback_threshold == 0.7
    assert remove_source_parts(schema).get_allowed_slots("fly") == {"seats"}


def test_what_exceeds_the_limits_of_a_schema_is_left_out_with_a_note(caplog):
    lists = {f"list{index}": ["a", "b" * 201] for index in range(MAX_LISTS + 1)}
    slots = {"a": {"list": f"list{MAX_LISTS}", "closed": True}, "b": {"pattern": "(?=b)"}}
    schema = combine_schemas(Schema(), {"lists": lists, "slots": slots})
    assert list(schema.lists.values()) == [["a"]] * MAX_LISTS
    assert schema.to_dict()["slots"] == {"a": {}, "b": {}}
    for note in ("over 200 characters", f"list{MAX_LISTS} is not used", "pattern of the slot b"):
        assert note in caplog.text


@pytest.mark.parametrize("part", ["text", {"lists": {"a": [1]}}, {"slots": {"a": {"list": [1]}}}])
def test_a_damaged_schema_part_is_a_malformed_row(tmp_path, part):
    with pytest.raises(SrtopError, match=r"rows\.jsonl:4: the source_schema"):
        api.import_data([write_source(tmp_path / "rows.jsonl", part)], tmp_path / "dataset")
