import subprocess

import psutil
import pytest

from srtop.artifact.directory import has_model, read_manifest
from srtop.artifact.manifest import TOKENIZER, WEIGHTS
from srtop.data.sample import SAMPLE
from srtop.inference.backends.protocol import get_available_threads
from tests.support.processes import to_set_options
from tests.support.sandbox import Sandbox


@pytest.mark.ray
def test_a_killed_command_resumes_and_gives_the_model_of_one_without_ray(
    weather_model, tiny_settings, tmp_path
):
    command = ["srtop", "train", "--data", SAMPLE, "--domain=weather", "--out=model"]
    command += to_set_options(tiny_settings)
    with Sandbox(tmp_path, OMP_NUM_THREADS=str(get_available_threads())) as sandbox:
        with sandbox.start(*command, stderr=subprocess.PIPE) as parent:
            # By epoch 5, Ray's snapshot of the run lists checkpoints that have been deleted.
            assert any(line.startswith("Epoch 5/") for line in parent.stderr)
            [driver] = psutil.Process(parent.pid).children()
            driver.kill()
        assert not has_model(tmp_path / "model")
        output = sandbox.run(*command)

    manifest = read_manifest(tmp_path / "model")
    assert "Epoch 5/" not in output
    assert manifest.summary["resumed_from_step"] > 0
    for name in (WEIGHTS, TOKENIZER):
        assert manifest.files[name] == read_manifest(weather_model).files[name]
    assert not (tmp_path / "model.checkpoints").exists()
