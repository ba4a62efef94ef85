"""Installs the peers and trains the models that are missing from the work directory."""

import json
import logging
import sys
import time
from collections.abc import Sequence
from typing import Any

from benchmarks.flat import flatten_tree
from benchmarks.session import RASA, open_session
from benchmarks.workspace import BRIEF, PEERS, SRTOP, Workspace
from srtop.artifact.directory import has_model

log = logging.getLogger(__name__)

EXPENSIVE_MODELS = {
    "base": "--preset base",
    "paper": "--preset paper",
    "top-down": "--system top-down",
    "bottom-up": "--system bottom-up",
}
"""The training options of the models that `--quick` trains only briefly."""

_BRIEF_OPTIONS = {
    "base": "--spis 25 --set epochs=4",
    "paper": "--spis 10 --set epochs=16 --set batch_tokens=160 --set warmup_steps=30"
    " --set dropout=0.1",
    "top-down": "--spis 25 --set epochs=6",
    "bottom-up": "--spis 25 --set epochs=6",
}
"""The minimum training at which the predicted trees have a typical size."""

MODELS = (*PEERS, "fast", "student", *EXPENSIVE_MODELS)


def prepare_workspace(workspace: Workspace, quick: bool, rasa_python: str) -> None:
    _install_peer(workspace, "spacy", sys.executable)
    _install_peer(workspace, "rasa", rasa_python)
    for domain in workspace.domains:
        options = (*workspace.get_data_options(domain), "--workers", 0)
        teacher = workspace.get_model_directory("fast", domain)
        for peer in PEERS:
            _train_peer(workspace, peer, domain)
        _train_srtop(workspace, "fast", domain, ["train", *options])
        _train_srtop(workspace, "student", domain, ["distill", *options, "--teacher", teacher])
        _train_until_rasa_accuracy(workspace, domain)
        for name, model_options in ({} if quick else EXPENSIVE_MODELS).items():
            _train_srtop(workspace, name, domain, ["train", *options, *model_options.split()])
    if quick:
        train_briefly(workspace)


def train_briefly(workspace: Workspace) -> None:
    data = [
        "--data",
        workspace.data_directory,
        *(f"--domain={domain}" for domain in workspace.domains),
    ]
    for name, options in EXPENSIVE_MODELS.items():
        settings = [*options.split(), *_BRIEF_OPTIONS[name].split(), "--set", "average_best=1"]
        _train_srtop(workspace, name, BRIEF, ["train", *data, "--workers", 0, *settings])


def _install_peer(workspace: Workspace, peer: str, base_python: str) -> None:
    python, sentinel = workspace.get_python(peer), workspace.work_directory / peer / "installed"
    if not sentinel.exists():
        log.info("Installing %s", PEERS[peer])
        workspace.run_command(base_python, "-m", "venv", python.parent.parent)
        # Unlike pip, uv resolves Rasa's pins in seconds.
        workspace.run_command(python, "-m", "pip", "install", "uv")
        workspace.run_command(
            python, "-m", "uv", "pip", "install", "--compile-bytecode", PEERS[peer]
        )
        sentinel.touch()


def _train_srtop(workspace: Workspace, name: str, domain: str, arguments: Sequence[object]) -> None:
    if not has_model(output_directory := workspace.get_model_directory(name, domain)):
        log.info("Training %s (%s)", name, domain)
        workspace.run_command(*SRTOP, *arguments, "--out", output_directory)


def _train_peer(workspace: Workspace, peer: str, domain: str) -> None:
    if workspace.get_record_file(peer, domain).exists():
        return
    log.info("Training %s (%s)", peer, domain)
    output_directory = workspace.get_model_directory(peer, domain)
    output_directory.mkdir(parents=True, exist_ok=True)
    splits = {
        split: [
            (example.text, flatten_tree(example.tree))
            for example in workspace.load_examples(domain, split)
        ]
        for split in ("train", "valid")
    }
    record = _time_training(
        workspace, peer, "train_model", output_directory=output_directory, splits=splits
    )
    workspace.get_record_file(peer, domain).write_text(json.dumps(record))


def _train_until_rasa_accuracy(workspace: Workspace, domain: str) -> None:
    """Train `fast` from scratch until its exact match exceeds Rasa's flat accuracy."""
    if workspace.get_record_file("race", domain).exists():
        return
    log.info("Training fast until it passes Rasa (%s)", domain)
    with open_session(workspace, domain, [RASA]) as session:
        target = session.measure_accuracy([RASA])[RASA].flat / 100
    record = _time_training(
        workspace,
        "training",
        "train_until",
        data=vars(workspace.select_data(domain)),
        target=target,
    )
    workspace.get_record_file("race", domain).write_text(json.dumps(record))


def _time_training(
    workspace: Workspace, library: str, method: str, **arguments: Any
) -> dict[str, float]:
    """Run a training in a new process, and return its durations with its own result."""
    start_time = time.monotonic()
    with workspace.start_worker(library) as call:
        result = call(method, **arguments) or {}
        seconds = {
            "cpu_seconds": call("get_cpu_seconds"),
            "wall_seconds": time.monotonic() - start_time,
        }
    return result | seconds
