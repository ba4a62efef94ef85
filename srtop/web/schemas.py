"""The bodies of requests and responses. A single parse is the `Result` of the Python interface."""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from srtop.inference.parser import MAX_TOP_K
from srtop.inference.result import Refusal, Result
from srtop.schema.lists import AliasedEntry

MAX_UTTERANCES = 256


class RequestOptions(BaseModel):
    """The options that both protocols accept beside the text."""

    model_config = ConfigDict(strict=True, use_attribute_docstrings=True)
    rank_intents: ClassVar[bool] = False

    model: str | None = None
    """The name of a served model. Default: the first."""
    top_k: int = Field(1, ge=1, le=MAX_TOP_K)
    """How many parses to return: the best, and the rest as alternatives."""
    intents: tuple[str, ...] | None = Field(None, min_length=1)
    """The root intents to choose from. Default: all."""
    threshold: float | None = Field(None, ge=0, le=1)
    """Fall back below this familiarity. Default: the server's."""
    now: datetime | None = Field(None, strict=False)
    """The reference time of dates, in ISO 8601. Default: the current time."""
    timezone: str | None = Field(None, max_length=100)
    """The IANA name of the speaker's zone. Default: the offset of `now`, or else UTC."""
    lists: dict[str, list[str | AliasedEntry]] | None = None
    """Entries to add to the schema's lists, for this request only."""


class ParseRequest(RequestOptions):
    """One utterance as `text`, or several as `texts`."""

    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"text": "Will it rain in Oslo?"}]}
    )

    text: str | None = None
    texts: list[str] | None = Field(None, max_length=MAX_UTTERANCES)

    @model_validator(mode="after")
    def _require_text_or_texts(self) -> Self:
        if (self.text is None) == (self.texts is None):
            raise ValueError('send either "text" or "texts"')
        return self


@dataclass
class BatchResponse:
    """One entry for each of `texts`, in order."""

    results: list[Result | Refusal]


@dataclass
class ModelInfo:
    """A served model, as the responding replica has loaded it."""

    name: str
    version: str
    intents: list[str]
    examples: list[str]
    replacement_error: str | None
    """Why the model that is now in its directory could not be loaded."""
