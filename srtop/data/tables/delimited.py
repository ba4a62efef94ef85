"""Tables as delimited text: with a header or in a published layout, quoted or not."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from operator import itemgetter
from typing import NamedTuple

from srtop.data.example import normalize_text
from srtop.data.files import MAX_LINE_CHARACTERS, read_lines_or_errors
from srtop.data.tables.columns import (
    TREE_START,
    ColumnError,
    Columns,
    NumberedRows,
    UnrelatedTableError,
)
from srtop.errors import SrtopError

_DELIMITERS = "\t,;|"
_LAYOUT_DETECTION_LINES = 100
_MAX_COLUMNS = 10_000
_MTOP_COLUMNS = ("id", "root", "slot_string", "text", "domain", "locale", "tree", "tokens")

# A spreadsheet quotes every cell that has a quotation mark, and the last cell may continue on the
# next line. TOP's files never quote: their marks are text, so they also occur in the unquoted tree.
_QUOTED_CONTENT = r'(?:[^"\t]|"")*+'
_CELL = r'(?:[ ]*"(?:[^"]|"")*+"[ ]*|[^"\t\n]*+)'
_QUOTED_TSV = re.compile(rf'(?:{_CELL}\t)*(?:{_CELL}\n?|"{_QUOTED_CONTENT})')

type _NumberedLines = Iterator[tuple[int, str | SrtopError]]


class _TableLayout(NamedTuple):
    delimiter: str
    column_names: tuple[str, ...]
    first_row_index: int
    """The number of lines above the rows: titles and the header."""


def read_rows(location: str, columns: Columns) -> NumberedRows:
    """Stream the `columns` of the delimited text at `location`."""
    remaining_lines = read_lines_or_errors(location)
    first_lines = list(islice(remaining_lines, _LAYOUT_DETECTION_LINES))
    sample = [line if isinstance(line, str) else "" for line in first_lines]
    try:
        delimiter, column_names, first_row_index = _detect_layout(sample, columns)
    except SrtopError as error:
        for line_number, line in enumerate(first_lines, start=1):
            if isinstance(line, SrtopError):
                raise SrtopError(f"{location}:{line_number}: {line}") from None
        if not any(map(str.strip, sample)):
            return
        raise type(error)(f"{location}: {error}") from None

    roles = columns.match_header(column_names)
    header = list(column_names)
    lines = enumerate(chain(first_lines, remaining_lines), start=1)
    for line_number, line in lines:
        if isinstance(line, SrtopError):
            yield line_number, line
            continue
        if line_number <= first_row_index:
            continue
        continuation_lines: list[int] = []
        try:
            cells = _split_cells(line, delimiter, _record_line_numbers(lines, continuation_lines))
        except csv.Error as error:
            extent = f", which runs to line {continuation_lines[-1]}" if continuation_lines else ""
            yield line_number, SrtopError(_describe_csv_error(error, extent))
            continue
        if cells == header:  # Of a second file that was appended.
            continue
        if any(cells[len(column_names) :]):
            cause = f"the row has {len(cells)} cells, not {len(column_names)}"
            yield line_number, SrtopError(f"{cause}; quote a cell that contains {delimiter!r}")
        elif any(cells) or line.strip() == '""':
            row = {role: cells[index] for role, index in roles.items() if index < len(cells)}
            yield line_number, {"intent": None} | row if "intent" in roles else row


def _record_line_numbers(lines: _NumberedLines, line_numbers: list[int]) -> _NumberedLines:
    for line_number, line in lines:
        line_numbers.append(line_number)
        yield line_number, line


def _describe_csv_error(error: csv.Error, extent: str) -> str:
    if "limit" in str(error):
        return f"{error} in this row{extent}; shorten the cell, or close its quotation mark"
    return f'bad quoting ({error}) in this row{extent}; write a " in quotes as ""'


def _split_cells(line: str, delimiter: str, later_lines: _NumberedLines) -> list[str]:
    """Split `line` into cells, consuming `later_lines` while a quoted cell continues."""
    if '"' not in line or (delimiter == "\t" and not _QUOTED_TSV.fullmatch(line)):
        cells = line.split(delimiter)
    else:
        lines = _read_row_lines(line, later_lines)
        cells = next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    return [cell.strip() for cell in cells]


def _read_row_lines(first_line: str, later_lines: _NumberedLines) -> Iterator[str]:
    yield first_line
    row_length = len(first_line)
    for _, line in later_lines:
        if isinstance(line, SrtopError) or row_length + len(line) > MAX_LINE_CHARACTERS:
            raise csv.Error(f"the row exceeds the limit of {MAX_LINE_CHARACTERS:,} characters")
        row_length += len(line)
        yield line


def _detect_layout(lines: list[str], columns: Columns) -> _TableLayout:
    """Use the header with the most roles above the first tree, or else the most frequent layout."""
    headers: list[tuple[int, _TableLayout]] = []
    errors: list[tuple[int, ColumnError]] = []
    has_tree = False
    for index, line in enumerate(lines):
        for delimiter, cells in _try_delimiters(line):
            try:
                roles = replace(columns, unused=set()).match_header(cells)
            except ColumnError as error:
                errors.append((len(cells), error))
            else:
                headers.append((len(roles), _TableLayout(delimiter, tuple(cells), index + 1)))
        if has_tree := bool(TREE_START.search(line)):
            break
    if headers:
        return max(headers, key=itemgetter(0))[1]
    layout_counts = Counter(filter(None, map(_match_headerless_layout, lines)))
    if layout_counts and not columns.text and not columns.tree:
        delimiter, column_names = layout_counts.most_common(1)[0][0]
        is_row = ("[" in line or delimiter in line.strip(delimiter + "\n") for line in lines)
        first_row_index = list(is_row).index(True)
        if "[" in lines[first_row_index] or len(column_names) > 2:
            return _TableLayout(delimiter, column_names, first_row_index)
    if not errors:
        raise SrtopError(f"bad quoting, or more than {_MAX_COLUMNS:,} columns")
    is_unrelated = not has_tree and all(type(error) is UnrelatedTableError for _, error in errors)
    message = str(max(errors, key=itemgetter(0))[1])
    raise UnrelatedTableError(message) if is_unrelated else ColumnError(message)


def _try_delimiters(line: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each delimiter that can split `line`, with the resulting cells."""
    for delimiter in _DELIMITERS:
        try:
            cells = _split_cells(line, delimiter, iter(()))
        except csv.Error:
            continue
        if not any(cells[_MAX_COLUMNS:]):
            yield delimiter, cells[:_MAX_COLUMNS]


def _match_headerless_layout(line: str) -> tuple[str, tuple[str, ...]] | None:
    """Return the delimiter and the column names that fit a row of a file with no header."""
    for delimiter, cells in _try_delimiters(line):
        while cells and not cells[-1]:
            cells.pop()
        match [bool(TREE_START.match(cell)) for cell in cells]:
            case [True]:
                return delimiter, ("tree",)
            case [False, True]:
                return delimiter, ("text", "tree")
            case [True, False]:
                return delimiter, ("tree", "text")
            case [False, False, True] if normalize_text(cells[0]) == normalize_text(cells[1]):
                return delimiter, ("text", "", "tree")
            case [_, _, _, _, _, _, True, _]:
                return delimiter, _MTOP_COLUMNS
            case _ if "\t" in line:
                break
    return None
