"""Optuna's journal, on a local disk or on S3."""

import json
from typing import Any

from optuna.storages.journal import BaseJournalBackend

from srtop import storage
from srtop.errors import SrtopError


class BufferedJournalBackend(BaseJournalBackend):
    """Writes the format of Optuna's `JournalFileBackend`, which optuna-dashboard opens.

    `flush` replaces the file atomically, so a killed sweep leaves no partial line and no lock
    file, and the next flush repairs a failed one.
    """

    def __init__(self, location: str) -> None:
        self.location = location
        content = storage.read_bytes(location) if storage.exists(location) else b""
        try:
            self._entries = [json.loads(line) for line in content.splitlines()]
        except ValueError:
            raise SrtopError(
                f"{location} is not valid JSON Lines. Delete its directory to restart the sweep."
            ) from None

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        return self._entries[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self._entries += json.loads(json.dumps(logs))  # The same types as after a reload.

    def flush(self) -> None:
        """Store all entries."""
        lines = (json.dumps(entry) + "\n" for entry in self._entries)
        storage.write_bytes(self.location, "".join(lines).encode())
