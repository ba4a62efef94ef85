"""Executes a grid's unfinished runs, and keeps its table up to date."""

import sys
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import closing, suppress
from fnmatch import fnmatchcase
from functools import cache, partial
from multiprocessing import get_context
from typing import Any

from srtop import storage
from srtop.errors import SrtopError, TransientStorageError
from srtop.experiments.grid import Grid
from srtop.experiments.run import GridRun, RunRecord, get_provenance, hash_data, write_json
from srtop.experiments.table import format_table, summarize_records
from srtop.terminal import print_escaped
from srtop.training.threads import limit_openmp_spin

type RunResults = Generator[tuple[str, RunRecord | BaseException]]
"""Each run's directory with its record or its error, in the order of completion."""
type RunExecutor = Callable[[Mapping[str, GridRun]], RunResults]
"""Executes runs, which are keyed by their directories."""

MAX_RUN_RETRIES = 3


def print_progress(line: str) -> None:
    print_escaped(line, sys.stderr)


def execute_grid(
    grid: Grid,
    output_directory: str,
    executor: RunExecutor,
    overrides: Mapping[str, Any],
    patterns: Sequence[str],
) -> str:
    """Execute the unfinished runs, and return the Markdown table. A failed run stops no other.

    Args:
        grid: The runs.
        output_directory: Receives the runs' directories and the table.
        executor: Executes the runs on Ray or in local processes.
        overrides: Training settings for every run.
        patterns: A run is selected if its name contains all of these globs.
    """
    get_data_hash = cache(hash_data)
    runs: dict[str, GridRun] = {}
    for run in grid.expand_runs(overrides):
        name = run.get_directory_name(get_data_hash(run.data, run.split))
        runs[storage.join_path(output_directory, name)] = run
    selected = _select_runs(runs, patterns)
    records = {directory: run.read_record(directory) for directory, run in runs.items()}
    pending = {directory: run for directory, run in selected.items() if not records[directory]}
    print_progress(f"{len(selected) - len(pending)} of {len(selected)} runs are already finished.")
    write_json(storage.join_path(output_directory, "grid.json"), grid.model_dump(mode="json"))
    write_table = partial(_write_table, output_directory, grid.split, records)
    errors = []
    if pending:
        write_table()
        with closing(executor(pending)) as results:
            for count, (directory, result) in enumerate(results, 1):
                name = runs[directory].name
                if isinstance(result, BaseException):
                    errors.append(message := f"{name} failed: {result}")
                else:
                    records[directory] = result
                    with suppress(TransientStorageError):  # The table is written again at the end.
                        write_table()
                    message = f"{name}: {result['scores']['exact_match']:.2%} exact match"
                print_progress(f"[{count}/{len(pending)}] {message}")
    table = write_table()
    if errors:
        raise SrtopError(
            f"{len(errors)} of {len(pending)} runs failed. The others are in {output_directory}, "
            f"and the same command retries only the failed ones.\n{errors[0]}"
        )
    return table


def execute_runs_locally(
    runs: Mapping[str, GridRun], *, cpus: int, processes: int, verbose: bool = False
) -> RunResults:
    """Execute `runs` in a pool of `processes` on this machine, with `cpus` threads each."""
    provenance = get_provenance()
    limit_openmp_spin()
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        directories = {
            pool.submit(_execute_with_retries, run, directory, provenance, cpus, verbose): directory
            for directory, run in runs.items()
        }
        try:
            for future in as_completed(directories):
                yield directories[future], future.exception() or future.result()
        finally:
            pool.shutdown(cancel_futures=True)


def _execute_with_retries(
    run: GridRun, directory: str, provenance: dict[str, Any], cpus: int, verbose: bool
) -> RunRecord:
    for _ in range(MAX_RUN_RETRIES):
        with suppress(TransientStorageError):  # Training resumes from its last checkpoint.
            return run.execute(directory, provenance, cpus, print_progress, verbose)
    return run.execute(directory, provenance, cpus, print_progress, verbose)


def _select_runs(runs: Mapping[str, GridRun], patterns: Sequence[str]) -> dict[str, GridRun]:
    selected = {
        directory: run
        for directory, run in runs.items()
        if all(fnmatchcase(run.name, f"*{pattern}*") for pattern in patterns)
    }
    if not selected:
        example = next(iter(runs.values())).name
        raise SrtopError(f"No run matches --only {' '.join(patterns)}. One is named {example}.")
    return selected


def _write_table(output_directory: str, split: str, records: Mapping[str, RunRecord | None]) -> str:
    rows = summarize_records(filter(None, records.values()))
    table = format_table(rows, split)
    write_json(storage.join_path(output_directory, f"{split}.json"), {"split": split, "rows": rows})
    storage.write_bytes(storage.join_path(output_directory, f"{split}.md"), table.encode())
    return table
