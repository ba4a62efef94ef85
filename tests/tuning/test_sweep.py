from pathlib import Path

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage
from tensorboard.backend.event_processing.data_provider import MultiplexerDataProvider
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.hparams.hparams_plugin import HParamsPlugin
from werkzeug.test import Client

from srtop import storage
from srtop.artifact.directory import has_model
from srtop.artifact.writer import copy_model
from srtop.data.sample import SAMPLE
from srtop.data.selection import DataSelection
from srtop.errors import SrtopError, TransientStorageError
from srtop.tuning.space import SearchSpace, load_search_space
from srtop.tuning.sweep import Sweep
from srtop.tuning.trial import STAGE_COUNT

DATA = DataSelection(str(SAMPLE))


def open_sweep(directory, latency=False, overwrite=False, **fixed):
    return Sweep(load_search_space(None, fixed), DATA, directory, latency, overwrite)


def complete_trial(sweep, trial, exact_match, **metrics):
    sweep.finish_trial(trial, {"stage": STAGE_COUNT, "exact_match": exact_match} | metrics)


def write_checkpoint(sweep, trial):
    file = Path(f"{sweep.get_trial_directory(trial)}.checkpoints", "state")
    storage.write_bytes(file, b"state")
    return file


def query_hparams_plugin(log_directory):
    """Return the columns and the rows of TensorBoard's HParams view."""
    multiplexer = EventMultiplexer().AddRunsFromDirectory(log_directory).Reload()
    provider = MultiplexerDataProvider(multiplexer, log_directory)
    routes = HParamsPlugin(TBContext(data_provider=provider)).get_plugin_apps()
    request = {"allowedStatuses": ["STATUS_SUCCESS"], "sliceSize": 100}
    return (
        Client(routes["/experiment"]).post(json={}).json,
        Client(routes["/session_groups"]).post(json=request).json["sessionGroups"],
    )


def test_an_interrupted_trial_resumes_with_its_settings_and_new_trials_differ(tmp_path):
    sweep = open_sweep(tmp_path)
    for _ in range(4):
        complete_trial(sweep, sweep.start_trial(), 0.5)
    interrupted = sweep.start_trial()
    resumed = open_sweep(tmp_path)
    assert resumed.count_scored_trials() == 4
    trial = resumed.start_trial()
    assert (trial.number, trial.user_attrs) == (interrupted.number, interrupted.user_attrs)
    assert resumed.start_trial().params not in [trial.params for trial in sweep.study.trials]


def test_a_trial_in_the_lowest_quartile_is_pruned_and_optuna_reads_the_journal(tmp_path):
    sweep = open_sweep(tmp_path)
    for score in (0.7, 0.6, 0.5):
        trial = sweep.start_trial()
        assert not any(sweep.should_prune(trial, stage, score) for stage in range(STAGE_COUNT + 1))
        complete_trial(sweep, trial, score)
    better, worse = sweep.start_trial(), sweep.start_trial()
    checkpoint = write_checkpoint(sweep, worse)
    assert not sweep.should_prune(better, 5, 0.58)
    assert [sweep.should_prune(worse, stage, 0.52) for stage in (4, 5)] == [False, True]
    sweep.finish_trial(worse, {"stage": 5, "exact_match": 0.52})
    study = optuna.load_study(
        study_name=None, storage=JournalStorage(JournalFileBackend(sweep.journal_file))
    )
    assert [trial.state.name for trial in study.trials[2:]] == ["COMPLETE", "RUNNING", "PRUNED"]
    assert not checkpoint.exists()


def test_tensorboard_shows_the_hyperparameters_and_scores_of_every_branch(tmp_path):
    search = {
        "system": {
            "choices": ["in-order", "top-down"],
            "when": {"in-order": {"heads": [2]}, "top-down": {"dropout": [0.25]}},
        }
    }
    sweep = Sweep(SearchSpace(fixed={}, search=search), DATA, tmp_path, latency=True)
    complete_trial(sweep, sweep.start_trial(), 0.5, latency_ms=1)
    complete_trial(sweep, sweep.start_trial(), 0.75, latency_ms=2)

    columns, rows = query_hparams_plugin(str(tmp_path / "sweep" / "trials"))
    assert {column["name"] for column in columns["hparamInfos"]} == {"system", "heads", "dropout"}
    assert [row["hparams"] for row in rows] == [
        {"system": "in-order", "heads": 2},
        {"system": "top-down", "dropout": 0.25},
    ]
    assert [
        {metric["name"]["tag"]: metric["value"] for metric in row["metricValues"]} for row in rows
    ] == [{"exact_match": 0.5, "latency_ms": 1}, {"exact_match": 0.75, "latency_ms": 2}]


