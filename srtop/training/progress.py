"""Prints a training run's progress on stderr: a bar on a terminal, and otherwise plain lines."""

import sys
import threading
import time
from collections.abc import Generator
from contextlib import AbstractContextManager, contextmanager

import rich.progress
from rich.console import Console

from srtop.training.job import ProgressCallback, TrainingProgress

STATUS_INTERVAL_SECONDS = 30


def show_training_progress() -> AbstractContextManager[ProgressCallback]:
    """Show progress for the duration of the block, which gets the callback that updates it."""
    return _show_bar() if sys.stderr.isatty() else _print_lines()


@contextmanager
def _show_bar() -> Generator[ProgressCallback]:
    console = Console(stderr=True, highlight=False)
    with rich.progress.Progress(console=console, transient=True) as bar:
        task = bar.add_task("Starting", total=None)

        def update_bar(progress: TrainingProgress) -> None:
            if progress.exact_match is not None:
                console.print(str(progress))
            else:
                label = "Exporting" if progress.step == progress.steps else str(progress)
                bar.update(task, description=label, completed=progress.step, total=progress.steps)

        yield update_bar


@contextmanager
def _print_lines() -> Generator[ProgressCallback]:
    """Print the plan and each epoch's result, and the status whenever a while has passed."""
    start_time, stopped = time.monotonic(), threading.Event()
    latest: TrainingProgress | None = None

    def record_progress(progress: TrainingProgress) -> None:
        nonlocal latest
        if latest is None:
            _print_line(f"{progress.plan}, {progress.steps:,} steps")
        if progress.exact_match is not None:
            _print_line(str(progress))
        latest = progress

    def print_status_periodically() -> None:
        while not stopped.wait(STATUS_INTERVAL_SECONDS):
            _print_line(f"{_describe_status(latest)}  ({time.monotonic() - start_time:.0f} s)")

    threading.Thread(target=print_status_periodically, daemon=True).start()
    try:
        yield record_progress
    finally:
        stopped.set()


def _describe_status(progress: TrainingProgress | None) -> str:
    if progress is None:
        return "Preparing the data and the encoder"
    if progress.step == progress.steps:
        return "Validating and exporting"
    return f"Step {progress.step:,}/{progress.steps:,}  loss {progress.loss:.3f}"


def _print_line(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
