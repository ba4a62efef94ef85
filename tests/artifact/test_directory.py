import errno
import json

import pytest

import srtop
from srtop import storage
from srtop.artifact.directory import read_manifest
from srtop.artifact.writer import copy_model, write_model
from srtop.errors import ModelError


def test_missing_model_is_named(tmp_path):
    with pytest.raises(ModelError, match="no model at"):
        srtop.load(tmp_path)


@pytest.mark.parametrize("pattern", ["model.json", "encoder-*", "tokenizer-*", "calibration-*"])
def test_truncated_file_is_detected(model, pattern):
    (file,) = model.glob(pattern)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(ModelError, match="damaged"):
        srtop.load(model, device="cpu")


def test_missing_file_is_detected(model):
    (file,) = model.glob("decoder-*")
    file.unlink()
    with pytest.raises(ModelError, match=r"damaged: its decoder\.onnx is missing"):
        srtop.load(model, device="cpu")


def test_newer_format_is_refused(model):
    (model / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(ModelError, match=r"version 99.*Upgrade"):
        srtop.load(model)


def test_full_disk_leaves_the_old_model_and_no_new_file(model):
    def generate_files():
        yield "encoder.onnx", b"new"
        raise OSError(errno.ENOSPC, "No space left on device")

    expected, names = srtop.load(model).parse("play Abba"), storage.list_files(model)
    with pytest.raises(OSError, match="No space"):
        write_model(model, read_manifest(model), generate_files())
    assert srtop.load(model).parse("play Abba") == expected
    assert storage.list_files(model) == names


def test_overwriting_removes_the_old_models_files_and_no_others(model, stored_models):
    user_files = ["notes.txt", "weights-20270101.safetensors", "backup/encoder-00000000.onnx"]
    for name in user_files:
        storage.write_bytes(model / name, b"" if "backup" in name else b"the user's")
    write_model(model, read_manifest(model), [("encoder.onnx", b"other")])
    copy_model(stored_models[1], model)
    assert storage.list_files(model) == sorted(storage.list_files(stored_models[1]) + user_files)


@pytest.mark.parametrize("read_index", range(1, 5))
@pytest.mark.parametrize("is_rolled_back", [False, True])
def test_load_survives_a_replacement_before_any_read(
    model, stored_models, read_index, is_rolled_back, monkeypatch
):
    """With a rollback, the manifest is unchanged again right after the file was found missing."""
    read_if_exists, read_count = storage.read_if_exists, 0

    def read_during_replacement(location):
        nonlocal read_count
        read_count += 1
        if read_count != read_index + 1:
            return read_if_exists(location)
        copy_model(stored_models[1], model)
        content = read_if_exists(location)
        if is_rolled_back:
            copy_model(stored_models[0], model)
        return content

    monkeypatch.setattr(storage, "read_if_exists", read_during_replacement)
    parser = srtop.load(model, device="cpu")
    assert parser.manifest == read_manifest(stored_models[0 if is_rolled_back else 1])
    assert parser.parse("play Abba").intent.name == "PLAY"
