"""Interrupts every write of a replacement, a rollback and an overwrite, with a concurrent reader.

The property: the served directory and its `.previous` always hold whole models, and they change
together in one step. `write_model` is the call with which `train --overwrite` stores its model.
"""

import itertools
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

import pytest

import srtop
from srtop import storage
from srtop.artifact.directory import (
    PENDING_PREFIX,
    read_manifest,
    read_model_file,
    retry_if_replaced,
)
from srtop.artifact.writer import copy_model, rotate_models, write_model
from tests.support.processes import run_srtop
from tests.support.storage import intercept_writes

FAULTS = ["kill", "interrupt-before", "interrupt-after"]


class ProcessKilled(BaseException):
    """Raised by a write and by all later ones, so that no handler can clean up."""


@retry_if_replaced
def read_model_number(location):
    """Read all files of a model from `write_numbered_model`, and return its number."""
    manifest = read_manifest(location)
    (content,) = {read_model_file(location, manifest, name) for name in manifest.files}
    return int(content)


def read_state(served):
    return read_model_number(served), read_model_number(f"{served}.previous")


def write_numbered_model(location, template, number):
    """Write a model with one file, which holds only `number`."""
    write_model(location, template, [("weights.safetensors", b"%d" % number)])


@contextmanager
def read_continuously(read):
    """Call `read` in another thread for the duration of the block, and re-raise its error."""
    stopped = threading.Event()

    def read_until_stopped():
        read()
        while not stopped.wait(0.1):
            read()

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(read_until_stopped)
        try:
            yield
        finally:
            stopped.set()
    future.result()


def run_with_fault(location, operation, write_index, fault):
    """Inject `fault` at the write `write_index` of `operation`. Return whether it was reached."""
    write_count = 0

    def inject_fault(write):
        nonlocal write_count
        index, write_count = write_count, write_count + 1
        if fault == "kill" and index >= write_index:
            raise ProcessKilled
        if index != write_index:
            return write()
        if fault == "interrupt-after":
            with suppress(FileNotFoundError):
                write()
        raise KeyboardInterrupt

    with intercept_writes(location, inject_fault), suppress(KeyboardInterrupt, ProcessKilled):
        operation()
    return write_count > write_index


@pytest.mark.parametrize(
    ("operation", "new_state"), [("replace", (2, 0)), ("rollback", (1, 0)), ("overwrite", (2, 1))]
)
def test_interrupted_write_changes_both_directories_or_neither(
    storage_root, stored_models, tmp_path_factory, monkeypatch, operation, new_state
):
    """A state is the numbers of the served and the previous model. It starts as (0, 1)."""
    monkeypatch.setattr(os, "fsync", lambda _: None)  # It matters only to a power failure.
    template, rng = read_manifest(stored_models[0]), random.Random(operation)
    models = [tmp_path_factory.mktemp("numbered") for _ in range(4)]
    for number, model in enumerate(models):
        write_numbered_model(model, template, number)
    operations = {
        "replace": lambda served, number: rotate_models(served, models[number]),
        "rollback": lambda served, _: rotate_models(served, f"{served}.previous"),
        "overwrite": lambda served, number: write_numbered_model(served, template, number),
    }

    def check_fault(write_index, fault):
        """Return the state after the fault, or None if the operation has fewer writes."""
        root = f"{storage_root}/{write_index}-{fault}"
        served = f"{root}/model"
        for model, location in [(models[0], served), (models[1], f"{served}.previous")]:
            for file in model.iterdir():
                storage.write_bytes(f"{location}/{file.name}", file.read_bytes())
        with read_continuously(lambda: read_model_number(served)):
            run = partial(operations[operation], served, 2)
            if not run_with_fault(served, run, write_index, fault):
                return None
        state = read_state(served)
        assert state in [(0, 1), new_state], (write_index, fault)

        # The next writers keep the committed models, and remove what the interrupted one left.
        names = storage.list_files(root)
        if storage.is_remote(root):  # S3 is slow, so only the states just after the commit go on.
            if state != new_state or not any(PENDING_PREFIX in name for name in names):
                return state
            for name in filter(lambda name: "/.lock/" in name, names):
                storage.remove_path(f"{root}/{name}")  # Instead of waiting for the lease to expire.
        operations["overwrite"](served, 2)
        assert read_state(served) == (2, state[1]), (write_index, fault)
        operations["replace"](served, 3)
        assert read_state(served) == (3, 2), (write_index, fault)
        assert len(storage.list_files(root)) == 4, (write_index, fault)
        return state

    states = set()
    for write_index in itertools.count():
        faults = rng.sample(FAULTS, 1 if storage.is_remote(storage_root) else len(FAULTS))
        states.update(check_fault(write_index, fault) for fault in faults)
        if None in states:
            break
    assert states == {(0, 1), new_state, None}


def test_real_models_load_after_every_write_of_the_command(tmp_path, stored_models):
    """The state after a write is the state that a process killed at that moment leaves."""
    served, previous = tmp_path / "model", tmp_path / "model.previous"
    manifests = list(map(read_manifest, stored_models))
    copy_model(stored_models[0], served)
    copy_model(stored_models[1], previous)
    states = []

    def write_and_load(write):
        result = write()
        manifest = srtop.load(served, device="cpu", threads=1).manifest
        states.append((manifests.index(manifest), manifests.index(read_manifest(previous))))
        return result

    with intercept_writes(served, write_and_load):
        assert run_srtop("replace", served, previous).returncode == 0
    assert [state for state, _ in itertools.groupby(states)] == [(0, 1), (1, 0)]
