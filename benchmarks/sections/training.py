"""Training `base`, beside a plain loop."""

from pathlib import Path

import numpy as np

from benchmarks.measurements import KeyFigure, Measurements, MeasurementTable
from benchmarks.workspace import Workspace

BATCH_COUNT = 16
TIMED_PASS_COUNT = 2


def measure_training(
    workspace: Workspace, domain: str, device: str, batch_count: int, model: Path | None = None
) -> Measurements:
    """Alternate the two loops step by step, so that CPU speed drift affects both equally."""
    options = {
        "data": vars(workspace.select_data(domain)),
        "batch_count": batch_count,
        "device": device,
        "model": model,
    }
    with (
        workspace.start_worker("training") as srtop_worker,
        workspace.start_worker("training") as plain_worker,
    ):
        batch_size = srtop_worker("start_loop", name="srtop", **options)
        plain_worker("start_loop", name="plain", **options)
        # The first pass allocates memory. On a GPU, the second captures CUDA graphs.
        warmup_count = batch_count * (2 if device == "cuda" else 1)
        timed_count = batch_count * TIMED_PASS_COUNT
        seconds = [
            [call("time_step", clock=workspace.clock) for call in (srtop_worker, plain_worker)]
            for _ in range(warmup_count + timed_count)
        ]
    total_seconds = np.sum(seconds[warmup_count:], axis=0)
    srtop_rate, plain_rate = (timed_count * batch_size / total_seconds).tolist()
    suffix = ", GPU" * (device == "cuda")
    rates = {f"srtop base{suffix}": srtop_rate, f"A plain autocast loop{suffix}": plain_rate}
    yield MeasurementTable(
        "Training base", {title: {"Utterances a second": rates[title]} for title in rates}
    )
    yield KeyFigure(f"Training base{suffix}: times the plain loop", srtop_rate / plain_rate)


def measure_section(workspace: Workspace, domain: str) -> Measurements:
    return measure_training(workspace, domain, "cpu", workspace.scale_count(BATCH_COUNT))
