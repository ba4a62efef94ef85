"""What the three formats of Rasa's training data have in common."""

from typing import NamedTuple

from srtop.data.files import read_lines
from srtop.data.json_files import JsonObject
from srtop.errors import SrtopError

KINDS = ("intent", "synonym", "regex", "lookup")
MAX_RASA_FILE_CHARACTERS = 32_000_000


class RasaEntry(NamedTuple):
    """One example of an intent, a synonym, a regex or a lookup table."""

    kind: str
    """One of `KINDS`, or `lookup file`, whose text is a path."""
    name: str
    line_number: int
    text: str
    fields: JsonObject | None = None
    """An example in JSON, whose entities have offsets instead of markup."""


def read_rasa_text(location: str) -> str:
    """Return the text at `location`. Reading by line refuses an oversized line early."""
    lines, length = [], 0
    for line in read_lines(location):
        if (length := length + len(line)) > MAX_RASA_FILE_CHARACTERS:
            raise SrtopError(
                f"{location} exceeds the limit of {MAX_RASA_FILE_CHARACTERS:,} "
                "characters for a Rasa file. Split it into several files in one directory."
            )
        lines.append(line)
    return "".join(lines)
