"""Runs a sweep on Ray Tune. Optuna samples and prunes the trials; Tune schedules and restarts them.

A trial's config is its training settings, and its name is that of its directory. The training loop
resumes from the checkpoints there. Tune's saved state is never restored, so nothing is unpickled.
"""

import math
import os
import sys
import time
import uuid
from collections.abc import Mapping
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import optuna
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.logger import CSVLoggerCallback, JsonLoggerCallback
from ray.tune.search import Searcher

from srtop import storage
from srtop.cluster.environment import override_environment
from srtop.cluster.gpu_memory import estimate_training_memory
from srtop.cluster.resources import ClusterResources, Resources, check_reserved_gpu
from srtop.cluster.session import enter_directory, open_ray_session
from srtop.config import load_config
from srtop.data.selection import DataSelection
from srtop.errors import SrtopError, TransientStorageError
from srtop.training.job import TrainingJob
from srtop.tuning.sweep import RESUMES, SETTINGS, Sweep, get_directory_name, print_trial_status
from srtop.tuning.trial import EXACT_MATCH, LATENCY, PROBLEM, STAGE, run_trial

MAX_TRIAL_RESTARTS = 3

_ENVIRONMENT = {
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # With Tune's handler, an interrupted sweep exits with 0.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # srtop writes the TensorBoard files itself.
    "RAY_AIR_NEW_OUTPUT": "0",  # Only `CLIReporter` shows the parameters of a custom searcher.
}
_DEFAULT_WAVE_COUNT = 3
"""By default a third of the trials run concurrently, so the sampler has results for the rest."""
_TABLE_INTERVAL_SECONDS = 30


