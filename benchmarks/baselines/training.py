"""Trains an encoder-decoder, and keeps its best epoch on validation data."""

from collections.abc import Sequence
from copy import deepcopy
from math import ceil
from random import Random

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.baselines.networks import EncoderDecoder
from benchmarks.baselines.sequences import PADDING_ID, SequencePair, batch_by_length, pad_sequences

BATCH_SIZE = 64
LABEL_SMOOTHING = 0.1


def train_network(
    network: EncoderDecoder,
    training_pairs: Sequence[SequencePair],
    validation_pairs: Sequence[SequencePair],
    epoch_count: int,
    seed: int,
) -> None:
    """Train with AdamW, at a rate that rises for a tenth of the steps and then falls linearly."""
    optimizer = torch.optim.AdamW(network.parameters(), network.learning_rate, betas=(0.9, 0.98))
    step_count = epoch_count * ceil(len(training_pairs) / BATCH_SIZE)
    scheduler = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(10 * (step + 1), (step_count - step) / 0.9) / step_count
    )
    random, best_accuracy, best_weights = Random(seed), 0.0, network.state_dict()
    for epoch in range(1, epoch_count + 1):
        network.train()
        # Batches of exactly one length would each hold only a few kinds of tree.
        lengths = [len(pair.target) + 4 * random.random() for pair in training_pairs]
        batches = list(batch_by_length(lengths, BATCH_SIZE))
        random.shuffle(batches)
        for indices in batches:
            logits, target = _compute_logits(network, [training_pairs[index] for index in indices])
            loss = functional.cross_entropy(
                logits.flatten(0, 1),
                target.flatten(),
                ignore_index=PADDING_ID,
                label_smoothing=LABEL_SMOOTHING,
            )
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            scheduler.step()
        accuracy = compute_greedy_accuracy(network, validation_pairs)
        print(f"Epoch {epoch}/{epoch_count}  validation exact match {accuracy:.2%}", flush=True)
        if accuracy >= best_accuracy:
            best_accuracy, best_weights = accuracy, deepcopy(network.state_dict())
    network.load_state_dict(best_weights)


@torch.inference_mode()
def compute_greedy_accuracy(network: EncoderDecoder, pairs: Sequence[SequencePair]) -> float:
    """Greedy decoding gives a target exactly if each of its tokens is the best after its prefix."""
    network.eval()
    correct_count = 0
    for indices in batch_by_length([len(pair.target) for pair in pairs], BATCH_SIZE):
        logits, target = _compute_logits(network, [pairs[index] for index in indices])
        correct_count += int(((logits.argmax(-1) == target) | (target == PADDING_ID)).all(1).sum())
    return correct_count / len(pairs)


def _compute_logits(
    network: EncoderDecoder, pairs: Sequence[SequencePair]
) -> tuple[Tensor, Tensor]:
    """Return the logits and the padded targets."""
    device = network.output.weight.device
    source, target = (pad_sequences(sequences, device) for sequences in zip(*pairs, strict=True))
    return network(source, target), target
