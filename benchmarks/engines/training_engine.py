"""Times srtop's training, and the plain loop that it is compared with."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import repeat
from random import Random
from typing import Any

import torch

from srtop.artifact.directory import read_manifest
from srtop.config import TrainingConfig, load_config
from srtop.data.selection import DataSelection
from srtop.model.device import has_native_bf16
from srtop.training import loop
from srtop.training.context import TrainingContext, build_training_context
from srtop.training.data_loader import collate_examples
from srtop.training.job import TrainingJob, TrainingProgress
from srtop.training.loss import ParserLoss
from srtop.training.prefetch import prefetch
from srtop.training.trainer import Trainer

type StepLosses = Iterator[float]
"""An endless iterator that runs one optimizer step per item, and yields its loss."""

_NO_NOISE = {"typo_rate": 0, "noise_rate": 0, "fragment_rate": 0}
"""The plain loop has no augmentation, so noise would give the two loops different lengths."""
_active_loops: list[StepLosses] = []


def start_loop(
    data: dict[str, Any], name: str, batch_count: int, device: str, model: str | None
) -> int:
    """Set up the loop `name` to train `base` on `batch_count` batches. Return the batch size.

    With `model`, it continues from that model's settings and weights, and downloads nothing.
    """
    settings = read_manifest(model).config if model else {"preset": "base"}
    job = TrainingJob(
        load_config(overrides=_NO_NOISE, inherited=settings),
        DataSelection(**data),
        output_directory="",
        init=model,
    )
    context = build_training_context(job)
    size = job.config.get_batch_size(len(context.train))
    context.train = Random(0).sample(context.train, batch_count * size)
    config = job.config.model_copy(update={"batch_size": size})
    _active_loops.append(_LOOPS[name](config, context, torch.device(device)))
    return size


def time_step(clock: str) -> float:
    """Return the seconds of that loop's next step."""
    start_time = getattr(time, clock)()
    next(_active_loops[-1])
    return getattr(time, clock)() - start_time


def _build_loss(config: TrainingConfig, context: TrainingContext) -> ParserLoss:
    actions, unknown = context.action_vocabulary.actions, context.manifest.special_token_ids.unknown
    return ParserLoss(config, context.network, actions, unknown, context.inflation)


def _run_srtop_loop(
    config: TrainingConfig, context: TrainingContext, device: torch.device
) -> StepLosses:
    data_loader = context.build_data_loader(config, context.train, device)
    trainer = Trainer(config, _build_loss(config, context), data_loader.collate, device)
    for batches in prefetch(data_loader.plan_epoch, repeat(1)):
        yield from trainer.train_batches(batches, completed_steps=0, total_steps=len(batches))


def _run_plain_loop(
    config: TrainingConfig, context: TrainingContext, device: torch.device
) -> StepLosses:
    """The same network and loss, with the defaults of transformers and torch."""
    context.network.word_encoder.pretrained.set_attn_implementation("sdpa")
    loss_module = _build_loss(config, context).to(device).train()
    optimizer = torch.optim.AdamW(loss_module.parameters(), config.encoder_rate)
    loader = torch.utils.data.DataLoader(
        context.train,
        config.batch_size,
        shuffle=True,
        collate_fn=lambda rows: collate_examples(
            rows, context.action_vocabulary, context.tokenizer, device
        ),
    )
    use_bf16 = has_native_bf16(device)  # Emulated bf16 is ten times slower than fp32.
    while True:
        for batch in loader:
            with torch.autocast(device.type, torch.bfloat16, use_bf16):
                loss = loss_module(batch) / config.batch_size
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(loss_module.parameters(), config.clip_norm)
            optimizer.step()
            yield loss.item()


_LOOPS = {"srtop": _run_srtop_loop, "plain": _run_plain_loop}


class _TargetReachedError(Exception):
    """Stops a training that has reached its target."""


def train_until(data: dict[str, Any], target: float) -> dict[str, float]:
    """Train `fast` until an epoch's exact match exceeds `target`, or else for all epochs."""
    result: dict[str, float] = {}

    def check_progress(progress: TrainingProgress) -> None:
        if progress.exact_match is not None:
            result.update(epochs=progress.epoch, exact_match=progress.exact_match)
            if progress.exact_match > target:
                raise _TargetReachedError

    with tempfile.TemporaryDirectory() as directory, suppress(_TargetReachedError):
        loop.train(
            TrainingJob(load_config(), DataSelection(**data), f"{directory}/model"), check_progress
        )
    return result | {"goal": target}
