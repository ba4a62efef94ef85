"""Tables in TSV, CSV, JSON and Parquet, as rows whose cells are named by their role."""

from collections.abc import Iterator
from pathlib import PurePath

from srtop import storage
from srtop.data.files import is_directory, read_lines_or_errors
from srtop.data.tables import delimited, json_rows
from srtop.data.tables.columns import Columns, NumberedRows, get_text_cell
from srtop.errors import SrtopError

_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
SUFFIXES = {".tsv", ".csv", ".parquet", *_JSON_SUFFIXES}


def get_suffix(location: str) -> str:
    return PurePath(location).suffix.lower()


def read_rows(location: str, columns: Columns) -> NumberedRows:
    """Stream the `columns` of the table at `location`. An unknown suffix means delimited text."""
    if get_suffix(location) == ".parquet":
        from srtop.data.tables import parquet  # pyarrow is slow to import.

        return parquet.read_rows(location, columns)
    if get_suffix(location) in _JSON_SUFFIXES:
        return json_rows.read_rows(location, columns)
    return delimited.read_rows(location, columns)


def read_texts(location: str, text_column: str | None = None) -> Iterator[str | SrtopError]:
    """Stream the utterances of a table, or the lines of any other file.

    A row that is malformed, is too long or has no text is replaced by an error.

    Args:
        location: A path, an S3 URI, or `-` for standard input.
        text_column: The name of the utterance column, if it is not a default one.
    """
    rows: Iterator[tuple[int, str | dict[str, object] | SrtopError]]
    if text_column is None and get_suffix(location) not in SUFFIXES:
        rows = enumerate(read_lines_or_errors(location), start=1)
    else:
        rows = read_rows(location, Columns(text_column, labelled=False))
    for line_number, row in rows:
        try:
            if isinstance(row, SrtopError):
                raise row
            yield row.removesuffix("\n") if isinstance(row, str) else get_text_cell(row, "text")
        except SrtopError as error:
            yield SrtopError(f"{location}:{line_number}: {error}")


def read_valid_texts(location: str, text_column: str | None = None) -> Iterator[str]:
    """Yield the utterances of `read_texts` that are not blank, and raise at a malformed row.

    For a directory, such as a request log, those of its tables and `.txt` files are yielded.
    """
    names = storage.list_files(location) if is_directory(location) else []
    files = [
        storage.join_path(location, name)
        for name in names
        if get_suffix(name) in {*SUFFIXES, ".txt"} and not PurePath(name).name.startswith(".")
    ]
    for file in files or [location]:
        for text in read_texts(file, text_column):
            if isinstance(text, SrtopError):
                raise text
            if text.strip():
                yield text
