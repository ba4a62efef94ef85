import json
import tracemalloc
from statistics import fmean
from types import SimpleNamespace

import srtop
from srtop import api
from srtop.data.sample import SAMPLE
from srtop.data.selection import DataSelection
from srtop.evaluation.suggestions import suggest_utterances
from srtop.inference.result import Intent, Result
from tests.support.processes import run_srtop


def parse_by_first_word(texts):
    """Return flat parses whose confidence and fallback the first word states."""
    results = []
    for text in texts:
        confidence, is_fallback = 0.99 if text.startswith("sure") else 0.3, text.startswith("alien")
        intent = Intent("ASK", 0, len(text), confidence, [])
        results.append(Result(text, f"[IN:ASK {text} ]", confidence, 0.5, is_fallback, intent, []))
    return results


def suggest_texts(texts, count):
    parser = SimpleNamespace(parse_batch=parse_by_first_word)
    return [result.text for result in suggest_utterances(parser, texts, count)]


def spell_number(number):
    return str(number).translate(str.maketrans("0123456789", "abcdefghij"))


def test_one_frequent_template_does_not_displace_the_other_utterances():
    rare = ["where is my parcel", "play some jazz", "how tall is Mont Blanc"]
    suggestions = suggest_texts([*(f"wake me at {n}" for n in range(5000)), *rare], 4)
    assert set(rare) < set(suggestions)


def test_confident_parses_and_fallbacks_are_suggested_sparingly():
    texts = [
        f"{kind} {spell_number(n)}" for n in range(500) for kind in ("sure", "alien", "unsure")
    ]
    kinds = [text.split()[0] for text in suggest_texts(texts, 20)]
    assert kinds == ["unsure"] * 16 + ["alien"] * 4
    assert len(suggest_texts([text for text in texts if text.startswith("alien")], 20)) == 20


def test_memory_does_not_grow_with_the_input():
    def measure_peak(row_count):
        tracemalloc.start()
        suggest_texts((f"ask {spell_number(number)}" for number in range(row_count)), 10)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    assert measure_peak(30_000) < 1.5 * measure_peak(3000)


def test_the_output_is_a_source_of_uncertain_and_distinct_rows(tiny_model, tmp_path):
    texts = [
        row.text
        for split in DataSelection(str(SAMPLE)).load_splits("train", "test")
        for row in split
    ]
    traffic, output = tmp_path / "traffic.txt", tmp_path / "suggested.jsonl"
    lines = [*texts, *map(str.upper, texts), "", "word " * 200, "rain in [Oslo] \\ \x1b[2J"]
    traffic.write_text("\n".join(lines), encoding="utf-8")
    command = ["suggest", "--model", tiny_model, "--input", traffic, "--output", output]
    assert run_srtop(*command, "--count", 20).returncode == 0
    rows = list(map(json.loads, output.read_text(encoding="utf-8").splitlines()))
    assert len({row["text"].lower() for row in rows}) == 20
    results = srtop.load(tiny_model).parse_batch(texts)
    assert fmean(row["confidence"] for row in rows) < fmean(row.confidence for row in results) - 0.2
    assert "may hold corrections" in run_srtop(*command, "--count", 20).stderr

    result = run_srtop(*command, "--count", 10_000, "--overwrite", "--exclude", SAMPLE)
    assert "only 1 utterances" in result.stderr
    assert srtop.evaluate(tiny_model, output)["exact_match"] == 1
    assert "count must be from 1" in run_srtop(*command, "--count", 10**6, "--overwrite").stderr


def test_each_command_of_an_utterance_is_a_row(schema_model, tmp_path):
    text = "will it rain in Oslo and remind me in 5 minutes"
    commands = [slot.text for slot in srtop.load(schema_model).parse(text).intent.slots]
    assert len(commands) == 2
    (traffic := tmp_path / "traffic.txt").write_text(text)
    rows = api.suggest(schema_model, traffic, 5)
    assert {row["text"] for row in rows} == set(commands)
    assert not any("COMMAND" in row["tree"] for row in rows)
