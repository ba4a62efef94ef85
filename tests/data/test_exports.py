"""Dialogflow agents, LUIS applications and Snips data sets."""

import io
import json
import tracemalloc
import zipfile

import pytest

import srtop
from srtop import api
from srtop.data import archives
from srtop.data.reading import ReadDiagnostics, RowFilter
from srtop.data.sources import read_examples
from srtop.errors import SrtopError


def read_source(source, **filters):
    diagnostics = ReadDiagnostics()
    return list(read_examples(str(source), RowFilter(**filters), diagnostics)), diagnostics


def get_trees(examples):
    return [example.top for example in examples]


def build_phrase(*parts, **fields):
    keys = ("text", "meta", "alias")
    data = [dict(zip(keys, [p] if isinstance(p, str) else p, strict=False)) for p in parts]
    return {"data": data, **fields}


AGENT = {
    "agent.json": {"language": "en"},
    "package.json": {"version": "1.0.0"},
    "intents/trip_test.json": {"name": "trip/test"},
    "intents/trip_test_usersays_en.json": [
        build_phrase("fly to", (" NYC", "@city", "to"), " on ", ("Monday", "@sys.date", "day")),
        build_phrase(("one", "@sys.ignore"), " trip to ", ("Bergen", "@City", "to")),
        build_phrase("take ", ("SK12", "@flight", "flight")),
        build_phrase("fly to @city:to", isTemplate=True),
    ],
    "intents/old.json": {"name": "greet", "userSays": [build_phrase("hi")]},
    "intents/unused.json": {"name": "unused"},
    "entities/city.json": {"name": "city"},
    "entities/city_entries_en.json": [
        {"value": "New York", "synonyms": ["New York", "NYC"]},
        {"value": "Oslo", "synonyms": ["Oslo"]},
    ],
    "entities/flight.json": {"name": "flight", "isRegexp": True},
    "entities/flight_entries_en.json": [{"value": r"SK\d+"}, {"value": r"DY\d+"}],
}


def write_agent(write_file, files, directory="agent"):
    for name, content in files.items():
        path = write_file(f"{directory}/{name}", json.dumps(content, indent=1))
    return path.removesuffix(name)


def build_zip(files, prefix="", compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for name, content in files.items():
            text = content if isinstance(content, str) else json.dumps(content, indent=1)
            archive.writestr(prefix + name, text)
    return buffer.getvalue()


def test_a_dialogflow_agent(write_file):
    examples, diagnostics = read_source(write_agent(write_file, AGENT))
    assert get_trees(examples) == [
        "[IN:greet hi ]",
        "[IN:trip/test fly to [SL:to NYC ] on [SL:day Monday ] ]",
        "[IN:trip/test one trip to [SL:to Bergen ] ]",
        "[IN:trip/test take [SL:flight SK 12 ] ]",
    ]
    assert {(example.split, example.domain) for example in examples} == {("train", "")}
    assert diagnostics.schema == {
        "lists": {"city": [{"value": "New York", "texts": ["NYC"]}, "Oslo", "Bergen"]},
        "slots": {
            "to": {"list": "city", "closed": True},
            "day": {"type": "datetime"},
            "flight": {"pattern": r"SK\d+|(?:DY\d+)"},
        },
    }
    assert set(diagnostics.warnings) == {
        "a Dialogflow phrase in template mode is not used",
        "the intent 'unused' has no examples",
    }


def test_the_languages_of_an_agent_are_domains(write_file):
    spanish = {
        "intents/old_usersays_es-419.json": [build_phrase("hola")],
        "entities/city_entries_es-419.json": [{"value": "Nueva York", "synonyms": ["NYC"]}],
    }
    source = write_agent(write_file, AGENT | spanish)
    examples, diagnostics = read_source(source, domains=["es-419"])
    assert get_trees(examples) == ["[IN:greet hola ]"]
    assert diagnostics.schema["lists"]["city"][0]["value"] == "Nueva York"
    assert len(read_source(source, domains=["en"])[0]) == 4


def test_a_slot_with_two_kinds_of_entity_is_text(write_file):
    other = {"intents/count_usersays_en.json": [build_phrase(("2", "@sys.number", "day"))]}
    _, diagnostics = read_source(write_agent(write_file, AGENT | other))
    assert "day" not in diagnostics.schema["slots"]
    assert any("the slot day has several kinds" in warning for warning in diagnostics.warnings)


@pytest.mark.parametrize(("prefix", "separator"), [("", "/"), ("my agent/", "/"), ("", "\\")])
def test_a_zip_file_gives_the_same_as_its_directory(write_file, prefix, separator):
    files = {name.replace("/", separator): content for name, content in AGENT.items()}
    source = write_file("agent.zip", build_zip(files | {"__MACOSX/._agent.json": "\0"}, prefix))
    examples, diagnostics = read_source(source)
    expected_examples, expected = read_source(write_agent(write_file, AGENT))
    assert (examples, diagnostics.schema) == (expected_examples, expected.schema)


def test_findings_are_located_within_the_zip_file(write_file):
    files = AGENT | {"intents/old_usersays_en.json": [build_phrase("hey"), {"data": 1}]}
    report = api.check_data(source := write_file("agent.zip", build_zip(files)))
    assert report["malformed"] == [
        f"{source}/intents/old_usersays_en.json:9: data must be an array of objects"
    ]
    assert all(finding["location"].startswith(source) for finding in report["findings"])


def test_a_zip_file_writes_nothing_outside_its_temporary_directory(write_file, tmp_path):
    names = [f"{tmp_path}/absolute.csv", f"{'../' * 20}{tmp_path}/relative.csv"]
    source = write_file("a.zip", build_zip(dict.fromkeys(names, "text,intent\nhi,greet")))
    assert len(read_source(source)[0]) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]


