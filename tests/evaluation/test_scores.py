import json

import pytest

from srtop.errors import SrtopError
from srtop.evaluation.files import compare_files, compare_trees
from srtop.evaluation.scores import BracketCounts, compute_official_scores, count_brackets

GOLD = "[IN:GO to [SL:PLACE [IN:EVENT the [SL:NAME Eagles ] game ] ] ]"


def test_scores_equal_the_official_scorers(real_data):
    cases = real_data.parent / "cases" / "scoring"
    expected = json.loads((cases / "top-eval.expected.json").read_text())
    comparisons = compare_files(f"{real_data}/top/eval.tsv", f"{cases}/top-eval.predictions.txt")
    scores = compute_official_scores(comparisons)
    assert scores == {key: pytest.approx(value, abs=1e-12) for key, value in expected.items()}


def test_spacing_does_not_matter_but_letter_case_does():
    assert compare_trees(GOLD, GOLD.replace(" ]", "]").replace(" ", "  ")).is_exact
    assert not compare_trees(GOLD, GOLD.lower().replace("eagles", "Eagles")).is_exact
    assert not compare_trees(GOLD, GOLD.replace("Eagles", "eagles")).is_exact


def test_a_wrong_label_costs_its_ancestors_only_in_the_tree_labelled_score():
    comparisons = [compare_trees(GOLD, GOLD.replace("SL:NAME", "SL:TEAM"))]
    assert count_brackets(comparisons) == BracketCounts(gold=4, predicted=4, matched=3)
    assert count_brackets(comparisons, with_subtrees=True).matched == 0


@pytest.mark.parametrize(
    "invalid", ["", "[IN:GO to", "[SL:PLACE to ]", "[IN:GO [IN:GO to ] ]", '{"error": "long"}']
)
def test_an_invalid_prediction_counts_against_recall_and_not_precision(invalid):
    scores = compute_official_scores([compare_trees(GOLD, GOLD), compare_trees(GOLD, invalid)])
    assert scores["exact_match"] == scores["tree_validity"] == 0.5
    assert scores["labeled_bracketing_scores"] == {"precision": 1, "recall": 0.5, "f1": 2 / 3}


def test_brackets_are_a_multiset():
    twice = compare_trees("[IN:A [SL:B [IN:A x ] ] ]", "[IN:A x ]")
    assert count_brackets([twice]) == BracketCounts(gold=3, predicted=1, matched=1)
    both = compare_trees("[IN:A [SL:B [IN:A x ] ] ]", "[IN:A [SL:C [IN:A x ] ] ]")
    assert count_brackets([both]).matched == 2


def test_an_empty_node_has_no_span():
    moved = compare_trees("[IN:A [SL:B ] x ]", "[IN:A x [SL:B ] ]")
    assert count_brackets([moved]).f1 == 1
    assert not moved.is_exact


def test_other_tokens_for_the_same_text_are_aligned_to_the_gold_tokens():
    gold = "[IN:SET what 's at [SL:TIME 6pm ] ]"
    assert compare_trees(gold, "[IN:SET what ' s at [SL:TIME 6 pm ] ]").is_exact
    inside_a_token = compare_trees(gold, "[IN:SET what ' s at [SL:TIME 6 ] pm ]")
    assert count_brackets([inside_a_token]) == BracketCounts(gold=2, predicted=2, matched=1)


def write_files(directory, gold, predictions):
    paths = directory / "gold.txt", directory / "predictions.txt"
    for path, content in zip(paths, (gold, predictions), strict=True):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return map(str, paths)


def test_a_blank_line_is_an_invalid_prediction_and_extra_ones_at_the_end_are_not(tmp_path):
    files = write_files(tmp_path, f"\ufeff{GOLD}\r\n{GOLD}\r\n\r\n", f"\n{GOLD}\n\n")
    assert [comparison.is_exact for comparison in compare_files(*files)] == [False, True]


@pytest.mark.parametrize(
    ("gold", "predictions", "message"),
    [
        (f"{GOLD}\n{GOLD}\n", GOLD, "has 2 trees, but .* has 1 lines"),
        (GOLD, f"{GOLD}\n{GOLD}\n", "has 1 trees, but .* has 2 lines"),
        (f"{GOLD}\n[IN:GO to\n", f"{GOLD}\n{GOLD}\n", "gold.txt:2: .* never closed"),
        (GOLD, b"[IN:GO caf\xe9 ]", "not UTF-8"),
    ],
)
def test_files_that_cannot_be_scored_are_explained(tmp_path, gold, predictions, message):
    with pytest.raises(SrtopError, match=message):
        compare_files(*write_files(tmp_path, gold, predictions))
