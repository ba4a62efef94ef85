"""The Parquet dataset: one file, which is written atomically."""

import json
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from srtop import storage
from srtop.data.example import Example
from srtop.data.reading import ReadDiagnostics, RowFilter
from srtop.data.source_files import DATASET_FILE
from srtop.data.source_schema import SchemaPart, remove_duplicates
from srtop.data.sources import (
    list_published_sizes,
    read_examples,
    read_located_examples,
)
from srtop.data.tables.parquet import FORMAT_KEY, FORMAT_VERSION, SCHEMA_KEY
from srtop.errors import SrtopError

SCHEMA = pa.schema(
    {
        "text": pa.string(),
        "tree": pa.string(),
        "domain": pa.string(),
        "split": pa.string(),
        "synonyms": pa.list_(pa.list_(pa.string())),
        "published_spis": pa.list_(pa.int32()),
        "published_places": pa.list_(pa.int32()),
    },
    metadata={FORMAT_KEY: FORMAT_VERSION},
)
_ROW_GROUP_SIZE = 20_000


def read_records(
    sources: Sequence[str], row_filter: RowFilter, diagnostics: ReadDiagnostics
) -> Iterator[dict[str, Any]]:
    """Stream the rows of a dataset, and then raise one error that lists every malformed row.

    Args:
        sources: The sources to concatenate.
        row_filter: The column names to read, and whether to skip malformed rows.
        diagnostics: Receives the warnings and the malformed rows.
    """
    has_examples = False
    for source in sources:
        samples = _index_published_samples(source, row_filter)
        other_sources = [other for other in sources if other != source]
        for example, *_ in read_located_examples(source, row_filter, diagnostics, other_sources):
            record = example.to_dict()
            if example.synonyms:
                record["synonyms"] = [
                    (text, value) if isinstance(value, str) else (text, json.dumps(value), "json")
                    for text, value in example.synonyms
                ]
            indices_by_size = samples.get(example, {})
            if sizes := [size for size, indices in indices_by_size.items() if indices]:
                record["published_spis"] = sizes
                record["published_places"] = [indices_by_size[size].pop() for size in sizes]
            has_examples = True
            yield record
        diagnostics.warnings.update(
            "a row of a SPIS sample is in no complete split, and is left out"
            for indices_by_size in samples.values()
            for indices in indices_by_size.values()
            for _ in indices
        )
    diagnostics.raise_errors(row_filter.skip_malformed and has_examples)


def _index_published_samples(
    source: str, row_filter: RowFilter
) -> dict[Example, dict[int, list[int]]]:
    """Return each example's indices in the published sample of each size."""
    samples: defaultdict[Example, dict[int, list[int]]] = defaultdict(dict)
    for size in list_published_sizes(source):
        for index, example in enumerate(read_examples(source, replace(row_filter, spis=size))):
            samples[example].setdefault(size, []).append(index)
    return samples


def check_output_directory(output_directory: str, sources: Sequence[str], overwrite: bool) -> None:
    """Raise if a dataset cannot safely be written.

    Args:
        output_directory: Where the dataset would be written.
        sources: None of these may contain `output_directory`, or its rows would be duplicated.
        overwrite: Whether an existing dataset may be replaced.
    """
    location = storage.join_path(output_directory, DATASET_FILE)
    for source in sources:
        if location.startswith(storage.resolve_path(source) + "/"):
            raise SrtopError(
                f"{output_directory} is inside the source {source}. Choose an --out outside it."
            )
    if storage.exists(location) and not overwrite:
        raise SrtopError(
            f"{output_directory} already holds a dataset. Add --overwrite, or change --out."
        )


def write_dataset(
    records: Iterable[dict[str, Any]], source_schema: SchemaPart, output_directory: str
) -> Counter[str]:
    """Write a dataset in constant memory, and return its row count by split.

    Args:
        records: The rows.
        source_schema: The schema parts of the sources. Reading `records` may still fill it.
        output_directory: A directory or an S3 URI.
    """
    split_counts: Counter[str] = Counter()
    # A failure must not create `output_directory`, so the file is completed elsewhere.
    with TemporaryDirectory() as temporary_directory:
        local_path = Path(temporary_directory, DATASET_FILE)
        with pq.ParquetWriter(local_path, SCHEMA, compression="zstd") as writer:
            for row_group in batched(records, _ROW_GROUP_SIZE, strict=False):
                writer.write_table(pa.Table.from_pylist(list(row_group), SCHEMA))
                split_counts.update(record["split"] for record in row_group)
            if source_schema:
                schema_json = json.dumps(remove_duplicates(source_schema))
                writer.add_key_value_metadata({SCHEMA_KEY: schema_json})
        location = storage.join_path(output_directory, DATASET_FILE)
        with storage.write_atomically(location) as temporary_path:
            shutil.move(local_path, temporary_path)
    return split_counts
