import json
from collections import Counter
from dataclasses import replace
from statistics import fmean

import pytest

from srtop.data.folds import FoldSelection
from srtop.data.sample import SAMPLE
from srtop.data.selection import DataSelection
from tests.support.processes import run_srtop, spawn_srtop, to_set_options


def test_the_folds_partition_the_rows_and_keep_duplicates_together(tmp_path):
    texts = [(f"{verb} number {n}", verb) for verb in ("call", "text") for n in range(20)]
    rows = [
        {"text": variant, "tree": f"[IN:{verb} {variant} ]"}
        for text, verb in texts
        for variant in (text, text.upper())
    ]
    (source := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    selection, tested = FoldSelection(str(source), fold_count=4), []
    for index in range(4):
        splits = replace(selection, fold_index=index).load_splits("train", "valid", "test")
        train, valid, test = ({row.text.lower() for row in split} for split in splits)
        assert len(train) + len(valid) + len(test) == len(train | valid | test) == 40
        assert valid
        assert Counter(text.split()[0] for text in test) == {"call": 5, "text": 5}
        tested += [row.text for row in splits[2]]
    assert sorted(tested) == sorted(row["text"] for row in rows)
    assert "Lower --folds" in run_srtop("cross-validate", "--data", source, "--folds", 50).stderr


@pytest.mark.ray
def test_every_row_is_scored_once_and_finished_folds_are_kept(tiny_settings, tmp_path):
    command = ["cross-validate", "--data", SAMPLE, "--domain", "weather", "--folds", 2]
    command += ["--out", tmp_path, *to_set_options(tiny_settings | {"epochs": 6})]
    result = spawn_srtop(*command, "--json")
    assert result.returncode == 0, result.stderr
    scores = json.loads(result.stdout)
    train, valid = DataSelection(str(SAMPLE), ("weather",)).load_training_splits()
    assert scores["instance_count"] == len(train) + len(valid)
    folds = scores["folds"]
    row_counts = [fold["instance_count"] for fold in folds]
    assert scores["exact_match"] == fmean([fold["exact_match"] for fold in folds], row_counts)
    assert scores["intent_accuracy"] > 0.5

    result = run_srtop(*command)
    assert "Epoch" not in result.stderr
    assert f"{100 * scores['slot_scores']['f1']:.2f}" in result.stdout
