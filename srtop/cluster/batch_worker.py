"""A batch parsing job's options, and the actor that parses its batches."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import pyarrow as pa

from srtop.cluster.resources import check_reserved_gpu
from srtop.inference.loading import load
from srtop.inference.parser import Parser
from srtop.inference.result import Refusal, Result
from srtop.schema.lists import EntryLists

ADDED_COLUMNS = {
    "top": pa.string(),
    "root_intent": pa.string(),
    "confidence": pa.float64(),
    "fallback": pa.bool_(),
    "calls": pa.string(),
    "result": pa.string(),
    "error": pa.string(),
}


@dataclass(frozen=True)
class BatchJob:
    """The arguments of `parse_parquet`."""

    model: str
    source: str
    output_directory: str
    text_column: str | None = None
    prefix: str = ""
    workers: int | None = None
    device: str | None = None
    gpu_fraction: float | None = None
    threads: int = 1
    beam: int | None = None
    threshold: float | None = None
    top_k: int = 1
    now: datetime | None = None
    lists: EntryLists | None = None

    def load_parser(self, device: str | None) -> Parser:
        return load(
            self.model,
            device=device,
            threads=self.threads,
            beam=self.beam,
            threshold=self.threshold,
        ).with_lists(self.lists)


class BatchCounts(NamedTuple):
    rows: int
    refused: int
    """The rows with a value in the `error` column."""


class BatchWorker:
    """A Ray Data actor that loads the model once and appends `ADDED_COLUMNS` to each batch."""

    def __init__(self, job: BatchJob, text_column: str, device: str | None) -> None:
        check_reserved_gpu()
        self.job, self.text_column = job, text_column
        self.parser = job.load_parser(device)

    def __call__(self, batch: pa.Table) -> pa.Table:
        # With surrogateescape, invalid UTF-8 fails only its own row.
        values = batch[self.text_column].cast(pa.large_binary()).to_pylist()
        texts = [value.decode(errors="surrogateescape") for value in values if value is not None]
        results = iter(self.parser.parse_batch(texts, self.job.top_k, now=self.job.now))
        rows = [
            _to_columns(Refusal("The text is null.") if value is None else next(results))
            for value in values
        ]
        for name, data_type in ADDED_COLUMNS.items():
            column = pa.array([row.get(name) for row in rows], data_type)
            batch = batch.append_column(self.job.prefix + name, column)
        return batch


def _to_columns(result: Result | Refusal) -> dict[str, Any]:
    if isinstance(result, Refusal):
        return result.to_dict()
    return {
        "top": result.top,
        "root_intent": result.intent and result.intent.name,
        "confidence": result.confidence,
        "fallback": result.fallback,
        "calls": json.dumps(result.calls),
        "result": json.dumps(result.to_dict()),
    }
