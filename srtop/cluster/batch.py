"""Batch parsing with Ray Data: Parquet streams through a pool of parsers into Parquet."""

import logging
import math
import sys
from collections.abc import Generator
from contextlib import contextmanager
from functools import partial

import pyarrow as pa
import pyarrow.dataset
import ray.data
from ray.exceptions import RayError

from srtop import storage
from srtop.cluster.batch_worker import ADDED_COLUMNS, BatchCounts, BatchJob, BatchWorker
from srtop.cluster.gpu_memory import estimate_parser_memory
from srtop.cluster.resources import ClusterResources, Resources
from srtop.cluster.session import open_ray_session
from srtop.data.files import is_directory
from srtop.data.tables.columns import Columns
from srtop.errors import SrtopError

SUCCESS_MARKER = "_SUCCESS"

_BLOCK_ROWS = 4096
_BLOCK_BYTES = 16 << 20
_BATCH_ROWS = 1024
_WORKERS_PER_IO_TASK = 8
_BYTES_IN_FLIGHT_PER_WORKER = 128 << 20


def parse_on_ray(job: BatchJob, verbose: bool = False) -> BatchCounts:
    """Parse the rows of `job` in order. The input and the model are checked before Ray starts."""
    source = _open_parquet(job.source)
    text_column = _find_text_column(source.schema, job)
    if not (row_count := source.count_rows()):
        raise SrtopError(f"{job.source} has no rows to parse.")
    job.load_parser("cpu").parse_batch([], job.top_k)
    with _guard_output_directory(job.output_directory), open_ray_session(verbose):
        try:
            _run_pipeline(job, source, text_column, row_count, verbose)
        except RayError as error:
            raise SrtopError(
                f"{error}\nThe job failed. Check that every node can read {job.model} and "
                f"{job.source}, and can write to {job.output_directory}."
            ) from error
        if (
            not storage.list_files(job.output_directory)
            or (output := _open_parquet(job.output_directory)).count_rows() != row_count
        ):
            raise SrtopError(
                f"Rows are missing from {job.output_directory}, because some nodes wrote to their "
                "own disks. Set --output to an s3:// URI or a directory that all nodes share."
            )
        has_error = pa.dataset.field(job.prefix + "error").is_valid()
        return BatchCounts(row_count, output.count_rows(filter=has_error))


def _run_pipeline(
    job: BatchJob, source: pa.dataset.Dataset, text_column: str, row_count: int, verbose: bool
) -> None:
    workers, resources = _plan_pool(job, row_count)
    _configure_ray_data(workers, verbose)
    # The I/O tasks reserve no CPU: if the actors held all CPUs, they could never be scheduled.
    io_task_count = math.ceil(workers / _WORKERS_PER_IO_TASK)
    parsed = ray.data.read_parquet(
        source.files,
        filesystem=source.filesystem,
        file_extensions=None,
        override_num_blocks=_count_blocks(row_count, workers),
        concurrency=io_task_count,
        num_cpus=0,
    ).map_batches(
        BatchWorker,
        fn_constructor_args=(job, text_column, job.device if resources.gpus else "cpu"),
        compute=ray.data.ActorPoolStrategy(size=workers),
        batch_size=_BATCH_ROWS,
        batch_format="pyarrow",
        num_cpus=resources.cpus,
        num_gpus=resources.gpus,
    )
    with storage.open_filesystem(job.output_directory) as (files, path):
        parsed.write_parquet(
            path, filesystem=files, concurrency=io_task_count, ray_remote_args={"num_cpus": 0}
        )


def _open_parquet(location: str) -> pa.dataset.Dataset:
    """Open a Parquet file, or a directory of them that all have the same columns."""
    if not storage.exists(location):
        raise SrtopError(f"{location} does not exist. Check the path.")
    with storage.open_filesystem(location) as (files, path):
        try:
            dataset = pa.dataset.dataset(path, filesystem=files, format="parquet")
            for fragment in dataset.get_fragments():
                if not fragment.physical_schema.equals(dataset.schema):
                    raise SrtopError(
                        f"{fragment.path} has other columns than {dataset.files[0]}. "
                        "Parse them in separate jobs."
                    )
        except pa.ArrowInvalid as error:
            raise SrtopError(
                f"{location} is not all Parquet: {error}\nFor other formats, use `srtop parse`."
            ) from None
    return dataset


def _find_text_column(schema: pa.Schema, job: BatchJob) -> str:
    if conflicts := [name for name in ADDED_COLUMNS if job.prefix + name in schema.names]:
        raise SrtopError(
            f"{job.source} already has a column {job.prefix + conflicts[0]!r}. "
            "Rename the added columns with --prefix, such as --prefix parsed_."
        )
    column = schema.field(
        Columns(job.text_column, labelled=False).match_header(schema.names)["text"]
    )
    try:
        pa.array([], column.type).cast(pa.large_binary())
    except pa.ArrowException:
        raise SrtopError(
            f"The column {column.name!r} holds {column.type}, not text. "
            "Name another with --text-column."
        ) from None
    return str(column.name)


def _plan_pool(job: BatchJob, row_count: int) -> tuple[int, Resources]:
    """Return the actor count and one actor's resources. Default: as many as the cluster fits."""
    if job.device not in (None, "cpu", "cuda"):
        raise SrtopError(f"--device is cpu or cuda, not {job.device}: Ray picks each worker's GPU.")
    cluster = ClusterResources.query_ray()
    max_workers = job.workers or max(row_count // _BATCH_ROWS, 1)
    resources = Resources(job.threads, int(job.device == "cuda"))
    if cluster.has_gpus and job.device != "cpu":
        estimate_memory = partial(estimate_parser_memory, [job.model])
        resources = cluster.plan_process(
            job.threads, estimate_memory, max_workers, job.gpu_fraction
        )
    workers = job.workers or min(max_workers, cluster.count_obtainable_slots(resources) or 1)
    cluster.check_capacity(resources, workers)
    return workers, resources


def _count_blocks(row_count: int, workers: int) -> int:
    """Return a multiple of `workers`, so that all actors finish at about the same time.

    >>> _count_blocks(3000, workers=2), _count_blocks(20_000, workers=2)
    (2, 6)
    """
    return workers * math.ceil(row_count / (workers * _BLOCK_ROWS))


def _configure_ray_data(workers: int, verbose: bool) -> None:
    """Preserve the row order, and limit read-ahead, which would otherwise fill the object store."""
    context = ray.data.DataContext.get_current()
    context.use_datasource_v2 = False  # Its file listing task always reserves a CPU.
    context.target_max_block_size = _BLOCK_BYTES
    options = context.execution_options
    options.preserve_order = True
    max_bytes = workers * _BYTES_IN_FLIGHT_PER_WORKER
    options.resource_limits = options.resource_limits.copy(object_store_memory=max_bytes)
    context.enable_progress_bars = verbose or sys.stderr.isatty()
    context.enable_operator_progress_bars = context.print_on_execution_start = verbose
    logging.getLogger("ray.data").setLevel(logging.INFO if verbose else logging.ERROR)


@contextmanager
def _guard_output_directory(directory: str) -> Generator[None]:
    """Write `SUCCESS_MARKER` after the block, or delete the partial output if it fails."""
    if storage.exists(directory) and (not is_directory(directory) or storage.list_files(directory)):
        raise SrtopError(f"{directory} already exists. Remove it, or choose another --output.")
    try:
        yield
    except BaseException:
        storage.remove_path(directory)
        raise
    storage.write_bytes(storage.join_path(directory, SUCCESS_MARKER), b"")