def test_with_latency_the_pareto_optimal_models_are_kept(tiny_model, tmp_path):
    sweep = open_sweep(tmp_path, latency=True)
    for exact_match, latency in [(0.6, 2), (0.5, 1), (0.7, 2)]:
        trial = sweep.start_trial()
        copy_model(tiny_model, sweep.get_trial_directory(trial))
        complete_trial(sweep, trial, exact_match, latency_ms=latency)
    directories = map(sweep.get_trial_directory, sweep.study.trials)
    assert list(map(has_model, directories)) == [False, True, True]
    lines = str(sweep.publish_best_model()).splitlines()
    assert lines[0].startswith("Trial 1 gave 50.00% exact match, 1.00 ms: system=top-down")
    assert lines[2].startswith("The model of trial 2 ")
    assert open_sweep(tmp_path, latency=True).count_scored_trials() == 3


def test_a_sweep_can_be_stored_on_s3(tiny_model, bucket):
    directory = f"{bucket}/tuned"
    sweep = open_sweep(directory)
    copy_model(tiny_model, sweep.get_trial_directory(sweep.start_trial()))
    resumed = open_sweep(directory)
    complete_trial(resumed, resumed.start_trial(), 0.5)
    assert resumed.publish_best_model().best_number == 0
    assert has_model(directory)


def test_a_failed_trial_without_checkpoints_is_reported_and_replaced(tmp_path):
    sweep = open_sweep(tmp_path)
    sweep.finish_trial(sweep.start_trial(), {"problem": "no encoder"})
    assert sweep.count_scored_trials() == 0
    with pytest.raises(SrtopError, match=r"Every trial failed.* no encoder"):
        sweep.publish_best_model()
    assert open_sweep(tmp_path).count_pending_retries() == 0


def test_a_failed_trial_keeps_its_checkpoints_until_a_retry_succeeds(tmp_path):
    sweep = open_sweep(tmp_path, system="in-order")
    complete_trial(sweep, sweep.start_trial(), 0.5)
    trial = original = sweep.start_trial()
    checkpoint = write_checkpoint(sweep, trial)
    for _ in range(2):
        sweep.finish_trial(trial, {"problem": "its process crashed"})
        assert checkpoint.exists()
        sweep = open_sweep(tmp_path, system="in-order")
        trial = sweep.start_trial()
        assert trial.user_attrs["settings"] == original.user_attrs["settings"]
        assert sweep.get_trial_directory(trial) == sweep.get_trial_directory(original)
    complete_trial(sweep, trial, 0.6)
    assert not checkpoint.exists()
    assert open_sweep(tmp_path, system="in-order").count_pending_retries() == 0


def test_an_outage_at_the_driver_only_delays_the_journal(tmp_path, monkeypatch):
    def raise_outage(*_):
        raise TransientStorageError("S3 answered 503.")

    sweep = open_sweep(tmp_path)
    first, second = sweep.start_trial(), sweep.start_trial()
    checkpoint = write_checkpoint(sweep, first)
    with monkeypatch.context() as patch:
        patch.setattr(storage, "write_bytes", raise_outage)
        assert not sweep.should_prune(first, 5, 0.4)
        complete_trial(sweep, first, 0.5)
    assert checkpoint.exists()
    complete_trial(sweep, second, 0.6)
    assert open_sweep(tmp_path).count_scored_trials() == 2
    assert not checkpoint.exists()


def test_a_different_sweep_or_model_is_replaced_only_with_overwrite(tiny_model, tmp_path):
    open_sweep(tmp_path).start_trial()
    # The default of `dropout`, but no longer searched.
    for changes in [{"epochs": 2}, {"latency": True}, {"dropout": 0.1}]:
        with pytest.raises(SrtopError, match="other data, settings or objectives"):
            open_sweep(tmp_path, **changes)
    with pytest.raises(SrtopError, match="other data, settings or objectives"):
        Sweep(load_search_space(), DataSelection(str(SAMPLE), ("weather",)), tmp_path)
    trial = open_sweep(tmp_path, overwrite=True, epochs=2).start_trial()
    assert (trial.number, trial.user_attrs["settings"]["epochs"]) == (0, 2)
    copy_model(tiny_model, tmp_path)
    with pytest.raises(SrtopError, match="already holds a model"):
        open_sweep(tmp_path, epochs=2)
