"""The training time until `fast` exceeds Rasa's accuracy, as recorded by `prepare`."""

import json
from collections import defaultdict
from math import nan

from benchmarks.measurements import KeyFigure, Measurements, MeasurementTable
from benchmarks.workspace import Workspace


def measure_section(workspace: Workspace, domain: str) -> Measurements:
    spacy, rasa, fast = (
        _read_record(workspace, name, domain) for name in ("spacy", "rasa", "race")
    )
    failed = fast["exact_match"] <= fast["goal"]  # False for NaN, if there is no record.
    rows = {
        "spaCy, to its end": _build_row(spacy),
        "Rasa DIET, to its end": _build_row(rasa),
        f"srtop fast, {'without passing' if failed else 'until it passes'} Rasa": _build_row(fast),
    }
    yield MeasurementTable("Training time, as recorded when each was trained", rows)
    fraction = nan if failed else fast["cpu_seconds"] / rasa["cpu_seconds"]
    yield KeyFigure("fast: fraction of Rasa's training time to pass its accuracy", fraction)


def _read_record(workspace: Workspace, name: str, domain: str) -> dict[str, float]:
    file = workspace.get_record_file(name, domain)
    return defaultdict(lambda: nan, json.loads(file.read_text()) if file.exists() else {})


def _build_row(record: dict[str, float]) -> dict[str, float]:
    return {"CPU s": record["cpu_seconds"], "Wall s": record["wall_seconds"]}
