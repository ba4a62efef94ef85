"""A run's checkpoints, which stay in `OUT.checkpoints/FINGERPRINT/` until its model is written.

    from-epoch-1/                 one directory per training phase
      epoch-7/weights.safetensors the trainable weights
      epoch-7/state.pt            the optimizer's state and the history, then their SHA-256

`state.pt` is written last, and its history has the SHA-256 of every epoch's weights. The last two
epochs are retained, with the weights of the best epochs that either of them would average.
"""

import hashlib
import logging
import posixpath
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from io import BytesIO
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from srtop import storage
from srtop.config import TrainingPhase
from srtop.errors import SrtopError
from srtop.training.optimizer import get_trainable_weights

_WEIGHTS = "weights.safetensors"
_STATE = "state.pt"
_DIGEST_SIZE = hashlib.sha256().digest_size

logger = logging.getLogger(__name__)


@dataclass
class EpochMetrics:
    """The metrics at the end of an epoch. `step` and `seconds` count from the start of the run."""

    epoch: int
    step: int
    loss: float
    exact_match: float
    seconds: float


class DamagedCheckpointError(SrtopError):
    """A checkpoint's file is missing or does not match its checksum."""

    def __init__(self, location: str) -> None:
        super().__init__(location)
        self.location = location

    def __str__(self) -> str:
        return f"{self.location} is damaged. Run the same command again to resume without it."


class CheckpointStore:
    """The checkpoints of one training phase."""

    def __init__(self, root: str, fingerprint: str, phase: TrainingPhase) -> None:
        self.directory = storage.join_path(root, fingerprint, f"from-epoch-{phase.epochs.start}")
        self.first_epoch = phase.epochs.start
        self.averaged_epoch_count = phase.config.get_averaged_epoch_count(len(phase.epochs))
        self.ranks_epochs = phase.ranks_epochs
        self.history: list[EpochMetrics] = []
        self.weight_digests: dict[int, str] = {}

    def restore(self, network: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        """Load the latest intact checkpoint, if any, into `network`, `optimizer` and `history`."""
        names = storage.list_files(self.directory)
        matches = (re.fullmatch(rf"epoch-(\d+)/{_STATE}", name) for name in names)
        damaged_location = None
        for epoch in sorted((int(match[1]) for match in matches if match), reverse=True):
            try:
                self._load(epoch, network, optimizer)
                break
            except DamagedCheckpointError as error:
                damaged_location = error.location
                self.history, self.weight_digests = [], {}
        if damaged_location:
            next_epoch = self.first_epoch + len(self.history)
            logger.warning(
                "Note: %s is damaged, so training restarts at epoch %d.",
                damaged_location,
                next_epoch,
            )

    def save(
        self, metrics: EpochMetrics, network: nn.Module, optimizer: torch.optim.Optimizer
    ) -> str:
        """Write the checkpoint of `metrics.epoch`, delete obsolete ones, and return its path."""
        weights = safetensors.torch.save(get_trainable_weights(network))
        storage.write_bytes(self._get_path(metrics.epoch, _WEIGHTS), weights)
        self.history.append(metrics)
        self.weight_digests[metrics.epoch] = hashlib.sha256(weights).hexdigest()
        state = {
            "history": list(map(asdict, self.history)),
            "weight_digests": self.weight_digests,
            "optimizer": optimizer.state_dict(),
        }
        torch.save(state, buffer := BytesIO())  # On a file, torch would obscure a full disk.
        buffer.write(hashlib.sha256(buffer.getbuffer()).digest())
        storage.write_bytes(self._get_path(metrics.epoch, _STATE), buffer.getbuffer())
        self._delete_obsolete_files()
        return self._get_path(metrics.epoch)

    def average_best_weights(self) -> dict[str, Tensor]:
        """Return the mean weights of the epochs with the highest validation exact match."""
        best = [self._read_weights(epoch) for epoch in self._get_best_epochs(self.history)]
        return {name: torch.stack([weights[name] for weights in best]).mean(0) for name in best[0]}

    def _load(self, epoch: int, network: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        content = storage.read_bytes(location := self._get_path(epoch, _STATE))
        content, digest = content[:-_DIGEST_SIZE], content[-_DIGEST_SIZE:]
        if hashlib.sha256(content).digest() != digest:
            raise DamagedCheckpointError(location)
        state: dict[str, Any] = torch.load(BytesIO(content), map_location="cpu", weights_only=True)
        self.history = [EpochMetrics(**metrics) for metrics in state["history"]]
        self.weight_digests = state["weight_digests"]
        for best_epoch in set(self._get_best_epochs(self.history)) - {epoch}:
            self._read_weights(best_epoch)  # Verified now, while an earlier epoch can replace it.
        network.load_state_dict(self._read_weights(epoch), strict=False)
        optimizer.load_state_dict(state["optimizer"])

    def _read_weights(self, epoch: int) -> dict[str, Tensor]:
        location = self._get_path(epoch, _WEIGHTS)
        content = storage.read_if_exists(location) or b""
        if hashlib.sha256(content).hexdigest() != self.weight_digests[epoch]:
            raise DamagedCheckpointError(location)
        return safetensors.torch.load(content)

    def _delete_obsolete_files(self) -> None:
        resumable = [metrics.epoch for metrics in self.history[-2:]]
        best = self._get_best_epochs(self.history) + self._get_best_epochs(self.history[:-1])
        required = {self._get_path(epoch, _STATE) for epoch in resumable}
        required |= {self._get_path(epoch, _WEIGHTS) for epoch in resumable + best}
        for name in storage.list_files(self.directory):
            if (location := storage.join_path(self.directory, name)) not in required:
                storage.remove_path(location)

    def _get_best_epochs(self, history: Sequence[EpochMetrics]) -> list[int]:
        ranked = sorted(history, key=lambda metrics: (metrics.exact_match, metrics.epoch))
        ranked = ranked if self.ranks_epochs else list(history)
        return [metrics.epoch for metrics in ranked[-self.averaged_epoch_count :]]

    def _get_path(self, epoch: int, *names: str) -> str:
        return storage.join_path(self.directory, f"epoch-{epoch}", *names)


def warn_about_other_runs(root: str, fingerprint: str) -> None:
    """Log a warning if `root` has checkpoints, but none with this `fingerprint`."""
    names = [name for name in storage.list_files(root) if posixpath.basename(name) == _STATE]
    if names and not any(name.startswith(f"{fingerprint}/") for name in names):
        logger.warning(
            "Note: training starts from epoch 1, because the checkpoints in %s belong to another "
            "run: the settings, the data, the starting model or a library's version has changed.",
            root,
        )


def remove_checkpoints(root: str, fingerprint: str) -> None:
    """Remove one run's checkpoints, and `root` too if it has no other file."""
    storage.remove_path(storage.join_path(root, fingerprint))
    if not storage.list_files(root):
        storage.remove_path(root)
