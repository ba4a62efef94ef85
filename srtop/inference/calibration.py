"""Confidence and familiarity, from parameters that `srtop.export.calibration` fits.

Confidence is the model's probability, passed through a logistic curve so that it matches how often
such parses were correct. That says nothing about input unlike the training data, where a softmax
can be as confident as ever. Familiarity covers that case: it ranks the utterance's distance from
the training data among the distances of in-domain utterances.
"""

import math
from bisect import bisect
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import NamedTuple, Self

import numpy as np
import safetensors.numpy

from srtop.inference.backends.protocol import FloatArray
from srtop.tokenization import TokenizedWords
from srtop.transitions.derivation import Derivation
from srtop.tree import Node

DEFAULT_THRESHOLD = 0.03
"""The familiarity below which a parse falls back."""
OOD_THRESHOLD = 0.01
"""The familiarity below which confidences are scaled down: no validation data was so distant."""

_SCALERS_KEY = "curves"


class PlattScaler(NamedTuple):
    slope: float
    offset: float

    def __call__(self, log_prob: float) -> float:
        return 0.5 + 0.5 * math.tanh(0.5 * (self.slope * to_log_odds(log_prob) + self.offset))


def to_log_odds(log_prob: float) -> float:
    return log_prob - math.log(-math.expm1(min(log_prob, -1e-7)))


class DerivationLogProbs:
    """The log-probabilities of a finished derivation's tree, of its root label and of each node."""

    __slots__ = ("_cumulative", "parse", "root")

    def __init__(self, derivation: Derivation) -> None:
        vocabulary, action_ids = derivation.vocabulary, derivation.actions
        root_step = vocabulary.system.find_root_step(derivation.tree, len(action_ids))
        log_probs = derivation.log_probs.copy()
        self.parse = derivation.score
        self.root, log_probs[root_step] = log_probs[root_step], 0.0
        total, shift = 0.0, vocabulary.shift
        self._cumulative = cumulative = [total]
        for action_id, log_prob in zip(action_ids, log_probs, strict=True):
            total += log_prob
            if action_id == shift:
                cumulative.append(total)
        cumulative.append(total)

    def get_node_log_prob(self, node: Node) -> float:
        """Sum the actions between the edges of `node`, except the one that names the root."""
        return self._cumulative[node.end + 1] - self._cumulative[node.start]


def pool_embeddings(
    features: FloatArray, utterances: Iterable[TokenizedWords], trees: Iterable[Node]
) -> FloatArray:
    """Average `features` [batch_size, sequence_length, hidden_size] over each request's words."""
    return pool_features(features, compute_pooling_weights(utterances, trees, features.shape[1]))


def pool_features(features: FloatArray, weights: FloatArray) -> FloatArray:
    # Unlike a matrix multiplication, this sums in the same order however the batch is padded.
    embeddings: FloatArray = np.einsum("bp,bps->bs", weights, features)
    return embeddings


def compute_pooling_weights(
    utterances: Iterable[TokenizedWords], trees: Iterable[Node], sequence_length: int
) -> FloatArray:
    """Return weights [batch_size, sequence_length] that average each request's words.

    Those are the content words outside the innermost slots, or all if no word is outside. A new
    city or to-do item in a slot is no evidence of another domain.
    """
    masks, scales = bytearray(), []
    for tokens, tree in zip(utterances, trees, strict=True):
        content_mask = bytearray(sequence_length)
        for position in tokens.content_positions:
            content_mask[position] = 1
        mask, slots = content_mask.copy(), list(tree.children)
        for _, start, end, intents in slots:
            if intents:
                slots += intents[0].children
            else:
                mask[start + 1 : end + 1] = bytes(end - start)
        if mask.count(1) <= 2:  # Only the special tokens remain.
            mask = content_mask
        masks += mask
        scales.append(1 / mask.count(1))
    is_pooled = np.frombuffer(masks, np.bool_).reshape(-1, sequence_length)
    weights: FloatArray = is_pooled * np.array(scales, np.float32)[:, None]
    return weights


def select_distance(tokens: TokenizedWords, to_intent: float, to_gibberish: float) -> float:
    """Return `to_intent`, or infinity if `tokens` has over two per word and gibberish is nearer."""
    is_gibberish = to_gibberish < to_intent and len(tokens.input_ids) - 2 > 2 * tokens.word_count
    return math.inf if is_gibberish else to_intent


@dataclass
class FamiliarityModel:
    """Measures and ranks an utterance's distance. The field names are stored."""

    whitening: FloatArray
    """[hidden_size, hidden_size]: gives the training embeddings unit variance within an intent."""
    centres: FloatArray
    """[intent_count, hidden_size]: each root intent's mean whitened embedding."""
    distances: FloatArray
    """Quantiles of the distances of in-domain utterances, in ascending order."""
    gibberish_centre: FloatArray | None = None
    """[hidden_size]: the mean whitened embedding of random letter strings."""

    def __post_init__(self) -> None:
        self._quantiles: list[float] = self.distances.tolist()

    def compute_distances(self, embeddings: FloatArray) -> list[float]:
        """Return each embedding's squared Mahalanobis distance to the nearest intent.

        This serves fitting. A parse uses its backend's `DistanceFunction`.
        """
        offsets = (row - self.centres for row in np.vecmat(embeddings, self.whitening))
        return [min(np.vecdot(offset, offset).tolist()) for offset in offsets]

    def compute_distance_pairs(self, features: FloatArray, weights: FloatArray) -> FloatArray:
        """A `DistanceFunction` in NumPy, which is slower than a backend's."""
        embeddings = pool_features(features, weights)
        offsets = np.vecmat(embeddings, self.whitening) - self.get_parameters()[-1]
        return np.column_stack([self.compute_distances(embeddings), np.vecdot(offsets, offsets)])

    def get_parameters(self) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        """Return `whitening`, `centres`, half their squared norms, and `gibberish_centre`.

        The centre c that is nearest to x has the largest x @ c - |c|^2 / 2. A model without a
        centre of gibberish gets one that is infinitely distant.
        """
        gibberish_centre = self.gibberish_centre
        if gibberish_centre is None:
            gibberish_centre = np.full(len(self.whitening), np.inf, np.float32)
        half_square_norms = np.vecdot(self.centres, self.centres) / 2
        return self.whitening, self.centres, half_square_norms, gibberish_centre

    def rank_distance(self, distance: float) -> float:
        """Return the fraction of in-domain utterances that are further than `distance`."""
        quantiles = self._quantiles
        index = bisect(quantiles, distance)
        if index in (0, len(quantiles)):
            return float(index == 0)
        low, high = quantiles[index - 1 : index + 1]
        return 1 - (index - (high - distance) / (high - low)) / (len(quantiles) - 1)


class Calibration(NamedTuple):
    """The fitted parameters of confidence and familiarity."""

    parse: PlattScaler
    root: PlattScaler
    node: PlattScaler
    """For slots and nested intents."""
    familiarity: FamiliarityModel

    def to_bytes(self) -> bytes:
        arrays = {
            key: array for key, array in asdict(self.familiarity).items() if array is not None
        }
        return safetensors.numpy.save(arrays | {_SCALERS_KEY: np.array(self[:3], np.float32)})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays = safetensors.numpy.load(content)
        parse, root, node = map(PlattScaler._make, arrays.pop(_SCALERS_KEY).tolist())
        return cls(parse, root, node, FamiliarityModel(**arrays))
