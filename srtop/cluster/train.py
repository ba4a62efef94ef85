"""Data-parallel training with Ray Train.

Every worker runs the plain training loop, which verifies and restores its own last checkpoint. So
a restart by `FailureConfig`, a repeated command and `--workers 0` all resume in the same way.
"""

import logging
import os
import posixpath
import signal
from collections.abc import Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from types import FrameType
from typing import Any

import ray
import ray.train
from ray.train import Checkpoint, CheckpointUploadMode, FailureConfig, RunConfig, ScalingConfig
from ray.util.queue import Queue

from srtop import storage
from srtop.cluster.embedded import get_embedded_directory
from srtop.cluster.messages import forward_logs, forward_messages
from srtop.cluster.rendezvous import get_torch_config, join_embedded_process_group
from srtop.cluster.resources import ClusterResources, Resources, check_reserved_gpu
from srtop.cluster.sentinel import check_sentinel, remove_sentinel, write_sentinel
from srtop.cluster.session import enter_directory, open_ray_session, set_signal_handler
from srtop.errors import SrtopError, TransientStorageError
from srtop.inference.backends.protocol import get_available_threads
from srtop.training.job import (
    MAX_RESTARTS,
    ProgressCallback,
    TrainingJob,
    restart_after_storage_outage,
)

_RAY_RUN_FILES = (".validate_storage_marker", "checkpoint_manager_snapshot.json")

logger = logging.getLogger(__name__)

type _Outcome = dict[str, Any] | SrtopError | OSError
"""The run's summary, or an error that a restart would not fix."""


def train_on_ray(
    job: TrainingJob,
    workers: int | None = None,
    on_progress: ProgressCallback | None = None,
    verbose: bool = False,
) -> dict[str, Any]:
    """Train on the connected cluster or on an embedded Ray, and return the run's summary.

    Args:
        job: The settings, the data and the output directory.
        workers: The number of workers. None means one per GPU, or one without GPUs.
        on_progress: Receives the first worker's progress, in a background thread.
        verbose: Whether to print Ray's logs.
    """
    _check_data(job)
    with _prepare_run_directory(job.checkpoint_directory), open_ray_session(verbose):
        cluster = ClusterResources.query_ray()
        worker_count, worker = cluster.plan_workers(workers)
        if worker.count_worker_slots(cluster.free) < worker_count:
            _wait_for_resources(worker, worker_count)
        scaling_config = ScalingConfig(
            num_workers=worker_count, use_gpu=worker.gpus > 0, resources_per_worker=worker.to_ray()
        )
        config = {"job": job, "threads": _count_threads(worker), "cwd": os.getcwd()}
        with forward_messages(on_progress) as queue:
            fit_trainer = partial(_fit_trainer, config | {"queue": queue}, scaling_config)
            outcome = restart_after_storage_outage(fit_trainer)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _fit_trainer(config: dict[str, Any], scaling_config: ScalingConfig) -> _Outcome:
    from ray.train.torch import TorchTrainer

    directory = config["job"].checkpoint_directory
    _remove_ray_run_files(directory)  # Ray refuses a snapshot that lists deleted checkpoints.
    with storage.open_filesystem(directory) as (filesystem, path):
        trainer = TorchTrainer(
            _train_on_worker,
            train_loop_config=config,
            torch_config=get_torch_config(scaling_config.num_workers),
            scaling_config=scaling_config,
            run_config=RunConfig(
                name=posixpath.basename(path),
                storage_path=posixpath.dirname(path),
                storage_filesystem=filesystem,
                failure_config=FailureConfig(max_failures=MAX_RESTARTS),
                callbacks=[_FailureLogger(config["queue"])],
            ),
        )
        try:
            with _raise_keyboard_interrupt():
                outcome: _Outcome = trainer.fit().return_value
        except ray.train.WorkerGroupError as error:
            return SrtopError(
                f"{error}\nThe workers failed {MAX_RESTARTS + 1} times. If they ran out of memory, "
                "lower --workers or batch_size. The same command resumes from the last checkpoint."
            )
        except ray.train.ControllerError as error:
            if isinstance(error.controller_failure, OSError):
                # FailureConfig does not cover the controller's writes to the run's directory.
                raise error.controller_failure from None
            return SrtopError(f"Ray Train failed: {error}\nAdd --verbose to see Ray's logs.")
    return outcome


