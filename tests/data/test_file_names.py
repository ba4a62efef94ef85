import json

import pytest

from srtop import api
from srtop.data.file_names import infer_splits
from srtop.data.selection import DataSelection
from tests.support.processes import run_srtop


def format_intent(intent):
    examples = ", ".join(f"{intent} {number}" for number in range(3))
    return f"nlu:\n- intent: {intent}\n  examples: [{examples}]\n"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("nlu_test.yml", "test"),
        ("test/nlu.yml", "test"),
        ("train_test_split/test_data.yml", "test"),
        ("train_test_split/training_data.yml", "train"),
        ("low/weather_valid_25spis.tsv", "valid"),
        ("en-US_dev.jsonl", "valid"),
        ("dev.en.tsv", "valid"),
        ("data/test-00000-of-00001.parquet", "test"),
        ("Test Set (2).csv", "test"),
        ("train/blood_test_results.yml", "train"),
        ("blood_test_results.csv", None),
        ("dev_tools.yml", None),
        ("test_drive/nlu.yml", None),
    ],
)
def test_a_split_word_counts_at_the_end_of_a_name(name, expected):
    assert infer_splits([name, "greet.yml"]) == [expected, None]


def test_files_named_after_intents_are_trained_on(write_file, tmp_path, caplog):
    for intent in ("cancel_test_ride", "covid_test", "greet"):
        write_file(f"{intent}.yml", format_intent(intent))
    write_file("nlu_test.yml", format_intent("greet"))
    exported = map(json.loads, run_srtop("data", "export", tmp_path).stdout.splitlines())
    assert [row["split"] for row in exported] == ["train"] * 9 + ["test"] * 3
    caplog.clear()
    DataSelection(str(tmp_path)).load_training_splits()
    assert caplog.messages[-1].endswith("name another split: nlu_test.yml (test).")


def test_sources_that_are_imported_together_are_compared(write_file, tmp_path):
    sources = [write_file(f"top_{split}_rain.tsv", "a\t[IN:A a ]") for split in ("train", "test")]
    assert api.import_data(sources, tmp_path / "dataset") == {"train": 1, "test": 1}
