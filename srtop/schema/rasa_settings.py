"""The schema's `rasa` section: what `/model/parse` needs to know about a Rasa project."""

from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

Dimension = Literal[
    "amount-of-money",
    "credit-card-number",
    "distance",
    "duration",
    "email",
    "number",
    "ordinal",
    "phone-number",
    "quantity",
    "temperature",
    "time",
    "url",
    "volume",
]
DIMENSIONS = get_args(Dimension)


class RasaSettings(BaseModel):
    """The reader of a Rasa project fills these from its configuration, domain and data."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    fallback_threshold: float | None = Field(None, ge=0)
    """The lowest confidence of an intent. With None, the parser's own minimum applies."""
    ambiguity_threshold: float = Field(0, ge=0)
    """The smallest difference between the confidences of the two best intents."""
    dimensions: list[Dimension] = []
    """The Duckling dimensions to extract."""
    timezone: str | None = None
    """The zone of the dimension `time`, for a request that names none."""
    lookups: list[str] = []
    """The lists whose entries are extracted wherever they occur, as entities of the list's name."""
    regexes: dict[str, list[str]] = {}
    """By entity, the Python regular expressions whose matches are extracted."""
    case_sensitive: bool = False
    """Whether `lookups` and `regexes` distinguish letter case."""
    intents: list[str] | None = None
    """The domain's intents. With None, a payload may name any."""
    entities: list[str] | None = None
    """The domain's entities. With None, a payload may set any."""
    responses: dict[str, list[Any]] = {}
    """The variations of each retrieval intent's response, by the intent's full name."""
    original_names: dict[str, str] = {}
    """The project's names by their labels' names, where a space or a bracket was replaced."""
