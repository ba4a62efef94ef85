"""Scores a parser's function calls against a file of expected ones."""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from srtop.data.files import read_lines
from srtop.errors import SrtopError
from srtop.inference.result import Result

if TYPE_CHECKING:
    from srtop.inference.parser import Parser


class ExpectedCall(BaseModel):
    name: str
    arguments: dict[str, Any] = {}


class CallCase(BaseModel):
    """One line of the file. Other keys are ignored."""

    text: str
    calls: list[ExpectedCall]
    now: datetime | None = None
    timezone: str | None = None
    lists: dict[str, list[Any]] | None = None


def score_calls(parser: Parser, location: str) -> dict[str, Any]:
    """Return the fraction of the cases at `location` whose calls are exact, and the other cases."""
    errors, case_count = [], 0
    for line_number, case in _read_cases(location):
        case_count += 1
        try:
            (result,) = parser.parse_batch(
                [case.text], now=case.now, timezone=case.timezone, lists=case.lists
            )
        except SrtopError as error:
            raise SrtopError(f"{location}:{line_number}: {error}") from None
        expected = [call.model_dump() for call in case.calls]
        predicted = result.calls if isinstance(result, Result) else []
        if normalize_value(predicted) != normalize_value(expected):
            calls = {"expected": expected, "predicted": predicted}
            errors.append({"line": line_number, "text": case.text} | calls)
    if not case_count:
        raise SrtopError(f"{location} has no rows.")
    accuracy = 1 - len(errors) / case_count
    return {"instance_count": case_count, "call_accuracy": accuracy, "call_errors": errors}


def normalize_value(value: Any) -> Any:
    """Return what is compared: a call's name and arguments, and texts without letter case.

    >>> normalize_value([{"name": "F", "arguments": {"a": ["Oslo", 2]}, "confidence": 0.9}])
    [('F', {'a': ['oslo', 2]})]
    """
    match value:
        case {"name": name, "arguments": arguments}:
            return name, {key: normalize_value(item) for key, item in arguments.items()}
        case dict():
            return {key: normalize_value(item) for key, item in value.items()}
        case list():
            return list(map(normalize_value, value))
        case str():
            return value.casefold()
    return value


def _read_cases(location: str) -> Iterator[tuple[int, CallCase]]:
    for line_number, line in enumerate(read_lines(location), start=1):
        if line.strip():
            try:
                yield line_number, CallCase.model_validate_json(line)
            except ValidationError as error:
                details = error.errors()[0]
                field = ".".join(map(str, details["loc"])) or "the line"
                raise SrtopError(
                    f"{location}:{line_number}: {field}: {details['msg']}. "
                    'Write {"text": ..., "calls": [{"name": ..., "arguments": {...}}]}.'
                ) from None
