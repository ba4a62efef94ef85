"""The functions behind `srtop tune`, `srtop grid`, `srtop cross-validate` and `srtop batch`.

Each imports its libraries when it is called, and prints its progress on stderr.
"""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal

from srtop import storage
from srtop.arguments import check_gpu_fraction, to_tuple
from srtop.errors import SrtopError
from srtop.storage import Location

if TYPE_CHECKING:
    from srtop.cluster.batch_worker import BatchCounts
    from srtop.experiments.runner import RunExecutor
    from srtop.tuning.sweep import SweepSummary

MAX_FOLDS = 100


def run_sweep(
    data: Location,
    out: Location,
    *,
    domains: str | Iterable[str] = (),
    spis: int | None = None,
    drop_unsupported: bool = False,
    text_column: str | None = None,
    tree_column: str | None = None,
    skip_malformed: bool = False,
    config: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    trials: int = 12,
    latency: bool = False,
    parallel: int | None = None,
    cpus: int = 1,
    gpu_fraction: float | None = None,
    overwrite: bool = False,
    verbose: bool = False,
) -> SweepSummary:
    """Search training settings on Ray Tune, or resume the sweep in `out`.

    Args:
        data: A file, a directory or an S3 URI with labelled utterances.
        out: Receives the best model and the sweep's files.
        domains: The domains to keep. Default: all.
        spis: Samples per intent and slot.
        drop_unsupported: Leave out the rows with `IN:UNSUPPORTED`.
        text_column: A table's column of utterances.
        tree_column: A table's column of trees or intents.
        skip_malformed: Leave out malformed rows and log them, instead of raising an error.
        config: A YAML file with fixed settings, and the search space under `search`.
        settings: Fixed settings, which override those in `config`.
        trials: The total number of trials, including those of earlier calls.
        latency: Make low latency a second objective.
        parallel: The maximum number of concurrent trials. Default: a third of `trials`.
        cpus: CPUs per trial.
        gpu_fraction: The fraction of a GPU per trial. Default: by the model's size and the CPUs.
        overwrite: Replace a different model or sweep in `out`.
        verbose: Show Tune's trial table and the logs of Ray and Optuna.
    """
    from srtop.config import load_config
    from srtop.data.selection import DataSelection
    from srtop.tuning.space import load_search_space
    from srtop.tuning.sweep import Sweep, set_optuna_verbosity

    _check_positive(trials=trials, parallel=parallel, cpus=cpus, spis=spis)
    check_gpu_fraction(gpu_fraction)
    space = load_search_space(config, settings)
    selection = DataSelection(
        storage.resolve_path(data),
        domains=to_tuple(domains),
        spis=spis,
        drop_unsupported=drop_unsupported,
        seed=load_config(overrides=space.fixed).seed,
        text_column=text_column,
        tree_column=tree_column,
        skip_malformed=skip_malformed,
    )
    with set_optuna_verbosity(verbose):
        sweep = Sweep(space, selection, out, latency, overwrite)
        if sweep.count_scored_trials() < trials:
            from srtop.cluster.tune import tune_on_ray

            tune_on_ray(sweep, trials, parallel, cpus, verbose, gpu_fraction)
        return sweep.publish_best_model()


def run_grid(
    file: Location,
    out: Location | None = None,
    *,
    data: Location | None = None,
    split: Literal["valid", "test"] | None = None,
    skip_malformed: bool = False,
    only: str | Iterable[str] = (),
    settings: Mapping[str, Any] | None = None,
    cpus: int = 1,
    gpu_fraction: float | None = None,
    processes: int | None = None,
    verbose: bool = False,
) -> str:
    """Train and score the unfinished runs of an experiment grid, and return its Markdown table.

    Args:
        file: The grid, in YAML.
        out: Receives the models, the records and the table. Default: `models/` and the file's stem.
        data: The directory or S3 URI of the datasets. Default: the grid's.
        split: The split to score. Default: the grid's.
        skip_malformed: Leave out malformed rows and log them, instead of raising an error.
        only: Select the runs whose names contain all of these globs.
        settings: Training settings that override the grid's.
        cpus: CPUs per run.
        gpu_fraction: The fraction of a GPU per run. Default: by the model's size and the CPUs.
        processes: Execute this many runs concurrently on this machine, without Ray.
        verbose: Show Ray's logs.
    """
    from srtop.experiments.grid import load_grid
    from srtop.experiments.runner import execute_grid

    output_directory = storage.resolve_path(out or f"models/{Path(file).stem}")
    executor = _build_executor(output_directory, cpus, gpu_fraction, processes, verbose)
    grid = load_grid(
        file, data=str(data) if data else None, split=split, skip_malformed=skip_malformed or None
    )
    return execute_grid(grid, output_directory, executor, settings or {}, to_tuple(only))


