"""Parsing a stream of utterances."""

import os
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import batched
from typing import TYPE_CHECKING, Any

from srtop.arguments import RowTracker
from srtop.errors import SrtopError
from srtop.storage import Location

if TYPE_CHECKING:
    from srtop.inference.result import Refusal, Result

_PARSE_BATCH_SIZE = 256


def parse_utterances(
    model: Location,
    texts: Sequence[str] | None = None,
    source: Location | None = None,
    *,
    text_column: str | None = None,
    top_k: int = 1,
    intents: Collection[str] | None = None,
    now: str | None = None,
    timezone: str | None = None,
    lists: Location | None = None,
    track_rows: RowTracker = iter,
    **load_options: Any,
) -> Iterator[list[Result | Refusal]]:
    """Load a model, and return a stream of batches with one result per utterance, in order.

    Args:
        model: The model's location.
        texts: The utterances, unless `source` is set.
        source: A text file, a table, or `-` for standard input. A malformed row is refused.
        text_column: The name of the utterance column of `source`.
        top_k: As for `Parser.parse`.
        intents: As for `Parser.parse`.
        now: The reference time, in ISO 8601. By default, the time of each parse.
        timezone: As for `Parser.parse`.
        lists: A YAML or JSON file of entries to add to the schema's lists.
        track_rows: Wraps the stream of utterances.
        **load_options: The options of `srtop.load`.
    """
    from srtop.data.files import STANDARD_INPUT
    from srtop.data.tables import read_texts
    from srtop.inference.loading import load
    from srtop.inference.result import Refusal
    from srtop.schema.reference_time import parse_now

    if bool(texts) == bool(source):
        raise SrtopError(
            "Pass either utterances in quotes or --input FILE; --input - reads standard input."
        )
    if text_column and not source:
        raise SrtopError("--text-column names a column of --input. Add --input FILE, or omit it.")
    parser = load(model, **load_options)
    if lists:
        from srtop.schema.reader import read_lists

        parser = parser.with_lists(read_lists(lists))
    parse_batch = partial(
        parser.parse_batch, top_k=top_k, intents=intents, now=parse_now(now), timezone=timezone
    )

    def parse_rows(rows: Sequence[str | SrtopError]) -> list[Result | Refusal]:
        valid_texts = [row for row in rows if isinstance(row, str)]
        results = iter(parse_batch(valid_texts))
        return [next(results) if isinstance(row, str) else Refusal(str(row)) for row in rows]

    rows = read_texts(os.fspath(source), text_column) if source else texts or ()
    # Standard input is answered line by line, since its writer may be waiting for the answer.
    batch_size = 1 if source == STANDARD_INPUT else _PARSE_BATCH_SIZE
    return map(parse_rows, batched(track_rows(rows), batch_size, strict=False))
