"""A training run's inputs, and the callbacks that it reports to. This module imports no torch."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from srtop import storage
from srtop.artifact.directory import has_model
from srtop.config import TrainingConfig
from srtop.data.selection import DataSelection
from srtop.errors import SrtopError, TransientStorageError

if TYPE_CHECKING:
    from srtop.schema.definition import Schema

MAX_RESTARTS = 3

logger = logging.getLogger(__name__)


def get_checkpoint_directory(output_directory: str) -> str:
    """Return where the run that writes its model to `output_directory` keeps its checkpoints."""
    return f"{storage.resolve_path(output_directory)}.checkpoints"


@dataclass(frozen=True)
class TrainingJob:
    config: TrainingConfig
    data: DataSelection | None
    """None trains on the templates of `schema` alone."""
    output_directory: str
    init: str | None = None
    """A trained model to continue from."""
    overwrite: bool = False
    teacher: str | None = None
    """A trained model to distil."""
    unlabelled: str | None = None
    """Utterances for the teacher to label or, without a teacher, for self-training."""
    verbose: bool = False
    """Whether transformers logs the loading of the encoder."""
    schema: Schema | None = None

    @property
    def checkpoint_directory(self) -> str:
        return get_checkpoint_directory(self.output_directory)

    def check(self) -> None:
        """Raise if `output_directory` is a file, or holds a model and `overwrite` is not set."""
        if os.path.isfile(self.output_directory):
            raise SrtopError(f"{self.output_directory} is a file. Set --out to a directory.")
        if has_model(self.output_directory) and not self.overwrite:
            raise SrtopError(
                f"{self.output_directory} already holds a model. "
                "Choose another --out, or add --overwrite."
            )


class TrainingProgress(NamedTuple):
    step: int
    steps: int
    epoch: int
    """Counts from 1."""
    epochs: int
    loss: float
    """The epoch's mean so far, per utterance."""
    exact_match: float | None = None
    """On validation data, as a fraction. It is set only once an epoch's checkpoint is stored."""
    plan: str = ""
    """The run's row counts and main settings, for a log."""

    def __str__(self) -> str:
        line = f"Epoch {self.epoch}/{self.epochs}"
        if self.exact_match is None:
            return line
        return f"{line}  loss {self.loss:.3f}  validation exact match {self.exact_match:.1%}"


type ProgressCallback = Callable[[TrainingProgress], None]
"""Called on the first worker after each step, and again after each epoch's checkpoint."""

type CheckpointCallback = Callable[[dict[str, float], str | None], None]
"""Called on every worker after each epoch, with its metrics and its checkpoint's directory.

Only the first worker validates and writes, so the others pass `{}` and None.
"""


def restart_after_storage_outage[T](run_training: Callable[[], T]) -> T:
    """Call `run_training`, and again after a `TransientStorageError`, up to MAX_RESTARTS times."""
    for _ in range(MAX_RESTARTS):
        try:
            return run_training()
        except TransientStorageError as error:
            logger.warning("%s\nRestarting from the last checkpoint.", error)
    return run_training()
