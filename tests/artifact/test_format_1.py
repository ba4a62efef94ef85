"""Models in format 1 give the results that they gave in the release that wrote them.

`results-v1/NAME.jsonl` has that release's results for the model `NAME/`. Neither is ever rewritten.

- `model-v1` is from before `model.json` had `rules`, `may_overflow` and `span_scores`.
- `model-v1-synonyms` has synonyms, nested intents and a calibration fitted on 120 rows.
- `model-v1-bottom-up` has no span scores, and its `config` does not name that setting.

All have random encoders and were trained on model-labelled utterances.
"""

import json
import shutil
from pathlib import Path

import pytest

import srtop
from srtop.artifact.directory import read_manifest
from srtop.artifact.manifest import FORMAT_VERSION
from tests.support.processes import run_srtop

DIRECTORY = Path(__file__).parent
MODEL_NAMES = ["model-v1", "model-v1-synonyms", "model-v1-bottom-up"]
# Results have four decimals. The int8 kernels' rounding also depends on the CPU.
TOLERANCES = {"torch": 2e-4, "onnx": 2e-3}


def read_records(name):
    lines = (DIRECTORY / "results-v1" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return list(map(json.loads, lines))


def approximate_floats(value, tolerance):
    if isinstance(value, dict):
        return {key: approximate_floats(item, tolerance) for key, item in value.items()}
    if isinstance(value, list):
        return [approximate_floats(item, tolerance) for item in value]
    return pytest.approx(value, abs=tolerance) if isinstance(value, float) else value


def remove_added_fields(value):
    """Remove `calls` and `resolved`, which results did not have when these were recorded."""
    if isinstance(value, dict):
        keys = value.keys() - {"calls", "resolved"}
        return {key: remove_added_fields(value[key]) for key in keys}
    return list(map(remove_added_fields, value)) if isinstance(value, list) else value


def assert_recorded_results(location, name):
    parsers = {key: srtop.load(location, device="cpu", runtime=key) for key in TOLERANCES}
    records = read_records(name)
    assert {record["runtime"] for record in records} == parsers.keys()
    for record in records:
        runtime, expected = record["runtime"], record["result"]
        actual = parsers[runtime].parse(expected["text"], top_k=record["top_k"]).to_dict()
        assert remove_added_fields(actual) == approximate_floats(expected, TOLERANCES[runtime]), (
            runtime
        )


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_every_field_is_as_recorded(name):
    assert_recorded_results(DIRECTORY / name, name)


def test_replace_copies_both_models_byte_for_byte(tmp_path):
    served = shutil.copytree(DIRECTORY / "model-v1", tmp_path / "served")
    assert run_srtop("replace", served, DIRECTORY / "model-v1-synonyms").returncode == 0
    for copy, name in [(served, "model-v1-synonyms"), (tmp_path / "served.previous", "model-v1")]:
        assert (copy / "model.json").read_bytes() == (DIRECTORY / name / "model.json").read_bytes()
        assert_recorded_results(copy, name)


def test_training_continues_from_it_in_the_current_format(tmp_path):
    parses = json.loads((DIRECTORY / "model-v1" / "parses.json").read_text())
    for split in ("train", "valid"):
        rows = "".join(f"{parse['text']}\t{parse['top']}\n" for parse in parses)
        (tmp_path / f"{split}.tsv").write_text(rows)
    settings = {"epochs": 1, "int8_graphs": False, "encoder_rate": 1e-6, "decoder_rate": 1e-6}
    model = tmp_path / "model"
    summary = srtop.train(tmp_path, model, init=DIRECTORY / "model-v1", workers=0, **settings)
    assert summary["valid_exact_match"] == 1
    assert read_manifest(model).format_version == FORMAT_VERSION
    (slot,) = srtop.load(model, device="cpu").parse("call my son").intent.slots[0].intent.slots
    assert slot.value == "child"


def test_bottom_up_training_continues_without_span_scores(tmp_path):
    for split in ("train", "valid"):
        (tmp_path / f"{split}.tsv").write_text("play Abba\t[IN:PLAY play [SL:ARTIST Abba ] ]\n")
    model = tmp_path / "model"
    srtop.train(
        tmp_path,
        model,
        init=DIRECTORY / "model-v1-bottom-up",
        workers=0,
        epochs=1,
        int8_graphs=False,
    )
    assert read_manifest(model).config["span_scores"] is False
