from types import SimpleNamespace

import pytest

from srtop.inference.ranking import RankedResult
from srtop.inference.result import Intent, Result, Slot
from srtop.schema.definition import Schema
from srtop.schema.resolver import SlotResolver
from srtop.web.middleware import MAX_BODY_BYTES
from srtop.web.rasa import RasaRequest, build_rasa_response
from tests.support.web import NESTED_TEXT


def post_message(client, text, **options):
    message = {"text": text, "message_id": "1f0c", "token": None, **options}
    return client.post("/model/parse", json=message).raise_for_status().json()


def convert_result(result, **settings):
    parser = SimpleNamespace(resolver=SlotResolver(Schema(rasa=settings)))
    return build_rasa_response(result, parser, RasaRequest(text=result.text)).to_dict()


def convert_ranking(ranking, fallback=False, **settings):
    name, confidence = next(iter(ranking.items()))
    intent = Intent(name, 0, 1, confidence, [])
    result = RankedResult("a", "", confidence, 0.5, fallback, intent, [], intent_ranking=ranking)
    return convert_result(result, **settings)


def list_ranking(response):
    return [(intent["name"], intent["confidence"]) for intent in response["intent_ranking"]]


def test_message_as_rasa_sends_it(client, parser):
    text = "What's the weather in Denver"  # A training row: the tiny model is unreliable on others.
    response = post_message(client, text, threshold=0)
    assert response.keys() == {"text", "intent", "intent_ranking", "entities"}
    assert (response["text"], response["intent"]["name"]) == (text, "GET_WEATHER")
    assert response["intent_ranking"][0] == response["intent"]
    assert len(response["intent_ranking"]) == min(len(parser.intents), 10)
    (entity,) = response["entities"]
    assert 0 < entity.pop("confidence") == entity.pop("confidence_entity") <= 1
    expected = {"entity": "LOCATION", "start": 22, "end": 28, "value": "Denver"}
    assert entity == expected | {"extractor": "srtop"}
    restricted = post_message(client, text, threshold=0, intents=["GET_EVENT"])
    assert [name for name, _ in list_ranking(restricted)] == ["GET_EVENT"]


@pytest.mark.parametrize(
    ("text", "has_prediction"),
    [("", False), ("brzt kwoo plimf", True), ("a " * 5000, False), ("a" * MAX_BODY_BYTES, False)],
    ids=["empty", "gibberish", "past the word limit", "past the body limit"],
)
def test_fallback_is_ranked_first(client, text, has_prediction):
    response = post_message(client, text, threshold=1)
    assert response["intent"]["name"] == response["intent_ranking"][0]["name"] == "nlu_fallback"
    assert bool(response["intent_ranking"][1:]) == has_prediction


@pytest.mark.parametrize(
    ("text", "intent", "entities"),
    [
        (" /restart\n", ("restart", 1), []),
        ("/greet@0.25", ("greet", 0.25), []),
        ("/greet@7", ("greet", 1), []),
        ("/greet@1.2.3", ("greet", 0), []),
        ('/go{"a": [1, false], "b": null} rest', ("go", 1), [("a", 1), ("a", False), ("b", None)]),
        ('/go {"a": {"b": 2}}', ("go", 1), [("a", {"b": 2})]),
        ("/go{not json}", ("go", 1), []),
        ('/go{"a": NaN}', ("go", 1), []),
        ('/go{"a": "%s"}' % ("b" * 5000), ("go", 1), [("a", "b" * 5000)]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_payload_is_unpacked(client, text, intent, entities):
    response = post_message(client, text)
    assert list_ranking(response) == [intent]
    assert [(entity["entity"], entity["value"]) for entity in response["entities"]] == entities


@pytest.mark.parametrize("text", ["/", "/usr/bin is full", "/ what is the weather"])
def test_other_text_after_a_slash_is_parsed(client, parser, text):
    assert post_message(client, text)["intent"]["name"] in [*parser.intents, "nlu_fallback"]


def test_a_retrieval_intent_has_the_sum_of_its_confidences():
    ranking = {"greet": 0.28, "faq/b": 0.27, "faq/a": 0.18, "chat/hi": 0.15, "faq/c": 0.09}
    responses = {"faq/b": [{"text": "B"}]}
    response = convert_ranking(ranking, True, fallback_threshold=0.5, responses=responses)
    assert list_ranking(response) == [("faq", 0.54), ("greet", 0.28), ("chat", 0.15)]
    selector = response["response_selector"]
    assert selector["all_retrieval_intents"] == ["chat", "faq"]
    assert selector["default"] == selector["faq"]
    assert selector["faq"]["response"] == {
        "responses": [{"text": "B"}],
        "confidence": 0.5,
        "intent_response_key": "faq/b",
        "utter_action": "utter_faq/b",
    }
    assert selector["faq"]["ranking"][1] == {"confidence": 0.3333, "intent_response_key": "faq/a"}
    assert selector["chat"]["response"]["responses"] == [{"text": "chat/hi"}]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"fallback_threshold": 0.7}, [("nlu_fallback", 0.7)]),
        ({"fallback_threshold": 0.3, "ambiguity_threshold": 0.2}, [("nlu_fallback", 0.55)]),
        ({"fallback_threshold": 0.55, "ambiguity_threshold": 0.1}, []),
        ({}, []),
    ],
)
def test_the_thresholds_of_the_project_apply(settings, expected):
    response = convert_ranking({"a_b": 0.55, "c": 0.4}, original_names={"a_b": "a b"}, **settings)
    assert list_ranking(response) == [*expected, ("a b", 0.55), ("c", 0.4)]


def test_roles_groups_and_nested_slots():
    nested_slots = [Slot(name, "Eagles", "PHI", 18, 24, 0.7, None) for name in ("TEAM", "DAY")]
    event = Intent("GET_EVENT", 14, 29, 0.8, nested_slots)
    slots = [
        Slot("city@from#1", "Directions", False, 0, 10, 0.8, None),
        Slot("DAY", "to", "to", 11, 13, 0.8, None),
        Slot("TO", "the Eagles game", "the Eagles game", 14, 29, 0.8, event),
    ]
    result = Result(NESTED_TEXT, "", 0.6, 0.5, False, Intent("GO", 0, 29, 0.9, slots), [])
    assert [
        (entity["entity"], entity["value"], entity.get("role"), entity.get("group"))
        for entity in convert_result(result)["entities"]
    ] == [
        ("city", False, "from", "1"),
        ("DAY", "to", None, None),
        ("TO", "the Eagles game", None, None),
        ("TEAM", "PHI", "TO", None),
        ("TEAM", "PHI", None, None),
        ("DAY", "PHI", "TO", None),
    ]
