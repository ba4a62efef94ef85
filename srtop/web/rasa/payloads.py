"""Button payloads and commands, such as `/restart` and `/inform@0.9{"city": "Oslo"}`."""

import re
from typing import Any

from pydantic_core import from_json

from srtop.schema.rasa_settings import RasaSettings
from srtop.web.rasa.protocol import FALLBACK_INTENT, RasaEntity, RasaIntent, RasaResponse

MAX_PAYLOAD_ENTITIES = 1000

_BUILT_IN_INTENTS = ("restart", "back", "out_of_scope", "session_start", FALLBACK_INTENT)
_PAYLOAD = re.compile(r"/(?P<intent>[^{@]+)(?:@(?P<confidence>[0-9.]+))?(?P<entities>\{.+\})?")


def unpack_payload(text: str, settings: RasaSettings) -> RasaResponse | None:
    """Return what Rasa's `RegexMessageHandler` does, or None if `text` is to be parsed.

    Args:
        text: The message.
        settings: If they have the domain, other intents are text and other entities are dropped.
    """
    text = text.strip()
    if not (match := _PAYLOAD.match(text)) or not _is_intent(match["intent"].strip(), settings):
        return None
    start, end = match.span("entities")
    values = [
        (name, value)
        for name, content in _read_entities(match["entities"]).items()
        if settings.entities is None or name in settings.entities
        for value in (content if isinstance(content, list) else [content])
    ]
    if len(values) > MAX_PAYLOAD_ENTITIES:
        return None
    entities = [
        RasaEntity(entity=name, start=start, end=end, value=value, extractor="RegexMessageHandler")
        for name, value in values
    ]
    confidence = _read_confidence(match["confidence"] or "1")
    intent = RasaIntent(name=match["intent"].strip(), confidence=confidence)
    return RasaResponse(text=text, intent=intent, intent_ranking=[intent], entities=entities)


def _is_intent(name: str, settings: RasaSettings) -> bool:
    if settings.intents is None:
        return re.fullmatch(r"\w[\w.+-]*", name) is not None
    return name in settings.intents or name in _BUILT_IN_INTENTS


def _read_confidence(text: str) -> float:
    try:
        return min(float(text), 1.0)
    except ValueError:
        return 0.0


def _read_entities(text: str | None) -> dict[str, Any]:
    try:
        return dict(from_json(text or "{}", allow_inf_nan=False))
    except ValueError:
        return {}
