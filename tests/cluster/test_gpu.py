"""Ray Train, Tune, Data and Serve on one GPU, each on its own embedded Ray. Nothing is downloaded.

Without a GPU, SRTOP_TEST_SIMULATE_GPU=1 runs these on a logical one.
"""

import os

import pytest
import torch

import srtop
from srtop.artifact.directory import read_manifest
from srtop.data.sample import SAMPLE
from tests.support import gpus

IS_SIMULATED = bool(os.environ.get(gpus.SIMULATE_VARIABLE))
EXPECTED_DEVICE = "cpu" if IS_SIMULATED else "cuda"

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.ray,
    pytest.mark.skipif(not (IS_SIMULATED or torch.cuda.is_available()), reason="there is no GPU"),
]


@pytest.fixture(autouse=True)
def record_reservations(tmp_path, monkeypatch):
    for name, value in gpus.get_hook_environment(tmp_path / "records").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"GPU": 1}')


def assert_two_workers_shared_the_gpu():
    reservations = gpus.pop_reservations()
    gpus.assert_gpu_is_shared(reservations)
    assert reservations[0]["used_cuda"] is not IS_SIMULATED


def test_ray_train_uses_a_whole_gpu(tiny_settings, tmp_path):
    srtop.train(SAMPLE, tmp_path / "model", **tiny_settings)
    [reservation] = gpus.pop_reservations()
    assert reservation["fraction"] == 1
    assert read_manifest(tmp_path / "model").summary["device"] == EXPECTED_DEVICE
    parser = srtop.load(tmp_path / "model")
    assert srtop.evaluate(parser, SAMPLE, split="train")["exact_match"] > 0.5


def test_trials_share_a_gpu(tiny_settings, tmp_path):
    assert gpus.run_tune(tmp_path, tiny_settings | {"epochs": 2}) == ["complete"] * 2
    assert read_manifest(tmp_path / "tuned").summary["device"] == EXPECTED_DEVICE
    assert_two_workers_shared_the_gpu()


def test_a_grids_runs_share_a_gpu(tiny_settings, tmp_path):
    records = gpus.run_grid(tmp_path, tiny_settings | {"epochs": 2})
    assert [record["training"]["device"] for record in records] == [EXPECTED_DEVICE] * 2
    assert_two_workers_shared_the_gpu()


def test_batch_parsers_share_a_gpu(tiny_model, tmp_path):
    assert gpus.run_batch(tmp_path, tiny_model) == ["GET_WEATHER"] * 2048
    assert_two_workers_shared_the_gpu()


def test_replicas_share_a_gpu(tiny_model):
    assert gpus.run_serve(tiny_model, "--max-replicas=2") == "GET_WEATHER"
    assert_two_workers_shared_the_gpu()
