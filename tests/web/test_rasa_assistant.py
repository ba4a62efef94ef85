"""A Rasa project behind srtop: with a real agent, and with that agent's recorded exchanges.

SRTOP_RASA_PYTHON names the interpreter of an environment that has Rasa 3.6. With
RASA_DUCKLING_HTTP_URL, Rasa's own NLU is compared on the date too. SRTOP_RASA_RECORD=1 rewrites
`rasa_exchanges.jsonl`.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.processes import TIMEOUT
from tests.web.conftest import start_server

PROJECT = Path(__file__).with_name("rasa_project")
EXCHANGES = Path(__file__).with_name("rasa_exchanges.jsonl")
AGENT = Path(__file__).parent.parent / "support" / "rasa_agent.py"
CONVERSATION = {
    "hello": ["Hello."],
    "how much luggage can I bring": ["One bag of 23 kg."],
    "can I bring my dog": ["Cats and dogs may fly."],
    "жщф ъэю": ["Please rephrase."],
    "/restart": [],
    '/book_flight{"cabin": "business"}': ["From where?"],
    "to Oslo from Berlin": ["With which airline?"],
    "I prefer Finnair": ["On which day?"],
    "on March 5 2031": [
        "Booked: Berlin to Oslo, Finnair, business, 2031-03-05T00:00:00.000+01:00."
    ],
}


@pytest.fixture(scope="module")
def client(train_shared_model):
    with start_server(models=[train_shared_model("rasa", data=PROJECT, epochs=60)]) as client:
        yield client


def post_message(client, text, **options):
    message = {"token": None, "text": text, "message_id": "user", **options}
    return client.post("/model/parse", json=message).raise_for_status().json()


def select_dialogue_fields(parse, is_form_answer):
    """Return what Rasa's policies, slot mappings and retrieval actions read."""
    intent, selector = parse["intent"]["name"], parse.get("response_selector", {})
    entities = {
        (entity["start"], entity["end"], entity["entity"], entity.get("role"), entity["value"])
        for entity in parse["entities"]
    }
    if is_form_answer:  # A form takes its slots whatever the intent.
        return entities
    if intent not in selector.get("all_retrieval_intents", ()):
        return intent, None if intent == "nlu_fallback" else entities
    response = selector["default"]["response"]
    return intent, entities, {key: response[key] for key in response.keys() - {"confidence"}}


def list_ranked_intents(parse):
    return sorted({intent["name"] for intent in parse["intent_ranking"]} - {"nlu_fallback"})


@pytest.mark.skipif("SRTOP_RASA_PYTHON" not in os.environ, reason="SRTOP_RASA_PYTHON is not set")
def test_a_real_agent_acts_as_with_its_own_nlu(client, tmp_path):
    project, output = shutil.copytree(PROJECT, tmp_path / "project"), tmp_path / "turns.json"
    environment = {"RASA_TELEMETRY_ENABLED": "false", "SRTOP_URL": str(client.base_url)}
    command = [os.environ["SRTOP_RASA_PYTHON"], AGENT, output, *CONVERSATION]
    subprocess.run(command, cwd=project, env=os.environ | environment, check=True, timeout=TIMEOUT)
    turns = json.loads(output.read_text("utf-8"))
    assert {turn["message"]: turn["replies"] for turn in turns["srtop"]} == CONVERSATION
    pairs = list(zip(turns["srtop"], turns["rasa"], strict=True))
    for actual, expected in pairs if "RASA_DUCKLING_HTTP_URL" in os.environ else pairs[:-1]:
        assert (actual["actions"], actual["replies"]) == (expected["actions"], expected["replies"])
    if os.environ.get("SRTOP_RASA_RECORD"):
        exchanges = ({**actual, "rasa_parse": expected["parse"]} for actual, expected in pairs)
        EXCHANGES.write_text("".join(json.dumps(exchange) + "\n" for exchange in exchanges))


def test_the_recorded_exchanges(client):
    exchanges = list(map(json.loads, EXCHANGES.read_text().splitlines()))
    assert {exchange["message"]: exchange["replies"] for exchange in exchanges} == CONVERSATION
    for exchange in exchanges:
        actual, expected = post_message(client, exchange["message"]), exchange["rasa_parse"]
        is_form_answer = "flight_form" in exchange["actions"] and exchange["message"][0] != "/"
        assert (
            select_dialogue_fields(actual, is_form_answer)
            == select_dialogue_fields(exchange["parse"], is_form_answer)
            == select_dialogue_fields(expected, is_form_answer)
        )
        for entity in expected["entities"]:
            if entity["extractor"] != "CRFEntityExtractor":
                assert entity in actual["entities"]
        assert actual["intent_ranking"][0] == actual["intent"]
        assert list_ranked_intents(actual) == list_ranked_intents(expected)
        confidences = [intent["confidence"] for intent in actual["intent_ranking"]]
        assert confidences == sorted(confidences, reverse=True)


def test_rules_extract_entities_whatever_the_parse(client):
    text = "hi, klm for xy9876 to go air, 2 of us, $40, ada@example.com, tomorrow at 7pm"
    response = post_message(client, text, now="2027-06-30T23:30Z")
    entities = [entity for entity in response["entities"] if entity["extractor"] != "srtop"]
    assert {(entity["entity"], entity["value"]) for entity in entities} == {
        ("airline", "Royal Dutch Airlines"),
        ("booking", "xy9876"),
        ("number", 9876),
        ("number", 2),
        ("amount-of-money", 40),
        ("email", "ada@example.com"),
        ("time", "2027-07-02T19:00:00.000+02:00"),
    }


def test_a_payload_is_checked_against_the_domain(client):
    response = post_message(client, '/inform{"city": "Oslo", "planet": "Mars"}')
    assert [entity["entity"] for entity in response["entities"]] == ["city"]
    assert post_message(client, "/hello")["intent"]["name"] != "hello"