def test_a_zip_file_past_the_limits_is_refused_before_extraction(write_file, monkeypatch):
    monkeypatch.setattr(archives, "MAX_ARCHIVE_BYTES", 1_000_000)
    monkeypatch.setattr(archives, "MAX_ARCHIVE_MEMBERS", 20)
    large = build_zip({"a.csv": "a" * 20_000_000})
    false_size = large.replace((20_000_000).to_bytes(4, "little"), (100).to_bytes(4, "little"))
    contents = {
        "limit of 1,000,000 bytes after extraction": large,
        "limit of 20 files": build_zip({f"{index}.csv": "" for index in range(21)}),
        "Bad CRC": false_size,
        "not Deflate": build_zip({"a.csv": "a"}, compression=zipfile.ZIP_BZIP2),
        "not a zip file": large[:1000],
    }
    for cause, content in contents.items():
        source = write_file("a.zip", content)
        tracemalloc.start()
        with pytest.raises(SrtopError, match=cause):
            read_source(source)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
        tracemalloc.stop()


def build_label(entity, text, phrase, **fields):
    start = len(text[: text.index(phrase)].encode("utf-16-le")) // 2
    return {"entity": entity, "startPos": start, "endPos": start + len(phrase) - 1, **fields}


def build_luis_app(*utterances):
    size = {"name": "Size", "features": [{"modelName": "Sizes", "isRequired": True}]}
    return {
        "luis_schema_version": "7.0.0",
        "intents": [{"name": "buy"}, {"name": "None"}],
        "entities": [{"name": "Order", "children": [size, {"name": "N", "instanceOf": "number"}]}],
        "closedLists": [
            {"name": "Sizes", "subLists": [{"canonicalForm": "L", "list": ["big"]}]},
            {"name": "Shop", "subLists": [{"canonicalForm": "Main Street", "list": []}]},
        ],
        "regex_entities": [{"name": "Coupon", "regexPattern": r"c\d+"}],
        "prebuiltEntities": [{"name": "number"}, {"name": "datetimeV2"}, {"name": "email"}],
        "utterances": [
            {"text": text, "intent": "buy", "entities": labels} for text, labels in utterances
        ],
    }


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_luis_app_with_nested_entities(write_file, is_nested):
    text = "🍕 2 big pies for noon"
    children = [build_label("N", text, "2"), build_label("Size", text, "big")]
    order = build_label("Order", text, "2 big pies", children=children if is_nested else [])
    time = build_label("datetimeV2", text, "noon", role="due")
    app = build_luis_app(
        (text, [order, time] if is_nested else [*children, time, order]),
        ("big", [build_label("Size", "big", "big"), build_label("Order", "big", "big")]),
        ("soup", [build_label("Order", "soup", "soup")]),
        ("use C12 at the big main street shop", []),
    )
    examples, diagnostics = read_source(write_file("app.json", json.dumps(app)))
    assert get_trees(examples) == [
        "[IN:buy 🍕 [SL:Order [IN:Order [SL:N 2 ] [SL:Size big ] pies ] ] "
        "for [SL:datetimeV2@due noon ] ]",
        "[IN:buy [SL:Order [IN:Order [SL:Size big ] ] ] ]",
        "[IN:buy [SL:Order [IN:Order soup ] ] ]",
        "[IN:buy use [SL:Coupon C 12 ] at the big [SL:Shop main street ] shop ]",
    ]
    assert diagnostics.schema["slots"] == {
        "N": {"type": "number"},
        "Size": {"list": "Sizes", "closed": True},
        "datetimeV2@due": {"type": "datetime"},
        "Shop": {"list": "Shop", "closed": True},
        "Coupon": {"pattern": r"(?i)c\d+"},
    }
    assert list(diagnostics.warnings) == ["no example has the entity 'email', so no parse will"]


