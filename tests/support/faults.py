"""A data selection that injects failures into the worker process that reads it."""

import os
from dataclasses import dataclass
from pathlib import Path

from srtop.data.sample import SAMPLE
from srtop.data.selection import DataSelection
from srtop.errors import SrtopError, TransientStorageError


@dataclass(frozen=True)
class FaultySelection(DataSelection):
    """Each read consumes one line of `fault_file`: `crash`, `outage` or `denied`."""

    fault_file: str = ""

    def load_split(self, split):
        self._inject_fault()
        return super().load_split(split)

    def load_scoring_split(self, split):
        self._inject_fault()
        return super().load_scoring_split(split)

    def _inject_fault(self):
        file = Path(self.fault_file)
        fault, _, remaining = file.read_text().partition("\n")
        file.write_text(remaining)
        if fault == "crash":
            os._exit(1)
        if fault == "outage":
            raise TransientStorageError("S3 answered 503.")
        if fault == "denied":
            raise SrtopError("Access denied.")


def create_faulty_selection(fault_file, *faults):
    """Return the sample corpus as a selection whose first reads fail with `faults`."""
    fault_file.write_text("\n".join(faults))
    return FaultySelection(str(SAMPLE), fault_file=str(fault_file))
