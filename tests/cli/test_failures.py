"""A failed command reports the cause and the fix, and loses no data."""

import shutil
from importlib.metadata import version

import pytest

import srtop
from srtop.data.sample import SAMPLE
from tests.support.processes import run_srtop, to_set_options
from tests.support.sandbox import Sandbox


def get_error_output(*arguments):
    result = run_srtop(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    return result.stderr


@pytest.fixture
def offline(tmp_path):
    with Sandbox(tmp_path, OMP_NUM_THREADS="1") as machine:
        del machine.environment["HF_HUB_OFFLINE"]
        yield machine


def test_a_missing_or_damaged_model(tiny_model, tmp_path):
    assert "srtop train --out" in get_error_output("parse", "--model", tmp_path, "rain")
    [graph] = shutil.copytree(tiny_model, tmp_path / "model").glob("encoder-*")
    graph.write_bytes(b"")
    assert "Copy or train it again" in get_error_output(
        "parse", "--model", tmp_path / "model", "rain"
    )


def test_a_mistyped_option_or_key(tmp_path):
    train = ["train", "--data", SAMPLE, "--out", tmp_path]
    assert "--preset" in get_error_output(*train, "--prest", "base")
    assert "Did you mean 'epochs'" in get_error_output(*train, "--set", "epocs=3")


def test_the_version():
    assert run_srtop("--version").stdout == f"srtop {version('srtop')}\n"


def test_a_preset_is_refused_beside_init_or_a_teacher(tiny_model, tmp_path):
    (config := tmp_path / "config.yaml").write_text("preset: medium\n")
    train = ["train", "--init", tiny_model]
    for arguments in (
        [*train, "--preset", "medium"],
        [*train, "--set", "preset=medium"],
        [*train, "--config", config],
        ["distill", "--teacher", tiny_model, "--config", config],
    ):
        message = get_error_output(*arguments, "--data", SAMPLE, "--out", tmp_path / "model")
        assert "preset=medium cannot be applied" in message


def test_settings_that_depend_on_a_teacher(tiny_model, tmp_path, caplog):
    with pytest.raises(srtop.SrtopError, match="encoder cannot be applied"):
        srtop.train(SAMPLE, tmp_path, teacher=tiny_model, encoder="another")
    with pytest.raises(srtop.SrtopError, match="already holds a model"):
        srtop.train(SAMPLE, tiny_model, student_layers=5)
    assert "student_layers has no effect without a teacher" in caplog.text


def test_a_missing_file(tmp_path):
    message = get_error_output(
        "train", "--data", SAMPLE, "--out", tmp_path, "--config", "nowhere.yaml"
    )
    assert "nowhere.yaml" in message
    assert "Check the path" in message


def test_a_full_disk_keeps_the_old_model(offline, tiny_model, tiny_settings):
    fill = f"""mkdir /mnt/small; mount -t tmpfs -o size=8M small /mnt/small; cd /mnt/small
        cp -r {tiny_model} model; cat /dev/zero > filler; truncate -s -700K filler"""
    offline.run("bash", "-c", fill)
    settings = tiny_settings | {"epochs": 1}
    options = ["--data", SAMPLE, "--workers=0", "--overwrite", *to_set_options(settings)]
    message = offline.run("srtop", "train", "--out", "/mnt/small/model", *options, status=2)
    assert "No space left" in message
    assert "Free disk space" in message
    assert "Traceback" not in message
    assert offline.run("srtop", "parse", "--model", "/mnt/small/model", "rain").startswith("[IN:")


def test_no_network(offline):
    message = offline.run("srtop", "train", "--data", SAMPLE, "--out=m", "--workers=0", status=2)
    assert "Check the name and the network" in message
    assert len(message.splitlines()) < 6
    assert "Check the network" in offline.run("srtop", "data", "download", "top", status=2)
    assert sorted(path.name for path in offline.home.glob("[!.]*/**/*")) == []


def test_an_unreachable_bucket(offline):
    offline.environment |= {
        "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    message = offline.run("srtop", "train", "--data", SAMPLE, "--out", "s3://lab/model", status=2)
    assert "Cannot use s3://lab/model" in message
    assert "AWS_ENDPOINT_URL" in message
