"""Rasa's NLU protocol: what an assistant's own pipeline would return for a message."""

import asyncio
from typing import Any

from fastapi import Request

from srtop.errors import UtteranceError
from srtop.inference.parser import Parser
from srtop.inference.result import Result
from srtop.schema.rasa_settings import RasaSettings
from srtop.web.guards import check_token, read_json
from srtop.web.rasa.entities import extract_entities
from srtop.web.rasa.intents import build_response_selector, get_confidences, rank_intents
from srtop.web.rasa.payloads import unpack_payload
from srtop.web.rasa.protocol import FALLBACK_INTENT, RasaIntent, RasaRequest, RasaResponse
from srtop.web.service import ParsingService

__all__ = [
    "RasaRequest",
    "RasaResponse",
    "build_fallback",
    "build_rasa_response",
    "parse_rasa_request",
]

_DEFAULT_SETTINGS = RasaSettings()


async def parse_rasa_request(request: Request, service: ParsingService) -> dict[str, Any]:
    """Return the body of the response to `request`.

    A message past a limit gets a fallback, because Rasa turns any error into an empty intent.
    """
    body = await read_json(request, RasaRequest)
    check_token(request, service.token, body.token)
    parser = service.get_model(body.model).parser
    settings = _get_settings(parser)
    if response := unpack_payload(body.text, settings):
        return response.to_dict()
    try:
        result = await service.parse_text(body.text, body)
    except UtteranceError:
        return build_fallback(body.text).to_dict()
    if settings.dimensions or settings.lookups or settings.regexes:
        return (await asyncio.to_thread(build_rasa_response, result, parser, body)).to_dict()
    return build_rasa_response(result, parser, body).to_dict()


def build_rasa_response(result: Result, parser: Parser, request: RasaRequest) -> RasaResponse:
    """Convert `result`, which is `parser`'s parse of `request`."""
    settings = _get_settings(parser)
    confidences = get_confidences(result, request.intents, settings)
    ranking = rank_intents(result, confidences, settings)
    return RasaResponse(
        text=result.text,
        intent=ranking[0],
        intent_ranking=ranking,
        entities=extract_entities(result, parser, request, settings),
        response_selector=build_response_selector(confidences, settings),
    )


def _get_settings(parser: Parser) -> RasaSettings:
    return parser.resolver.schema.rasa if parser.resolver else _DEFAULT_SETTINGS


def build_fallback(text: str) -> RasaResponse:
    """Return the response to a message past a limit."""
    intent = RasaIntent(name=FALLBACK_INTENT, confidence=1.0)
    return RasaResponse(text=text, intent=intent, intent_ranking=[intent], entities=[])
