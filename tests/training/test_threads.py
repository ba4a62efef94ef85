import sys

import pytest

from srtop.data.sample import SAMPLE
from tests.support.processes import spawn_srtop


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere torch has another OpenMP runtime")
def test_training_without_ray_limits_openmp_spinning(tmp_path, monkeypatch):
    monkeypatch.delenv("GOMP_SPINCOUNT")
    monkeypatch.setenv("OMP_DISPLAY_ENV", "verbose")
    # The missing data ends the command right after it imports torch.
    options = ["--data", SAMPLE / "missing.tsv", "--out", tmp_path, "--workers=0"]
    assert "GOMP_SPINCOUNT = '5000'" in spawn_srtop("train", *options).stderr
