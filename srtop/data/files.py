"""Opens users' files, on a local disk or on S3, and limits the length of their lines."""

import io
import os
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from srtop import storage
from srtop.errors import SrtopError

STANDARD_INPUT = "-"
MAX_LINE_CHARACTERS = 1_000_000

_DETECTION_BYTES = 100_000


def is_directory(location: str) -> bool:
    """Return whether `location`, which must exist if it is an S3 URI, is a directory."""
    if not storage.is_remote(location):
        return os.path.isdir(storage.resolve_path(location))
    with storage.open_filesystem(location) as (filesystem, path):
        return not filesystem.get_file_info(path).is_file


@contextmanager
def open_binary(location: str) -> Generator[BinaryIO]:
    """Open `location` for reading: a path, an S3 URI, or `-` for standard input."""
    if storage.is_remote(location):
        with (
            storage.open_filesystem(location) as (filesystem, path),
            filesystem.open_input_file(path) as stream,
        ):
            yield stream
    elif location == STANDARD_INPUT:
        with open(0, "rb", closefd=False) as stream:
            yield stream
    else:
        with open(storage.resolve_path(location), "rb") as stream:
            yield stream


def read_lines_or_errors(
    location: str, max_characters: int = MAX_LINE_CHARACTERS
) -> Iterator[str | SrtopError]:
    """Stream the lines of UTF-8 text, without a byte-order mark and with `\\n` line endings.

    Args:
        location: A path, an S3 URI, or `-` for standard input.
        max_characters: A longer line is replaced by an error, and is never held in memory.
    """
    with open_binary(location) as stream, io.TextIOWrapper(stream, encoding="utf-8-sig") as file:
        try:
            while line := file.readline(max_characters + 1):
                if len(line) <= max_characters or line.endswith("\n"):
                    yield line
                    continue
                yield SrtopError(
                    f"the line exceeds the limit of {max_characters:,} characters; "
                    "write one row per line"
                )
                while line and not line.endswith("\n"):
                    line = file.readline(max_characters)
        except UnicodeDecodeError:
            raise _build_encoding_error(location) from None


def read_text(location: str, max_characters: int) -> str:
    """Return the text at `location`, as its lines are read. Refuse more than `max_characters`."""
    with open_binary(location) as stream, io.TextIOWrapper(stream, encoding="utf-8-sig") as file:
        try:
            text = file.read(max_characters + 1)
        except UnicodeDecodeError:
            raise _build_encoding_error(location) from None
    if len(text) > max_characters:
        raise SrtopError(
            f"{location} exceeds the limit of {max_characters:,} characters for this format. "
            "Split it into several files in one directory."
        )
    return text


def has_matching_line(location: str, pattern: re.Pattern[str]) -> bool:
    """Return whether a line at the start of a file matches `pattern`, to detect the format."""
    with open_binary(location) as stream:
        start = stream.read(_DETECTION_BYTES).decode("utf-8-sig", "replace")
    return any(map(pattern.match, start.splitlines()))


def _build_encoding_error(location: str) -> SrtopError:
    return SrtopError(
        f"{location} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, as CSV UTF-8)."
    )


def read_lines(location: str) -> Iterator[str]:
    """Stream the lines of `location`, and raise at one longer than `MAX_LINE_CHARACTERS`."""
    for line_number, line in enumerate(read_lines_or_errors(location), start=1):
        if isinstance(line, SrtopError):
            raise SrtopError(f"{location}:{line_number}: {line}")
        yield line
