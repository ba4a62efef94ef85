"""A model that is trained on a schema, through Python and the command line."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

import srtop
from srtop.cluster.batch_worker import BatchJob, BatchWorker
from srtop.data.sample import SAMPLE
from srtop.errors import SrtopError
from srtop.tree import read_top
from tests.support.processes import run_srtop

NEW_YEARS_EVE = datetime(2026, 12, 31, 23, 30, tzinfo=ZoneInfo("America/Los_Angeles"))


@pytest.fixture(scope="module")
def parser(schema_model):
    return srtop.load(schema_model, threads=1)


def get_calls(parser, text, **options):
    return [(call["name"], call["arguments"]) for call in parser.parse(text, **options).calls]


@pytest.mark.parametrize("runtime", ["onnx", "torch"])
def test_slots_resolve_to_list_values_and_dates(schema_model, runtime):
    result = srtop.load(schema_model, runtime=runtime).parse(
        "will it rain in New York tomorrow", now=NEW_YEARS_EVE
    )
    slots = [(slot.text, slot.value, slot.resolved) for slot in result.intent.slots]
    assert slots == [("New York", "New York", "NYC"), ("tomorrow", "tomorrow", "2027-01-01")]
    assert result.calls[0]["arguments"] == {"city": "NYC", "day": "2027-01-01"}


def test_timezone_overrides_the_zone_of_now(parser):
    calls = get_calls(parser, "weather tomorrow", now=NEW_YEARS_EVE, timezone="Europe/Oslo")
    assert calls == [("get_weather", {"day": "2027-01-02"})]


def test_a_required_slot_that_is_absent_is_missing(parser):
    assert parser.parse("remind me").calls[0]["missing"] == ["duration"]


def test_a_requests_list_decides_the_slot_and_leaves_the_parser_unchanged(parser):
    before = parser.parse("show me station")
    for name in ("city", "band"):
        calls = get_calls(parser, "show me station", lists={name: ["Station"]})
        assert calls == [("show", {name: "Station"})]
    assert parser.parse("show me station") == before


def test_several_commands_are_several_calls(parser):
    text = "will it rain in Oslo and remind me in an hour"
    assert get_calls(parser, text) == [
        ("get_weather", {"city": "Oslo"}),
        ("set_timer", {"duration": 3600}),
    ]
    result = parser.parse(text)
    words, tree = read_top(result.top)
    assert (words, tree.label) == (text.split(), "IN:MULTIPLE_COMMANDS")
    duration = result.intent.slots[1].intent.slots[0]
    assert text[duration.start : duration.end] == "an hour"
    assert parser.parse_batch(["remind me", text, ""])[1] == result


def test_no_parse_has_a_denied_slot_or_a_separator(parser):
    allowed_slots = {
        name: set(intent.slots) for name, intent in parser.resolver.schema.intents.items()
    }
    for intents in (None, ["set_timer"], ["show"]):
        for text in ("remind me in Oslo tomorrow", "show me 5 minutes and", "celsius Eagles"):
            result = parser.parse(text, top_k=10, intents=intents)
            for intent in (result.intent, *(other.intent for other in result.alternatives)):
                commands = [slot.intent for slot in intent.slots if slot.intent] or [intent]
                for command in commands:
                    assert {slot.name for slot in command.slots} <= allowed_slots[command.name]


def test_without_a_schema_arguments_are_the_slots_values(tiny_model):
    parser = srtop.load(tiny_model, threads=1)
    (call,) = parser.parse("Directions to the Eagles game").calls
    nested_call = call["arguments"]["DESTINATION"]
    assert (call["name"], nested_call["name"]) == ("GET_DIRECTIONS", "GET_EVENT")
    assert nested_call["arguments"] == {"NAME_EVENT": "Eagles", "CATEGORY_EVENT": "game"}
    assert parser.parse("qzx vbnm wkjh").calls == []
    with pytest.raises(SrtopError, match="no lists"):
        parser.parse("rain", lists={"city": ["Oslo"]})


def test_the_command_line_takes_a_time_and_lists(schema_model, tmp_path):
    (lists := tmp_path / "lists.yml").write_text("city: [{value: '007', texts: [Oslo]}]\n")
    options = ["--now", "2026-12-31T20:00Z", "--timezone", "Asia/Tokyo", "--lists", lists]
    process = run_srtop(
        "parse", "--model", schema_model, "--json", *options, "will it rain in Oslo today"
    )
    (call,) = json.loads(process.stdout)["calls"]
    assert call["arguments"] == {"city": "007", "day": "2027-01-01"}


def test_a_batch_job_has_a_column_of_calls(schema_model):
    lists = {"city": [{"value": "city-7", "texts": ["Oslo"]}]}
    job = BatchJob(str(schema_model), "", "", now=NEW_YEARS_EVE, lists=lists)
    table = BatchWorker(job, "text", "cpu")(pa.table({"text": ["will it rain in Oslo today"]}))
    (call,) = json.loads(table["calls"][0].as_py())
    assert call["arguments"] == {"city": "city-7", "day": "2026-12-31"}


def test_evaluate_scores_expected_calls(schema_model, tmp_path):
    cases = [
        {"text": "show me oslo", "calls": [{"name": "show", "arguments": {"city": "OSLO"}}]},
        {"text": "remind me in 5 minutes", "calls": [{"name": "set_timer"}]},
    ]
    (path := tmp_path / "calls.jsonl").write_text("\n\n".join(map(json.dumps, cases)))
    output = run_srtop("evaluate", "--model", schema_model, "--calls", path).stdout
    assert "Line 3: remind me in 5 minutes" in output
    assert "predicted  set_timer(duration=300)" in output
    assert "50.00" in output
    path.write_text('{"text": "no calls"}')
    process = run_srtop("evaluate", "--model", schema_model, "--calls", path)
    assert "calls.jsonl:1: calls: Field required" in process.stderr


@pytest.mark.parametrize(
    ("schema", "data", "cause"),
    [
        ("intents: {GET_WEATHER: {slots: {LOCATION: {}}}}", SAMPLE, "intents.GET_WEATHER.slots"),
        ("slots: {DATE_TIME: {type: datetime}}", None, "nothing to train on"),
    ],
)
def test_a_schema_that_cannot_be_trained_is_refused(tiny_settings, tmp_path, schema, data, cause):
    (path := tmp_path / "schema.yml").write_text(schema)
    with pytest.raises(SrtopError, match=cause):
        srtop.train(data, tmp_path / "model", schema=path, workers=0, **tiny_settings)
