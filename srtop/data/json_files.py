"""JSON documents whose objects know their line, and checked access to their fields."""

import json
import math
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

from srtop.data.files import open_binary, read_lines_or_errors, read_text
from srtop.errors import SrtopError

MAX_JSON_LINE_CHARACTERS = 10_000_000
"""Higher than for other lines, because one exported row has all of a source's lists."""
MAX_JSON_FILE_CHARACTERS = 100_000_000
MAX_JSON_CONTAINERS = 3_000_000

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.?)*+"?|([{}\[])')


class JsonObject(dict[str, Any]):
    """A JSON object, with the line of its opening brace."""

    __slots__ = ("line_number",)
    line_number: int


class JsonNumber(str):
    """The source text of a JSON number."""

    __slots__ = ()


class JsonSyntaxError(SrtopError):
    """A text cannot be decoded as JSON. The message has no location."""

    line_number = 1


def decode_json(text: str, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    """Decode `text`. A number is kept as its source text, since it may be an utterance."""
    try:
        value = json.loads(
            text,
            object_hook=object_hook,
            parse_int=JsonNumber,
            parse_float=JsonNumber,
            parse_constant=str,
        )
        if "\\ud" in text or "\\uD" in text:
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        syntax_error = JsonSyntaxError(f"not JSON: {error.msg} (column {error.colno})")
        syntax_error.line_number = error.lineno
        raise syntax_error from None
    except RecursionError:
        raise JsonSyntaxError("the JSON is nested too deep") from None
    except UnicodeEncodeError:
        raise JsonSyntaxError(
            r"a \ud800 to \udfff escape lacks the other half of its pair"
        ) from None
    return value


def read_json_document(location: str) -> Any:
    """Return the JSON value in the file at `location`. Its objects are `JsonObject`s."""
    text = read_text(location, MAX_JSON_FILE_CHARACTERS)
    line_numbers = iter(_list_object_lines(text, location))

    def locate_object(fields: dict[str, Any]) -> JsonObject:
        json_object = JsonObject(fields)
        json_object.line_number = next(line_numbers)
        return json_object

    try:
        return decode_json(text, locate_object)
    except JsonSyntaxError as error:
        raise SrtopError(f"{location}:{error.line_number}: {error}") from None


def _list_object_lines(text: str, location: str) -> list[int]:
    """Return the line of each object, in the order in which the decoder completes them."""
    completed: list[int] = []
    stack: list[int] = []
    line_number, position, container_count = 1, 0, 0
    for match in _STRING_OR_BRACKET.finditer(text):
        if match[1] == "}" and stack:
            completed.append(stack.pop())
        elif match[1] and (container_count := container_count + 1) > MAX_JSON_CONTAINERS:
            raise SrtopError(
                f"{location} exceeds the limit of {MAX_JSON_CONTAINERS:,} objects and arrays. "
                "Split it into several files in one directory, or write JSON Lines."
            )
        elif match[1] == "{":
            line_number += text.count("\n", position, position := match.start())
            stack.append(line_number)
    return completed


def is_json_table(location: str) -> bool:
    """Return whether the file at `location` begins as an array or as JSON Lines."""
    return is_json_array(location) or is_json_lines(location)


def is_json_array(location: str) -> bool:
    with open_binary(location) as stream:
        return stream.read(4096).lstrip(BOM_UTF8 + b" \t\r\n").startswith(b"[")


def is_json_lines(location: str) -> bool:
    """Return whether the file at `location` is blank, or goes on after a one-line value."""
    lines = read_lines_or_errors(location, MAX_JSON_LINE_CHARACTERS)
    match list(islice((line for line in lines if not isinstance(line, str) or line.strip()), 2)):
        case [str(first_line), _]:
            try:
                decode_json(first_line)
            except JsonSyntaxError:
                return False
            return True
        case first_lines:
            return not first_lines


def read_scalar(value: Any) -> str | bool | int | float | None:
    """Return a decoded string, boolean or finite number in its own type, and otherwise None."""
    if isinstance(value, JsonNumber):
        value = json.loads(value) if math.isfinite(float(value)) else None
    return value if isinstance(value, str | bool | int | float) else None


def get_text(fields: Mapping[str, Any], key: str, default: str | None = None) -> str:
    """Return the string at `key`, which is required unless there is a `default`."""
    value = default if fields.get(key) is None else fields[key]
    if not isinstance(value, str):
        raise SrtopError(f"the {key} is missing" if value is None else f"the {key} is not a string")
    return value


def get_texts(fields: Mapping[str, Any], key: str) -> list[str]:
    """Return the strings in the array at `key`, if there is one."""
    return check_array(fields.get(key), str, f"{key} must be an array of strings")


def get_objects(fields: Mapping[str, Any], key: str) -> list[Any]:
    """Return the objects in the array at `key`, if there is one."""
    return check_array(fields.get(key), dict, f"{key} must be an array of objects")


def iterate_members(fields: Mapping[str, Any], key: str) -> Iterator[tuple[str, JsonObject]]:
    """Yield the names and the objects in the object at `key`, if there is one."""
    members = fields.get(key) or {}
    if not isinstance(members, dict) or not all(isinstance(m, dict) for m in members.values()):
        raise SrtopError(f"{key} must map names to objects")
    yield from members.items()


def check_array(value: Any, item_type: type, message: str) -> list[Any]:
    """Return `value`, an array of `item_type` or null, as a list. Otherwise raise `message`."""
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(item, item_type) for item in value):
        raise SrtopError(message)
    return value
