"""A run's metrics for TensorBoard, in `OUT/tensorboard/`."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from tensorboardX import SummaryWriter

from srtop import storage
from srtop.training.checkpoints import EpochMetrics


def write_tensorboard_log(
    output_directory: str, run_name: str, history: Iterable[EpochMetrics]
) -> None:
    """Rewrite the run's event file from `history`, so that a resumed run has one curve."""
    with tempfile.TemporaryDirectory() as directory:
        with SummaryWriter(directory) as writer:
            for metrics in history:
                writer.add_scalar("train/loss", metrics.loss, metrics.step)
                writer.add_scalar("valid/exact_match", metrics.exact_match, metrics.step)
        (event_file,) = Path(directory).iterdir()
        target = storage.join_path(output_directory, "tensorboard", run_name, "events.out.tfevents")
        storage.write_bytes(target, event_file.read_bytes())
