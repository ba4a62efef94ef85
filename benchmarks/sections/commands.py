"""Whole commands, from a new interpreter to its exit: cold starts, evaluation and import."""

import sys
import tempfile

from benchmarks.measurements import KeyFigure, Measurements, MeasurementTable
from benchmarks.workspace import SRTOP, Workspace
from srtop.data.sources import read_examples

TORCH = 'python -c "import torch"'
PARSE, HELP = "srtop parse", "srtop --help"


def measure_section(workspace: Workspace, domain: str) -> Measurements:
    if not (model := workspace.find_model("fast", domain)):
        return
    options = ("--model", model, "--device", "cpu", "--threads", workspace.threads)
    commands = {
        TORCH: (sys.executable, "-c", "import torch"),
        PARSE: (*SRTOP, "parse", *options, workspace.load_texts(domain)[0]),
        HELP: (*SRTOP, "--help"),
    }
    rounds = [
        [workspace.run_command(*command) for command in commands.values()]
        for _ in range(workspace.scale_count(3))
    ]
    seconds = dict(zip(commands, map(min, zip(*rounds, strict=True)), strict=True))
    yield MeasurementTable(
        "Cold start", {f"`{name}`": {"Seconds": seconds[name]} for name in commands}
    )
    yield KeyFigure(f"`{PARSE}` over importing torch", seconds[PARSE] / seconds[TORCH])
    yield KeyFigure(f"`{HELP}` over importing torch", seconds[HELP] / seconds[TORCH])

    data, source = (
        workspace.get_data_options(domain),
        workspace.data_directory / f"{domain}_train.tsv",
    )
    evaluation_seconds = workspace.run_command(
        *SRTOP, "evaluate", *options, *data, "--split", "valid", "--json"
    )
    with tempfile.TemporaryDirectory() as directory:
        import_seconds = workspace.run_command(*SRTOP, "data", "import", source, "--out", directory)
    rows = {
        "`srtop evaluate`": _build_row(len(workspace.load_texts(domain)), evaluation_seconds),
        "`srtop data import`": _build_row(
            sum(1 for _ in read_examples(str(source))), import_seconds
        ),
    }
    yield MeasurementTable("Evaluation and import, start-up included", rows)


def _build_row(count: int, seconds: float) -> dict[str, float]:
    return {"Rows": count, "Seconds": seconds, "Rows a second": count / seconds}
