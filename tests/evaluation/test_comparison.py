import json
import shutil

import numpy as np
import pytest

from srtop.data.sample import SAMPLE
from srtop.evaluation.comparison import compare_evaluations, compute_paired_interval
from srtop.evaluation.evaluate import Evaluation
from tests.support.processes import run_srtop

RAIN, SNOW = "[IN:WEATHER rain in [SL:CITY Oslo ] ]", "[IN:WEATHER snow in [SL:CITY Bern ] ]"
DATA = ["--data", SAMPLE, "--split", "train"]
CALL = "[IN:CALL call [SL:NAME Ada ] ]"


def simulate_regression_rate(row_count, changed_fraction, loss):
    """Return how often a candidate that is worse by `loss` is flagged."""
    probabilities = [(changed_fraction - loss) / 2, (changed_fraction + loss) / 2]
    draws = np.random.default_rng(0).multinomial(row_count, [*probabilities, 0], 4000)
    return np.mean([compute_paired_interval(*draw[:2], row_count)[1] < 0 for draw in draws])


@pytest.mark.parametrize("changed_fraction", [0.04, 0.1, 0.15])
def test_regressions_are_flagged_and_equal_models_are_not(changed_fraction):
    for row_count in (30, 200, 2000):
        assert simulate_regression_rate(row_count, changed_fraction, 0) <= 0.05
    assert simulate_regression_rate(2000, changed_fraction, 0.03) >= 0.9


def test_a_fallback_with_the_correct_tree_is_a_broken_row(score_prediction):
    baseline = [score_prediction(RAIN, RAIN), score_prediction(SNOW, "[IN:CALL snow in Bern ]")]
    candidate = [score_prediction(RAIN, RAIN, fallback=True), score_prediction(SNOW, SNOW)]
    comparison = compare_evaluations(
        Evaluation(
            [*baseline, score_prediction(CALL, CALL)], labels=frozenset({"IN:CALL", "IN:X"})
        ),
        Evaluation([*candidate, score_prediction(CALL, CALL)], labels=frozenset({"IN:CALL"})),
    )
    assert [row["text"] for row in comparison["broken_rows"]] == ["rain in Oslo"]
    assert [row["text"] for row in comparison["fixed_rows"]] == ["snow in Bern"]
    changes = {name: (row["fixed"], row["broken"]) for name, row in comparison["by_intent"].items()}
    assert changes == {"CALL": (0, 0), "WEATHER": (1, 1)}
    assert comparison["lost_labels"] == ["IN:X"]
    assert comparison["unknown_labels"] == ["IN:WEATHER", "SL:CITY", "SL:NAME"]
    assert not comparison["regression"]


def test_the_exit_status_is_1_only_for_a_regression(tiny_model, weather_model, tmp_path):
    report = tmp_path / "report.html"
    worse = run_srtop("compare", tiny_model, weather_model, *DATA, "--report", report)
    assert worse.returncode == 1
    verdict = worse.stdout.splitlines()[-1]
    assert verdict.startswith("A significant regression: -")
    for output in (worse.stdout, report.read_text()):
        assert verdict in output
        assert "lacks these labels of the baseline" in output
        assert "IN:CREATE_REMINDER" in output

    better = run_srtop("compare", weather_model, tiny_model, *DATA, "--json")
    assert better.returncode == 0
    assert json.loads(better.stdout)["confidence_interval"][0] > 0
    equal = run_srtop("compare", tiny_model, tiny_model, *DATA, "--json")
    assert (equal.returncode, json.loads(equal.stdout)["broken"]) == (0, 0)
    assert run_srtop("compare", tiny_model, tmp_path, *DATA).returncode == 2


def test_replace_stops_on_a_regression_and_names_lost_intents(tiny_model, weather_model, tmp_path):
    served = shutil.copytree(tiny_model, tmp_path / "served")
    result = run_srtop("replace", served, weather_model, *DATA)
    assert result.returncode == 1
    assert (served / "model.json").read_bytes() == (tiny_model / "model.json").read_bytes()

    result = run_srtop("replace", served, weather_model)
    assert result.returncode == 0
    assert "CREATE_REMINDER" in result.stderr
    assert "GET_WEATHER" not in result.stderr

    result = run_srtop("replace", served, tiny_model, *DATA)
    assert (result.returncode, result.stderr) == (0, "")
    assert (served / "model.json").read_bytes() == (tiny_model / "model.json").read_bytes()
