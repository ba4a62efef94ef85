import pytest

from srtop.data.example import Example
from srtop.evaluation import analysis
from srtop.evaluation.analysis import ScoreBucket
from srtop.evaluation.evaluate import Evaluation, ScoredExample
from srtop.inference.result import Refusal, Result

RAIN = "[IN:WEATHER rain in [SL:CITY New York ] ]"
NO_CITY = "[IN:WEATHER rain in New York ]"
TRIP = "[IN:ROUTE the way to [SL:PLACE [IN:EVENT the [SL:NAME Eagles ] game ] ] ]"


@pytest.fixture
def evaluation(score_prediction):
    rows = [
        score_prediction(RAIN, RAIN, confidence=0.9, domain="weather"),
        score_prediction(RAIN, NO_CITY, RAIN, confidence=0.9, domain="weather"),
        score_prediction(TRIP, TRIP, confidence=0.6, domain="travel"),
        score_prediction(
            TRIP, TRIP.replace("ROUTE", "TIME"), confidence=0, fallback=True, domain="travel"
        ),
    ]
    return Evaluation(rows, top_k=2)


def test_the_added_scores(evaluation):
    scores = evaluation.to_dict()
    assert (scores["exact_match"], scores["top_k_accuracy"]) == (0.5, 0.75)
    assert scores["fallback_rate"] == 0.25
    assert scores["expected_calibration_error"] == pytest.approx((2 * 0.4 + 0.4 + 0) / 4)
    assert scores["by_domain"]["weather"]["labeled_bracketing_scores"]["recall"] == 0.75
    city = {"gold": 2, "predicted": 1, "precision": 1, "recall": 0.5, "f1": 2 / 3}
    assert scores["by_label"]["SL:CITY"] == city
    assert scores["by_label"]["IN:TIME"]["precision"] == 0


@pytest.mark.parametrize("result", [Refusal("too long"), Result("rain", "", 0, 0, True, None, [])])
def test_no_parse_is_an_invalid_prediction(result):
    scores = Evaluation(
        [ScoredExample.from_result(Example("rain", "[IN:WEATHER rain ]"), result)]
    ).to_dict()
    assert (scores["instance_count"], scores["exact_match"], scores["tree_validity"]) == (1, 0, 0)


def test_a_gold_row_with_an_empty_slot_is_not_repaired(score_prediction):
    empty = score_prediction("[IN:WEATHER rain [SL:DAY ] ]", "[IN:WEATHER rain ]")
    scores = Evaluation([empty]).to_dict()
    assert (scores["exact_match"], scores["labeled_bracketing_scores"]["recall"]) == (0, 0.5)


def test_a_boundary_inside_a_gold_token_is_wrong(score_prediction):
    gold = "[IN:SET at [SL:TIME 6pm ] ]"
    assert score_prediction(gold, "[IN:SET at [SL:TIME 6 pm ] ]").is_exact
    assert not score_prediction(gold, "[IN:SET at [SL:TIME 6 ] pm ]").is_exact


def test_the_analyses_by_utterance(evaluation):
    exact, f1 = analysis.score_by_utterance_length([evaluation])
    assert exact.buckets == [ScoreBucket("1-5", 2, [0.5]), ScoreBucket("6-10", 2, [0.5])]
    assert f1.buckets == [ScoreBucket("1-5", 2, [6 / 7]), ScoreBucket("6-10", 2, [7 / 8])]
    _, f1 = analysis.score_by_intent_count([evaluation])
    assert f1.buckets == [ScoreBucket("1", 2, [6 / 7]), ScoreBucket("2", 2, [7 / 8])]


def test_the_analyses_by_bracket(evaluation):
    assert analysis.score_by_span_length([evaluation]).buckets == [
        ScoreBucket("1", 2, [1]),
        ScoreBucket("2", 2, [2 / 3]),
        ScoreBucket("3", 4, [1]),
        ScoreBucket("4-5", 2, [1]),
        ScoreBucket("6-10", 2, [0.5]),
    ]
    assert (
        ScoreBucket("SL:CITY (2.0)", 2, [2 / 3])
        in analysis.score_by_frequent_label([evaluation]).buckets
    )


def test_confused_intents(evaluation):
    expected = {"WEATHER": {"WEATHER": 2}, "ROUTE": {"ROUTE": 1, "TIME": 1}}
    assert analysis.build_confusion_matrix(evaluation) == expected
