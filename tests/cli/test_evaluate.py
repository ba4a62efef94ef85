import json
import shutil

import pytest

import srtop
from srtop.data.sample import SAMPLE
from srtop.data.selection import DataSelection
from tests.support.processes import run_srtop


def run_command(*arguments):
    result = run_srtop(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_parse_and_score_agree_with_evaluate(tiny_model, tmp_path):
    texts, parses = tmp_path / "texts.txt", tmp_path / "parses.txt"
    examples = DataSelection(str(SAMPLE)).load_split("test")
    texts.write_text("\n".join(example.text for example in examples), encoding="utf-8")
    run_command("parse", "--model", tiny_model, "--input", texts, "--output", parses)
    scored = json.loads(run_command("score", SAMPLE / "sample_test.tsv", parses, "--json"))
    evaluated = json.loads(
        run_command("evaluate", "--model", tiny_model, "--data", SAMPLE, "--json")
    )
    assert scored["instance_count"] == len(examples)
    assert 0 < scored["exact_match"] < 1
    assert scored == {key: evaluated[key] for key in scored}


def test_several_models_are_in_one_report(tiny_model, tmp_path):
    copy, report = shutil.copytree(tiny_model, tmp_path / "copy"), tmp_path / "report.html"
    options = ["--data", SAMPLE, "--split", "valid", "--report", report, "--json"]
    scores = json.loads(run_command("evaluate", "--model", tiny_model, "--model", copy, *options))
    assert scores[str(copy)] == scores[str(tiny_model)]
    assert f"Wrong in {copy}" in report.read_text(encoding="utf-8")


def test_the_score_tables(tiny_model):
    output = run_command("evaluate", "--model", tiny_model, "--data", SAMPLE, "--top-k", 2)
    for heading in ("Exact match", "Among the top 2", "Domain", "Label", "Fallback rate"):
        assert heading in output


def test_the_python_call_takes_the_commands_options(tiny_model, tmp_path):
    source, report = tmp_path / "rows.csv", tmp_path / "report.html"
    source.write_text("said,gold\nrain,[IN:GET_WEATHER rain ]\n")
    columns = {"text_column": "said", "tree_column": "gold"}
    scores = srtop.evaluate(tiny_model, source, threshold=1, beam=2, report=report, **columns)
    assert (scores["instance_count"], scores["fallback_rate"], report.exists()) == (1, 1, True)
    with pytest.raises(srtop.SrtopError, match="beam cannot change a loaded parser"):
        srtop.evaluate(srtop.load(tiny_model), source, beam=2, **columns)


def test_a_domain_filter_selects_from_the_same_hold_out(tiny_model):
    options = ["--model", tiny_model, "--data", SAMPLE / "sample_train.tsv", "--split=valid"]
    unfiltered = json.loads(run_command("evaluate", *options, "--json"))
    weather = json.loads(run_command("evaluate", *options, "--json", "--domain=weather"))
    assert weather["by_domain"] == {"weather": unfiltered["by_domain"]["weather"]}


def test_models_with_different_seeds_are_scored_on_their_own_hold_outs(tiny_model, tmp_path):
    other_model = shutil.copytree(tiny_model, tmp_path / "other")
    manifest = json.loads((other_model / "model.json").read_text())
    manifest["config"]["seed"] = 1
    (other_model / "model.json").write_text(json.dumps(manifest))
    models, source = [tiny_model, other_model], SAMPLE / "sample_train.tsv"
    expected = {str(model): srtop.evaluate(model, source, split="valid") for model in models}
    assert srtop.evaluate(models, source, split="valid") == expected

    first, second = (DataSelection(str(source), seed=seed).load_split("valid") for seed in (0, 1))
    scores = srtop.evaluate(models, source, split="valid", report=tmp_path / "report.html")
    common_count = sum(example in second for example in first)
    assert [scores[str(model)]["instance_count"] for model in models] == [common_count] * 2
