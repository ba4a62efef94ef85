"""AdamW with one peak learning rate per layer, and the learning rate schedule."""

import re
from collections import defaultdict

from torch import Tensor, nn
from torch.optim import AdamW, Optimizer
from torch.optim.lr_scheduler import LambdaLR

from srtop.config import TrainingConfig


def get_trainable_weights(network: nn.Module) -> dict[str, Tensor]:
    """Return the parameters of `network` that are not frozen, by name."""
    return {name: weight for name, weight in network.named_parameters() if weight.requires_grad}


def build_optimizer(network: nn.Module, config: TrainingConfig) -> AdamW:
    """Return an optimizer whose groups have their peak learning rates.

    Args:
        network: Its trainable weights are optimized. Weight decay applies to matrices only.
        config: Gives `encoder_rate`, `decoder_rate`, `layer_decay` and `weight_decay`.
    """
    weights = get_trainable_weights(network)
    layer_indices = {
        name: _get_layer_index(name) for name in weights if name.startswith("word_encoder.")
    }
    top_layer_index = max(layer_indices.values(), default=0)
    groups: defaultdict[tuple[float, float], list[Tensor]] = defaultdict(list)
    for name, weight in weights.items():
        rate = config.decoder_rate
        if name in layer_indices:
            depth = top_layer_index - layer_indices[name]
            rate = config.encoder_rate * config.layer_decay**depth
        groups[rate, config.weight_decay * (weight.ndim > 1)].append(weight)
    return AdamW(
        [
            {"params": parameters, "lr": rate, "weight_decay": weight_decay}
            for (rate, weight_decay), parameters in groups.items()
        ],
        betas=(0.9, 0.98),
        fused=True,
    )


def build_scheduler(
    optimizer: Optimizer, config: TrainingConfig, completed_steps: int, total_steps: int
) -> LambdaLR:
    """Return the schedule from a step onwards. A checkpoint needs no scheduler state.

    Args:
        optimizer: From `build_optimizer`, possibly with a checkpoint's state.
        config: Gives `schedule` and `warmup_steps`.
        completed_steps: The number of steps that `optimizer` has taken.
        total_steps: The number of steps after which the linear schedule reaches zero.
    """
    warmup_steps = config.warmup_steps or max(total_steps // 10, 1)

    def compute_rate_factor(index: int) -> float:
        step = completed_steps + index + 1
        if step <= warmup_steps:
            return step / warmup_steps
        if config.schedule == "inverse-sqrt":
            return float((warmup_steps / step) ** 0.5)
        return max(total_steps + 1 - step, 0) / max(total_steps + 1 - warmup_steps, 1)

    return LambdaLR(optimizer, compute_rate_factor)


def _get_layer_index(weight_name: str) -> int:
    """Return the index of the encoder layer that holds a weight, or -1 for the embeddings."""
    return int(match[1]) if (match := re.search(r"\.(\d+)\.", weight_name)) else -1
