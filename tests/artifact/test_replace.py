"""`srtop replace`, run to completion."""

import json
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import pytest

import srtop
from srtop import storage
from srtop.artifact.directory import read_manifest
from srtop.artifact.writer import copy_model
from srtop.inference.replacement import replace_model
from tests.support.processes import run_srtop


def load_manifests(*locations):
    return [srtop.load(location, device="cpu").manifest for location in locations]


def damage_weights(model):
    (file,) = model.glob("weights-*")
    file.write_bytes(b"damaged")


def test_repeated_replacement_keeps_the_old_model_for_a_rollback(storage_root, stored_models):
    old, new, _ = stored_models
    served, previous = f"{storage_root}/my model", f"{storage_root}/my model.previous"
    copy_model(old, served)
    rollback_command = run_srtop("replace", f"{served}/", new).stdout.partition("To go back:")[2]
    assert run_srtop("replace", served, new).returncode == 0
    assert load_manifests(served, previous) == load_manifests(new, old)
    assert run_srtop(*shlex.split(rollback_command)[1:]).returncode == 0
    assert load_manifests(served, previous) == load_manifests(old, new)


def test_concurrent_writers_run_one_at_a_time(storage_root, stored_models):
    """Two replacements and a plain write end as they would in some sequential order."""
    served = f"{storage_root}/model"
    copy_model(stored_models[0], served)
    writes = [(replace_model, 1), (replace_model, 2), (lambda a, b: copy_model(b, a), 0)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda write: write[0](served, stored_models[write[1]]), writes))

    sequential_states = set()
    for order in permutations(writes):
        served_index, previous_index = 0, None
        for function, index in order:
            previous_index = served_index if function is replace_model else previous_index
            served_index = index
        sequential_states.add((served_index, previous_index))
    manifests = list(map(read_manifest, stored_models))
    state = tuple(map(manifests.index, load_manifests(served, f"{served}.previous")))
    assert state in sequential_states
    assert len(storage.list_files(storage_root)) == 12


@pytest.mark.parametrize("pattern", ["encoder-*", "weights-*"])
def test_damaged_new_model_changes_nothing(model, stored_models, tmp_path, pattern):
    new = shutil.copytree(stored_models[1], tmp_path / "new")
    (file,) = new.glob(pattern)
    file.write_bytes(b"damaged")
    names = storage.list_files(tmp_path)
    process = run_srtop("replace", model, new)
    assert process.returncode == 2
    assert f"{new} is damaged" in process.stderr
    assert storage.list_files(tmp_path) == names
    assert load_manifests(model) == load_manifests(stored_models[0])


def test_damaged_served_model_is_replaced_and_not_kept(model, stored_models):
    replace_model(model, stored_models[1])
    damage_weights(model)
    assert replace_model(model, stored_models[2]).previous is None
    assert load_manifests(model, f"{model}.previous") == load_manifests(*stored_models[::-2])


def test_served_model_of_a_newer_format_is_not_discarded(model, stored_models):
    (model / "model.json").write_text(content := json.dumps({"format_version": 99}))
    assert "Upgrade srtop" in run_srtop("replace", model, stored_models[1]).stderr
    assert (model / "model.json").read_text() == content


def test_mistyped_directory_is_not_created(stored_models, tmp_path):
    assert "holds no model" in run_srtop("replace", tmp_path / "typo", stored_models[0]).stderr
    assert not list(tmp_path.iterdir())
