"""Terminal output of untrusted text: labels, domains, utterances and file names."""

import logging
import re
import sys
from typing import TextIO

# C0 and C1 controls, line separators, bidirectional overrides and unpaired surrogates.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_control_characters(text: str) -> str:
    r"""Replace each character that a terminal would interpret with its JSON escape sequence.

    Applied to one line of JSON, the result is JSON with the same value.

    >>> print(escape_control_characters("rain\x1b[2J\n"))
    rain\u001b[2J\u000a
    """
    return _CONTROL_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def print_escaped(message: str, file: TextIO | None = None) -> None:
    """Print `message` to `file` (default: stdout), escaping all controls except newlines."""
    print(*map(escape_control_characters, message.split("\n")), sep="\n", file=file, flush=True)


class EscapingLogHandler(logging.Handler):
    """Writes log records to stderr with their control characters escaped."""

    def emit(self, record: logging.LogRecord) -> None:
        print_escaped(self.format(record), sys.stderr)
