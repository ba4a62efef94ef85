"""Tables of utterances with trees or intents: TOP, MTOP, MASSIVE, datasets and spreadsheets."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from unicodedata import normalize

from srtop.data import tables
from srtop.data.example import Example, Split, check_field_length
from srtop.data.file_names import SPLIT_NAMES, SourceFile
from srtop.data.json_files import decode_json, read_scalar
from srtop.data.readers import massive
from srtop.data.readers.decoupled import SlotAligner, is_decoupled
from srtop.data.readers.rasa.markup import read_markup
from srtop.data.readers.spans import build_example, read_entity_spans
from srtop.data.reading import LocatedExample, ReadDiagnostics, RowFilter
from srtop.data.source_schema import check_schema_part
from srtop.data.tables.columns import TREE_START, Columns, NumberedRows, TableRow, get_text_cell
from srtop.errors import SrtopError, TreeError
from srtop.synonyms import SlotValue
from srtop.text import locate_tokens
from srtop.tree import INTENT, annotate_text, read_top, write_top

_LABEL_DETECTION_ROWS = 100
_RASA_ANNOTATION = re.compile(r'\](?:\([\w.-]+(?::(?!//)[^()]*)?\)|\{\s*")')  # Not a link.
_TREE_SYNTAX = re.compile(r"[\[\]]|\b(?:IN|SL):\S+\s")


def read_table(
    file: SourceFile, row_filter: RowFilter, diagnostics: ReadDiagnostics
) -> Iterator[LocatedExample]:
    """Stream the rows of `file` that `row_filter` accepts. Malformed ones go to `diagnostics`."""
    columns = Columns(row_filter.text_column, row_filter.tree_column)
    rows = tables.read_rows(file.location, columns)
    rows = _assign_label_role(rows, is_explicit=bool(row_filter.tree_column))
    if row_filter.spis and not file.spis:
        rows = _select_published_sample(rows, row_filter.spis)
    for line_number, row in rows:
        try:
            if isinstance(row, SrtopError):
                raise row
            if row.get("schema"):
                diagnostics.add_schema(check_schema_part(row["schema"]))
            domain = "" if row.get("domain") is None else str(row["domain"]).strip()
            check_field_length("domain", domain)
            split = _read_split(row["split"]) if row.get("split") else file.split
            diagnostics.record_row(domain, split, None if row.get("split") else file.name)
            if row_filter.accepts_row(domain, split):
                if "intent" in row and "annotated" not in row:
                    warn = partial(
                        diagnostics.add_warning, location=file.location, line_number=line_number
                    )
                    example = replace(_read_flat_row(row, warn), domain=domain, split=split)
                else:
                    text, top, is_ambiguous = _read_text_and_tree(row)
                    example = Example(text, top, domain, split, _read_synonyms(row))
                    if is_ambiguous:
                        message = "a decoupled slot's words occur twice, and it takes the first"
                        diagnostics.add_warning(message, file.location, line_number)
                yield LocatedExample(example, file.location, line_number)
        except SrtopError as error:
            diagnostics.add_error(file.location, line_number, error)
    if columns.unused:
        message = f"these columns are not used: {', '.join(sorted(columns.unused))}"
        diagnostics.add_warning(message, file.location)


def _assign_label_role(rows: NumberedRows, is_explicit: bool) -> NumberedRows:
    """Decide by the first rows whether `--tree-column` has intents, or a `label` has trees."""
    first_rows = list(islice(rows, _LABEL_DETECTION_ROWS))
    role = "tree" if is_explicit else "intent"
    labels = [str(row[role]) for _, row in first_rows if isinstance(row, dict) and role in row]
    if is_explicit and not any(map(_TREE_SYNTAX.search, labels)):
        actual_role = "intent"
    else:
        actual_role = "tree" if any(map(TREE_START.match, labels)) else role
    for line_number, row in chain(first_rows, rows):
        if actual_role != role and isinstance(row, dict):
            row[actual_role] = row.pop(role, None)
        yield line_number, row


def _read_flat_row(row: TableRow, warn: Callable[[str], None]) -> Example:
    text, intent = get_text_cell(row, "text"), get_text_cell(row, "intent")
    if TREE_START.match(intent):
        raise TreeError("the intent is a tree, unlike those of the first rows")
    if not intent.strip():
        raise TreeError("the intent is missing")
    if isinstance(row.get("entities"), str):  # Only JSON and Parquet have arrays.
        del row["entities"]
        warn("the column 'entities' is not used, because it has text and no arrays")
    intent = normalize("NFC", intent.strip().removeprefix(INTENT))
    if _RASA_ANNOTATION.search(text) and not row.get("entities"):
        example = read_markup(intent, text.strip(), warn)
    else:
        example = build_example(text, intent, read_entity_spans(row, text))
    return replace(example, synonyms=example.synonyms + _read_synonyms(row))


def _select_published_sample(rows: NumberedRows, spis: int) -> NumberedRows:
    """Select a published sample from a dataset, in the sample's order if that is stored."""
    sample = []
    for line_number, row in rows:
        if isinstance(row, SrtopError):
            yield line_number, row
        elif spis in (sizes := row.get("spis") or ()):
            index = row["sample_indices"][sizes.index(spis)] if "sample_indices" in row else 0
            sample.append((index, line_number, row))
    yield from ((line_number, row) for _, line_number, row in sorted(sample))


