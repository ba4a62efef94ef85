"""BIO directories: words in `seq.in`, tags in `seq.out` and intents in `label`, line by line."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from srtop import storage
from srtop.data.example import Example, check_field_length
from srtop.data.file_names import SourceFile
from srtop.data.files import read_lines
from srtop.data.readers.flat import make_label
from srtop.data.reading import LocatedExample, ReadDiagnostics, RowFilter
from srtop.errors import SrtopError, TreeError
from srtop.tree import INTENT, SLOT, Node, write_top

WORDS_FILE = "seq.in"
_FILE_NAMES = (WORDS_FILE, "seq.out", "label")


def list_companions(names: Iterable[str]) -> set[str]:
    """Return the paths of the files that are read together with a `seq.in` among `names`."""
    return {
        name.removesuffix(WORDS_FILE) + companion
        for name in names
        if name.rpartition("/")[2] == WORDS_FILE
        for companion in _FILE_NAMES[1:]
    }


def read_bio_directory(
    file: SourceFile, row_filter: RowFilter, diagnostics: ReadDiagnostics
) -> Iterator[LocatedExample]:
    """Read the directory of `file`, a `seq.in`, if `row_filter` accepts its split."""
    diagnostics.record_row("", file.split, file.name)
    if not row_filter.accepts_row("", file.split):
        return
    locations = [file.location.removesuffix(WORDS_FILE) + name for name in _FILE_NAMES]
    for location in locations:
        if not storage.exists(location):
            raise SrtopError(f"{location} is missing. BIO data has seq.in, seq.out and label.")
    for line_number, lines in enumerate(zip_longest(*map(read_lines, locations)), start=1):
        text, tags, intent = cells = [(line or "").strip() for line in lines]
        if not any(cells):
            continue
        if None in lines:
            raise SrtopError(
                f"{locations[lines.index(None)]} has too few lines: line {line_number} is missing. "
                "Each utterance needs one line in each of seq.in, seq.out and label."
            )
        if not text and not tags:
            message = f"{file.name}:{line_number} is blank, and is not used"
            diagnostics.add_warning(message, file.location, line_number)
        elif "" in cells:
            cause = "the line is blank, but not in the other files"
            diagnostics.add_error(locations[cells.index("")], line_number, cause)
        else:
            try:
                example = Example(text, _build_top(text, tags, intent), split=file.split)
                yield LocatedExample(example, file.location, line_number)
            except TreeError as error:
                diagnostics.add_error(locations[1], line_number, error)


def _build_top(text: str, tags: str, intent: str) -> str:
    words = check_field_length("text", text).split()
    root_label = make_label(INTENT, check_field_length("intent", intent))
    return write_top(words, Node(root_label, 0, len(words), _read_slots(tags.split(), len(words))))


def _read_slots(tags: list[str], word_count: int) -> tuple[Node, ...]:
    """An I- tag that continues no slot begins one, as in the CoNLL scorer."""
    if len(tags) != word_count:
        raise TreeError(f"there are {len(tags)} tags for the {word_count} words in seq.in")
    slots: list[Node] = []
    for position, tag in enumerate(tags):
        if tag.upper() == "O":
            continue
        if (prefix := tag[:2].upper()) not in ("B-", "I-"):
            raise TreeError(f"the tag {tag[:40]!r} is none of O, B-name and I-name")
        label = make_label(SLOT, tag[2:])
        if prefix == "I-" and slots and (slots[-1].label, slots[-1].end) == (label, position):
            slots[-1] = slots[-1]._replace(end=position + 1)
        else:
            slots.append(Node(label, position, position + 1))
    return tuple(slots)
