import json

import pytest

from srtop import api
from srtop.data.reading import ReadDiagnostics
from srtop.data.sources import read_examples
from srtop.errors import SrtopError
from srtop.schema.definition import Schema
from srtop.synonyms import build_synonym_tables
from tests.support.processes import run_srtop

YAML = """\
nlu:
- intent: fly
  examples: |
    - from [NYC]{"entity": "city", "role": "from", "group": 1, "value": "New York"}
    - seat [A12](seat) for [two]{"entity": "number", "value": 2}
    - [no]{"entity": "meal", "value": false} meal
- synonym: Oslo
  examples: |
    - Christiania
- lookup: city
  examples: |
    - Rome
    - Christiania
- regex: seat
  examples: |
    - [A-F]\\d+
"""
MARKDOWN = """\
# Flights
## intent:fly <!-- A comment
that has two lines. -->
- from [NYC]{"entity": "city", "role": "from", "group": 1, "value": "New York"}
* seat [A12](seat) for [two]{"entity": "number", "value": 2}

+ [no]{"entity": "meal", "value": false} meal
## Synonym: Oslo
- Christiania
## lookup:city
bot/data/cities.txt
## regex:seat
- [A-F]\\d+
"""
CITY = {"entity": "city", "start": 5, "end": 8, "role": "from", "group": "1", "value": "New York"}
SEAT = {"entity": "seat", "start": 5, "end": 8, "value": "A12"}
NUMBER = {"entity": "number", "start": 13, "end": 16, "value": 2}
MEAL = {"entity": "meal", "start": 0, "end": 2, "value": False}
JSON = json.dumps(
    {
        "rasa_nlu_data": {
            "common_examples": [
                {"text": "from NYC", "intent": "fly", "entities": [CITY]},
                {"text": "seat A12 for two", "intent": "fly", "entities": [NUMBER, SEAT]},
                {"text": "no meal", "intent": "fly", "entities": [MEAL]},
            ],
            "entity_synonyms": [{"value": "Oslo", "synonyms": ["Christiania"]}],
            "lookup_tables": [{"name": "city", "elements": ["Rome", "Christiania"]}],
            "regex_features": [{"name": "seat", "pattern": "[A-F]\\d+"}],
        }
    },
    indent=1,
)
SYNONYMS = [[["NYC", "New York"], ["Christiania", "Oslo"]], [["two", 2]], [["no", False]]]


def read_source(source):
    diagnostics = ReadDiagnostics()
    return list(read_examples(str(source), diagnostics=diagnostics)), diagnostics


@pytest.mark.parametrize(
    ("name", "content"),
    [("nlu.yml", YAML), ("nlu.md", MARKDOWN), ("nlu.json", JSON)],
    ids=["yaml", "markdown", "json"],
)
def test_every_format_gives_the_same_examples_and_schema(write_file, tmp_path, name, content):
    write_file(f"data/{name}", "\ufeff" + content.replace("\n", "\r\n"))
    if name == "nlu.md":
        write_file("data/cities.txt", "Rome\n\nChristiania\n")
    examples, diagnostics = read_source(tmp_path)
    assert [example.top for example in examples] == [
        "[IN:fly from [SL:city@from#1 NYC ] ]",
        "[IN:fly seat [SL:seat A 12 ] for [SL:number two ] ]",
        "[IN:fly [SL:meal no ] meal ]",
    ]
    assert json.dumps([example.synonyms for example in examples]) == json.dumps(SYNONYMS)
    assert diagnostics.schema == {
        "lists": {"city": ["Rome", {"value": "Oslo", "texts": ["Christiania"]}]},
        "slots": {"city@from#1": {"list": "city"}, "seat": {"pattern": "(?i)(?:[A-F]\\d+)"}},
    }
    assert not diagnostics.warnings and not diagnostics.unread_files