def _train_on_worker(config: dict[str, Any]) -> _Outcome:
    """Run the loop. A user's error is returned, since Ray retries whatever is raised."""
    from srtop.training.process_group import synchronize_errors

    job, queue = config["job"], config["queue"]
    enter_directory(config["cwd"])
    if ray.train.get_context().get_world_rank() == 0:
        forward_logs(queue)
    try:
        check_reserved_gpu()
        join_embedded_process_group()
        with synchronize_errors():
            check_sentinel(job.checkpoint_directory)
        from srtop.training.loop import train

        return train(job, queue.put, config["threads"], _report_checkpoint)
    except TransientStorageError:
        raise
    except (SrtopError, OSError) as error:
        return error


def _report_checkpoint(metrics: dict[str, float], directory: str | None) -> None:
    """Report an epoch to Ray Train. The loop has already written it to the run's directory."""
    checkpoint = None
    if directory:
        filesystem = ray.train.get_context().get_storage().storage_filesystem
        with storage.open_filesystem(directory) as (_, path):
            checkpoint = Checkpoint(path, filesystem)
    ray.train.report(metrics, checkpoint, checkpoint_upload_mode=CheckpointUploadMode.NO_UPLOAD)


@dataclass
class _FailureLogger(ray.train.UserCallback):  # type: ignore[misc]
    """Runs in Ray's controller, and tells the driver about each worker failure."""

    queue: Queue

    def after_exception(self, run_context: Any, worker_exceptions: dict[int, Exception]) -> None:
        message = (
            f"A worker failed. Restarting from the last checkpoint, up to {MAX_RESTARTS} times."
        )
        self.queue.put(logger.makeRecord(logger.name, logging.WARNING, "", 0, message, (), None))


def _check_data(job: TrainingJob) -> None:
    """Read the data, to fail before Ray starts. Its warnings come from the first worker."""
    package_logger = logging.getLogger("srtop")
    level = package_logger.level
    package_logger.setLevel(logging.ERROR)
    try:
        if job.data:
            job.data.load_training_splits()
    finally:
        package_logger.setLevel(level)


def _count_threads(worker: Resources) -> int:
    """Apply OMP_NUM_THREADS only on an embedded Ray: `ray up` sets it to 1 on every node."""
    cpus = int(worker.cpus)
    return min(cpus, get_available_threads()) if get_embedded_directory() else cpus


def _wait_for_resources(worker: Resources, worker_count: int) -> None:
    """Wait here, because Ray Train does not respond to Ctrl-C while it waits for resources."""
    logger.warning("Waiting for the resources of %d worker(s) with %s each.", worker_count, worker)
    group = ray.util.placement_group([worker.to_ray()] * worker_count)
    try:
        while not group.wait(timeout_seconds=1):
            pass
    finally:
        ray.util.remove_placement_group(group)


@contextmanager
def _prepare_run_directory(directory: str) -> Generator[None]:
    """Write the sentinel, and remove all but the checkpoints after the block."""
    write_sentinel(directory)
    try:
        yield
    finally:
        with suppress(TransientStorageError):  # The run's own result matters more.
            _remove_ray_run_files(directory)
            remove_sentinel(directory)


def _remove_ray_run_files(directory: str) -> None:
    for name in _RAY_RUN_FILES:
        storage.remove_path(storage.join_path(directory, name))


@contextmanager
def _raise_keyboard_interrupt() -> Generator[None]:
    """Make Ctrl-C in `fit` raise KeyboardInterrupt, and restore the signal handlers afterwards.

    Ray Train's SIGINT handler stops the workers and raises SystemExit, as a SIGTERM handler does.
    """
    sigint_handler, sigterm_handler = map(signal.getsignal, (signal.SIGINT, signal.SIGTERM))
    is_terminated = False

    def record_sigterm(number: int, frame: FrameType | None) -> None:
        nonlocal is_terminated
        is_terminated = True
        if callable(sigterm_handler):
            sigterm_handler(number, frame)

    if callable(sigterm_handler):
        set_signal_handler(signal.SIGTERM, record_sigterm)
    try:
        yield
    except SystemExit:
        if is_terminated:
            raise
        raise KeyboardInterrupt from None
    finally:
        set_signal_handler(signal.SIGINT, sigint_handler)
        set_signal_handler(signal.SIGTERM, sigterm_handler)
