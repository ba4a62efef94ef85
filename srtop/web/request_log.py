"""The request log: utterances and their parses, written to Parquet files by a background thread."""

import atexit
import logging
import os
import threading
import uuid
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq

from srtop import storage
from srtop.errors import SrtopError
from srtop.inference.result import Refusal, Result

FLUSH_INTERVAL_SECONDS = 30
FLUSH_ROW_COUNT = 10_000
"""A buffer of this size is written at once."""
MAX_BUFFERED_ROWS = 50_000
"""While the storage is slow or unavailable, further rows are dropped."""
CLOSE_TIMEOUT_SECONDS = 10

COLUMNS = pa.schema(
    {
        "time": pa.timestamp("ms", "UTC"),
        "model": pa.string(),
        "version": pa.string(),
        "text": pa.string(),
        # Not `tree` or `top`, which training would take for gold labels.
        "prediction": pa.string(),
        "predicted_intent": pa.string(),
        "confidence": pa.float64(),
        "familiarity": pa.float64(),
        "fallback": pa.bool_(),
    }
)

logger = logging.getLogger(__name__)


class RequestLog:
    """One process's writer. The constructor raises if `directory` is not writable.

    Args:
        directory: A local directory or an S3 URI. Several processes may share it.
        on_dropped: Receives the number of rows that did not fit in the buffer.
    """

    def __init__(self, directory: str, on_dropped: Callable[[int], None]) -> None:
        self._directory, self._on_dropped = directory, on_dropped
        self._rows: list[tuple[object, ...]] = []
        self._is_full, self._is_closed = threading.Event(), threading.Event()
        self._check_directory()
        self._thread = threading.Thread(target=self._write_periodically, daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def append_results(self, model: str, version: str, results: Iterable[Result | Refusal]) -> None:
        """Buffer the `results` that have a tree. This never blocks."""
        time = datetime.now(UTC)
        request = time, model, version
        rows = [
            (
                *request,
                row.text,
                row.top,
                row.intent.name,
                row.confidence,
                row.familiarity,
                row.fallback,
            )
            for row in results
            if isinstance(row, Result) and row.intent
        ]
        capacity = max(MAX_BUFFERED_ROWS - len(self._rows), 0)
        self._rows += rows[:capacity]
        if len(rows) > capacity:
            self._on_dropped(len(rows) - capacity)
        if len(self._rows) >= FLUSH_ROW_COUNT:
            self._is_full.set()

    def close(self) -> None:
        """Write the buffered rows, waiting at most `CLOSE_TIMEOUT_SECONDS`."""
        atexit.unregister(self.close)
        self._is_closed.set()
        self._is_full.set()
        self._thread.join(CLOSE_TIMEOUT_SECONDS)

    def _check_directory(self) -> None:
        probe = storage.join_path(self._directory, f".{uuid.uuid4().hex}")
        try:
            if not storage.is_remote(self._directory):
                os.makedirs(self._directory, mode=0o700, exist_ok=True)  # It holds users' text.
            storage.write_bytes(probe, b"")
            storage.remove_path(probe)
        except OSError as error:
            raise SrtopError(
                f"Cannot write the request log to {self._directory}: {error}"
            ) from error

    def _write_periodically(self) -> None:
        is_last = False
        while not is_last:
            self._is_full.wait(FLUSH_INTERVAL_SECONDS)
            self._is_full.clear()
            is_last = self._is_closed.is_set()
            try:
                self._write_rows()
            except (SrtopError, OSError) as error:
                logger.warning(
                    "The request log cannot be written to %s: %s", self._directory, error
                )
                self._is_closed.wait(FLUSH_INTERVAL_SECONDS)

    def _write_rows(self) -> None:
        """Rows leave the buffer only once they are stored, so a failed write is repeated."""
        if not (rows := self._rows.copy()):
            return
        table = pa.Table.from_arrays(list(map(list, zip(*rows, strict=True))), schema=COLUMNS)
        name = f"{datetime.now(UTC):%Y-%m-%d/%H%M%S}-{uuid.uuid4().hex[:12]}.parquet"
        with storage.write_atomically(storage.join_path(self._directory, name)) as path:
            pq.write_table(table, path, compression="zstd")
        del self._rows[: len(rows)]
