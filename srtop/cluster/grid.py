"""Executes a grid's runs as Ray tasks, as many concurrently as the cluster's resources allow."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

import ray
from ray.util.queue import Queue

from srtop.cluster.gpu_memory import estimate_training_memory
from srtop.cluster.messages import forward_logs, forward_messages
from srtop.cluster.resources import ClusterResources, check_reserved_gpu
from srtop.cluster.sentinel import check_sentinel, write_sentinel
from srtop.cluster.session import enter_directory, open_ray_session
from srtop.errors import SrtopError, TransientStorageError
from srtop.experiments.run import GridRun, RunRecord, get_provenance
from srtop.experiments.runner import MAX_RUN_RETRIES, RunResults, print_progress


def execute_runs_on_ray(
    runs: Mapping[str, GridRun],
    *,
    output_directory: str,
    cpus: int,
    verbose: bool,
    gpu_fraction: float | None = None,
) -> RunResults:
    """Execute `runs`, each on `cpus` CPUs and, if the cluster has GPUs, on a fraction of one."""
    with open_ray_session(verbose), forward_messages(print_progress) as queue:
        cluster = ClusterResources.query_ray()
        resources = {}
        for directory, run in runs.items():
            estimate_memory = partial(estimate_training_memory, run.config)
            resources[directory] = cluster.plan_process(
                cpus, estimate_memory, len(runs), gpu_fraction
            )
            cluster.check_capacity(resources[directory])
        write_sentinel(output_directory)
        # Ray retries after a lost worker or a storage outage. Training resumes from its checkpoint.
        retry_options: dict[str, Any] = {
            "max_retries": MAX_RUN_RETRIES,
            "retry_exceptions": [TransientStorageError],
        }
        task = ray.remote(num_cpus=cpus, max_calls=1, **retry_options)(_execute_run)
        arguments = (output_directory, os.getcwd(), get_provenance(), cpus, queue, verbose)
        pending = {}
        for directory, run in runs.items():
            sized_task = task.options(num_gpus=resources[directory].gpus)
            pending[sized_task.remote(run, directory, *arguments)] = directory
        try:
            while pending:
                [reference], _ = ray.wait(list(pending))
                directory = pending.pop(reference)
                try:
                    yield directory, ray.get(reference)
                except ray.exceptions.RayError as error:
                    cause = getattr(error, "cause", None)
                    yield directory, cause if isinstance(cause, SrtopError) else error
        finally:
            for reference in pending:
                ray.cancel(reference, force=True)


def _execute_run(
    run: GridRun,
    directory: str,
    output_directory: str,
    working_directory: str,
    provenance: dict[str, Any],
    cpus: int,
    queue: Queue,
    verbose: bool,
) -> RunRecord:
    enter_directory(working_directory)
    check_reserved_gpu()
    check_sentinel(output_directory)
    forward_logs(queue)
    return run.execute(directory, provenance, cpus, queue.put, verbose)
