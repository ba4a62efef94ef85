"""Rasa's training data in Markdown: a heading such as `## intent:greet` above each list."""

import re
from collections.abc import Iterator

from srtop.data.readers.rasa.entries import KINDS, RasaEntry, read_rasa_text
from srtop.data.reading import ReadDiagnostics

_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)
_HEADING = re.compile(rf"#+\s*({'|'.join(KINDS)})\s*:(.*)", re.IGNORECASE)


def read_markdown_entries(location: str, diagnostics: ReadDiagnostics) -> Iterator[RasaEntry]:
    """Yield the entries of the file at `location`. Malformed lines go to `diagnostics`."""
    lines = _remove_comments(read_rasa_text(location)).split("\n")
    kind = name = ""
    empty_headings: dict[tuple[str, str], int] = {}
    for line_number, line in enumerate(map(str.strip, lines), start=1):
        if heading := _HEADING.fullmatch(line):
            kind, name = heading[1].lower(), heading[2].strip()
            empty_headings[kind, name] = line_number
        elif line.startswith("##"):
            kind = ""
            message = f"the Rasa section {line.strip('# ')!r:.80} is not used"
            diagnostics.add_warning(message, location, line_number)
        elif not kind or not line.strip("-*+") or line.startswith("#"):
            continue
        elif (is_item := line[0] in "-*+") or kind == "lookup":
            empty_headings.pop((kind, name), None)
            text = line[is_item:].strip()
            yield RasaEntry(kind if is_item else "lookup file", name, line_number, text)
        else:
            diagnostics.add_error(location, line_number, "an example must begin with `- `")
    for (kind, name), line_number in empty_headings.items():
        diagnostics.add_warning(f"the Rasa {kind} {name!r} has no examples", location, line_number)


def _remove_comments(text: str) -> str:
    """Keep the line breaks of a comment, and all of one that is never closed."""
    return _COMMENT.sub(lambda match: "\n" * match[0].count("\n") if match[1] else match[0], text)