def test_a_luis_phrase_list_is_an_open_list(write_file):
    app = build_luis_app(("soup", [build_label("Dish", "soup", "soup")]))
    app["entities"].append({"name": "Dish", "features": [{"featureName": "Dish"}]})
    app["phraselists"] = [{"name": "Dish", "words": "pie, fried rice"}]
    schema = read_source(write_file("app.json", json.dumps(app)))[1].schema
    assert schema["slots"] == {"Dish": {"list": "Dish_phrases"}}
    assert schema["lists"]["Dish_phrases"] == ["pie", "fried rice"]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([{"entity": "N", "startPos": 0, "endPos": 5}], "is not inside the text"),
        ([{"entity": "N", "startPos": "x", "endPos": 1}], "startPos must be an integer"),
        ([build_label("N", "a b c", "a b"), build_label("Size", "a b c", "b c")], "overlaps"),
    ],
)
def test_a_malformed_luis_utterance_has_its_line(get_read_error, labels, cause):
    content = json.dumps(build_luis_app(("a b c", labels))).replace('{"text"', '\n\n{"text"')
    message = get_read_error("app.json", content)
    assert "app.json:3: " in message
    assert cause in message


def build_snips_utterance(count, room):
    slots = [("n", "snips/number", str(count)), ("where", "room", room)]
    first, second = ({"slot_name": s, "entity": e, "text": text} for s, e, text in slots)
    return {"data": [{"text": "turn on "}, first, {"text": " lights in the "}, second]}


SNIPS = {
    "language": "en",
    "entities": {
        "room": {"data": [{"value": "living room", "synonyms": ["lounge"]}]},
        "snips/number": {},
    },
    "intents": {
        "on": {
            "utterances": [
                build_snips_utterance(count, room)
                for count in range(1, 10)
                for room in ("lounge", "kitchen", "hall")
            ]
        }
    },
}


def test_a_snips_data_set_and_a_benchmark_file(write_file):
    examples, diagnostics = read_source(write_file("lights_test.json", json.dumps(SNIPS)))
    assert examples[0].top == "[IN:on turn on [SL:n 1 ] lights in the [SL:where lounge ] ]"
    assert {example.split for example in examples} == {"test"}
    assert diagnostics.schema == {
        "lists": {"room": [{"value": "living room", "texts": ["lounge"]}]},
        "slots": {"n": {"type": "number"}, "where": {"list": "room"}},
    }
    benchmark = {"Play": [{"data": [{"text": "play "}, {"text": "abba", "entity": "artist"}]}]}
    examples, _ = read_source(write_file("Play.json", json.dumps(benchmark)))
    assert get_trees(examples) == ["[IN:Play play [SL:artist abba ] ]"]


def test_snips_yaml_in_several_files(write_file, tmp_path):
    entity = "type: entity\nname: room\nautomatically_extensible: false\nvalues:\n- [hall, lobby]\n"
    write_file("room.yaml", f"# Rooms\n---\n{entity}---\n")
    utterances = ["'[n:snips/number](2) in the [where](lobby)'", "in the [where]", "in [where](a"]
    intent = "type: intent\nname: on\nslots:\n- {name: where, entity: room}\nutterances:\n- "
    write_file("on.yaml", intent + "\n- ".join(utterances))
    examples, diagnostics = read_source(tmp_path, skip_malformed=True)
    assert get_trees(examples) == [
        "[IN:on [SL:n 2 ] in the [SL:where lobby ] ]",
        "[IN:on in the [SL:where hall ] ]",
    ]
    assert diagnostics.errors == [
        f"{tmp_path}/on.yaml:8: a broken annotation; write [slot:entity](text)"
    ]
    assert diagnostics.schema == {
        "lists": {"room": [{"value": "hall", "texts": ["lobby"]}]},
        "slots": {"n": {"type": "number"}, "where": {"list": "room", "closed": True}},
    }


def test_a_model_resolves_the_values_of_an_imported_export(write_file, tmp_path, tiny_settings):
    api.import_data([write_file("lights.json", json.dumps(SNIPS))], tmp_path / "dataset")
    srtop.train(tmp_path / "dataset", tmp_path / "model", workers=0, **tiny_settings)
    result = srtop.load(tmp_path / "model", threshold=0).parse("turn on 3 lights in the lounge")
    assert result.calls[0]["arguments"] == {"n": 3, "where": "living room"}