def tune_on_ray(
    sweep: Sweep,
    trials: int,
    parallel: int | None,
    cpus: int,
    verbose: bool,
    gpu_fraction: float | None = None,
) -> None:
    """Run trials until `sweep` has `trials` of them. The arguments are those of `run_sweep`."""
    searcher = _SweepSearcher(sweep, remaining_count=trials - sweep.count_scored_trials())
    environment = _ENVIRONMENT | {"TUNE_PRINT_ALL_TRIAL_ERRORS": str(int(verbose))}
    # Tune prints its table on stdout, which is reserved for the command's result.
    with redirect_stdout(sys.stderr), open_ray_session(verbose), override_environment(environment):
        cluster = ClusterResources.query_ray()
        max_parallel = parallel or max(2, trials // _DEFAULT_WAVE_COUNT)
        plan_trial = partial(
            _plan_trial,
            cluster=cluster,
            cpus=cpus,
            trial_count=min(max_parallel, searcher.remaining_count),
            # Another process on the GPU would distort the measured latency.
            gpu_fraction=gpu_fraction or (1 if sweep.latency else None),
        )
        resources = plan_trial(sweep.space.fixed)
        cluster.check_capacity(resources)
        trainable = partial(
            _train_trial,
            data=sweep.data,
            trials_directory=sweep.trials_directory,
            working_directory=os.getcwd(),
            threads=cpus,
            latency=sweep.latency,
            verbose=verbose,
        )
        tune_config = tune.TuneConfig(
            search_alg=searcher,
            num_samples=searcher.remaining_count + sweep.count_pending_retries(),
            max_concurrent_trials=min(resources.count_worker_slots(cluster.largest), max_parallel),
            reuse_actors=True,
            trial_name_creator=lambda trial: get_directory_name(searcher.running[trial.trial_id]),
            trial_dirname_creator=str,
        )
        with storage.open_filesystem(storage.join_path(sweep.directory, "tune")) as (files, path):
            tuner = tune.Tuner(
                tune.with_resources(
                    trainable,
                    lambda settings: tune.PlacementGroupFactory([plan_trial(settings).to_ray()]),
                ),
                tune_config=tune_config,
                run_config=tune.RunConfig(
                    name=f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{uuid.uuid4().hex[:4]}",
                    storage_path=path,  # Tune also checks that every node can access it.
                    storage_filesystem=files,
                    stop=searcher.should_stop,
                    failure_config=tune.FailureConfig(max_failures=MAX_TRIAL_RESTARTS),
                    callbacks=[_SweepCallback(searcher), JsonLoggerCallback(), CSVLoggerCallback()],
                    progress_reporter=_create_reporter(sweep),
                    verbose=int(verbose),
                ),
            )
        tuner.fit()


def _plan_trial(
    settings: Mapping[str, Any],
    *,
    cluster: ClusterResources,
    cpus: int,
    trial_count: int,
    gpu_fraction: float | None,
) -> Resources:
    """Size each trial separately, since a search space can include encoders of any size."""

    def estimate_memory() -> float:
        try:
            return estimate_training_memory(load_config(overrides=settings))
        except SrtopError:  # The sampled settings conflict, which the trial reports.
            return math.inf

    return cluster.plan_process(cpus, estimate_memory, trial_count, gpu_fraction)


def _create_reporter(sweep: Sweep) -> tune.CLIReporter:
    return tune.CLIReporter(
        parameter_columns=sweep.space.get_searched_settings(),
        metric_columns=[STAGE, *sweep.objectives],
        max_report_frequency=_TABLE_INTERVAL_SECONDS,
        print_intermediate_tables=True,
    )


def _train_trial(
    config: dict[str, Any],
    *,
    data: DataSelection,
    trials_directory: str,
    working_directory: str,
    threads: int,
    latency: bool,
    verbose: bool,
) -> None:
    def report(result: dict[str, Any]) -> None:
        # The first result defines the columns of progress.csv.
        tune.report(dict.fromkeys([STAGE, EXACT_MATCH, LATENCY, PROBLEM]) | result)

    enter_directory(working_directory)
    directory = storage.join_path(trials_directory, tune.get_context().get_trial_name())
    try:
        check_reserved_gpu()
        job = TrainingJob(load_config(overrides=config), data, directory, verbose=verbose)
        run_trial(job, threads, latency, report)
    except (SrtopError, OSError) as error:
        report({PROBLEM: str(error)})
        if isinstance(error, TransientStorageError):
            raise  # Tune restarts a trial that raises. The other errors would only recur.


class _SweepSearcher(Searcher):
    """Supplies Tune with the sweep's trials, and with its pruner as the stop condition."""

    def __init__(self, sweep: Sweep, remaining_count: int) -> None:
        super().__init__()
        self.sweep, self.remaining_count = sweep, remaining_count
        self.running: dict[str, optuna.Trial] = {}

    def suggest(self, trial_id: str) -> Any:
        if not self.remaining_count:
            return Searcher.FINISHED
        if len(self.running) >= self.remaining_count:
            return None
        trial = self.running[trial_id] = self.sweep.start_trial()
        return trial.user_attrs[SETTINGS]

    def should_stop(self, trial_id: str, result: Mapping[str, Any]) -> bool:
        return result[PROBLEM] is None and self.sweep.should_prune(
            self.running[trial_id], result[STAGE], result[EXACT_MATCH]
        )

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        """Do nothing. Tune passes a failed trial's last result only to `_SweepCallback`."""

    def finish_trial(self, trial_id: str, result: dict[str, Any]) -> None:
        trial = self.running.pop(trial_id)
        # A retry may fail on every run, so it must not keep new trials from starting.
        if result[PROBLEM] is None or RESUMES not in trial.user_attrs:
            self.remaining_count -= 1
        self.sweep.finish_trial(trial, result)


class _SweepCallback(tune.Callback):
    """Passes the end of each trial to the searcher."""

    def __init__(self, searcher: _SweepSearcher) -> None:
        self.searcher = searcher

    def on_trial_complete(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self.searcher.finish_trial(trial.trial_id, trial.last_result)

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self.searcher.finish_trial(trial.trial_id, {PROBLEM: _describe_error(trial)})

    def on_trial_recover(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        status = f"restarts from its last checkpoint: {_describe_error(trial)}"
        print_trial_status(self.searcher.running[trial.trial_id], status)


def _describe_error(trial: Trial) -> str:
    return trial.last_result.get(PROBLEM) or "its process crashed. --verbose shows the error."