def _read_split(cell: object) -> Split:
    if split := SPLIT_NAMES.get(str(cell).strip().lower()):
        return split
    raise SrtopError(f"the split is {str(cell)[:40]!r}; write train, valid or test")


def _read_text_and_tree(row: TableRow) -> tuple[str, str, bool]:
    """Return the row's utterance, a tree whose words match it, and whether another would too."""
    if "annotated" in row:
        intent, annotated = get_text_cell(row, "intent"), get_text_cell(row, "annotated")
        stripped_text, top = massive.read_annotation(intent, annotated)
        text = get_text_cell(row, "text") if "text" in row else stripped_text
        if not _matches_text(read_top(top)[0], text):
            raise _build_mismatch_error(stripped_text.split(), text)
        return text, top, False

    top = get_text_cell(row, "tree")
    words, tree = read_top(top)
    text = get_text_cell(row, "text") if "text" in row else " ".join(words)
    for text_variant, words_variant in _generate_equivalent_forms(text, words, top):
        if _matches_text(words_variant, text_variant):
            return text_variant, write_top(words_variant, tree), False
    if not is_decoupled(tree):
        raise _build_mismatch_error(words, text)
    aligner = SlotAligner(text, words, str(row.get("slot_offsets")))
    top = annotate_text(text, aligner.align_tree(tree))
    return text, top, aligner.is_ambiguous


def _generate_equivalent_forms(
    text: str, words: list[str], top: str
) -> Iterator[tuple[str, list[str]]]:
    """Yield the row as written, with literal backslashes, and in each Unicode normal form."""
    yield text, words
    if "\\\\" in top:
        yield text, read_top(top.replace("\\\\", "\\\\\\\\"))[0]
    if not text.isascii():
        composed_words = [normalize("NFC", word) for word in words]
        yield text, composed_words
        yield text, [normalize("NFD", word) for word in words]
        yield normalize("NFC", text), composed_words


def _matches_text(words: list[str], text: str) -> bool:
    if "".join(words) == "".join(text.split()):  # The usual case needs no offsets.
        return True
    try:
        locate_tokens(words, text)
    except TreeError:
        return False
    return True


def _build_mismatch_error(words: list[str], text: str) -> TreeError:
    """Describe the first position at which `words` and `text` differ."""
    remainder = text.strip()
    for word in words:
        if not remainder.startswith(word):
            return TreeError(
                f"the tree has {word[:40]!r} where the utterance has {remainder[:40]!r}"
            )
        remainder = remainder.removeprefix(word).lstrip()
    return TreeError(f"the tree lacks the utterance's last words, {remainder[:40]!r}")


def _read_synonyms(row: TableRow) -> tuple[tuple[str, SlotValue], ...]:
    cell = row.get("synonyms") or []
    pairs = []
    for pair in cell if isinstance(cell, list) else [None]:
        match pair:
            case [str(text), item] if (value := read_scalar(item)) is not None:
                pairs.append((text, value))
            case [str(text), str(item), "json"] if (
                value := read_scalar(decode_json(item))
            ) is not None:
                pairs.append((text, value))
            case _:
                raise SrtopError("the synonyms must be a list of [text, value] pairs")
    return tuple(pairs)
