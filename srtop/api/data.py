"""Downloading, importing, exporting and checking data."""

import json
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from srtop.arguments import RowTracker, to_tuple
from srtop.errors import SrtopError
from srtop.storage import Location
from srtop.terminal import escape_control_characters

if TYPE_CHECKING:
    from srtop.data.example import Split


def download_data(name: str, out: Location | None = None, url: str | None = None) -> Path:
    """Download a public data set, and return its directory.

    Args:
        name: `top` or `topv2`.
        out: A new local directory. By default, `data/NAME`.
        url: A mirror of the publisher's zip file.
    """
    from srtop.data.download import download_dataset

    return download_dataset(name, os.fspath(out or f"data/{name}"), url)


def import_data(
    sources: Sequence[Location],
    out: Location,
    *,
    overwrite: bool = False,
    text_column: str | None = None,
    tree_column: str | None = None,
    skip_malformed: bool = False,
    track_rows: RowTracker = iter,
) -> Counter[str]:
    """Write sources to one Parquet dataset, and return the row count of each split.

    Args:
        sources: Files, directories or S3 URIs. A failed import writes nothing.
        out: The directory or S3 URI of the dataset.
        overwrite: Replace a dataset in `out`.
        text_column: The name of the utterance column, if it is not a default one.
        tree_column: The name of the tree or intent column, if it is not a default one.
        skip_malformed: Leave out malformed rows and log them, instead of raising an error.
        track_rows: Wraps the stream of rows.
    """
    from srtop.data.dataset import check_output_directory, read_records, write_dataset
    from srtop.data.reading import ReadDiagnostics, RowFilter, log_skipped_rows

    locations, diagnostics = [os.fspath(source) for source in sources], ReadDiagnostics()
    check_output_directory(os.fspath(out), locations, overwrite)
    row_filter = RowFilter(
        text_column=text_column, tree_column=tree_column, skip_malformed=skip_malformed
    )
    records = read_records(locations, row_filter, diagnostics)
    split_counts = write_dataset(track_rows(records), diagnostics.schema, os.fspath(out))
    diagnostics.log_warnings()
    log_skipped_rows(diagnostics.errors)
    return split_counts


def export_data(
    source: Location,
    stream: BinaryIO,
    *,
    domains: str | Iterable[str] = (),
    split: Split | None = None,
    text_column: str | None = None,
    tree_column: str | None = None,
    skip_malformed: bool = False,
    track_rows: RowTracker = iter,
) -> None:
    """Write a source as JSON Lines of text, tree, domain and split.

    Args:
        source: A file, a directory or an S3 URI.
        stream: Receives UTF-8 text, but only once every row has been read without an error.
        domains: The domains to export. By default, all.
        split: The split to export. By default, all.
        text_column: The name of the utterance column, if it is not a default one.
        tree_column: The name of the tree or intent column, if it is not a default one.
        skip_malformed: Leave out malformed rows and log them, instead of raising an error.
        track_rows: Wraps the stream of rows.
    """
    from srtop.data.reading import ReadDiagnostics, RowFilter, log_skipped_rows
    from srtop.data.source_schema import remove_duplicates
    from srtop.data.sources import read_examples

    splits, diagnostics = [split] if split else [], ReadDiagnostics()
    row_filter = RowFilter(
        to_tuple(domains), splits, None, text_column, tree_column, skip_malformed
    )
    with tempfile.TemporaryFile() as buffer:
        examples = iter(track_rows(read_examples(os.fspath(source), row_filter, diagnostics)))
        first_example = next(examples, None)
        buffer.writelines(_encode_json_line(example.to_dict()) for example in examples)
        log_skipped_rows(diagnostics.errors)
        if first_example is None:
            names = " and ".join(sorted(diagnostics.get_splits(row_filter.domains)))
            raise SrtopError(f"{source} has no {split} split, only {names}. Omit --split.")
        first_row = first_example.to_dict()
        if diagnostics.schema:
            first_row["source_schema"] = remove_duplicates(diagnostics.schema)
        stream.write(_encode_json_line(first_row))
        buffer.seek(0)
        shutil.copyfileobj(buffer, stream)
    diagnostics.log_warnings()


def _encode_json_line(row: dict[str, Any]) -> bytes:
    return escape_control_characters(json.dumps(row, ensure_ascii=False)).encode() + b"\n"


def check_data(
    source: Location,
    *,
    text_column: str | None = None,
    tree_column: str | None = None,
    track_rows: RowTracker = iter,
) -> dict[str, Any]:
    """Return what `srtop data check --json` prints. Malformed rows are listed, not raised.

    Args:
        source: A file, a directory or an S3 URI.
        text_column: The name of the utterance column, if it is not a default one.
        tree_column: The name of the tree or intent column, if it is not a default one.
        track_rows: Wraps the stream of rows.
    """
    from srtop.data.check import check_examples
    from srtop.data.reading import ReadDiagnostics, RowFilter
    from srtop.data.sources import read_located_examples

    diagnostics = ReadDiagnostics()
    row_filter = RowFilter(text_column=text_column, tree_column=tree_column)
    rows = read_located_examples(os.fspath(source), row_filter, diagnostics)
    return check_examples(track_rows(rows), diagnostics)