def cross_validate(
    data: Location,
    folds: int = 5,
    *,
    schema: Location | None = None,
    domains: str | Iterable[str] = (),
    drop_unsupported: bool = False,
    text_column: str | None = None,
    tree_column: str | None = None,
    skip_malformed: bool = False,
    config: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    out: Location | None = None,
    cpus: int = 1,
    gpu_fraction: float | None = None,
    processes: int | None = None,
    verbose: bool = False,
) -> dict[str, Any]:
    """Train and score a model for each fold, and return what `srtop cross-validate --json` prints.

    The arguments that select the data are those of `srtop.train`, and the ones from `cpus` on are
    those of `run_grid`.

    Args:
        data: A file, a directory or an S3 URI with labelled utterances.
        folds: The number of folds.
        config: A YAML file of training settings.
        settings: Training settings that override those in `config`.
        out: Receives the models and their records. Default: a temporary directory.
    """
    from srtop.config import load_config
    from srtop.data.folds import FoldSelection
    from srtop.experiments.cross_validation import execute_folds, plan_folds
    from srtop.schema.reader import read_schema

    if not 2 <= folds <= MAX_FOLDS:
        raise SrtopError(f"folds must be from 2 to {MAX_FOLDS}, not {folds}.")
    # An export would take longer than scoring one fold.
    training_config = load_config(config, settings, {"int8_graphs": False})
    selection = FoldSelection(
        storage.resolve_path(data),
        domains=to_tuple(domains),
        drop_unsupported=drop_unsupported,
        seed=training_config.seed,
        text_column=text_column,
        tree_column=tree_column,
        skip_malformed=skip_malformed,
        fold_count=folds,
    )
    with nullcontext(out) if out else TemporaryDirectory(prefix="srtop-folds-") as location:
        directory = storage.resolve_path(location)
        runs = plan_folds(
            training_config, selection, read_schema(schema) if schema else None, directory
        )
        return execute_folds(
            runs, _build_executor(directory, cpus, gpu_fraction, processes, verbose)
        )


def parse_parquet(
    model: Location,
    source: Location,
    out: Location,
    *,
    text_column: str | None = None,
    prefix: str = "",
    workers: int | None = None,
    device: str | None = None,
    gpu_fraction: float | None = None,
    threads: int = 1,
    top_k: int = 1,
    now: str | None = None,
    timezone: str | None = None,
    lists: Location | None = None,
    beam: int | None = None,
    threshold: float | None = None,
    verbose: bool = False,
) -> BatchCounts:
    """Parse Parquet files on Ray Data. The output keeps every row and column, and adds the parses.

    Args:
        model: A model's directory or S3 URI.
        source: A Parquet file, or a directory of files with the same columns.
        out: A new or empty directory.
        text_column: The column of utterances. Default: the one with a standard name.
        prefix: A prefix for the names of the added columns.
        workers: The number of parsers. Default: as many as the cluster fits.
        device: `cpu` or `cuda`. Default: `cuda` if the cluster has CUDA GPUs.
        gpu_fraction: The fraction of a GPU per parser. Default: by the model's size and the CPUs.
        threads: CPUs per parser.
        top_k: The maximum number of parses per row.
        now: The reference time of every row, in ISO 8601. Default: the start of the job.
        timezone: As for `Parser.parse`.
        lists: A YAML or JSON file of entries to add to the schema's lists.
        beam: The beam width. Default: the model's.
        threshold: The familiarity below which a parse is a fallback.
        verbose: Show Ray's logs.
    """
    from srtop.cluster.batch import parse_on_ray
    from srtop.cluster.batch_worker import BatchJob
    from srtop.schema.reader import read_lists
    from srtop.schema.reference_time import localize_now, parse_now

    _check_positive(workers=workers, threads=threads)
    check_gpu_fraction(gpu_fraction)
    job = BatchJob(
        storage.resolve_path(model),
        storage.resolve_path(source),
        storage.resolve_path(out),
        text_column=text_column,
        prefix=prefix,
        workers=workers,
        device=device,
        gpu_fraction=gpu_fraction,
        threads=threads,
        beam=beam,
        threshold=threshold,
        top_k=top_k,
        now=localize_now(parse_now(now), timezone),
        lists=read_lists(lists) if lists else None,
    )
    return parse_on_ray(job, verbose)


def _build_executor(
    output_directory: str,
    cpus: int,
    gpu_fraction: float | None,
    processes: int | None,
    verbose: bool,
) -> RunExecutor:
    from srtop.experiments.runner import execute_runs_locally

    _check_positive(cpus=cpus, processes=processes)
    check_gpu_fraction(gpu_fraction)
    if processes and gpu_fraction:
        raise SrtopError(
            "--gpu-fraction applies to Ray, which --processes does not use. Omit one of them."
        )
    if processes:
        return partial(execute_runs_locally, cpus=cpus, processes=processes, verbose=verbose)
    from srtop.cluster.grid import execute_runs_on_ray

    return partial(
        execute_runs_on_ray,
        output_directory=output_directory,
        cpus=cpus,
        gpu_fraction=gpu_fraction,
        verbose=verbose,
    )


def _check_positive(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count < 1:
            raise SrtopError(f"{name} must be at least 1, not {count}.")