def test_a_value_keeps_its_json_type_through_a_dataset_and_an_export(write_file, tmp_path):
    api.import_data([write_file("nlu.yml", YAML)], tmp_path / "dataset")
    export = write_file("rows.jsonl", run_srtop("data", "export", tmp_path / "dataset").stdout)
    examples, _ = read_source(export)
    assert json.dumps([example.synonyms for example in examples]) == json.dumps(SYNONYMS)
    tables = build_synonym_tables([(row.text, row.tree, row.synonyms) for row in examples], {})
    assert tables["SL:meal"]["no"] is False


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("nlu.md", MARKDOWN.replace("* seat", "seat"), "nlu.md:5: an example must begin"),
        ("nlu.md", MARKDOWN.replace("bot/", "../"), "nlu.md:11: the lookup table"),
        ("nlu.json", JSON.replace('"intent": "fly",', "", 1), "nlu.json:4: the intent is missing"),
        ("nlu.json", JSON.replace('"end": 2', '"end": 20'), "is not inside the text"),
    ],
    ids=lambda value: value[:12],
)
def test_errors_give_their_line(get_read_error, write_file, name, content, cause):
    write_file("cities.txt", "Rome\n")
    assert cause in get_read_error(name, content)


@pytest.mark.parametrize(
    ("pattern", "cause"), [("[A-F", "regex is invalid"), ("[B-F]", "do not all match")]
)
def test_a_regex_that_cannot_be_used_is_named_with_its_line(write_file, pattern, cause):
    _, diagnostics = read_source(write_file("nlu.yml", YAML.replace("[A-F]", pattern)))
    ((message, location),) = diagnostics.warning_locations.items()
    assert cause in message
    assert location.endswith("nlu.yml:16")
    assert "seat" not in diagnostics.schema["slots"]


def test_a_project_directory_is_read_as_rasa_reads_it(write_file, tmp_path):
    config = """
imports: [bots/price]
pipeline:
- name: SpacyEntityExtractor
- {name: RegexEntityExtractor, use_regexes: False}
- {name: DucklingEntityExtractor, dimensions: [number, time-grain], timezone: Asia/Tokyo}
- {name: FallbackClassifier, threshold: 0.7}
"""
    write_file("config.yml", config)
    write_file("domain/main.yml", "intents: [no, {ask price: {use_entities: []}}]\nentities: [a]")
    write_file("domain/faq.yml", "responses: {utter_faq/a: [{text: yes}], utter_b: [{text: b}]}")
    write_file("endpoints.yml", "nlu:\n  url: http://localhost:8000\n")
    write_file("data/nlu.yml", YAML)
    write_file("bots/price/nlu.yml", "nlu:\n- intent: ask price\n  examples: |\n    - how much\n")
    write_file("train_test_split/test_data.yml", YAML)
    write_file("helm/chart.yml", "{{ not: yaml")
    examples, diagnostics = read_source(tmp_path)
    assert [example.split for example in examples] == ["train"] * 4
    schema = Schema.model_validate(diagnostics.schema)
    assert schema.slots["number"].type == "number"
    assert schema.to_dict()["rasa"] == {
        "fallback_threshold": 0.7,
        "ambiguity_threshold": 0.1,
        "dimensions": ["number"],
        "timezone": "Asia/Tokyo",
        "lookups": ["city"],
        "case_sensitive": False,
        "intents": ["no", "ask price", "fly"],
        "entities": ["a"],
        "responses": {"faq/a": [{"text": "yes"}]},
        "original_names": {"ask_price": "ask price"},
    }
    for name in ("SpacyEntityExtractor", "time-grain", "endpoints.yml", "test_data.yml", "chart"):
        assert any(name in warning for warning in diagnostics.warnings)


@pytest.mark.parametrize(
    ("pipeline", "expected"),
    [("", (0.3, 0.1)), ("[{name: DIETClassifier}]", (0, 0))],
)
def test_only_an_empty_pipeline_has_the_default_thresholds(
    write_file, tmp_path, pipeline, expected
):
    write_file("config.yml", f"language: en\npipeline: {pipeline}\n")
    write_file("nlu.yml", YAML)
    settings = Schema.model_validate(read_source(tmp_path)[1].schema).rasa
    assert (settings.fallback_threshold, settings.ambiguity_threshold) == expected


@pytest.mark.parametrize(
    ("component", "cause"),
    [
        ("{name: FallbackClassifier, threshold: high}", "threshold is 'high'"),
        ("{name: DucklingEntityExtractor, timezone: Mars}", "Unknown timezone"),
    ],
)
def test_an_invalid_configuration_is_refused(write_file, tmp_path, component, cause):
    write_file("config.yml", f"pipeline: [{component}]")
    write_file("nlu.yml", YAML)
    with pytest.raises(SrtopError, match=rf"config\.yml: .*{cause}"):
        read_source(tmp_path)
