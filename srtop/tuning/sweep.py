"""A sweep's state. Optuna's journal holds all of it, so opening a sweep again resumes it.

OUT/                    the best model, and the config.yaml that reproduces it
OUT/sweep/optuna.log    the journal
OUT/sweep/trials/N/     a trial's TensorBoard files, and its model while it is Pareto-optimal
"""

import hashlib
import json
import sys
import warnings
from collections.abc import Generator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.storages import JournalStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, Trial, TrialState

from srtop import storage
from srtop.artifact.directory import has_model, read_manifest
from srtop.artifact.manifest import MANIFEST
from srtop.artifact.writer import copy_model
from srtop.config import load_config
from srtop.data.selection import DataSelection
from srtop.errors import SrtopError, TransientStorageError
from srtop.storage import Location
from srtop.terminal import print_escaped
from srtop.training.identity import serialize_settings
from srtop.training.job import get_checkpoint_directory
from srtop.tuning.describe import describe_parameters, describe_result
from srtop.tuning.hparams import write_hparams
from srtop.tuning.journal import BufferedJournalBackend
from srtop.tuning.space import SearchSpace
from srtop.tuning.trial import EXACT_MATCH, LATENCY, PROBLEM, STAGE, STAGE_COUNT

SETTINGS = "settings"
"""The user attribute with all of a trial's settings."""
RESUMES = "resumes"
"""The user attribute of a retry: the number of the failed trial whose directory it continues."""

_STUDY_NAME = "srtop"
_DIRECTIONS = {EXACT_MATCH: StudyDirection.MAXIMIZE, LATENCY: StudyDirection.MINIMIZE}
_SCORED_STATES = (TrialState.COMPLETE, TrialState.PRUNED)
_SAMPLER_STARTUP_TRIALS = 6
_PRUNER_STARTUP_TRIALS = 3
_PRUNER_WARMUP_STAGES = 5
_PRUNER_PERCENTILE = 75
"""Early scores on small data vary by ten points, so the median would prune good trials too."""


@dataclass(frozen=True)
class SweepSummary:
    """The result of a sweep."""

    study: optuna.Study
    """All trials, with their parameters and scores."""
    objectives: list[str]
    best_number: int
    """The number of the most accurate trial, whose model is in `output_directory`."""
    output_directory: str
    journal_file: str

    def to_dict(self) -> dict[str, Any]:
        """Return what `srtop tune --json` prints."""
        trials = [
            {"number": trial.number, "state": trial.state.name.lower()}
            | dict(zip(self.objectives, trial.values or (), strict=False))
            | trial.user_attrs
            for trial in self.study.trials
        ]
        return {"best": self.best_number, "trials": trials}

    def __str__(self) -> str:
        lines = [
            f"Trial {trial.number} {describe_result(trial)}: {describe_parameters(trial.params)}\n"
            for trial in self.study.best_trials
        ]
        return (
            f"{''.join(lines)}The model of trial {self.best_number} and its config.yaml are in "
            f"{self.output_directory}"
        )


