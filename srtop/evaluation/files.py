"""Compares a file of predicted trees with a file of gold trees."""

import codecs
from contextlib import suppress

from srtop import storage
from srtop.data.files import open_binary, read_lines
from srtop.data.reading import ReadDiagnostics, RowFilter, log_skipped_rows
from srtop.data.sources import read_examples
from srtop.errors import SrtopError, TreeError
from srtop.evaluation.scores import TreeComparison, TreeWithLeaves
from srtop.text import locate_tokens
from srtop.tree import INTENT, read_top, to_character_spans


def compare_files(
    gold: str, predictions: str, skip_malformed: bool = False
) -> list[TreeComparison]:
    """Pair each gold row with the predicted line that has the same index.

    Args:
        gold: A source of labelled data, or a file with one tree per line.
        predictions: A file with one tree per line.
        skip_malformed: Leave out malformed gold rows, instead of raising an error.
    """
    diagnostics = ReadDiagnostics()
    trees = _read_gold_trees(gold, RowFilter(skip_malformed=skip_malformed), diagnostics)
    log_skipped_rows(diagnostics.errors)
    lines = list(read_lines(predictions))
    while trees and not trees[-1].strip():
        trees.pop()
    if not trees:
        raise SrtopError(f"{gold} holds no trees. Pass labelled data, or one tree per line.")
    if len(lines) < len(trees) or any(line.strip() for line in lines[len(trees) :]):
        raise SrtopError(
            f"{gold} has {len(trees):,} trees, but {predictions} has {len(lines):,} lines. "
            "Write one prediction per gold tree, in the same order, and a blank line for none."
        )
    comparisons, diagnostics = [], ReadDiagnostics()
    for line_number, (tree, line) in enumerate(zip(trees, lines, strict=False), 1):
        with diagnostics.collect_row_error(gold, line_number):
            comparisons.append(compare_trees(tree, line))
    diagnostics.raise_errors(skip_malformed and bool(comparisons))
    log_skipped_rows(diagnostics.errors)
    return comparisons


def compare_trees(gold: str, predicted: str) -> TreeComparison:
    """Compare two trees in the TOP notation. If `predicted` is malformed, it counts as invalid.

    If it has the text of `gold` in a different tokenization, the spans are compared by characters.

    >>> compare_trees("[IN:SET at [SL:TIME 6pm ] ]", "[IN:SET at [SL:TIME 6 pm ] ]").is_exact
    True
    """
    expected = TreeWithLeaves(*read_top(gold))
    try:
        actual = TreeWithLeaves(*read_top(predicted))
    except TreeError:
        return TreeComparison(expected, None)
    if expected.leaves != actual.leaves:
        text = " ".join(expected.leaves)
        with suppress(TreeError):
            expected, actual = _align_to_text(expected, text), _align_to_text(actual, text)
    return TreeComparison(expected, actual)


def _align_to_text(parse: TreeWithLeaves, text: str) -> TreeWithLeaves:
    return TreeWithLeaves(text, to_character_spans(parse.tree, locate_tokens(parse.leaves, text)))


def _read_gold_trees(
    location: str, row_filter: RowFilter, diagnostics: ReadDiagnostics
) -> list[str]:
    with storage.open_local_copy(location) as path:
        if path.is_fifo() or (path.is_file() and _starts_with_tree(str(path))):
            return list(read_lines(str(path)))
    return [example.top for example in read_examples(location, row_filter, diagnostics)]


def _starts_with_tree(location: str) -> bool:
    with open_binary(location) as file:
        return file.read(64).lstrip(codecs.BOM_UTF8 + b" ").startswith(f"[{INTENT}".encode())
