import shutil
from pathlib import Path

import pytest

import srtop
from srtop.artifact.directory import read_manifest
from tests.support.processes import run_srtop

STORED_MODEL = Path(__file__).with_name("model-v1")


def test_copy_without_weights_parses_alike(tmp_path):
    assert run_srtop("copy", STORED_MODEL, tmp_path, "--no-weights").returncode == 0
    assert not list(tmp_path.glob("weights*"))
    original = srtop.load(STORED_MODEL, device="cpu")
    texts = original.examples
    assert srtop.load(tmp_path).parse_batch(texts) == original.parse_batch(texts)
    with pytest.raises(srtop.SrtopError, match="--no-weights"):
        srtop.load(tmp_path, runtime="torch")


def test_copy_loses_no_model(tmp_path):
    model = shutil.copytree(STORED_MODEL, tmp_path / "model")
    (link := tmp_path / "link").symlink_to(model)
    assert "--overwrite" in run_srtop("copy", STORED_MODEL, model, "--no-weights").stderr
    assert "source" in run_srtop("copy", model, link, "--no-weights", "--overwrite").stderr
    assert read_manifest(model) == read_manifest(STORED_MODEL)
    assert run_srtop("copy", STORED_MODEL, model, "--no-weights", "--overwrite").returncode == 0
    assert not list(model.glob("weights*"))
