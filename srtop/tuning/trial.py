"""One trial: train a model, and measure it on the validation split."""

import statistics
import time
from collections.abc import Callable
from typing import Any

from srtop.artifact.directory import has_model, read_manifest
from srtop.training.job import TrainingJob, TrainingProgress

# The keys of a trial's results. They are stored in the journal, and `--json` prints them.
STAGE = "stage"
EXACT_MATCH = "exact_match"
LATENCY = "latency_ms"
PROBLEM = "problem"

STAGE_COUNT = 10
"""Trials are compared at each tenth of their steps, so their epoch counts may differ."""

_TIMED_UTTERANCE_COUNT = 200


def run_trial(
    job: TrainingJob, threads: int, latency: bool, report: Callable[[dict[str, Any]], None]
) -> None:
    """Train the trial's model, unless an interrupted sweep already did, and report its results.

    Args:
        job: The trial's settings, data and output directory.
        threads: CPU threads for training.
        latency: Whether the final result includes the model's latency.
        report: Receives the stage and the exact match after each epoch, then the final result.
    """

    def report_epoch(progress: TrainingProgress) -> None:
        if progress.exact_match is not None:
            stage = STAGE_COUNT * progress.step // progress.steps
            report({STAGE: stage, EXACT_MATCH: progress.exact_match})

    if not has_model(job.output_directory):
        from srtop.training.loop import train

        train(job, report_epoch, threads)
    exact_match = read_manifest(job.output_directory).summary["valid_exact_match"]
    result = {STAGE: STAGE_COUNT, EXACT_MATCH: exact_match}
    report(result | ({LATENCY: _measure_latency(job)} if latency else {}))


def _measure_latency(job: TrainingJob) -> float:
    """Return the median milliseconds per utterance, on one thread of the trial's device."""
    from srtop.inference.loading import load

    parser = load(job.output_directory, threads=1)
    durations = []
    assert job.data is not None
    for example in job.data.load_split("valid")[:_TIMED_UTTERANCE_COUNT]:
        start = time.perf_counter()
        parser.parse_batch([example.text])
        durations.append(time.perf_counter() - start)
    return 1000 * statistics.median(durations)
