"""Sweeps on a real Ray. A trial whose directory already holds a model skips training."""

import json
import re
import shutil

import pytest
import yaml

import srtop
from srtop.artifact.directory import read_manifest
from srtop.artifact.writer import copy_model
from srtop.cluster.session import open_ray_session
from srtop.cluster.tune import tune_on_ray
from srtop.config import load_config
from srtop.data.sample import SAMPLE
from srtop.data.selection import DataSelection
from srtop.training.job import TrainingJob
from srtop.tuning.space import load_search_space
from srtop.tuning.sweep import Sweep
from srtop.tuning.trial import run_trial
from tests.support.faults import create_faulty_selection
from tests.support.processes import run_srtop

pytestmark = pytest.mark.ray

SEARCH = {"system": ["in-order", "bottom-up"], "dropout": {"low": 0.11, "high": 0.12}}


@pytest.fixture(scope="module", autouse=True)
def ray_session():
    with open_ray_session(cpus=2):
        yield


def interrupt_first_trial(sweep):
    """Leave the files of a sweep that was killed after its first trial's first epoch."""

    def raise_interrupt(result):
        raise KeyboardInterrupt

    trial = sweep.start_trial()
    config = load_config(overrides=trial.user_attrs["settings"])
    job = TrainingJob(config, sweep.data, sweep.get_trial_directory(trial))
    with pytest.raises(KeyboardInterrupt):
        run_trial(job, 1, False, raise_interrupt)


def copy_model_with_score(source, target, exact_match):
    copy_model(source, target)
    manifest = json.loads((target / "model.json").read_text())
    manifest["summary"]["valid_exact_match"] = exact_match
    (target / "model.json").write_text(json.dumps(manifest))


def test_an_interrupted_sweep_resumes_and_its_config_reproduces_the_best_model(
    tiny_settings, tiny_model, tmp_path, monkeypatch
):
    data, space, out = tmp_path / "data", tmp_path / "space.yaml", tmp_path / "out"
    shutil.copytree(SAMPLE, data, ignore=shutil.ignore_patterns("*test*", "*.md", "*.py*", "__*"))
    space.write_text(yaml.safe_dump(tiny_settings | {"epochs": 2, "search": SEARCH}))
    interrupt_first_trial(Sweep(load_search_space(space), DataSelection(str(data)), out))
    copy_model_with_score(tiny_model, out / "sweep/trials/1", exact_match=-1)

    options = ["--data", data, "--out", out, "--config", space, "--trials=2", "--parallel=1"]
    process = run_srtop("tune", *options, "--json", "--verbose")

    assert process.returncode == 0, process.stderr
    trials = json.loads(process.stdout)["trials"]
    assert [(trial["state"], trial["settings"]["system"]) for trial in trials] == [
        ("complete", "in-order"),
        ("complete", "bottom-up"),
    ]
    best = read_manifest(out)
    assert [trial["exact_match"] for trial in trials] == [best.summary["valid_exact_match"], -1]
    assert best.summary["resumed_from_step"] > 0
    assert list(out.glob("sweep/trials/0/tensorboard/*"))
    assert not list(out.glob("sweep/trials/*.checkpoints"))

    assert re.search(r"Trial name .* dropout .* system .* stage .* exact_match", process.stderr)
    assert re.search(r" 1 \| TERMINATED .* 0\.11\d* +\| bottom-up +\| +10 \| +-1 ", process.stderr)
    for trial in trials:
        [directory] = out.glob(f"sweep/tune/*/{trial['number']}")
        assert json.loads((directory / "params.json").read_text()) == trial["settings"]
        result = json.loads((directory / "result.json").read_text().splitlines()[-1])
        assert result["exact_match"] == trial["exact_match"]
        assert "exact_match" in (directory / "progress.csv").read_text()

    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # As in a trial.
    srtop.train(data, tmp_path / "reproduced", config=out / "config.yaml", workers=0)
    assert read_manifest(tmp_path / "reproduced").files == best.files


def test_a_trial_restarts_after_an_outage_or_a_crash_and_keeps_its_checkpoints(
    tiny_model, tmp_path, capsys, monkeypatch
):
    def run_sweep_with_faults(*faults):
        space = load_search_space(None, {"system": "in-order"})
        sweep = Sweep(space, DataSelection(str(SAMPLE)), tmp_path, latency=True)
        sweep.data = create_faulty_selection(tmp_path / "faults", *faults)
        tune_on_ray(sweep, trials=1, parallel=1, cpus=1, verbose=False)
        return sweep.study.trials

    monkeypatch.setattr("srtop.cluster.tune.MAX_TRIAL_RESTARTS", 1)  # Each starts a process.
    copy_model(tiny_model, tmp_path / "sweep/trials/0")
    copy_model(tiny_model, tmp_path / "sweep/trials/2")
    (checkpoint := tmp_path / "sweep/trials/0.checkpoints/state").parent.mkdir()
    checkpoint.touch()

    [failed] = run_sweep_with_faults("crash", "outage")
    assert (failed.state.name, failed.user_attrs["problem"]) == ("FAIL", "S3 answered 503.")
    assert "Trial 0 restarts from its last checkpoint: its process" in capsys.readouterr().err

    _, retry, replacement = run_sweep_with_faults("outage", "denied")
    assert "Trial 1 restarts from its last checkpoint: S3" in capsys.readouterr().err
    assert (retry.user_attrs["resumes"], retry.user_attrs["problem"]) == (0, "Access denied.")
    assert checkpoint.exists()
    assert replacement.state.name == "COMPLETE"
    assert replacement.values[1] > 0
