"""The bodies of Rasa's NLU protocol, as of Rasa 3.6."""

from typing import Any, ClassVar

from pydantic import BaseModel

from srtop.web.schemas import RequestOptions

FALLBACK_INTENT = "nlu_fallback"


class RasaRequest(RequestOptions):
    """A message from a Rasa assistant. Other fields, such as `message_id`, are ignored."""

    text: str
    token: str | None = None

    rank_intents: ClassVar[bool] = True


class RasaIntent(BaseModel):
    name: str
    confidence: float


class RasaEntity(BaseModel):
    """As in Rasa, the fields that are present depend on the `extractor`."""

    entity: str
    start: int
    end: int
    value: Any
    extractor: str
    confidence: float | None = None
    confidence_entity: float | None = None
    role: str | None = None
    confidence_role: float | None = None
    group: str | None = None
    confidence_group: float | None = None
    text: str | None = None
    additional_info: dict[str, Any] | None = None


class RasaResponse(BaseModel):
    text: str
    intent: RasaIntent
    intent_ranking: list[RasaIntent]
    entities: list[RasaEntity]
    response_selector: dict[str, Any] | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form, without the optional fields that are None."""
        return self.model_dump(exclude_defaults=True)
