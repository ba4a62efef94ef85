"""Tables as Parquet, including srtop's own datasets."""

import json
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from srtop import storage
from srtop.data.files import open_binary
from srtop.data.tables.columns import Columns, NumberedRows
from srtop.errors import SrtopError

FORMAT_KEY = b"srtop.dataset_format"
FORMAT_VERSION = b"2"
"""Format 2 adds `SCHEMA_KEY`. A format 1 dataset is one whose source defined no schema parts."""
SCHEMA_KEY = b"srtop.source_schema"
MAX_VALUE_BYTES = 1_000_000
_MAX_BATCH_ROWS = 4096
_MAX_BATCH_BYTES = 32_000_000


def read_rows(location: str, columns: Columns) -> NumberedRows:
    """Stream the rows at `location`, numbered from 1, reading only the `columns` with a role."""
    with open_binary(location) as stream:
        try:
            file = pq.ParquetFile(stream, pre_buffer=False)
            schema = file.schema_arrow
            _check_format_version(schema)
            indices = columns.match_header(schema.names)
            names = {role: schema.names[index] for role, index in indices.items()}
            value_bytes = _estimate_max_value_bytes(stream, file.metadata, set(names.values()))
            if value_bytes > MAX_VALUE_BYTES:
                raise SrtopError(
                    f"a value exceeds the limit of {MAX_VALUE_BYTES:,} bytes; remove its row"
                )
            batch_size = min(_MAX_BATCH_ROWS, _MAX_BATCH_BYTES // value_bytes)
            batches = file.iter_batches(batch_size, columns=[*names.values()], use_threads=False)
            records = (record for batch in batches for record in batch.to_pylist())
            class_names = _read_class_names(schema, names.get("intent") or names.get("tree"))
            source_schema = (file.metadata.metadata or {}).get(SCHEMA_KEY)
            for row_number, record in enumerate(records, start=1):
                row = {role: record[name] for role, name in names.items()}
                for role in row.keys() & {"intent", "tree"}:
                    if isinstance(row[role], int):
                        row[role] = class_names.get(row[role]) if class_names else str(row[role])
                if source_schema and row_number == 1:
                    row["schema"] = json.loads(source_schema)
                yield row_number, row
        except SrtopError as error:
            raise type(error)(f"{location}: {error}") from None
        except (pa.ArrowException, OSError, ValueError) as error:
            if storage.is_remote(location) and "AWS Error" in str(error):
                raise  # `open_binary` reports it, and tells an outage from other failures.
            raise SrtopError(f"{location} is not a valid Parquet file: {error}") from None


def _read_class_names(schema: pa.Schema, column: str | None) -> dict[int, str]:
    """Return the names of the integers in `column`, if Hugging Face's `datasets` stored them."""
    match json.loads((schema.metadata or {}).get(b"huggingface", "null")):
        case {"info": {"features": dict(features)}}:
            match features.get(column):
                case {"names": list(names)}:
                    return dict(enumerate(names))
    return {}


def _estimate_max_value_bytes(stream: BinaryIO, metadata: pq.FileMetaData, names: set[str]) -> int:
    """Measure the string columns `names` without decoding their rows.

    A small file can repeat a huge value in every row, through compression or a dictionary page.
    """
    string_columns = [
        column.path
        for column in metadata.schema
        if column.path in names and column.physical_type == "BYTE_ARRAY"
    ]
    file = pq.ParquetFile(
        stream, metadata=metadata, read_dictionary=string_columns, pre_buffer=False
    )
    sizes = [1]
    for index in range(metadata.num_row_groups):
        row_group = metadata.row_group(index)
        for chunk in map(row_group.column, range(row_group.num_columns)):
            name = chunk.path_in_schema
            if name not in string_columns or not chunk.num_values:
                continue
            sizes.append(chunk.total_uncompressed_size // chunk.num_values)
            if chunk.has_dictionary_page and sizes[-1] <= MAX_VALUE_BYTES:
                first_row = next(file.iter_batches(1, [index], [name], use_threads=False))
                if pa.types.is_dictionary(first_row.column(0).type):
                    lengths = pc.binary_length(first_row.column(0).dictionary)
                    sizes.append(pc.max(lengths).as_py() or 0)
    return max(sizes)


def _check_format_version(schema: pa.Schema) -> None:
    version = (schema.metadata or {}).get(FORMAT_KEY, FORMAT_VERSION)
    if version not in (b"1", FORMAT_VERSION):
        raise SrtopError(
            f"this dataset is in format {version.decode()}, newer than the format "
            f"{FORMAT_VERSION.decode()} that this srtop reads; upgrade srtop"
        )
