import math

import pytest

import srtop
from srtop.data.sample import SAMPLE
from srtop.data.selection import DataSelection
from srtop.training import self_training
from tests.support.processes import run_srtop, to_set_options


def test_only_confident_parses_that_do_not_fall_back_are_used(tiny_model):
    parser = srtop.load(tiny_model)
    texts = [row.text for row in DataSelection(str(SAMPLE)).load_split("test")]
    texts += ["zxqv wkjh plmn", "word " * 200]
    accepted = [result for result in parser.parse_batch(texts[:-1]) if not result.fallback]
    assert (
        len(self_training.label_confident_texts(parser, texts, 1)) == len(accepted) < len(texts) - 1
    )

    best = {
        row.intent.name: row.confidence for row in sorted(accepted, key=lambda row: row.confidence)
    }
    examples = self_training.label_confident_texts(parser, texts, 0.01)
    results = parser.parse_batch(["".join(example.words) for example in examples])
    assert {row.intent.name: row.confidence for row in results} == best


def test_labelled_rows_are_repeated_and_their_inflation_is_diluted():
    examples, inflation = self_training.mix_examples(
        ["gold"] * 3, ["parse"] * 40, {"X": math.log(6)}
    )
    assert (examples.count("gold"), examples.count("parse")) == (10, 40)
    assert inflation == {"X": pytest.approx(math.log(2))}


def test_a_large_input_is_sampled(monkeypatch):
    monkeypatch.setattr(self_training, "MAX_UNLABELLED_ROWS", 50)
    sample = self_training.sample_unlabelled_texts(map(str, range(1000)), seed=0)
    assert len(set(sample)) == 50
    assert max(map(int, sample)) > 500


def test_each_round_labels_the_text_and_trains_on_it(tiny_settings, tmp_path):
    rows = DataSelection(str(SAMPLE), ("weather",)).load_split("test")
    (traffic := tmp_path / "traffic.txt").write_text("\n".join(row.text for row in rows))
    settings = tiny_settings | {"epochs": 4, "self_training_rounds": 2}
    command = ["train", "--data", SAMPLE, "--domain", "weather", "--unlabelled", traffic]
    command += ["--out", tmp_path / "model", "--workers", 0, *to_set_options(settings)]
    result = run_srtop(*command)
    assert result.stderr.count(f" of {len(rows)} unlabelled utterances") == 2
    summary = srtop.load(tmp_path / "model").manifest.summary
    assert summary["epochs"] == 6
    assert 0 < summary["pseudo_labelled_rows"] < len(rows)

    traffic.write_text("\n")
    assert "--unlabelled has no utterances" in run_srtop(*command, "--overwrite").stderr
