"""What a section yields, and the schema of results.json."""

from collections.abc import Iterator

from pydantic import BaseModel, ConfigDict, Field
from pydantic.dataclasses import dataclass

type TableRows = dict[str, dict[str, int | float | None]]
"""Values by row and column. A missing measurement is NaN, which JSON stores as null."""


@dataclass
class MeasurementTable:
    title: str
    rows: TableRows


@dataclass
class KeyFigure:
    """A row of the summary table, such as the ratio of two engines' latencies."""

    title: str
    value: float | None


type Measurements = Iterator[MeasurementTable | KeyFigure]


class SectionResults(BaseModel):
    """The latest run of one section."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    conditions: str
    measurements: dict[str, list[MeasurementTable | KeyFigure]] = Field(alias="findings")
    """By domain."""


class BenchmarkResults(BaseModel):
    sections: dict[str, SectionResults] = {}
