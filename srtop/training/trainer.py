"""Optimizer steps, on one worker or data-parallel on several."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor, distributed, nn

from srtop.config import TrainingConfig
from srtop.model.cuda_graphs import CudaGraphRunner
from srtop.model.device import has_native_bf16, prefers_int8
from srtop.training.data_loader import Batch
from srtop.training.dataset import TrainingExample
from srtop.training.int8 import convert_linear_layers
from srtop.training.loss import ParserLoss
from srtop.training.optimizer import build_optimizer, build_scheduler, get_trainable_weights
from srtop.training.prefetch import prefetch

INT8_RESCALE_INTERVAL = 16
"""In steps. A weight rarely leaves the range of its int8 scale sooner."""


class Trainer:
    """Optimizes a network. Inside a torch process group, every worker takes a shard of a batch.

    Args:
        config: The settings of one training phase.
        loss_module: The loss, which holds the network.
        collate: Converts examples to a batch on the CPU. It is called on another thread.
        device: The device that the network is moved to.
    """

    def __init__(
        self,
        config: TrainingConfig,
        loss_module: ParserLoss,
        collate: Callable[[Sequence[TrainingExample]], Batch],
        device: torch.device,
    ) -> None:
        self.config, self.collate, self.device = config, collate, device
        self.rank, self.worker_count = get_worker_rank(), get_worker_count()
        network = loss_module.network
        uses_int8 = config.mixed_precision and config.fine_tune and prefers_int8(device)
        self.int8_layers = convert_linear_layers(network.word_encoder) if uses_int8 else []
        self.loss_module: nn.Module = loss_module.to(device)
        if self.worker_count > 1:
            self.loss_module = nn.parallel.DistributedDataParallel(
                loss_module, find_unused_parameters=network.may_skip_parameters
            )
        self.weights = list(get_trainable_weights(network).values())
        self.optimizer = build_optimizer(network, config)
        self.graph_runner: CudaGraphRunner | None = None
        if device.type == "cuda" and self.worker_count == 1 and network.is_capturable:
            self.graph_runner = CudaGraphRunner(self._run_forward_backward, device)

    def autocast(self) -> torch.autocast:
        """Return a context that computes in bf16, if the settings and the device allow it."""
        enabled = self.config.mixed_precision and has_native_bf16(self.device)
        return torch.autocast(self.device.type, torch.bfloat16 if enabled else None, enabled)

    def train_batches(
        self, batches: Sequence[Sequence[TrainingExample]], completed_steps: int, total_steps: int
    ) -> Iterator[float]:
        """Take one step per batch, and yield the mean loss of this worker's shard.

        Another thread collates the next batch while this one waits for the previous step's loss.

        Args:
            batches: The same on every worker.
            completed_steps: The number of steps that this training phase has taken.
            total_steps: The number of steps in the whole phase.
        """
        scheduler = build_scheduler(self.optimizer, self.config, completed_steps, total_steps)
        loss = None
        for index, (loss_scale, shard) in enumerate(prefetch(self.collate_shard, batches)):
            if index % INT8_RESCALE_INTERVAL == 0:
                for layer in self.int8_layers:
                    layer.update_scales()
            if loss is not None:
                yield loss.item()
            loss = self.compute_gradients(loss_scale, shard)
            if self.config.clip_norm:
                nn.utils.clip_grad_norm_(self.weights, self.config.clip_norm)
            self.optimizer.step()
            scheduler.step()
        if loss is not None:
            yield loss.item()

    def collate_shard(self, examples: Sequence[TrainingExample]) -> tuple[Tensor, Batch]:
        """Return the scale of this worker's summed loss, and its shard of `examples`."""
        # A worker with an empty shard must join the all-reduce, so it runs one example at scale 0.
        shard = examples[self.rank :: self.worker_count]
        batch = self.collate(shard or examples[:1])
        loss_scale = self.worker_count / len(examples) if shard else 0.0
        if self.graph_runner:
            batch = batch.pad_to_graph_shape()
        return torch.tensor(loss_scale), batch

    def compute_gradients(self, loss_scale: Tensor, shard: Batch) -> Tensor:
        """Set the gradients of the whole batch's mean loss, from the result of `collate_shard`."""
        tensors = [tensor.to(self.device) for tensor in (loss_scale, *shard) if tensor is not None]
        (loss,) = (self.graph_runner or self._run_forward_backward)(*tensors)
        return loss

    def _run_forward_backward(self, loss_scale: Tensor, *tensors: Tensor) -> tuple[Tensor]:
        self.loss_module.train()
        # A CUDA graph writes gradients to fixed addresses.
        self.optimizer.zero_grad(set_to_none=not self.graph_runner)
        with self.autocast():
            loss = loss_scale * self.loss_module(Batch(*tensors))
        loss.backward()
        return (loss.detach(),)


def get_worker_rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def get_worker_count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1
