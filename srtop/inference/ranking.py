"""Ranks all root intents, from the decoder's distribution at the step that names the root."""

import math
from dataclasses import dataclass, field, fields

from srtop.inference.calibration import OOD_THRESHOLD
from srtop.inference.result import Result
from srtop.inference.search import Search, SearchBatch
from srtop.transitions.derivation import stack_steps
from srtop.tree import INTENT


@dataclass(slots=True)
class RankedResult(Result):
    """A result with a confidence for every root intent. `to_dict` omits the added fields."""

    intent_ranking: dict[str, float] = field(default_factory=dict)
    """Confidences by intent name, in descending order. The result's own intent is first."""
    is_unfamiliar: bool = False
    """Whether it falls back for its distance from the training data, whatever its confidence."""


def compute_root_probabilities(search: Search, batch: SearchBatch) -> list[dict[str, float]]:
    """Return each utterance's probabilities by intent name, given its best derivation's prefix."""
    vocabulary = search.action_vocabulary
    derivations = [derivations[0] for derivations in batch.derivations]
    log_probs = search.backend.decode(
        batch.words, list(range(len(derivations))), *stack_steps(derivations)
    )
    rankings = []
    for row, derivation in enumerate(derivations):
        root_step = vocabulary.system.find_root_step(derivation.tree, len(derivation.actions))
        root_log_probs = log_probs[row, root_step].tolist()
        probabilities: dict[str, float] = {}
        for action, log_prob in zip(vocabulary.actions, root_log_probs, strict=True):
            if action.label.startswith(INTENT):
                name = action.label.removeprefix(INTENT)
                probabilities[name] = probabilities.get(name, 0.0) + math.exp(log_prob)
        rankings.append(probabilities)
    return rankings


def add_ranking(
    result: Result, probabilities: dict[str, float], familiarity: float, threshold: float
) -> RankedResult:
    """Divide the confidence that the intent of `result` leaves among the other intents.

    Args:
        result: A parse that has an intent.
        probabilities: From `compute_root_probabilities`.
        familiarity: The rank of the utterance's distance, before any adjustment for its parse.
        threshold: The familiarity below which a parse falls back.
    """
    assert result.intent
    best = result.intent
    familiarity = max(familiarity, result.familiarity)
    others = {name: value for name, value in probabilities.items() if name != best.name}
    remainder = max(min(1.0, familiarity / OOD_THRESHOLD) - best.confidence, 0.0)
    total = sum(others.values()) or 1.0
    ranking = {best.name: best.confidence} | {
        name: min(remainder * others[name] / total, best.confidence)
        for name in sorted(others, key=others.__getitem__, reverse=True)
    }
    values = {item.name: getattr(result, item.name) for item in fields(Result)}
    return RankedResult(**values, intent_ranking=ranking, is_unfamiliar=familiarity < threshold)
