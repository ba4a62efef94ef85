"""Fits a model's confidence and familiarity, through the runtime that will parse."""

from collections.abc import Sequence

import numpy as np

from srtop.export.familiarity import fit_familiarity
from srtop.inference.backends.protocol import FloatArray
from srtop.inference.calibration import (
    Calibration,
    DerivationLogProbs,
    PlattScaler,
    pool_embeddings,
    to_log_odds,
)
from srtop.inference.search import Search
from srtop.tokenization import TokenizedWords
from srtop.tree import Node

type ScoredPrediction = tuple[float, bool]
"""The log-probability of a prediction, and whether it was correct."""


def calibrate(
    search: Search,
    train: Sequence[tuple[TokenizedWords, Node]],
    valid: Sequence[tuple[TokenizedWords, Node | None]],
) -> tuple[Calibration, float]:
    """Return the calibration, and the exact match on `valid`.

    Args:
        search: Runs the trained network.
        train: Training utterances with their gold trees, augmented ones included.
        valid: Utterances that were not trained on, if there are any, with their gold trees.
    """
    predictions, embeddings = [], list[FloatArray]()
    for batch in search.decode_batches([tokens for tokens, _ in valid]):
        tokens, gold_trees = zip(*(valid[index] for index in batch.indices), strict=True)
        for gold_tree, (best, *_) in zip(gold_trees, batch.derivations, strict=True):
            predictions.append((best.tree, gold_tree, DerivationLogProbs(best)))
        features = search.backend.to_numpy(batch.features)
        embeddings.extend(pool_embeddings(features, tokens, batch.trees))
    parses, roots, nodes = _score_predictions(predictions)
    calibration = Calibration(
        fit_platt_scaler(parses),
        fit_platt_scaler(roots),
        fit_platt_scaler(nodes),
        fit_familiarity(search, train, np.array(embeddings, np.float32)),
    )
    return calibration, sum(is_correct for _, is_correct in parses) / max(len(parses), 1)


def _score_predictions(
    predictions: Sequence[tuple[Node, Node | None, DerivationLogProbs]],
) -> tuple[list[ScoredPrediction], list[ScoredPrediction], list[ScoredPrediction]]:
    """Compare predicted and gold trees as wholes, by their roots, and by their other nodes."""
    parses, roots, nodes = [], [], []
    for tree, gold_tree, log_probs in predictions:
        parses.append((log_probs.parse, tree == gold_tree))
        if gold_tree is not None:
            brackets = {node[:3] for node in gold_tree.walk()}
            roots.append((log_probs.root, tree.label == gold_tree.label))
            _, *inner_nodes = tree.walk()
            nodes += [(log_probs.get_node_log_prob(n), n[:3] in brackets) for n in inner_nodes]
    return parses, roots, nodes


def fit_platt_scaler(predictions: Sequence[ScoredPrediction]) -> PlattScaler:
    """Fit Platt's slope and offset, regularized towards the identity for few `predictions`."""
    inputs = np.array([(to_log_odds(log_prob), 1) for log_prob, _ in predictions]).reshape(-1, 2)
    targets = np.array([is_correct for _, is_correct in predictions], float)
    weights = identity = np.array([1.0, 0.0])
    # With this bound on the loss's curvature every step is an improvement, unlike Newton's.
    inverse_bound = np.linalg.inv(inputs.T @ inputs / 4 + np.eye(2))
    for _ in range(2000):
        residuals = 0.5 + 0.5 * np.tanh(inputs @ weights / 2) - targets
        weights = weights - inverse_bound @ (residuals @ inputs + weights - identity)
    return PlattScaler(max(float(weights[0]), 0.0), float(weights[1]))
