"""Tables as JSON: one object per line, or a document with an array of objects."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from srtop.data.file_names import SPLIT_NAMES
from srtop.data.files import read_lines_or_errors
from srtop.data.json_files import (
    MAX_JSON_LINE_CHARACTERS,
    JsonObject,
    decode_json,
    is_json_array,
    is_json_lines,
    read_json_document,
)
from srtop.data.tables.columns import (
    TREE_START,
    ColumnError,
    Columns,
    NumberedRows,
    has_text_column,
)
from srtop.errors import SrtopError

type _NumberedRecords = Iterator[tuple[int, dict[str, Any] | SrtopError]]


def read_rows(location: str, columns: Columns) -> NumberedRows:
    """Stream the `columns` of the objects at `location`. A number is kept as its source text."""
    match_header = lru_cache(columns.match_header)
    has_rows = False
    unmatched_rows: list[tuple[int, SrtopError]] = []
    records = _read_document(location) if _is_document(location) else _read_lines(location)
    for line_number, record in records:
        try:
            if isinstance(record, SrtopError):
                raise record
            cells = list(record.values())
            row = {role: cells[index] for role, index in match_header(tuple(record)).items()}
        except ColumnError as error:
            if not columns.labelled:
                yield line_number, error
                continue
            error_type = ColumnError if TREE_START.search(str(record)) else type(error)
            unmatched_rows.append((line_number, error_type(str(error))))
        except SrtopError as error:
            yield line_number, error
        else:
            has_rows = True
            yield line_number, row
    if unmatched_rows and not has_rows:
        errors = [error for _, error in unmatched_rows]
        first_error = next((error for error in errors if type(error) is ColumnError), errors[0])
        raise type(first_error)(f"{location}: {first_error}")
    yield from unmatched_rows


def _is_document(location: str) -> bool:
    """A file that is named as JSON Lines is a document only if it is an array."""
    may_be_document = location.lower().endswith(".json") or is_json_array(location)
    return may_be_document and not is_json_lines(location)


def _read_lines(location: str) -> _NumberedRecords:
    lines = read_lines_or_errors(location, MAX_JSON_LINE_CHARACTERS)
    for line_number, line in enumerate(lines, start=1):
        try:
            if isinstance(line, SrtopError):
                raise line
            if not line.strip():
                continue
            if not isinstance(record := decode_json(line.rstrip()), dict):
                raise ColumnError('not a JSON object; write one per line, such as {"text": ...}')
            if "source_schema" in record:  # Its numbers stay numbers.
                record["source_schema"] = json.loads(line)["source_schema"]
        except SrtopError as error:
            yield line_number, error
        else:
            yield line_number, record


def _read_document(location: str) -> _NumberedRecords:
    line_number = 1
    for name, items in _find_arrays(read_json_document(location)).items():
        split = {"split": name} if name.lower() in SPLIT_NAMES else {}
        for item_number, item in enumerate(items, start=1):
            if isinstance(item, JsonObject):
                line_number = item.line_number
                yield line_number, split | item
            elif isinstance(item, str):
                yield line_number, {"text": item}
            else:
                yield line_number, ColumnError(f"item {item_number} of the array is not an object")


def _find_arrays(document: Any) -> dict[str, list[Any]]:
    """Return the arrays of rows by key: the document, its only array, or one for each split."""
    if isinstance(document, list):
        return {"": document}
    if isinstance(document, dict) and not has_text_column(document):
        arrays = {
            key: value
            for key, value in document.items()
            if isinstance(value, list) and value and isinstance(value[0], dict)
        }
        if len(arrays) == 1 or (arrays and all(key.lower() in SPLIT_NAMES for key in arrays)):
            return arrays
    return {"": [document]}