class Sweep:
    """An Optuna study with its trials' directories.

    Args:
        space: The search space and the fixed settings.
        data: The examples that every trial trains and validates on.
        output_directory: Receives the best model, and the sweep's files under `sweep/`.
        latency: Whether latency is a second objective.
        overwrite: Whether to replace a different sweep or model in `output_directory`.
    """

    def __init__(
        self,
        space: SearchSpace,
        data: DataSelection,
        output_directory: Location,
        latency: bool = False,
        overwrite: bool = False,
    ) -> None:
        self.space, self.data, self.latency = space, data, latency
        self.objectives = [EXACT_MATCH, LATENCY] if latency else [EXACT_MATCH]
        self.output_directory = storage.resolve_path(output_directory)
        self.directory = storage.join_path(output_directory, "sweep")
        self.trials_directory = storage.join_path(self.directory, "trials")
        self.journal_file = storage.join_path(self.directory, "optuna.log")

        fingerprint = self._compute_fingerprint()
        self._prepare_output_directory(fingerprint, overwrite)
        self._journal = BufferedJournalBackend(self.journal_file)
        self._storage = JournalStorage(self._journal)
        self.study = self._open_study()
        self.study.set_user_attr("fingerprint", fingerprint)
        self._enqueue_trials()
        self._interrupted_numbers = [trial.number for trial in self.get_trials(TrialState.RUNNING)]
        self._finalized_numbers: set[int] = set()

    def get_trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=states)

    def count_scored_trials(self) -> int:
        """Count the complete and the pruned trials. The next run replaces the failed ones."""
        return len(self.get_trials(*_SCORED_STATES))

    def count_pending_retries(self) -> int:
        pending = self.get_trials(TrialState.WAITING, TrialState.RUNNING)
        return sum(RESUMES in trial.user_attrs for trial in pending)

    def get_trial_directory(self, trial: Trial | FrozenTrial) -> str:
        return storage.join_path(self.trials_directory, get_directory_name(trial))

    def start_trial(self) -> Trial:
        """Resume an interrupted trial or sample a new one. Its `SETTINGS` attribute is set."""
        if self._interrupted_numbers:
            trial_id = self._storage.get_trial_id_from_study_id_trial_number(
                self._storage.get_study_id_from_name(_STUDY_NAME), self._interrupted_numbers.pop(0)
            )
            trial = Trial(self.study, trial_id)
        else:
            trial = self.study.ask()
        trial.set_user_attr(SETTINGS, self.space.suggest_settings(trial))
        self._journal.flush()  # Or a rerun could assign other settings to the trial's directory.
        action = (
            f"resumes trial {get_directory_name(trial)}"
            if RESUMES in trial.user_attrs
            else "starts"
        )
        print_trial_status(trial, f"{action}: {describe_parameters(trial.params)}")
        return trial

    def should_prune(self, trial: Trial, stage: int, exact_match: float) -> bool:
        """Record the validation `exact_match` of `trial` at `stage`, and consult the pruner.

        With two objectives no trial is pruned, since a less accurate model may be the fastest.
        """
        if self.latency or stage in self.study.trials[trial.number].intermediate_values:
            return False
        trial.report(exact_match, stage)
        with suppress(TransientStorageError):  # The next flush stores the score.
            self._journal.flush()
        return stage < STAGE_COUNT and trial.should_prune()

    def finish_trial(self, trial: Trial, result: Mapping[str, Any]) -> None:
        """Record the last `result` of `trial`: an error, a pruned stage or the objectives."""
        if result.get(PROBLEM) is not None:
            trial.set_user_attr(PROBLEM, result[PROBLEM])
            self.study.tell(trial, state=TrialState.FAIL)
        elif result[STAGE] < STAGE_COUNT:
            self.study.tell(trial, state=TrialState.PRUNED)
        else:
            self.study.tell(trial, [result[name] for name in self.objectives])
        print_trial_status(trial, describe_result(self.study.trials[trial.number]))
        with suppress(TransientStorageError):  # Other trials are running. The next call catches up.
            self._synchronize_files()

    def publish_best_model(self) -> SweepSummary:
        """Copy the most accurate model and its config to the output directory."""
        self._synchronize_files()
        if not self.study.best_trials:
            error = self.get_trials(TrialState.FAIL)[-1].user_attrs[PROBLEM]
            raise SrtopError(f"Every trial failed. The last error was: {error}")
        best_trial = max(self.study.best_trials, key=lambda trial: trial.values[0])
        directory = self.get_trial_directory(best_trial)
        published = self.study.user_attrs.get("published", [])
        self.study.set_user_attr("published", [*published, read_manifest(directory).files])
        self._journal.flush()
        copy_model(directory, self.output_directory)
        config = load_config(overrides=best_trial.user_attrs[SETTINGS])
        config_file = storage.join_path(self.output_directory, "config.yaml")
        storage.write_bytes(config_file, config.to_yaml().encode())
        return SweepSummary(
            self.study, self.objectives, best_trial.number, self.output_directory, self.journal_file
        )

    def _compute_fingerprint(self) -> str:
        splits, source_schema = self.data.load_data("train", "valid")
        content = {
            "search": self.space.model_dump(mode="json", exclude_defaults=True)["search"],
            "settings": json.loads(serialize_settings(load_config(overrides=self.space.fixed))),
            "searched": sorted(self.space.get_searched_settings()),
            "objectives": self.objectives,
            "splits": [[example.to_dict() for example in examples] for examples in splits],
        }
        if source_schema:
            content["source_schema"] = source_schema
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()

    def _prepare_output_directory(self, fingerprint: str, overwrite: bool) -> None:
        """Without `overwrite`, refuse a directory that holds a different sweep or model."""
        studies = JournalStorage(BufferedJournalBackend(self.journal_file)).get_all_studies()
        attributes = studies[0].user_attrs if studies else {}
        if attributes.get("fingerprint", fingerprint) != fingerprint:
            if not overwrite:
                raise SrtopError(
                    f"{self.output_directory} holds a sweep with other data, settings or "
                    "objectives, or one from an incompatible release of srtop. Choose another "
                    "--out, or add --overwrite to delete that sweep."
                )
            storage.remove_path(self.directory)
        elif (
            not overwrite
            and has_model(self.output_directory)
            and read_manifest(self.output_directory).files not in attributes.get("published", [])
        ):
            raise SrtopError(
                f"{self.output_directory} already holds a model. "
                "Choose another --out, or add --overwrite."
            )

    def _open_study(self) -> optuna.Study:
        study = optuna.create_study(
            storage=self._storage,
            study_name=_STUDY_NAME,
            directions=[_DIRECTIONS[name] for name in self.objectives],
            pruner=optuna.pruners.PercentilePruner(
                _PRUNER_PERCENTILE,
                n_startup_trials=_PRUNER_STARTUP_TRIALS,
                n_warmup_steps=_PRUNER_WARMUP_STAGES,
            ),
            load_if_exists=True,
        )
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            study.set_metric_names(self.objectives)
        # With the same seed, a resumed sweep would sample its first trials again.
        seed = (self.data.seed + len(study.trials)) % 2**32
        study.sampler = optuna.samplers.TPESampler(
            n_startup_trials=_SAMPLER_STARTUP_TRIALS, seed=seed
        )
        return study

    def _enqueue_trials(self) -> None:
        """Retry the failed trials that left checkpoints or a model. Start with the baselines."""
        latest_trials = {self.get_trial_directory(trial): trial for trial in self.study.trials}
        for directory, trial in latest_trials.items():
            if trial.state == TrialState.FAIL and (
                storage.list_files(get_checkpoint_directory(directory)) or has_model(directory)
            ):
                self.study.enqueue_trial(trial.params, {RESUMES: int(get_directory_name(trial))})
        if all(trial.state == TrialState.FAIL for trial in self.study.trials):
            for parameters in self.space.get_baseline_parameters():
                self.study.enqueue_trial(parameters)

    def _synchronize_files(self) -> None:
        """Store the journal, then update the files of scored trials. Failed trials keep theirs."""
        self._journal.flush()
        best_numbers = {trial.number for trial in self.study.best_trials}
        for trial in self.get_trials(*_SCORED_STATES):
            if trial.number in self._finalized_numbers:
                continue
            directory = self.get_trial_directory(trial)
            metrics = dict(zip(self.objectives, trial.values, strict=True))
            write_hparams(f"{directory}/hparams", trial.user_attrs[SETTINGS], metrics)
            storage.remove_path(get_checkpoint_directory(directory))
            if trial.number not in best_numbers:
                _remove_model(directory)
                self._finalized_numbers.add(trial.number)


@contextmanager
def set_optuna_verbosity(verbose: bool) -> Generator[None]:
    """Unless `verbose`, hide Optuna's log line for each trial, which repeats the sweep's own."""
    previous_level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.INFO if verbose else optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(previous_level)


def get_directory_name(trial: Trial | FrozenTrial) -> str:
    """Return the name of the directory of `trial`, which a retry shares with the failed trial."""
    return str(trial.user_attrs.get(RESUMES, trial.number))


def print_trial_status(trial: Trial, status: str) -> None:
    print_escaped(f"Trial {trial.number} {status}", sys.stderr)


def _remove_model(directory: str) -> None:
    if has_model(directory):
        manifest = read_manifest(directory)
        for name in [MANIFEST, *map(manifest.get_stored_name, manifest.files)]:
            storage.remove_path(storage.join_path(directory, name))
