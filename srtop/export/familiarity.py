"""Fits the distances behind familiarity, and the distance at which a parse falls back.

A few validation rows cannot say how distant an in-domain utterance may be. So the threshold also
rests on `off_topic.txt`, model-labelled requests on 35 common topics, most of which any one model
does not cover. The more validation rows there are, the less those requests count.
"""

import string
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from random import Random

import numpy as np
import torch

from srtop.inference.backends.protocol import FloatArray
from srtop.inference.calibration import DEFAULT_THRESHOLD, FamiliarityModel, pool_embeddings
from srtop.inference.search import Search
from srtop.tokenization import TokenizedWords
from srtop.tree import Node

SHRINKAGE = 0.1
"""The fraction of the mean variance that is added in every direction, since rows may be few."""
QUANTILE_COUNT = 201
MIN_QUANTILE_ROWS = 20
"""With fewer validation rows, the training rows give the shape of the distances' distribution."""
OFF_TOPIC_QUANTILE, OFF_TOPIC_FRACTION = 0.7, 0.62
"""Without validation rows, the threshold is this fraction of this off-topic distance quantile."""
OFF_TOPIC_WEIGHT = 100
"""The off-topic estimate of the threshold counts as much as so many validation rows."""
GIBBERISH_COUNT = 40


def fit_familiarity(
    search: Search, train: Sequence[tuple[TokenizedWords, Node]], valid_embeddings: FloatArray
) -> FamiliarityModel:
    """Fit a Gaussian for each root intent, and the quantiles of in-domain distances.

    Args:
        search: Runs the trained network.
        train: Training utterances with their gold trees, augmented ones included.
        valid_embeddings: The pooled embeddings of utterances that were not trained on, if any.
    """
    embeddings_by_intent = defaultdict(list)
    utterances = [tokens for tokens, _ in train]
    for indices, output in search.encode_batches(utterances, search.backend.max_batch_tokens):
        tokens, trees = zip(*(train[index] for index in indices), strict=True)
        features = search.backend.to_numpy(output.features)
        for tree, row in zip(trees, pool_embeddings(features, tokens, trees), strict=True):
            embeddings_by_intent[tree.label].append(row)
    groups = [np.stack(embeddings) for embeddings in embeddings_by_intent.values()]
    whitening, centres = _fit_gaussians(groups)
    unranked = FamiliarityModel(whitening, centres, np.zeros(0, np.float32))

    off_topic_texts = (files(__package__) / "off_topic.txt").read_text("utf-8").split("\n")
    off_topic = unranked.compute_distances(_embed_texts(search, off_topic_texts))
    has_quantile_rows = len(valid_embeddings) >= MIN_QUANTILE_ROWS
    in_domain = valid_embeddings if has_quantile_rows else np.concatenate(groups)
    quantiles = fit_quantiles(
        unranked.compute_distances(in_domain), len(valid_embeddings) * has_quantile_rows, off_topic
    )
    gibberish_centre = np.vecmat(_embed_texts(search, _generate_gibberish()).mean(0), whitening)
    return FamiliarityModel(whitening, centres, quantiles, gibberish_centre)


def fit_quantiles(
    distances: Sequence[float], valid_row_count: int, off_topic_distances: Sequence[float]
) -> FloatArray:
    """Return the quantiles of in-domain `distances`, scaled up towards the off-topic threshold."""
    in_domain_threshold = max(float(np.quantile(distances, 1 - DEFAULT_THRESHOLD)), 1e-6)
    off_topic_threshold = OFF_TOPIC_FRACTION * np.quantile(off_topic_distances, OFF_TOPIC_QUANTILE)
    weight = OFF_TOPIC_WEIGHT / (OFF_TOPIC_WEIGHT + valid_row_count)
    scale = max(off_topic_threshold / in_domain_threshold, 1) ** weight
    quantiles = scale * np.quantile(distances, np.linspace(0, 1, QUANTILE_COUNT))
    return np.asarray(quantiles, np.float32)


def _fit_gaussians(groups: Sequence[FloatArray]) -> tuple[FloatArray, FloatArray]:
    """Return the whitening of the groups' shared covariance, and their whitened means."""
    # In torch, because NumPy's rounding depends on a number of threads that the run does not set.
    tensors = list(map(torch.from_numpy, groups))
    offsets = torch.cat([group - group.mean(0) for group in tensors])
    variances, axes = torch.linalg.eigh(offsets.T @ offsets / len(offsets))
    whitening = (axes / (variances + SHRINKAGE * variances.mean() + 1e-6).sqrt()).contiguous()
    centres = torch.stack([group.mean(0) for group in tensors]) @ whitening
    return whitening.numpy(), centres.numpy()


def _embed_texts(search: Search, texts: Sequence[str]) -> FloatArray:
    utterances = [search.tokenizer.encode_text(text).tokens for text in texts if text]
    return np.concatenate(
        [
            pool_embeddings(
                search.backend.to_numpy(batch.features),
                (utterances[i] for i in batch.indices),
                batch.trees,
            )
            for batch in search.decode_batches(utterances)
        ]
    )


def _generate_gibberish() -> list[str]:
    random = Random(0)

    def generate_word() -> str:
        return "".join(random.choices(string.ascii_lowercase, k=random.randint(3, 8)))

    word_counts = random.choices([1, 1, 2, 3], k=GIBBERISH_COUNT)
    return [" ".join(generate_word() for _ in range(count)) for count in word_counts]
