"""Suggesting utterances to label."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from srtop.arguments import RowTracker
from srtop.errors import SrtopError
from srtop.storage import Location

if TYPE_CHECKING:
    from srtop.inference.parser import Parser


def suggest(
    model: Location | Parser,
    source: Location,
    count: int,
    *,
    exclude: Location | Iterable[Location] = (),
    text_column: str | None = None,
    seed: int = 0,
    track_rows: RowTracker = iter,
    **load_options: Any,
) -> list[dict[str, Any]]:
    """Return the rows that `srtop suggest` writes: utterances to label, with the model's parses.

    Args:
        model: A model's location, or a loaded parser.
        source: A text file, a table, a directory of them such as a request log, or `-`.
        count: The number of rows. There are fewer if `source` has fewer distinct utterances.
        exclude: Labelled sources, whose utterances are not suggested.
        text_column: The name of the utterance column of `source`.
        seed: The seed of the candidates' sample.
        track_rows: Wraps the stream of utterances.
        **load_options: The options of `srtop.load`.
    """
    from srtop.data.example import normalize_text
    from srtop.data.reading import ReadDiagnostics, RowFilter
    from srtop.data.sources import read_examples
    from srtop.data.tables import read_valid_texts
    from srtop.evaluation.suggestions import MAX_SUGGESTIONS, suggest_utterances
    from srtop.inference.loading import load
    from srtop.inference.parser import Parser

    if not 1 <= count <= MAX_SUGGESTIONS:
        raise SrtopError(f"count must be from 1 to {MAX_SUGGESTIONS:,}, not {count:,}.")
    excluded = {
        normalize_text(example.text)
        for location in ([exclude] if isinstance(exclude, str | os.PathLike) else exclude)
        for example in read_examples(os.fspath(location), RowFilter(), ReadDiagnostics())
    }
    parser = model if isinstance(model, Parser) else load(model, **load_options)
    texts = track_rows(read_valid_texts(os.fspath(source), text_column))
    return [
        {"text": row.text, "tree": row.top, "confidence": row.confidence, "fallback": row.fallback}
        for row in suggest_utterances(parser, texts, count, excluded, seed)
    ]
