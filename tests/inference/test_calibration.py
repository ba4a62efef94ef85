import math
from pathlib import Path

import numpy as np
import pytest
import torch

import srtop
from srtop.export.calibration import fit_platt_scaler
from srtop.export.familiarity import OFF_TOPIC_FRACTION, fit_quantiles
from srtop.inference.beam import Beam
from srtop.inference.calibration import (
    Calibration,
    DerivationLogProbs,
    FamiliarityModel,
    PlattScaler,
    select_distance,
)
from srtop.training.dataset import get_oracle_action_ids
from srtop.transitions import SYSTEMS
from srtop.transitions.derivation import ActionVocabulary, Derivation
from srtop.transitions.grammar import Grammar
from srtop.tree import read_top
from tests.support.tokenizers import build_word_piece_tokenizer


def derive(system, top, get_log_prob):
    """Return the oracle derivation of `top`, with `get_log_prob(step, action)` for each action."""
    words, tree = read_top(top)
    vocabulary = ActionVocabulary(SYSTEMS[system](["IN:A", "SL:X", "SL:Y"], 9))
    derivation = Derivation(vocabulary, len(words))
    assert derivation.apply_actions(get_oracle_action_ids(vocabulary, tree))
    actions = [vocabulary.actions[action_id] for action_id in derivation.actions]
    derivation.log_probs = [get_log_prob(step, action) for step, action in enumerate(actions)]
    return derivation


@pytest.mark.parametrize(
    ("system", "top", "root_step"),
    [
        ("top-down", "[IN:A a [SL:X [IN:A b ] ] ]", 0),
        ("in-order", "[IN:A a [SL:X [IN:A b ] ] ]", 1),
        ("in-order", "[IN:A [SL:X [IN:A a ] ] b ]", 5),
        ("bottom-up", "[IN:A a [SL:X [IN:A b ] ] ]", 4),
    ],
)
def test_a_nested_intent_with_the_roots_label_is_charged_to_its_own_slot(system, top, root_step):
    def get_log_prob(step, action):
        return -0.25 if step == root_step else -2.0 * (action.label == "IN:A")

    derivation = derive(system, top, get_log_prob)
    log_probs = DerivationLogProbs(derivation)
    assert (log_probs.root, log_probs.parse) == (-0.25, -2.25)
    assert log_probs.get_node_log_prob(derivation.tree.children[0]) == -2


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_grammars_penalty_lowers_the_parse_and_no_node(system):
    derivation = derive(system, "[IN:A [SL:X a ] b [SL:Y c ] ]", lambda step, action: 0.0)
    grammar = Grammar([("SL:X",), ("SL:Y",)], unseen_rule_penalty=3)
    Beam([], width=2, top_k=1, grammar=grammar).add_greedy_result(derivation)
    log_probs = DerivationLogProbs(derivation)
    assert (log_probs.parse, log_probs.root) == (-3, 0)
    assert [log_probs.get_node_log_prob(slot) for slot in derivation.tree.children] == [0, 0]


def test_platt_scaling_recovers_the_true_probabilities_of_an_overconfident_model():
    random = np.random.default_rng(0)
    log_odds = random.normal(2, 3, 5000)
    true_probabilities = 1 / (1 + np.exp(-(0.5 * log_odds - 1)))
    log_probs = (-np.log1p(np.exp(-log_odds))).tolist()
    is_correct = (random.random(5000) < true_probabilities).tolist()
    scaler = fit_platt_scaler(list(zip(log_probs, is_correct, strict=True)))
    assert list(map(scaler, log_probs)) == pytest.approx(true_probabilities, abs=0.03)


def test_platt_scaling_without_data_is_the_identity():
    assert fit_platt_scaler([])(math.log(0.8)) == pytest.approx(0.8)


@pytest.mark.parametrize(("runtime", "to_device"), [("onnx", np.array), ("torch", torch.tensor)])
def test_distances_are_to_the_nearest_intent_and_ranked_between_quantiles(runtime, to_device):
    model = Path(__file__).parent.parent / "artifact" / "model-v1"
    backend = srtop.load(model, device="cpu", runtime=runtime).search.backend
    familiarity = FamiliarityModel(
        whitening=np.diag(np.float32([1, 2])),
        centres=np.float32([[0, 0], [10, 0]]),
        distances=np.float32([1, 3, 7]),
        gibberish_centre=np.float32([0, 9]),
    )
    scalers = PlattScaler(1, 2), PlattScaler(3, 4), PlattScaler(5, 6)
    *actual_scalers, familiarity = Calibration.from_bytes(
        Calibration(*scalers, familiarity).to_bytes()
    )
    assert tuple(actual_scalers) == scalers
    embeddings = np.float32([[0, 1], [9, 0], [0, 4], [0, 4]])
    texts = ["xqzv", "rain", "rain", "xqzv"]
    utterances = [build_word_piece_tokenizer().encode_text(text).tokens for text in texts]
    assert familiarity.compute_distances(embeddings) == [4, 1, 64, 64]
    compute_distances = backend.build_distance_function(familiarity)
    features = np.stack([0 * embeddings, 2 * embeddings, embeddings + 7], axis=1)
    distances = compute_distances(to_device(features), np.float32([[0.5, 0.5, 0]] * 4))
    assert list(map(select_distance, utterances, *distances.T, strict=True)) == [4, 1, 64, math.inf]
    assert list(map(familiarity.rank_distance, [0, 2, 3, 6, 8])) == [1, 0.75, 0.5, 0.125, 0]


@pytest.mark.parametrize(
    ("valid_row_count", "off_topic_threshold", "expected_threshold"),
    [(0, 16, 16), (100, 16, 4), (10**9, 16, 1), (0, 0.25, 1)],
)
def test_off_topic_distances_raise_the_threshold_by_less_the_more_rows_there_are(
    valid_row_count, off_topic_threshold, expected_threshold
):
    quantiles = fit_quantiles([1.0], valid_row_count, [off_topic_threshold / OFF_TOPIC_FRACTION])
    assert quantiles[-1] == pytest.approx(expected_threshold, rel=1e-4)
