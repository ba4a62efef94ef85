"""What Rasa's intent classifier, response selector and fallback classifier return.

The model learns `faq/cost` as one intent. In Rasa, `faq` is the intent, which gets the sum of the
confidences, and the response selector chooses `faq/cost`.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from srtop.inference.ranking import RankedResult
from srtop.inference.result import Result
from srtop.schema.rasa_settings import RasaSettings
from srtop.web.rasa.protocol import FALLBACK_INTENT, RasaIntent

RANKING_LENGTH = 10


def get_confidences(
    result: Result, allowed_intents: Collection[str] | None, settings: RasaSettings
) -> dict[str, float]:
    """Return confidences by full intent name, in descending order.

    Args:
        result: A parse. One of several commands ranks only its first intent.
        allowed_intents: The request's `intents`.
        settings: They have the project's spelling of the names.
    """
    confidences = {result.intent.name: result.intent.confidence} if result.intent else {}
    if isinstance(result, RankedResult):
        confidences = result.intent_ranking
    return {
        settings.original_names.get(name, name): confidence
        for name, confidence in confidences.items()
        if allowed_intents is None or name in allowed_intents
    }


def rank_intents(
    result: Result, confidences: Mapping[str, float], settings: RasaSettings
) -> list[RasaIntent]:
    """Return `intent_ranking`. As in Rasa, a fallback is first and the best intent second.

    Args:
        result: The parse.
        confidences: From `get_confidences`.
        settings: They have the project's thresholds.
    """
    totals: defaultdict[str, float] = defaultdict(float)
    for name, confidence in confidences.items():
        totals[name.partition("/")[0]] += confidence
    ranking = sorted(totals.items(), key=lambda pair: -pair[1])[:RANKING_LENGTH]
    best, second = [*(confidence for _, confidence in ranking), 0.0, 0.0][:2]
    threshold = settings.fallback_threshold
    is_fallback = result.fallback
    if threshold is not None and isinstance(result, RankedResult):
        is_fallback = result.is_unfamiliar  # The project's threshold replaces the parser's minimum.
    confidence = 1 - result.familiarity
    if best < (threshold or 0) or (ranking[1:] and best - second < settings.ambiguity_threshold):
        is_fallback, confidence = True, threshold or 0
    if is_fallback:
        others = [pair for pair in ranking if pair[0] != FALLBACK_INTENT]
        ranking = [(FALLBACK_INTENT, max(confidence, best)), *others]
    return [RasaIntent(name=name, confidence=round(value, 4)) for name, value in ranking]


def build_response_selector(
    confidences: Mapping[str, float], settings: RasaSettings
) -> dict[str, Any] | None:
    """Return a selection for each retrieval intent, and the best one's as `default`.

    Args:
        confidences: From `get_confidences`.
        settings: They have the project's responses.
    """
    groups: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for name, confidence in confidences.items():
        if "/" in name:
            groups[name.partition("/")[0]][name] = confidence
    if not groups:
        return None
    selections = {name: _select_response(group, settings) for name, group in groups.items()}
    best_name = max(groups, key=lambda name: sum(groups[name].values()))
    return {"all_retrieval_intents": sorted(groups), "default": selections[best_name], **selections}


def _select_response(group: Mapping[str, float], settings: RasaSettings) -> dict[str, Any]:
    """The selector's confidences are conditional on the retrieval intent, so they sum to 1."""
    total, best_name = sum(group.values()) or 1.0, next(iter(group))
    ranking = [
        {"confidence": round(confidence / total, 4), "intent_response_key": name}
        for name, confidence in list(group.items())[:RANKING_LENGTH]
    ]
    responses = settings.responses.get(best_name) or [{"text": best_name}]
    response = {"responses": responses, **ranking[0], "utter_action": f"utter_{best_name}"}
    return {"response": response, "ranking": ranking}
