"""A trial's row in TensorBoard's HParams view."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from srtop import storage


def write_hparams(
    directory: str, settings: Mapping[str, Any], metrics: Mapping[str, float]
) -> None:
    """Write a trial's `settings` and final `metrics` to an event file in `directory`, once.

    The experiment summary, which `add_hparams` and Tune's logger write, is left out on purpose.
    With it, TensorBoard shows only the first trial's columns, and trials of a conditional search
    space differ in their settings.
    """
    if storage.exists(target := storage.join_path(directory, "events.out.tfevents")):
        return
    from tensorboardX import SummaryWriter  # It imports torch, which takes seconds.
    from tensorboardX.summary import hparams

    _, session_start, session_end = hparams(settings, metrics)
    with tempfile.TemporaryDirectory() as temporary_directory:
        with SummaryWriter(temporary_directory) as writer:
            writer.file_writer.add_summary(session_start)
            writer.file_writer.add_summary(session_end)
            for name, value in metrics.items():
                writer.add_scalar(name, value)
        [event_file] = Path(temporary_directory).iterdir()
        storage.write_bytes(target, event_file.read_bytes())
