"""One model, trained on a few dozen flat Rasa examples that have no validation split."""

import logging

import pytest

import srtop
from srtop.config import load_config
from srtop.data.selection import DataSelection
from srtop.training.context import build_training_context
from srtop.training.job import TrainingJob
from tests.support.models import train_once

CITIES = ["Bern", "Oslo", "Lima", "Rome", "Cairo", "Quito"]
EXAMPLES = {
    "get_weather": [
        *(f"will it rain in [{city}](city)" for city in CITIES),
        *(f"weather in [{city}](city) today" for city in CITIES),
        'will it rain in [NYC]{"entity": "city", "value": "New York"}',
        'weather in [NYC]{"entity": "city", "value": "New York"} today',
    ],
    "play_music": [
        *(f"play some music by [{city}](artist)" for city in CITIES),
        "play [NYC](artist)",
        "play some music by [NYC](artist)",
    ],
    "set_alarm": [
        *(f"set an alarm for [{hour}](hour)am" for hour in range(4, 10)),
        *(f"wake me up at [{hour}](hour)am" for hour in range(4, 10)),
    ],
}
ROW_COUNT = sum(map(len, EXAMPLES.values()))


def write_rasa_file(path, examples_by_intent):
    lines = ["nlu:"]
    for intent, examples in examples_by_intent.items():
        lines += [f"- intent: {intent}", "  examples: |", *(f"    - {text}" for text in examples)]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_rasa_file(tmp_path_factory.mktemp("small") / "nlu.yml", EXAMPLES)


@pytest.fixture(scope="module")
def parser(data, tiny_settings, shared_directory):
    settings = tiny_settings | {"epochs": 30, "swap_rate": 0.2}
    return srtop.load(train_once(shared_directory / "small" / "model", data, **settings))


def get_slots(parser, text):
    return [(slot.name, slot.text, slot.value) for slot in parser.parse(text).intent.slots]


def test_every_row_is_trained_on_and_the_holdout_is_scored_before_that(parser, data):
    summary = parser.manifest.summary
    assert summary["rows"] == ROW_COUNT
    scores = srtop.evaluate(parser, data, split="valid")
    assert scores["instance_count"] == summary["valid_rows"] == len(parser.manifest.holdout_results)
    assert scores["exact_match"] == summary["valid_exact_match"]


def test_a_synonym_applies_only_to_its_own_slot(parser):
    assert get_slots(parser, "will it rain in NYC") == [("city", "NYC", "New York")]
    assert get_slots(parser, "play some music by NYC") == [("artist", "NYC", "NYC")]


def test_a_slot_edge_inside_a_word_is_learnt(parser):
    assert get_slots(parser, "set an alarm for 7am") == [("hour", "7", "7")]


def test_a_model_of_flat_data_returns_flat_trees(parser):
    result = parser.parse("will it rain in play some music by set an alarm for 7am", top_k=10)
    intents = [result.intent, *(alternative.intent for alternative in result.alternatives)]
    assert len(intents) == 10
    assert not any(slot.intent for intent in intents for slot in intent.slots)


def test_evaluate_reports_intents_slots_and_off_topic_utterances(parser, data, tmp_path):
    off_topic = tmp_path / "off-topic.txt"
    off_topic.write_text("\N{SNOWMAN}\N{SNOWMAN}\nwill it rain in Bern\n", encoding="utf-8")
    test_file = write_rasa_file(
        tmp_path / "test.yml",
        {"get_weather": ["will it rain in [Bern](city)", "will it [rain](kind) in [Oslo](city)"]},
    )
    scores = srtop.evaluate(parser, test_file, off_topic=off_topic)
    assert (scores["exact_match"], scores["intent_accuracy"]) == (0.5, 1)
    assert scores["slot_scores"] == {"precision": 1, "recall": 2 / 3, "f1": pytest.approx(0.8)}
    assert (scores["off_topic_count"], scores["off_topic_fallback_rate"]) == (2, 0.5)


def test_text_that_is_unknown_to_the_encoder_gets_a_note(tiny_settings, tmp_path, caplog):
    examples = {"weather": ["อากาศ วันนี้", "ฝน ตก ไหม"], "alarm": ["ตั้ง ปลุก", "ปลุก ฉัน"]}
    data = DataSelection(str(write_rasa_file(tmp_path / "nlu.yml", examples)))
    with caplog.at_level(logging.WARNING):
        build_training_context(TrainingJob(load_config(None, tiny_settings), data, str(tmp_path)))
    assert "--preset multilingual" in caplog.text
